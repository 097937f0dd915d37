package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/propagate/internal/backoff"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

const saveTimeout = 30 * time.Second

// store is a bundle's state, and what is known of the user's copy of it.
type store struct {
	// state is what has been saved. It is valid once isLoaded is set.
	state    state.State
	isLoaded bool
	// saved is the text that stands for state.
	saved string
	// isUndone is set if the user's store seems to lack that text, or the finalizer. resaves spaces the saves that follow.
	isUndone bool
	resaves  backoff.Repeats
	// failedSaves counts the latest in a row. Each may have landed or not.
	failedSaves int
	saveErr     error
	// awaitsLock is set if a layout was put off, since the state was being saved.
	awaitsLock bool
}

// loadLocked reads the state that was handed back, the first time.
func (f *Fleet) loadLocked(b *bundle) error {
	if !b.isLoaded {
		loaded, err := state.Decode(b.input.State)
		if err != nil {
			return fmt.Errorf("the saved state cannot be read; mend it, or remove it and lose track of the copies: %w", err)
		}
		b.state = loaded
		b.isLoaded = true
		b.saved = b.input.State
		b.rollouts = loaded.Rollouts
		b.revisions.setback = loaded.Revisions.Setback
		f.noteListedLocked(loaded.Clusters())
		if len(loaded.Clearances) > 0 && f.review.clearances[b.key] == nil {
			f.review.clearances[b.key] = loaded.Clearances
		}
	}
	if b.input.Deleting && b.lacksUser() && !sets.New(b.input.Deletion.Abandon...).HasAll(b.state.Clusters()...) {
		return errors.Join(errors.New("this deletion needs the bundle's Impersonate, since its copies were written as another user"), b.input.ignoredErr)
	}
	hasNoSet := b.set == "" && len(b.state.Clusters()) > 0
	needsResources := !b.state.IsBound() || hasNoSet
	if b.input.Deleting && len(b.input.Resources) == 0 && needsResources {
		return errors.New("this deletion needs the bundle's Resources, since the state alone does not say which copies are its own")
	}
	return nil
}

// lacksUser reports whether the copies were written as another user, and the input names none.
func (b *bundle) lacksUser() bool { return b.state.Impersonates && b.input.Impersonate == "" }

// noteStoredLocked has the state saved again if the user's store has lost it. A Save that has failed has a backoff of its own.
func (f *Fleet) noteStoredLocked(b *bundle, stored string, lacksFinalizer bool) {
	differs := stored != b.saved || lacksFinalizer
	b.isUndone = b.saved != "" && differs
	if b.isUndone && b.savesState() && b.failedSaves == 0 {
		f.layouts.addAt(b.key, b.resaves.Next())
	}
}

// needsSavingLocked reports whether a layout's state has to be saved before it starts.
func (f *Fleet) needsSavingLocked(b *bundle, l *layout) bool {
	if f.opts.Save == nil || l.input.Deleting {
		return false
	}
	mayResave := b.isUndone && !b.resaves.Next().After(time.Now())
	return b.saved == "" || b.failedSaves > 0 || mayResave || l.State.NeedsSaving(*l.before)
}

// saveDraft saves the state of the layout that waits for that, and starts it.
func (f *Fleet) saveDraft(ctx context.Context, key string, _ bool) (hasFailed bool) {
	if f.lockState(ctx, key) != nil {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.unlockStateLocked(key)
	b := f.bundles[key]
	if b == nil || b.draft == nil {
		return false
	}
	l := b.draft
	b.draft = nil
	// Whatever has outdated it has asked for another.
	if !l.input.revision.Is(b.input.revision) || l.view != f.view || l.request < b.doubtedSince {
		return false
	}

	err := f.saveUnlocking(ctx, b, l.State)
	switch {
	case f.bundles[key] != b:
	case err != nil:
		f.layouts.addAt(key, time.Now().Add(backoff.Doubled(firstRetry, lastRetry, b.failedSaves-1)))
	case l.input.revision.Is(b.input.revision) && b.err() == nil:
		f.startLocked(b, l)
	default:
		// No copy was written by this state, but it is the one that is stored.
		b.rollouts = state.RenameRollouts(b.rollouts, l.Renames)
		f.adoptStateLocked(b, l)
	}
	return err != nil
}

// saveUnlocking stores a state with the user's function. The caller holds the Fleet's lock,
// which this gives up meanwhile, and the lock of the bundle's state.
func (f *Fleet) saveUnlocking(ctx context.Context, b *bundle, next state.State) error {
	if b.isUndone {
		b.resaves.Count(time.Now())
	}
	f.mu.Unlock()
	text := next.Encode()
	bounded, cancel := context.WithTimeout(ctx, saveTimeout)
	err := f.mayWrite()
	if err == nil {
		err = f.opts.Save(bounded, b.key, text)
	}
	cancel()
	f.mu.Lock()

	if err != nil {
		b.failedSaves++
		// Shutting down is no failure, and a last status must not show one.
		if ctx.Err() != nil {
			return err
		}
		b.saveErr = fmt.Errorf("saving the state: %w", err)
		f.statusChangedLocked(b)
		return b.saveErr
	}
	b.failedSaves = 0
	b.isUndone = false
	b.saved = text
	f.saves.unstick(b.key)
	return nil
}

// isRefusedForGood reports whether a hub has refused a state for what it is, as for its size.
func isRefusedForGood(err error) bool {
	return apierrors.IsRequestEntityTooLargeError(err) || apierrors.IsInvalid(err)
}

// The lock of a state goes by its key, and so also keeps a forgotten bundle's Save apart from its successor's.

func (f *Fleet) tryLockStateLocked(key string) bool {
	if f.stateLocks[key] != nil {
		return false
	}
	f.stateLocks[key] = make(chan struct{})
	return true
}

func (f *Fleet) lockState(ctx context.Context, key string) error {
	for {
		f.mu.Lock()
		unlocked := f.stateLocks[key]
		isLocked := f.tryLockStateLocked(key)
		f.mu.Unlock()
		if isLocked {
			return nil
		}
		select {
		case <-unlocked:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (f *Fleet) unlockStateLocked(key string) {
	close(f.stateLocks[key])
	delete(f.stateLocks, key)
	if b := f.bundles[key]; b != nil && b.awaitsLock {
		b.awaitsLock = false
		f.layouts.add(key)
	}
}
