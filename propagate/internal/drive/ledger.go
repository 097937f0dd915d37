package drive

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/version"
)

// saveGrace is how long records may still be written after the call was cancelled.
const saveGrace = 500 * time.Millisecond

// ledger reads each record once before the call's writes, and writes it at most once after
// them. The exceptions are in journal.go.
type ledger struct {
	call *Call
	// inSet are the records that pruning starts from.
	inSet []version.Record
	// frozen is set once the Tracker has let a deadline pass.
	frozen atomic.Bool

	mu       sync.Mutex
	accounts map[federate.Ref]*account
	errs     []error
}

func newLedger(c *Call) *ledger {
	l := &ledger{call: c, accounts: make(map[federate.Ref]*account, len(c.items))}
	for _, it := range c.items {
		if !c.Deleting {
			source := version.Source(it.resource.Origin())
			it.account.source = &source
		}
		l.accounts[it.Ref] = it.account
	}
	return l
}

// load reads the records. Its error is that of the listing for pruning.
func (l *ledger) load(ctx context.Context) error {
	c := l.call
	each(c.Concurrency, c.items, func(it *item) {
		it.account.unread = l.ask(ctx, "reading the record of", it.Ref, func(ctx context.Context) (err error) {
			it.account.record, err = c.Tracker.Get(ctx, version.Key(it.Ref))
			return err
		}) != nil
		// The source of a record that others share must not tie its life to ours.
		for _, entry := range it.account.record.Clusters {
			if entry.Owner != "" && !c.Policy.Owns(entry) {
				it.account.source = nil
			}
		}
	})
	if !c.Prune {
		return nil
	}
	err := l.ask(ctx, "listing the records of set", setName(c.Policy.Set), func(ctx context.Context) (err error) {
		l.inSet, err = c.Tracker.List(ctx, version.ListOptions{Owner: c.Policy.Owner, Set: c.Policy.Set})
		return err
	})
	for _, record := range l.inSet {
		if ref := federate.Ref(record.Key); c.inInput[ref] == nil {
			l.leftover(ref).record = record
		}
	}
	if err != nil {
		return fmt.Errorf("pruning is incomplete: %w", err)
	}
	return nil
}

type setName string

func (s setName) String() string { return string(s) }

// leftover returns the account of an object that has left the input.
func (l *ledger) leftover(ref federate.Ref) *account {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accounts[ref] == nil {
		l.accounts[ref] = &account{change: version.Change{Key: version.Key(ref)}}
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
	return l.ask(ctx, "writing the record of", federate.Ref(change.Key), func(ctx context.Context) error {
		return l.call.Tracker.Update(ctx, change)
	}) == nil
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
func (l *ledger) ask(ctx context.Context, doing string, what fmt.Stringer, request func(context.Context) error) error {
	if l.frozen.Load() {
		return errTrackerFrozen
	}
	bounded, cancel := context.WithTimeout(ctx, l.call.Timeout)
	defer cancel()
	err := request(bounded)
	if err == nil {
		return nil
	}
	if errors.Is(bounded.Err(), context.DeadlineExceeded) {
		l.frozen.Store(true)
	}
	err = fmt.Errorf("%s %s: %w", doing, what, err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.errs = append(l.errs, err)
	return err
}
