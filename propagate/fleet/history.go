package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/archive"
	"github.com/fedsync/fedsync/propagate/internal/backoff"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/version"
)

// This file keeps the user's history in step with what the bundles remember. Nothing waits for it but
// the gate and a rollback, which need its digests after a restart, and the end of a deletion.

const lastHistoryRetry = 5 * time.Minute

// archived is how a bundle's revisions stand in the history.
type archived struct {
	// isTried is set once the first attempt to read it has ended, and isRead once one has succeeded.
	isTried, isRead bool
	// hasHistory is set once a revision is known to be stored, and isDeleted once that is over.
	hasHistory, isDeleted bool
	// unsaved have news for it, in their order.
	unsaved []*revision
	// historyErr is that of the latest attempt. loss is about a revision that no retry can store or read.
	historyErr, loss error
	failures         int
}

// History returns a bundle's revisions, oldest first. It needs Options.Dispatch.History.
func (f *Fleet) History(ctx context.Context, key string) ([]version.Revision, error) {
	if f.opts.Dispatch.History == nil {
		return nil, errors.New("there are no revisions without Options.Dispatch.History")
	}
	return f.storeOf(key).List(ctx)
}

func (f *Fleet) storeOf(key string) archive.Store {
	return archive.Store{History: f.opts.Dispatch.History, Owner: f.base.Owner, Set: cmp.Or(f.setOf(key), key), Timeout: f.base.RequestTimeout}
}

func revisionOf(stored *archive.Revision) *revision {
	return &revision{plan: plan.NewRevision(stored.Resources, decide.Rollout{Waves: stored.Waves}, decide.Policy{}), entry: stored.Revision}
}

// storeLocked has a revision, or its new outcome, written.
func (f *Fleet) storeLocked(b *bundle, changed *revision) {
	r := &b.revisions
	if !f.keepsHistory(b.asked) {
		return
	}
	if !slices.Contains(r.unsaved, changed) {
		r.unsaved = append(r.unsaved, changed)
	}
	r.unsaved = slices.Delete(r.unsaved, 0, max(len(r.unsaved)-mostUnsaved, 0))
	f.requestHistoryLocked(b)
}

func (f *Fleet) requestHistoryLocked(b *bundle) {
	if f.usesHistory(b) {
		f.histories.add(b.key)
	}
}

func (f *Fleet) usesHistory(b *bundle) bool {
	hasHadOne := f.opts.Dispatch.History != nil && b.mayHaveHistory()
	return hasHadOne || f.keepsHistory(b.asked)
}

func (b *bundle) mayHaveHistory() bool { return b.revisions.hasHistory || b.state.Revisions.HasHistory }

// awaitsHistory reports whether the first attempt to read a bundle's history is still to end.
func (f *Fleet) awaitsHistory(b *bundle) bool { return f.keepsHistory(b.asked) && !b.revisions.isTried }

// awaitsHistoryDeletion lets a deletion go on past a store that refuses, if that has never had a revision.
func (f *Fleet) awaitsHistoryDeletion(b *bundle) bool {
	isGivenUp := b.revisions.historyErr != nil && !b.mayHaveHistory()
	return b.asked.Deleting && f.usesHistory(b) && !b.revisions.isDeleted && !isGivenUp
}

// syncHistory reads a bundle's history if that is still to do, and writes its news.
func (f *Fleet) syncHistory(ctx context.Context, key string, _ bool) (hasFailed bool) {
	// Given a verbose logger, client-go would log the bodies of Secrets.
	ctx = logr.NewContext(ctx, logr.Discard())
	f.mu.Lock()
	b := f.bundles[key]
	if b == nil {
		f.mu.Unlock()
		return false
	}
	r := &b.revisions
	isDeleting := b.asked.Deleting
	needsReading := !r.isRead && r.current != nil
	f.mu.Unlock()

	err := f.mayWrite()
	switch {
	case err != nil:
	case isDeleting:
		err = f.storeOf(key).Delete(ctx)
	case needsReading:
		err = f.readHistory(ctx, b)
	}
	if err == nil && !isDeleting {
		err = f.writeHistory(ctx, b)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.bundles[key] != b || ctx.Err() != nil {
		return false
	}
	if isDeleting && err == nil {
		*r = revisions{archived: archived{isTried: true, isRead: true, isDeleted: true}}
	}
	// The words of a network error vary, and would rewrite a status each time.
	if isDeleting || (err == nil) != (r.historyErr == nil) {
		r.historyErr = err
		f.statusChangedLocked(b)
	}
	f.noteTriedLocked(b)
	if err == nil {
		r.failures = 0
		f.histories.unstick(key)
		return false
	}
	f.histories.addAt(key, time.Now().Add(backoff.Doubled(time.Second, lastHistoryRetry, r.failures)))
	r.failures++
	return true
}

func (f *Fleet) noteTriedLocked(b *bundle) {
	if b.revisions.isTried {
		return
	}
	b.revisions.isTried = true
	if b.revisions.setback.Digest != "" || b.revisions.stable != nil {
		f.requestLayoutLocked(b)
	}
	f.limitLocked(b, time.Now())
}

// readHistory brings back what an earlier process remembered.
func (f *Fleet) readHistory(ctx context.Context, b *bundle) error {
	store := f.storeOf(b.key)
	all, err := store.List(ctx)
	if err != nil {
		return err
	}
	f.mu.Lock()
	stable := f.stableAmong(all, b.state.Revisions.Stable)
	setback := b.revisions.setback
	behind := b.state.Revisions.Behind
	current := *b.revisions.current
	f.mu.Unlock()

	latestOf := func(digest string) int {
		return archive.Latest(all, func(entry version.Revision) bool { return entry.Digest == digest })
	}
	read := make([]*revision, len(all))
	var loss error
	for i, entry := range all {
		isRecent := i > stable && i >= len(all)-1-archive.MostOvertaken
		isNamed := slices.Contains([]int{stable, latestOf(behind), latestOf(setback.Digest), latestOf(setback.To)}, i)
		switch {
		case !isRecent && !isNamed:
		case entry.Digest == current.entry.Digest && !current.isAssumed:
			read[i] = &revision{plan: current.plan, entry: entry}
		default:
			stored, err := store.Read(ctx, entry)
			switch {
			case err == nil:
				read[i] = revisionOf(stored)
			case archive.IsLost(err):
				loss = err
			default:
				return err
			}
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.bundles[b.key] == b && !b.asked.Deleting {
		b.revisions.loss = loss
		f.recallLocked(b, read, stable)
		f.noteTriedLocked(b)
	}
	return nil
}

// stableAmong returns the index of the stable revision, or -1. A state that names one which the history has missed allows no other.
func (f *Fleet) stableAmong(all []version.Revision, saved string) int {
	named := archive.Latest(all, func(entry version.Revision) bool { return entry.Digest == saved })
	if named < 0 && f.opts.Save != nil {
		return -1
	}
	succeeded := archive.Latest(all, archive.HasSucceeded)
	if succeeded >= 0 && all[succeeded].Digest == saved {
		return succeeded
	}
	return max(named, succeeded)
}

// recallLocked takes in the revisions of a history. Those that were not read are nil.
func (f *Fleet) recallLocked(b *bundle, read []*revision, stable int) {
	r := &b.revisions
	current := r.current
	digestBefore := current.entry.Digest
	r.isRead = true
	r.hasHistory = len(read) > 0
	var later []*revision
	for i, stored := range read {
		if stored == nil {
			continue
		}
		isCurrent := archive.MayBeSame(stored.entry.Digest, current.entry.Digest) && stored.content().Equal(current.content())
		isGivenUp := stored.entry.Digest == r.setback.Digest
		isResumed := i == len(read)-1 || isGivenUp
		switch {
		case isCurrent && isResumed:
			current.adopt(stored.entry)
			stored = current
		case isCurrent:
			current.entry.Digest = stored.entry.Digest
		case isGivenUp && current.isAssumed:
			current.entry.Digest = b.asked.digest
		}
		switch {
		case i == stable && r.stable == nil && stored.entry.Outcome != version.RolledBack:
			r.stable = stored
			stored.entry.Outcome = version.Succeeded
			f.storeLocked(b, stored)
		case stored == current:
		case stored.entry.Digest == b.state.Revisions.Behind:
			r.behind = stored
		default:
			later = append(later, stored)
		}
	}
	current.isAssumed = false
	if r.stable != current {
		r.overtaken = append(later, r.overtaken...)
	}
	hadSetback := r.setback.Digest != ""
	f.reviewSetbackLocked(b)
	if r.setback.Digest != "" && current.entry.Outcome == version.Started {
		// The history was down when it was given up.
		current.noteSetback(r.setback)
		f.storeLocked(b, current)
	}
	r.overtaken = slices.Delete(r.overtaken, 0, max(len(r.overtaken)-archive.MostOvertaken, 0))
	switch {
	case hadSetback, current.entry.Digest != digestBefore && r.asker != nil:
		f.runLocked(b)
	case len(read) > 0, r.stable != nil:
		f.requestLayoutLocked(b)
		f.statusChangedLocked(b)
	}
}

// adopt makes a revision the one that an earlier process has stored. It keeps an outcome that this one has seen.
func (r *revision) adopt(entry version.Revision) {
	if r.entry.Outcome != version.Started {
		entry.Outcome = r.entry.Outcome
		entry.Message = r.entry.Message
	}
	r.entry = entry
}

// writeHistory writes the unsaved revisions, in their order.
func (f *Fleet) writeHistory(ctx context.Context, b *bundle) error {
	store := f.storeOf(b.key)
	r := &b.revisions
	for {
		f.mu.Lock()
		if len(r.unsaved) == 0 || b.asked.Deleting || f.bundles[b.key] != b {
			f.mu.Unlock()
			return nil
		}
		next := r.unsaved[0]
		written := archive.Revision{Revision: next.entry, Content: next.content()}
		f.mu.Unlock()

		number, err := store.Put(ctx, written)
		if err != nil && !errors.Is(err, federate.ErrFunction) {
			return err
		}
		f.mu.Lock()
		next.entry.Number = number
		if next.entry.Outcome == written.Outcome {
			r.unsaved = slices.DeleteFunc(r.unsaved, func(other *revision) bool { return other == next })
		}
		mayChangeLoss := err != nil || r.loss != nil
		if written.Number == 0 && mayChangeLoss {
			r.loss = err
			f.statusChangedLocked(b)
		}
		r.hasHistory = r.hasHistory || err == nil
		r.isDeleted = false
		f.mu.Unlock()
	}
}
