package drive

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/deadline"
	"github.com/fedsync/fedsync/version"
)

const (
	// trackerPatience is how long the members wait for a Tracker that says nothing.
	trackerPatience = time.Second
	// saveGrace is how long records may still be written after the call was cancelled.
	saveGrace = 500 * time.Millisecond
)

// ledger reads each record once at the start of the call, and writes it at most
// once at the end. The exceptions are in journal.go.
type ledger struct {
	call *Call
	// loaded is closed once all reads have ended. Then inSet has the records that
	// pruning starts from, or listErr says why not.
	loaded  chan struct{}
	inSet   []version.Record
	listErr error
	// background has the requests that the members have stopped waiting for.
	background sync.WaitGroup
	// stalled is set once a write has outlasted trackerPatience, and frozen once
	// the Tracker has let a deadline pass.
	stalled, frozen atomic.Bool

	mu       sync.Mutex
	accounts map[federate.Ref]*account
	errs     []error
}

func newLedger(c *Call) *ledger {
	l := &ledger{call: c, loaded: make(chan struct{}), accounts: make(map[federate.Ref]*account, len(c.items))}
	for _, it := range c.items {
		it.account.unread = true
		if !c.Deleting {
			source := version.Source(it.resource.Origin())
			it.account.source = &source
		}
		l.accounts[it.Ref] = it.account
	}
	return l
}

// load starts reading the records, and waits for as long as they keep coming.
func (l *ledger) load(ctx context.Context) {
	progress := make(chan struct{}, 1)
	l.background.Go(func() {
		defer close(l.loaded)
		each(l.call.Concurrency, l.call.items, func(it *item) {
			record, err := ask(ctx, l, "reading the record of", it.Ref, func(ctx context.Context) (version.Record, error) {
				return l.call.Tracker.Get(ctx, version.Key(it.Ref))
			})
			if err != nil {
				return
			}
			it.account.arrived(record, l.call.Policy)
			select {
			case progress <- struct{}{}:
			default:
			}
		})
		if l.call.Prune {
			l.listSet(ctx)
		}
	})
	for {
		select {
		case <-progress:
		case <-l.loaded:
			return
		case <-time.After(trackerPatience):
			return
		}
	}
}

// awaitLoaded is for what cannot do without the records. Their requests have deadlines.
func (l *ledger) awaitLoaded() { <-l.loaded }

func (l *ledger) listSet(ctx context.Context) {
	c := l.call
	records, err := ask(ctx, l, "listing the records of set", setName(c.Policy.Set), func(ctx context.Context) ([]version.Record, error) {
		return c.Tracker.List(ctx, version.ListOptions{Owner: c.Policy.Owner, Set: c.Policy.Set})
	})
	if err != nil {
		l.listErr = fmt.Errorf("pruning is incomplete: %w", err)
	}
	l.inSet = records
	for _, record := range records {
		if ref := federate.Ref(record.Key); c.inInput[ref] == nil {
			l.leftover(ref).arrived(record, c.Policy)
		}
	}
}

type setName string

func (s setName) String() string { return string(s) }

// leftover returns the account of an object that has left the input.
func (l *ledger) leftover(ref federate.Ref) *account {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accounts[ref] == nil {
		l.accounts[ref] = &account{key: version.Key(ref)}
	}
	return l.accounts[ref]
}

func (l *ledger) save(ctx context.Context) {
	// What was written should get on record even if the caller has just given up.
	saving, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(saveGrace, cancel) })()

	var changes []version.Change
	for _, a := range l.accounts {
		if change, needed := a.finalChange(); needed {
			changes = append(changes, change)
		}
	}
	each(l.call.Concurrency, changes, func(change version.Change) { l.write(saving, change) })
}

// write reports whether the Tracker took a change. A failure goes to l.errs.
func (l *ledger) write(ctx context.Context, change version.Change) bool {
	_, err := ask(ctx, l, "writing the record of", federate.Ref(change.Key), func(ctx context.Context) (struct{}, error) {
		return struct{}{}, l.call.Tracker.Update(ctx, change)
	})
	return err == nil
}

// writeBriefly is write for a change that a member is waiting for, and can do without.
func (l *ledger) writeBriefly(ctx context.Context, change version.Change) {
	if l.stalled.Load() {
		return
	}
	written := make(chan struct{})
	l.background.Go(func() {
		defer close(written)
		l.write(ctx, change)
	})
	select {
	case <-written:
	case <-time.After(trackerPatience):
		l.stalled.Store(true)
	}
}

// recordedClusters returns the clusters that had a copy of ours on record when the call began.
func (l *ledger) recordedClusters() map[federate.Ref][]string {
	recorded := map[federate.Ref][]string{}
	for ref, a := range l.accounts {
		for cluster, entry := range a.record.Clusters {
			if l.call.Policy.Owns(entry) {
				recorded[ref] = append(recorded[ref], cluster)
			}
		}
	}
	return recorded
}

var errTrackerFrozen = errors.New("the tracker does not answer")

// ask makes one request of the Tracker, so that a frozen one costs one deadline in all.
func ask[T any](ctx context.Context, l *ledger, doing string, what fmt.Stringer, request func(context.Context) (T, error)) (value T, _ error) {
	if l.frozen.Load() {
		return value, errTrackerFrozen
	}
	started := time.Now()
	answer, err := deadline.Run(ctx, l.call.Timeout, request)
	if err == nil {
		return answer, nil
	}
	// The network may give up before our deadline does, as in a TLS handshake.
	took := time.Since(started)
	if took >= l.call.Timeout || took >= trackerPatience && errors.As(err, new(net.Error)) {
		l.frozen.Store(true)
	}
	err = fmt.Errorf("%s %s: %w", doing, what, err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.errs = append(l.errs, err)
	return value, err
}
