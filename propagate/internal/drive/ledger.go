package drive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// saveGrace is how long records may still be written after the call was cancelled.
const saveGrace = 500 * time.Millisecond

// ledger reads each record once before the call's writes, and writes it at most once after them.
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

// account is one object's record, and the change to it so far.
type account struct {
	record version.Record
	// source is nil where the record is to go with its last entry.
	source *version.Source
	// unread is set where the record could not be read, and so needs mending.
	unread bool

	mu     sync.Mutex
	change version.Change
}

func newLedger(c *Call) *ledger {
	l := &ledger{call: c, accounts: make(map[federate.Ref]*account, len(c.items))}
	for _, it := range c.items {
		it.account = &account{change: version.Change{Key: version.Key(it.Ref)}}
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
	})
	if !c.Prune {
		return nil
	}
	err := l.ask(ctx, "listing the records of set", setName(c.Policy.Set), func(ctx context.Context) (err error) {
		l.inSet, err = c.Tracker.List(ctx, version.ListOptions{Owner: c.Policy.Owner, Set: c.Policy.Set})
		return err
	})
	for _, record := range l.inSet {
		if ref := federate.Ref(record.Key); !c.inInput[ref] {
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

	changed := slices.DeleteFunc(slices.Collect(maps.Values(l.accounts)), func(a *account) bool { return !a.changed() })
	each(l.call.Concurrency, changed, func(a *account) {
		a.change.Source = a.source
		// The failure is in l.errs.
		_ = l.ask(saving, "writing the record of", federate.Ref(a.change.Key), func(ctx context.Context) error {
			return l.call.Tracker.Update(ctx, a.change)
		})
	})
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

// book notes what an outcome means for a cluster's entry.
func (a *account) book(cluster string, result outcome.Outcome) {
	if result.Entry == nil && !result.Forget {
		return
	}
	recorded, known := a.record.Clusters[cluster]
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case result.Entry == nil && (known || a.unread):
		a.change.Remove = append(a.change.Remove, cluster)
	case result.Entry != nil && !reflect.DeepEqual(*result.Entry, recorded):
		if a.change.Set == nil {
			a.change.Set = map[string]version.Entry{}
		}
		a.change.Set[cluster] = *result.Entry
	}
}

func (a *account) changed() bool {
	exists := a.record.Key != version.Key{}
	switch recorded := a.record.Source; {
	case len(a.change.Set)+len(a.change.Remove) > 0:
		return true
	case a.source == nil:
		return exists && len(a.record.Clusters) == 0
	case !exists:
		// As with KubeFed, a federated object has a record even with no copy.
		return !a.unread && a.source.Object.Kind != ""
	default:
		return recorded.TemplateVersion != a.source.TemplateVersion || recorded.OverridesVersion != a.source.OverridesVersion ||
			recorded.Object.UID != "" && a.source.Object.UID != "" && recorded.Object.UID != a.source.Object.UID
	}
}
