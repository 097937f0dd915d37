package parity_test

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/version"
)

const (
	set = "shop"
	// longestRollout is enough for any scenario to get as far as it can.
	longestRollout = 70 * time.Second
)

// prediction is what a plan says. It leaves out what stays as it is, and is done.
type prediction struct {
	// words has an action, or the reason why there is none.
	words, contents map[place]string
}

func (c clusters) predict(results []propagate.Result) prediction {
	p := prediction{words: c.notDone(results), contents: map[place]string{}}
	for _, result := range results {
		at := placeOf(result.Cluster, result.Ref.Name)
		if result.Diff == nil {
			continue
		}
		p.words[at] = string(result.Action)
		if result.Action != propagate.Deleted {
			p.contents[at] = describe(result.Object)
		}
	}
	return p
}

// notDone returns the reasons of the results that are not done. A cluster that cannot be reached has
// one entry, or none if it is empty: a Fleet's state says which copies it may have, and a call has to ask.
func (c clusters) notDone(results []propagate.Result) map[place]string {
	unreachable := sets.New[string]()
	for _, result := range results {
		if result.Reason == propagate.ReasonUnreachable {
			unreachable.Insert(result.Cluster)
		}
	}
	reasons := map[place]string{}
	for _, result := range results {
		switch {
		case unreachable.Has(result.Cluster) && c.isEmpty(result.Cluster):
		case unreachable.Has(result.Cluster):
			reasons[placeOf(result.Cluster, "")] = string(propagate.ReasonUnreachable)
		case !result.Done():
			reasons[placeOf(result.Cluster, result.Ref.Name)] = string(result.Reason)
		}
	}
	return reasons
}

// calls drives its clusters with Sync. Each call is a new process.
type calls struct {
	*scenario
	clusters
	stores propagate.Options
}

func newCalls(s *scenario) *calls { return &calls{s, newClusters(), newStores(s)} }

func newStores(s *scenario) propagate.Options {
	history, err := version.NewMemoryHistory(version.HistoryOptions{})
	require.NoError(s, err)
	return propagate.Options{Tracker: version.NewMemory(), History: history}
}

func (c *calls) dispatcher() *propagate.Dispatcher {
	var members []propagate.Cluster
	for _, name := range clusterNames {
		members = append(members, propagate.Cluster{Name: name, Labels: c.labels[name], Client: c.clusters[name].Client()})
	}
	d, err := propagate.New(members, c.stores)
	require.NoError(c, err)
	return d
}

func (c *calls) options() propagate.SyncOptions {
	return propagate.SyncOptions{Set: set, Prune: true, PruneDespiteFailures: c.prunesDespiteFailures, Waves: c.waves, Pacing: c.pacing}
}

func (c *calls) plan(resources []*federate.Resource) prediction {
	// The error repeats the results' own.
	report, _ := c.dispatcher().Plan(c.Context(), resources, propagate.PlanOptions{SyncOptions: c.options(), DryRun: true})
	return c.predict(report.Results)
}

func (c *calls) converge(resources []*federate.Resource) map[place]string {
	var report propagate.Report
	for end := time.Now().Add(longestRollout); time.Now().Before(end); <-time.After(7 * time.Second) {
		report, _ = c.dispatcher().Sync(c.Context(), resources, c.options())
	}
	return c.notDone(report.Results)
}

// loop drives its clusters with a Fleet.
type loop struct {
	*scenario
	clusters
	fleet  *fleet.Fleet
	stop   func()
	state  atomic.Pointer[string]
	stores propagate.Options
}

func newLoop(s *scenario) *loop {
	l := &loop{scenario: s, clusters: newClusters(), stores: newStores(s)}
	l.state.Store(new(string))
	l.start()
	return l
}

func (l *loop) start() {
	f, err := fleet.New(fleet.Options{Dispatch: l.stores, Save: func(_ context.Context, _, state string) error {
		l.state.Store(&state)
		return nil
	}})
	require.NoError(l, err)
	var members []fleet.Member
	for _, name := range clusterNames {
		members = append(members, fleet.Member{Name: name, Labels: maps.Clone(l.labels[name]), Client: l.clusters[name].Client()})
	}
	require.NoError(l, f.SetMembers(members))
	ctx, cancel := context.WithCancel(l.Context())
	ended := make(chan error)
	go func() { ended <- f.Start(ctx) }()
	l.fleet = f
	l.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(l, <-ended)
	})
}

func (l *loop) bundle(resources []*federate.Resource) fleet.Bundle {
	return fleet.Bundle{Key: set, Resources: resources, State: *l.state.Load(), PruneDespiteFailures: l.prunesDespiteFailures, Waves: l.waves, Pacing: l.pacing}
}

func (l *loop) plan(resources []*federate.Resource) prediction {
	changes, err := l.fleet.Plan(l.Context(), []fleet.Bundle{l.bundle(resources)})
	require.NoError(l, err)
	var results []propagate.Result
	for _, change := range changes {
		if change.NeedsConfirmation {
			change.Result = propagate.Result{Cluster: change.Cluster, Ref: change.Ref, Action: propagate.Skipped, Reason: propagate.ReasonRemovalLimit}
		}
		// Pruning waits for the deselected copies that need the confirmation.
		if change.NeedsConfirmation && l.objects[change.Ref.Name] == nil {
			change.Reason = propagate.ReasonRemovalWaiting
		}
		results = append(results, change.Result)
	}
	return l.predict(results)
}

func (l *loop) converge(resources []*federate.Resource) map[place]string {
	require.NoError(l, l.fleet.Put(l.bundle(resources)))
	<-time.After(longestRollout)
	synctest.Wait()
	status, _ := l.fleet.Status(set)
	require.False(l, status.Pending, "%+v", status)
	return l.notDone(status.Results)
}
