package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/holding"
	"github.com/fedsync/fedsync/version"
)

// PlannedChange is what a bundle would do to one object in one member.
type PlannedChange struct {
	// Fields may be added, so this forbids == and literals without field names.
	_ [0]func()

	propagate.Result
	// NeedsConfirmation is set for a removal that would wait for [Fleet.ConfirmRemovals].
	NeedsConfirmation bool
}

// Plan says where putting some bundles would end, as Dispatcher.Plan does with DryRun. It
// puts nothing, saves nothing and writes nothing. Removals are counted among these bundles
// alone. Those that are Deleting, or have an Err, are left out. No failover is planned.
//
// It waits for Start and SetMembers, for each member's first probe, and for the dry runs.
// A failure of one object is in its PlannedChange, not in the error.
func (f *Fleet) Plan(ctx context.Context, bundles []Bundle) ([]PlannedChange, error) {
	bundles = slices.DeleteFunc(slices.Clone(bundles), func(b Bundle) bool { return b.Deleting || b.Err != nil })
	clusters, err := f.awaitProbedClusters(ctx)
	if err != nil {
		return nil, err
	}
	var view []federate.Cluster
	for _, c := range clusters {
		view = append(view, federate.Cluster{Name: c.Name, Labels: c.Labels, Values: c.Values})
	}
	opts, records := f.opts.Dispatch, version.NewMemory()
	if opts.Tracker == nil {
		opts.Tracker = records
	}
	var uncleared []holding.Removal
	var clearances []holding.Clearance
	groups := map[planGroup][]*federate.Resource{}
	for _, b := range bundles {
		state, err := holding.Decode(b.State)
		if err = errors.Join(err, engine.CheckResources(b.Resources), b.checkNotEmpty()); err != nil {
			return nil, fmt.Errorf("bundle %q: %w", b.Key, err)
		}
		state = f.bind(state, b.Resources)
		f.record(ctx, records, state, f.setOf(b.Key))
		schedules, _ := state.Schedule(b.Resources, view, holding.Failover{})
		_, removals := state.Next(holding.Facts{Resources: schedules.Bind(b.Resources), Clusters: view})
		uncleared, clearances = append(uncleared, removals...), append(clearances, state.Clearances...)
		group := planGroup{set: f.setOf(b.Key), deletesData: b.DeleteData}
		groups[group] = append(groups[group], b.Resources...)
	}
	isHeld := map[holding.Copy]bool{}
	for i, verdict := range f.budget.Judge(uncleared, f.budget.Spent(clearances, time.Now())) {
		isHeld[uncleared[i].Copy] = verdict != holding.Leaving
	}

	dispatcher, err := propagate.New(clusters, opts)
	if err != nil {
		return nil, err
	}
	var changes []PlannedChange
	noLimit := math.MaxInt
	for _, group := range slices.SortedFunc(maps.Keys(groups), planGroup.compare) {
		sync := propagate.SyncOptions{Set: group.set, Prune: group.set != "", AllowEmpty: true, DeleteData: group.deletesData, MaxRemovals: &noLimit}
		report, err := dispatcher.Plan(ctx, groups[group], propagate.PlanOptions{DryRun: true, SyncOptions: sync})
		if len(report.Results) == 0 && err != nil {
			return nil, err
		}
		for _, result := range report.Results {
			var failure *propagate.Error
			if cause := new(notReady); errors.As(result.Err, &failure) && errors.As(failure.Err, &cause) {
				// The client has added an address that the user never gave.
				failure.Err = cause
			}
			isRemoval := result.Action == propagate.Deleted || result.Action == propagate.Released
			changes = append(changes, PlannedChange{Result: result, NeedsConfirmation: isRemoval && isHeld[holding.Copy{Ref: result.Ref, Cluster: result.Cluster}]})
		}
	}
	return changes, nil
}

// planGroup is the bundles that one call can plan.
type planGroup struct {
	set         string
	deletesData bool
}

func (g planGroup) compare(other planGroup) int {
	return cmp.Or(cmp.Compare(g.set, other.set), cmp.Compare(strconv.FormatBool(g.deletesData), strconv.FormatBool(other.deletesData)))
}

// record puts a state into a tracker, from which a plan finds what to prune.
func (f *Fleet) record(ctx context.Context, records *version.Memory, state holding.State, set string) {
	for ref, object := range state.Objects {
		entries := map[string]version.Entry{}
		for cluster := range object.Phases {
			entry := state.Entries[holding.Copy{Ref: ref, Cluster: cluster}]
			entry.Resource, entry.Owner, entry.Set = object.Resource, f.base.Owner, set
			entries[cluster] = entry
		}
		_ = records.Update(ctx, version.Change{Key: version.Key(ref), Set: entries}) // A Memory never fails.
	}
}

// awaitProbedClusters returns the view's members once none is Probing.
func (f *Fleet) awaitProbedClusters(ctx context.Context) (clusters []propagate.Cluster, _ error) {
	err := wait.PollUntilContextCancel(ctx, firstRetry, true, func(context.Context) (bool, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.view == nil || slices.ContainsFunc(slices.Collect(maps.Values(f.clusters)), func(c *cluster) bool { return c.probed == MemberProbing }) {
			return false, nil
		}
		for _, m := range f.view.Clusters() {
			cluster := propagate.Cluster{Name: m.Name, Labels: m.Labels, Values: m.Values, Client: f.clusters[m.Name].Client}
			if state, err := f.clusters[m.Name].state(); err != nil {
				cluster.Client = dynamic.NewForConfigOrDie(&rest.Config{Host: "https://not-ready.invalid", Transport: &notReady{state, err}})
			}
			clusters = append(clusters, cluster)
		}
		return true, nil
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for the members: %w", err)
	}
	return clusters, nil
}

// notReady is the transport, and the error, of a member that is not ready. So it keeps its share of replicas.
type notReady struct {
	state MemberState
	cause error
}

func (n *notReady) RoundTrip(*http.Request) (*http.Response, error) { return nil, n }

func (n *notReady) Error() string { return fmt.Sprintf("the cluster is %s: %v", n.state, n.cause) }

func (n *notReady) Unwrap() error { return n.cause }
