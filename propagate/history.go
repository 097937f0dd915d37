package propagate

import (
	"context"
	"errors"
	"slices"

	"github.com/fedsync/fedsync/propagate/internal/archive"
	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/version"
)

var errNoHistory = errors.New("there are no revisions without Options.History and a set")

// Revision is one entry of a set's history.
type Revision struct {
	version.Revision
	// Clusters have all of it, and no drift.
	Clusters []string `json:"clusters"`
}

// HistoryOptions configures one [Dispatcher.History].
type HistoryOptions struct {
	Set string
	// Clusters are asked which revision they have. Nil means all; empty means none.
	Clusters []string
	// Impersonate is as in SyncOptions.
	Impersonate string
}

// History returns a set's revisions, oldest first. It writes nothing. If a cluster
// does not answer or one revision cannot be read, it returns the list and an error.
func (d *Dispatcher) History(ctx context.Context, opts HistoryOptions) ([]Revision, error) {
	o := d.base
	o.Set = opts.Set
	o.Impersonate = opts.Impersonate
	o.Mode = engine.Offline
	if o.History == nil || o.Set == "" {
		return nil, errNoHistory
	}
	fleet := d.snapshot()
	entries, clusters, err := call.Whereabouts(ctx, fleet, fleet.Select(opts.Clusters), &o)
	var revisions []Revision
	for _, entry := range entries {
		revisions = append(revisions, Revision{Revision: entry, Clusters: append([]string{}, clusters[entry.Number]...)})
	}
	return revisions, err
}

// RollBack gives a set an earlier revision of its history, in all clusters at once, and makes that the latest.
// It removes what the later ones have created, unless that holds data, and runs no Job again.
// The report and the error are as for Sync.
func (d *Dispatcher) RollBack(ctx context.Context, opts RollbackOptions) (Report, error) {
	o := d.syncOptions(SyncOptions{
		Set: opts.Set, Wait: opts.Wait, FinalizerWait: opts.FinalizerWait, MaxRemovals: opts.MaxRemovals,
		StrictLabels: opts.StrictLabels, Author: opts.Author, Impersonate: opts.Impersonate, OmitObjects: opts.OmitObjects,
	})
	o.WriteGrace = writeGrace
	if o.History == nil || o.Set == "" {
		return Report{incomplete: true}, errNoHistory
	}
	if err := o.Check(); err != nil {
		return Report{incomplete: true}, err
	}
	fleet := d.snapshot()
	scope := fleet.Select(opts.Clusters)
	rollback, err := call.PrepareReturn(ctx, fleet, scope, opts.To, o)
	if err != nil {
		return Report{incomplete: true}, err
	}
	results := newCollector(d, scope, len(rollback.Resources), o, opts.Observe)
	summary, err := rollback.Run(ctx, results.add)
	if err != nil {
		return Report{incomplete: true}, err
	}
	summary.Warnings = append(summary.Warnings, d.departedClusters(summary.Departed)...)
	results.addUnknown(d.unknownClusters(fleet, opts.Clusters, rollback.Resources, false, nil))
	return newReport(results.all(), summary, false)
}

// identified is the latest content of a set, with its digest.
type identified struct {
	archive.Content
	digest string
}

// identify returns the same digest as last time for the same content, even if that has a Secret.
func (d *Dispatcher) identify(set, label string, content archive.Content) string {
	digest := content.NewDigest(label)
	d.mu.Lock()
	defer d.mu.Unlock()
	if latest := d.identified[set]; archive.MayBeSame(latest.digest, digest) && latest.Equal(content) {
		return latest.digest
	}
	content.Resources = slices.Clone(content.Resources)
	d.identified[set] = identified{content, digest}
	return digest
}
