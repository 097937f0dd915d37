package fleet

import (
	"context"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/records"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/version"
)

// ledger is one step's use of the records.
type ledger interface {
	engine.Ledger
	// close stores what was noted, and reports whether all of it is stored.
	close(context.Context) bool
}

// openLedger returns the user's records of some tasks or, without a Tracker, the bundle's own.
func (f *Fleet) openLedger(ctx context.Context, b *bundle, opts *engine.Options, w *work.Work) ledger {
	if f.opts.Dispatch.Tracker == nil {
		return &stateLedger{fleet: f, bundle: b, cluster: w.Cluster.Name}
	}
	kept := records.New(f.opts.Dispatch.Tracker, opts.Policy, opts.Concurrency, opts.RequestTimeout)
	added := sets.New[federate.Ref]()
	for _, t := range w.Tasks {
		switch {
		case !w.IsUpkeep:
			kept.Add(t.Ref, records.SourceOf(t.Input, opts.Deleting))
		case !added.Has(t.Ref):
			// A record describes the latest input.
			added.Insert(t.Ref)
			kept.Add(t.Ref, nil)
		}
	}
	kept.Narrow([]string{w.Cluster.Name})
	kept.Load(ctx, false)
	return trackerLedger{Ledger: records.Ledger{Records: kept, Cluster: w.Cluster.Name}}
}

type trackerLedger struct {
	records.Ledger
}

func (l trackerLedger) close(ctx context.Context) bool {
	l.Records.Wait()
	l.Records.Flush(ctx)
	errs, _ := l.Records.Errors()
	return len(errs) == 0
}

// stateLedger keeps a bundle's entries in memory. It saves, in the bundle's state, those that no copy could bring back after a restart.
type stateLedger struct {
	fleet   *Fleet
	bundle  *bundle
	cluster string
	// unsaved has the entries that were noted, and belong in the state. The Fleet's lock guards it.
	unsaved map[federate.Ref]version.Entry
}

// History implements engine.Ledger.
func (l *stateLedger) History(ref federate.Ref) decide.History {
	l.fleet.mu.Lock()
	defer l.fleet.mu.Unlock()
	return l.historyLocked(ref)
}

func (l *stateLedger) historyLocked(ref federate.Ref) decide.History {
	at := state.Copy{Ref: ref, Cluster: l.cluster}
	if entry, isKnown := l.bundle.entries[at]; isKnown {
		if entry == nil {
			return decide.History{}
		}
		return decide.History{Entry: *entry, Recorded: true}
	}
	entry, isSaved := l.bundle.state.Entries[at]
	if isSaved {
		entry.Owner = l.fleet.base.Owner
		entry.Set = l.bundle.set
	}
	return decide.History{Entry: entry, Recorded: isSaved}
}

// AwaitHistory implements engine.Ledger. The history is always there.
func (*stateLedger) AwaitHistory() {}

// Announce implements engine.Ledger. The state has listed the copy already.
func (*stateLedger) Announce(context.Context, federate.Ref) {}

// FindRun implements engine.Ledger. The state renames its entries together with their clusters, so there is no other to find.
func (*stateLedger) FindRun(context.Context, federate.Ref, types.UID) (version.Entry, bool, error) {
	return version.Entry{}, false, nil
}

// Note implements engine.Ledger. A removed entry leaves the state together with its copy's phase.
func (l *stateLedger) Note(ref federate.Ref, result outcome.Outcome) {
	if result.Entry == nil && !result.Forget {
		return
	}
	l.fleet.mu.Lock()
	defer l.fleet.mu.Unlock()
	if result.Entry == nil || len(result.Entry.State)+len(l.historyLocked(ref).Entry.State) == 0 {
		l.keepLocked(ref, result.Entry)
		return
	}
	if l.unsaved == nil {
		l.unsaved = map[federate.Ref]version.Entry{}
	}
	l.unsaved[ref] = *result.Entry
}

func (l *stateLedger) keepLocked(ref federate.Ref, entry *version.Entry) {
	if l.bundle.entries == nil {
		l.bundle.entries = map[state.Copy]*version.Entry{}
	}
	l.bundle.entries[state.Copy{Ref: ref, Cluster: l.cluster}] = entry
}

// Save implements engine.Ledger.
func (l *stateLedger) Save(ctx context.Context, ref federate.Ref, entry version.Entry) bool {
	f := l.fleet
	err := f.lockState(ctx, l.bundle.key)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		defer f.unlockStateLocked(l.bundle.key)
		err = f.saveEntryUnlocking(ctx, l.bundle, state.Copy{Ref: ref, Cluster: l.cluster}, entry)
	}
	// A Job's outcome counts only once it is saved, since the Job is then cleaned up. That
	// the Job was created counts in any case, or it could run again at once.
	if err == nil || entry.DesiredHash != l.historyLocked(ref).Entry.DesiredHash {
		l.keepLocked(ref, &entry)
	}
	return err == nil
}

func (f *Fleet) saveEntryUnlocking(ctx context.Context, b *bundle, at state.Copy, entry version.Entry) error {
	next, isChanged := b.state.WithEntry(at, entry)
	b.state = next
	isStored := !isChanged && b.failedSaves == 0
	if isStored || f.opts.Save == nil || b.input.Deleting {
		return nil
	}
	if f.bundles[b.key] != b {
		return fmt.Errorf("bundle %q has been forgotten", b.key)
	}
	hadDraft := b.draft != nil
	b.draft = nil
	err := f.saveUnlocking(ctx, b, next)
	needsLayout := hadDraft || b.saveErr != nil
	// A draft lacks the entry. A layout also saves again after a failure, and takes the error out of the status.
	if needsLayout && f.bundles[b.key] == b {
		f.requestLayoutLocked(b)
	}
	return err
}

func (l *stateLedger) close(ctx context.Context) bool {
	isSaved := true
	for ref, entry := range l.unsaved {
		isSaved = l.Save(ctx, ref, entry) && isSaved
	}
	return isSaved
}

// dropUnlistedEntries follows a new state.
func (b *bundle) dropUnlistedEntries(renames state.Renames) {
	if len(renames) > 0 {
		b.entries = state.RenameCopies(b.entries, renames)
	}
	maps.DeleteFunc(b.entries, func(at state.Copy, _ *version.Entry) bool { return b.state.Objects[at.Ref].Phases[at.Cluster] == 0 })
}
