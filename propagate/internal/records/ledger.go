package records

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// Ledger is one cluster's part of the records. It implements engine.Ledger.
type Ledger struct {
	Records *Records
	Cluster string
	// Ahead, if not nil, returns the entries to put on record before an object's first write.
	Ahead func(federate.Ref) map[string]version.Entry
}

// History implements engine.Ledger.
func (l Ledger) History(ref federate.Ref) decide.History { return l.Records.Of(ref).History(l.Cluster) }

// AwaitHistory implements engine.Ledger.
func (l Ledger) AwaitHistory() { l.Records.AwaitLoaded() }

// Note implements engine.Ledger.
func (l Ledger) Note(ref federate.Ref, result outcome.Outcome) {
	if result.Entry != nil || result.Forget {
		l.Records.Of(ref).Note(l.Cluster, result)
	}
}

// Announce implements engine.Ledger. One write covers all clusters.
func (l Ledger) Announce(ctx context.Context, ref federate.Ref) {
	r := l.Records.Of(ref)
	if l.Ahead == nil || !r.Lacks(l.Cluster) {
		return
	}
	r.announcement.Do(func() {
		entries := l.Ahead(ref)
		maps.DeleteFunc(entries, func(cluster string, _ version.Entry) bool { return !r.Lacks(cluster) })
		l.Records.Announce(ctx, r, entries)
	})
}

// Save implements engine.Ledger.
func (l Ledger) Save(ctx context.Context, ref federate.Ref, entry version.Entry) bool {
	return l.Records.Save(ctx, l.Records.Of(ref), l.Cluster, entry)
}

// FindRun implements engine.Ledger.
func (l Ledger) FindRun(ctx context.Context, ref federate.Ref, cluster types.UID) (version.Entry, bool, error) {
	entries := l.Records.Of(ref).Entries()
	if l.Records.isNarrow {
		whole, err := request(ctx, l.Records, func(ctx context.Context) (version.Record, error) {
			return l.Records.tracker.Get(ctx, version.Key(ref))
		})
		if err != nil {
			return version.Entry{}, false, err
		}
		entries = whole.Clusters
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if decide.RanIn(entries[name], cluster) {
			return entries[name], true, nil
		}
	}
	return version.Entry{}, false, nil
}
