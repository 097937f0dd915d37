package version

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	// silentWritesLimit is above one, so that one stuck record is not taken for a dead store.
	silentWritesLimit = 2
	maxErrorsReported = 10
)

var errStoreSilent = errors.New("the store does not answer")

// Flush writes the records that were pending when it began. They are written
// independently; one that fails stays pending, under any newer changes, for the
// next Flush. The error joins the first ten failures and counts what is left.
//
// Flush gives up once two writes time out or lose their connection while the
// store answers no other. A dead store thus costs one RequestTimeout, or two
// at a Concurrency of 1. Concurrent calls take turns.
func (b *Buffer) Flush(ctx context.Context) error {
	select {
	case b.flushTurn <- struct{}{}:
		defer func() { <-b.flushTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)

	// Records that keep failing go last, so that they cannot starve the others.
	keys := slices.SortedFunc(maps.Keys(b.unflushedKeys()), func(x, y Key) int {
		return cmp.Or(cmp.Compare(b.failures[x], b.failures[y]), compareKeys(x, y))
	})
	errs, tried := make([]error, len(keys)), make([]bool, len(keys))
	health := storeHealth{abandon: abandon}
	var writers errgroup.Group
	writers.SetLimit(b.opts.Concurrency)
	for i, key := range keys {
		writers.Go(func() error {
			tried[i] = ctx.Err() == nil
			if tried[i] {
				finish := health.watch()
				errs[i] = b.FlushKey(ctx, key)
				finish(isAnswer(errs[i]))
			}
			return nil
		})
	}
	_ = writers.Wait() // Failures are in errs.

	failures := map[Key]int{}
	for i, key := range keys {
		if errs[i] != nil {
			failures[key] = b.failures[key] + 1
		} else if !tried[i] {
			failures[key] = b.failures[key]
		}
	}
	b.failures = failures
	return flushError(len(failures), errs, context.Cause(ctx))
}

func isAnswer(err error) bool {
	var netErr net.Error
	return !errors.As(err, &netErr) && !errors.Is(err, context.Canceled)
}

// FlushKey writes what is pending for one record, and makes no request if
// nothing is. A change that fails stays pending. It suits a controller that
// knows when an object's last cluster has answered, and may run beside Flush.
func (b *Buffer) FlushKey(ctx context.Context, key Key) error {
	unlock, err := b.writers.lock(ctx, key)
	if err != nil {
		return withKey(key, err)
	}
	defer unlock()
	e, found := b.beginWrite(key)
	if !found {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, b.opts.RequestTimeout)
	defer cancel()
	err = b.write(ctx, key, e)
	// Update the cache before b.flushing, so that a read always finds the edit in one of them.
	if err == nil && b.cache != nil {
		b.cache.noteFlushed(key, e)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.flushing, key)
	b.flushes++
	if err != nil {
		b.pending[key] = e.then(b.pending[key])
		return withKey(key, err)
	}
	for _, m := range e.markers {
		b.bySet.remove(m.set, key)
	}
	for _, m := range b.pending[key].markers {
		b.bySet.add(m.set, key)
	}
	return nil
}

func (b *Buffer) unflushedKeys() map[Key]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	keys := make(map[Key]bool, len(b.pending))
	for _, edits := range []map[Key]edit{b.flushing, b.pending} {
		for key := range edits {
			keys[key] = true
		}
	}
	return keys
}

func (b *Buffer) beginWrite(key Key) (e edit, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e, found = b.pending[key]
	if found {
		b.flushing[key] = e
		delete(b.pending, key)
	}
	return e, found
}

func (b *Buffer) write(ctx context.Context, key Key, e edit) error {
	if e.deleted {
		if err := b.store.Delete(ctx, key); err != nil || !e.updated {
			return err
		}
	}
	var stored Record
	if e.dependsOnStored() {
		var err error
		stored, err = b.store.Get(ctx, key)
		if err != nil {
			// Go on, because only an update can repair an unreadable record. The record keeps its Source.
			e.emptying = nil
		}
	}
	change := e.change(key, stored.Clusters)
	change.Urgent = e.urgent
	change.isLikelyNew = b.cache != nil && b.cache.lacks(key)
	return b.store.Update(ctx, change)
}

func flushError(unwritten int, errs []error, stopped error) error {
	if unwritten == 0 {
		return nil
	}
	errs = slices.DeleteFunc(slices.Clone(errs), func(err error) bool {
		// stopped already explains the writes that were cancelled.
		return err == nil || stopped != nil && errors.Is(err, context.Canceled)
	})
	errs = append(errs[:min(len(errs), maxErrorsReported)], stopped)
	return errors.Join(append(errs, fmt.Errorf("records still pending: %d", unwritten))...)
}

// storeHealth tells a dead store from a stuck record, during one Flush.
type storeHealth struct {
	abandon context.CancelCauseFunc

	mu      sync.Mutex
	answers int
	// silent counts the writes in a row during which the store answered nothing.
	silent int
}

// watch starts to follow one write, which calls finish at its end.
func (h *storeHealth) watch() (finish func(answered bool)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	answersBefore := h.answers
	return func(answered bool) {
		h.mu.Lock()
		defer h.mu.Unlock()
		switch {
		case answered:
			h.answers++
			h.silent = 0
		case h.answers == answersBefore:
			h.silent++
			if h.silent >= silentWritesLimit {
				h.abandon(errStoreSilent)
			}
		}
	}
}
