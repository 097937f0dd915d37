package propagate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/archive"
	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/version"
)

// Sync converges the clusters on resources: it creates and repairs copies where
// they are placed, and removes ours where they are not.
//
// The error joins those of the failed results, and the report is complete all
// the same. Invalid arguments give an error before any request, and an empty report.
func (d *Dispatcher) Sync(ctx context.Context, resources []*federate.Resource, opts SyncOptions) (Report, error) {
	o := d.syncOptions(opts)
	isAsked := !slices.Contains(resources, nil) && plan.AsksForRollback(resources)
	if isAsked && o.Wait > 0 {
		o.Rollback = true
	}
	report, err := d.run(ctx, resources, opts.Clusters, o, opts.Observe)
	if isAsked && !o.Rollback {
		report.Warnings = append(report.Warnings, "spec.rollout.rollback has no effect in a call that does not wait")
	}
	return report, err
}

// Plan reports what Sync would do, with a Diff for each change. It writes
// nothing, to the clusters or to the Tracker.
func (d *Dispatcher) Plan(ctx context.Context, resources []*federate.Resource, opts PlanOptions) (Report, error) {
	o := d.syncOptions(opts.SyncOptions)
	o.Mode = engine.Offline
	o.Wait = 0
	o.Rollback = false
	o.Gate = nil
	if opts.DryRun {
		o.Mode = engine.DryRun
	}
	return d.run(ctx, resources, opts.Clusters, o, opts.Observe)
}

// Delete removes our copies of resources, wherever they are placed and however
// many they are. Call it until the report is done. A Namespace, a CRD or a copy that
// holds data is deleted only if we created it and nothing in it should stay, and is
// otherwise released. The report and the error are as for Sync.
//
// The report is not done while the records or the options name a cluster that
// the Dispatcher does not have. Add that cluster, or give it up with RemoveCluster.
// A set's history goes with its last object.
func (d *Dispatcher) Delete(ctx context.Context, resources []*federate.Resource, opts DeleteOptions) (Report, error) {
	o := d.base
	o.Deleting = true
	o.DeleteContainers = true
	o.MaxRemovals = math.MaxInt
	o.Set = opts.Set
	o.Impersonate = opts.Impersonate
	o.Release = opts.Release
	o.FinalizerWait = opts.FinalizerWait
	o.Prune = opts.Prune
	o.PruneTypes = opts.PruneTypes
	o.DeleteData = opts.DeleteData
	if opts.DryRun {
		o.Mode = engine.Offline
	}
	o.Deletion = metav1.DeleteOptions{PropagationPolicy: opts.PropagationPolicy, GracePeriodSeconds: opts.GracePeriodSeconds}
	report, err := d.run(ctx, resources, opts.Clusters, &o, opts.Observe)
	if o.History != nil && o.Set != "" && !opts.DryRun && report.Done() {
		fleet := d.snapshot()
		report.HistoryErr = call.Forget(ctx, fleet, fleet.Select(opts.Clusters), resources, opts.Prune, &o)
		report.incomplete = report.HistoryErr != nil
	}
	return report, err
}

// run reconciles the named clusters side by side. Nil names all.
func (d *Dispatcher) run(ctx context.Context, resources []*federate.Resource, names []string, opts *call.Options, observe func(Result)) (Report, error) {
	fleet := d.snapshot()
	scope := fleet.Select(names)
	if err := errors.Join(opts.Check(), opts.CheckInput(resources, scope)); err != nil {
		return Report{incomplete: true}, err
	}
	opts.WriteGrace = writeGrace
	opts.IsFollowed = observe != nil
	results := newCollector(d, scope, len(resources), opts, observe)
	isBlind := d.prunesBlindly(ctx, scope, opts)
	summary, err := call.Run(ctx, fleet, scope, resources, opts, results.add)
	if err != nil {
		return Report{incomplete: true}, err
	}
	if isBlind {
		summary.Warnings = append(summary.Warnings, fmt.Sprintf(
			"copies of the set %q from an earlier process cannot be found, and are not pruned: give PruneTypes, or a Tracker that outlives the process", opts.Set))
	}

	if !opts.Deleting {
		summary.Warnings = append(summary.Warnings, d.departedClusters(summary.Departed)...)
	}
	results.addUnknown(d.unknownClusters(fleet, names, resources, opts.Deleting, summary.Recorded))
	return newReport(results.all(), summary, opts.Deleting && len(fleet.Members()) == 0)
}

// prunesBlindly reports whether a call that prunes has neither records nor types to find old copies by.
func (d *Dispatcher) prunesBlindly(ctx context.Context, scope []*member.Member, opts *call.Options) bool {
	listsTypes := func(m *member.Member) bool { return m.PruneTypes != nil }
	if !opts.Prune || !d.hasOwnTracker || opts.History != nil || len(opts.PruneTypes) > 0 || slices.ContainsFunc(scope, listsTypes) {
		return false
	}
	records, err := opts.Tracker.List(ctx, version.ListOptions{Set: opts.Set})
	return err == nil && len(records) == 0
}

// syncOptions returns the dispatcher's options with those of one call added.
func (d *Dispatcher) syncOptions(opts SyncOptions) *call.Options {
	o := d.base
	o.Set = opts.Set
	o.Impersonate = opts.Impersonate
	o.Release = opts.Release
	o.FinalizerWait = opts.FinalizerWait
	o.Prune = opts.Prune
	o.PruneTypes = opts.PruneTypes
	o.PruneDespiteFailures = opts.PruneDespiteFailures
	o.DeleteContainers = opts.DeleteNamespacesAndCRDs
	o.MaxRemovals = defaultMaxRemovals
	o.DeleteData = opts.DeleteData
	o.AllowEmpty = opts.AllowEmpty
	o.StrictLabels = opts.StrictLabels
	o.HoldsSlips = opts.MaxRemovals == nil
	if opts.MaxRemovals != nil {
		o.MaxRemovals = *opts.MaxRemovals
	}
	o.Rollout = decide.Rollout{Waves: opts.Waves, Pacing: opts.Pacing, AllowEmptyWaves: opts.AllowEmptyWaves}
	o.Wait = opts.Wait
	o.Rollback = opts.Rollback
	o.Retry = opts.Retry
	o.Author = opts.Author
	o.Label = opts.Label
	o.Identify = func(content archive.Content) string { return d.identify(opts.Set, opts.Label, content) }
	if opts.Gate != nil {
		o.Gate = func(ctx context.Context, digest string, q plan.Question) (plan.Answer, error) {
			answer, err := opts.Gate(ctx, GateRequest{Key: opts.Set, Digest: digest, Label: opts.Label, Object: q.Object, Wave: q.Wave, Cluster: q.Cluster})
			return plan.Answer(answer), err
		}
	}
	if opts.OnProgress != nil {
		o.OnProgress = func(progress plan.Progress) { opts.OnProgress(Progress(progress)) }
	}
	o.ListReads = opts.ListReads
	o.OmitObjects = opts.OmitObjects
	o.Diffs = opts.Diffs
	return &o
}
