package propagate_test

import (
	"context"
	"errors"
	"flag"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

var simulationSteps = flag.Int("simulation.steps", 6000, "how many steps TestSimulation takes at least")

const simulatedSet = "sim"

// TestSimulation mixes edits with everything that can go wrong. Members audit
// each write as it happens, and each run ends by converging.
func TestSimulation(t *testing.T) {
	steps := 0
	for seed := uint64(1); steps < *simulationSteps && !t.Failed(); seed += 1_000_003 {
		fixture.Check(t, seed, func(t *rapid.T) {
			s := newSimulation(t)
			t.Repeat(s.actions(func() { steps++ }))
			s.converge(t)
		})
	}
	t.Logf("%d steps", steps)
}

// wish is what the input says of one object.
type wish struct {
	value string
	// clusters is nil for an object that is held.
	clusters []string
	// brokenIn is a cluster whose override cannot apply.
	brokenIn string
}

type simulation struct {
	members    []*simulatedMember
	input      map[*simulatedKind]*wish
	tracker    *faultyTracker
	dispatcher *propagate.Dispatcher
}

var (
	simulatedNames  = []string{"a", "b"}
	simulatedValues = rapid.SampledFrom([]string{"AAAA", "BBBB", "CCCC"})
)

func newSimulation(t *rapid.T) *simulation {
	s := &simulation{input: map[*simulatedKind]*wish{}, tracker: &faultyTracker{Tracker: version.NewMemory()}}
	for _, name := range simulatedNames {
		s.members = append(s.members, newSimulatedMember(name))
	}
	for _, kind := range simulatedKinds {
		s.input[kind] = &wish{value: "AAAA", clusters: simulatedNames}
	}
	s.restart(t)
	s.call(t, s.sync(t, propagate.SyncOptions{}))
	return s
}

func (s *simulation) restart(t *rapid.T) {
	var clusters []propagate.Cluster
	for _, member := range s.members {
		member.cluster.Intercept(member.intercept)
		cluster := propagate.Cluster{Name: member.name, Client: member.cluster.Client()}
		if member.cached = rapid.Bool().Draw(t, "cached"); member.cached {
			cluster.Cache = member
		}
		clusters = append(clusters, cluster)
	}
	var err error
	// One request at a time per cluster, so that a seed replays exactly.
	s.dispatcher, err = propagate.New(clusters, propagate.Options{Owner: "sim", Tracker: s.tracker, Concurrency: 1})
	require.NoError(t, err)
}

func (s *simulation) actions(count func()) map[string]func(*rapid.T) {
	kind := func(t *rapid.T) *simulatedKind { return rapid.SampledFrom(simulatedKinds).Draw(t, "kind") }
	member := func(t *rapid.T) *simulatedMember {
		return s.members[rapid.IntRange(0, len(s.members)-1).Draw(t, "member")]
	}
	subset := rapid.SliceOfNDistinct(rapid.SampledFrom(simulatedNames), 0, -1, rapid.ID)
	sync := func(t *rapid.T) {
		opts := propagate.SyncOptions{Prune: rapid.Bool().Draw(t, "prune"), ListReads: rapid.Bool().Draw(t, "list")}
		if rapid.Bool().Draw(t, "scoped") {
			opts.Clusters = []string{member(t).name}
		}
		s.call(t, s.sync(t, opts))
	}
	actions := map[string]func(*rapid.T){
		"sync": sync, "sync again": sync, "sync once more": sync, "converge": s.converge,
		"edit": func(t *rapid.T) {
			s.input[kind(t)] = &wish{value: simulatedValues.Draw(t, "value"), clusters: append([]string{}, subset.Draw(t, "clusters")...)}
		},
		"hold": func(t *rapid.T) { s.input[kind(t)] = &wish{value: "AAAA"} },
		"break override": func(t *rapid.T) {
			s.input[kind(t)] = &wish{value: "AAAA", clusters: simulatedNames, brokenIn: member(t).name}
		},
		"leave the input": func(t *rapid.T) { delete(s.input, kind(t)) },
		"delete": func(t *rapid.T) {
			doomed := kind(t)
			delete(s.input, doomed)
			resource := doomed.resource(t, &wish{value: "AAAA"})
			s.call(t, func() (propagate.Report, error) {
				return s.dispatcher.Delete(context.Background(), []*federate.Resource{resource}, propagate.DeleteOptions{Set: simulatedSet})
			})
		},
		"member acts":                            func(t *rapid.T) { drawMemberAct(t)(member(t), kind(t)) },
		"member acts between our read and write": func(t *rapid.T) { member(t).race = drawMemberAct(t) },
		"outage":                                 func(t *rapid.T) { member(t).down = rapid.Bool().Draw(t, "down") },
		"lose a reply":                           func(t *rapid.T) { member(t).loseReply = true },
		"cache catches up":                       func(t *rapid.T) { member(t).refreshCache() },
		"lose records":                           func(*rapid.T) { s.tracker.Tracker = version.NewMemory() },
		"hub outage":                             func(t *rapid.T) { s.tracker.down = rapid.Bool().Draw(t, "down") },
		"restart":                                s.restart,
	}
	for name, action := range actions {
		actions[name] = func(t *rapid.T) {
			count()
			action(t)
		}
	}
	return actions
}

func (s *simulation) sync(t *rapid.T, opts propagate.SyncOptions) func() (propagate.Report, error) {
	var resources []*federate.Resource
	for _, kind := range simulatedKinds {
		if wish := s.input[kind]; wish != nil {
			resources = append(resources, kind.resource(t, wish))
		}
	}
	opts.Set = simulatedSet
	return func() (propagate.Report, error) {
		report, err := s.dispatcher.Sync(context.Background(), resources, opts)
		if !opts.PruneDespiteFailures {
			s.requireNoPruningAfterAFailure(t, report)
		}
		return report, err
	}
}

func (s *simulation) requireNoPruningAfterAFailure(t *rapid.T, report propagate.Report) {
	failed := map[string]bool{}
	for _, result := range report.Results {
		i := slices.IndexFunc(simulatedKinds, func(kind *simulatedKind) bool { return kind.typ.Kind == result.Ref.Kind })
		if wish := s.input[simulatedKinds[i]]; wish != nil && slices.Contains(wish.clusters, result.Cluster) && result.Action == propagate.Failed {
			failed[result.Cluster] = true
		}
		require.False(t, failed[result.Cluster] && result.Reason == propagate.ReasonPruned, "%v", result)
	}
}

// call runs a call of the dispatcher under the members' audit, and returns its writes.
func (s *simulation) call(t *rapid.T, call func() (propagate.Report, error)) (writes int) {
	for _, member := range s.members {
		member.writes = 0
		member.wanted = func(kind *simulatedKind) bool {
			wish := s.input[kind]
			return wish != nil && (wish.clusters == nil || slices.Contains(wish.clusters, member.name))
		}
	}
	report, err := call()
	if slices.ContainsFunc(report.Results, func(r propagate.Result) bool { return r.Action == propagate.Failed }) {
		require.Error(t, err)
	}
	for _, member := range s.members {
		require.Empty(t, member.violations, "in %s", member.name)
		writes += member.writes
	}
	return writes
}

// converge ends all faults, and checks that one sync settles everything for good.
func (s *simulation) converge(t *rapid.T) {
	s.tracker.down = false
	// Broken overrides and foreign objects stay, and would hold pruning back.
	opts := propagate.SyncOptions{Prune: true, PruneDespiteFailures: true}
	for _, kind := range simulatedKinds {
		opts.PruneTypes = append(opts.PruneTypes, kind.typ)
	}
	for _, member := range s.members {
		member.recover()
	}
	s.call(t, s.sync(t, opts))
	for _, member := range s.members {
		for _, kind := range simulatedKinds {
			s.requireConverged(t, member, kind)
		}
	}
	// A cache that lags behind our own writes must not cause any either.
	require.Zero(t, s.call(t, s.sync(t, opts)), "writes of a converged sync")
	for _, member := range s.members {
		member.churn()
		member.refreshCache()
	}
	require.Zero(t, s.call(t, s.sync(t, opts)), "writes after the members' own")
}

func (s *simulation) requireConverged(t *rapid.T, member *simulatedMember, kind *simulatedKind) {
	live, wish := member.get(kind), s.input[kind]
	switch {
	case live != nil && member.untouchable(live), wish != nil && (wish.clusters == nil || wish.brokenIn == member.name):
	case wish != nil && slices.Contains(wish.clusters, member.name):
		require.NotNil(t, live, "%s in %s", kind, member.name)
		require.Equal(t, map[string]any{"key": wish.value}, tree.Get(live.Object, kind.payload...), "%s in %s", kind, member.name)
		require.Equal(t, wish.value, live.GetLabels()["value"])
		labelled := slices.DeleteFunc(slices.Sorted(maps.Keys(live.GetLabels())), func(key string) bool { return len(key) != len(wish.value) })
		require.Equal(t, []string{wish.value}, labelled, "labels of earlier templates")
	default:
		require.Nil(t, live, "%s in %s", kind, member.name)
	}
}

// simulatedKind is one object of the simulation, and where it keeps its value.
type simulatedKind struct {
	typ     federate.Type
	payload []string
}

var simulatedKinds = []*simulatedKind{
	{federate.Type{Version: "v1", Kind: "Secret", Plural: "secrets"}, []string{"data"}},
	{federate.Type{Group: "apps", Version: "v1", Kind: "Deployment", Plural: "deployments"}, []string{"spec", "template", "spec", "nodeSelector"}},
	{federate.Type{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role", Plural: "roles"}, []string{"payload"}},
}

func (k *simulatedKind) String() string { return k.typ.Kind }

func (k *simulatedKind) object(value string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	obj.SetGroupVersionKind(k.typ.GroupKind().WithVersion(k.typ.Version))
	obj.SetNamespace("shop")
	obj.SetName("it")
	obj.SetLabels(map[string]string{"value": value, value: "x"})
	tree.Set(obj.Object, map[string]any{"key": value}, k.payload...)
	return obj
}

func (k *simulatedKind) resource(t *rapid.T, wish *wish) *federate.Resource {
	var spec federate.Spec
	if wish.clusters != nil {
		spec.Placement = federate.OnClusters(wish.clusters...)
	}
	if wish.brokenIn != "" {
		spec.Overrides = []federate.Override{{ClusterName: wish.brokenIn, Patches: []federate.Patch{{Op: "remove", Path: "/absent"}}}}
	}
	resource, err := federate.New(k.object(wish.value), spec, federate.Options{})
	require.NoError(t, err)
	return resource
}

// faultyTracker fails every request while it is down.
type faultyTracker struct {
	version.Tracker
	down bool
}

var errHubDown = errors.New("the hub is down")

func (f *faultyTracker) Get(ctx context.Context, key version.Key) (version.Record, error) {
	if f.down {
		return version.Record{}, errHubDown
	}
	return f.Tracker.Get(ctx, key)
}

func (f *faultyTracker) List(ctx context.Context, opts version.ListOptions) ([]version.Record, error) {
	if f.down {
		return nil, errHubDown
	}
	return f.Tracker.List(ctx, opts)
}

func (f *faultyTracker) Update(ctx context.Context, change version.Change) error {
	if f.down {
		return errHubDown
	}
	return f.Tracker.Update(ctx, change)
}
