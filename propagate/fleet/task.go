package fleet

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// assignment is one bundle's tasks in one member.
type assignment struct {
	bundle  *bundle
	cluster *cluster
	// planned is the member as it was when the tasks were planned.
	planned federate.Cluster
	// ordered has the tasks in the order of their goals. index has them too, if they are many.
	ordered []*task
	index   map[federate.Ref]*task
	// warnings are the latest step's, and surroundings is what it read to judge health.
	warnings     []string
	surroundings *engine.Lookups
}

// task is one goal, and how far it has got.
type task struct {
	goal
	progress
}

// progress is zero until a task has had a step.
type progress struct {
	// seenBy is the session of the latest step.
	seenBy *session
	seenAt time.Time
	result propagate.Result
	// revision is that of the copy in result.
	revision member.Revision
	health   health.Result
	replicas health.Summary
	// sight is what rollouts go by. hasTurn is set from when its rollout lets it go on until it has.
	sight   decide.Sight
	hasTurn bool
	// isShort is set if the copy is current, and lacks ready replicas. since is when that, or its being healthy, last changed.
	isShort bool
	since   time.Time
	// wasDone stays set once the task has been done, so that any later write is a repair.
	wasDone bool

	// hasChanged is set by an event of the cache.
	hasChanged bool
	isInStep   bool
	// holdsGate is set if a gate stayed shut only because the result may be out of date.
	holdsGate bool
	nextTry
	fight
}

func (t *task) isDone() bool { return t.seenBy != nil && t.result.Done() }

// isAmiss reports whether a placed copy was seen not to be current and healthy.
func (t *task) isAmiss() bool { return t.purpose == place && t.sight.Why != "" }

func (t *task) hasGone() bool { return t.purpose == remove && t.isDone() }

func (t *task) isFound() bool {
	return t.purpose == inspect && t.result.Action == propagate.Skipped && !t.result.Done()
}

// mostUnindexed is how many tasks are searched one by one. A map would take as much memory as a task.
const mostUnindexed = 8

func (a *assignment) setTasks(tasks []*task) {
	a.ordered, a.index = tasks, nil
	if len(tasks) > mostUnindexed {
		a.index = make(map[federate.Ref]*task, len(tasks))
		for _, t := range tasks {
			a.index[t.Ref] = t
		}
	}
}

// task returns an object's task, or nil.
func (a *assignment) task(ref federate.Ref) *task {
	if a.index != nil {
		return a.index[ref]
	}
	if i := slices.IndexFunc(a.ordered, func(t *task) bool { return t.Ref == ref }); i >= 0 {
		return a.ordered[i]
	}
	return nil
}

// assign gives a member a bundle's goals, and reports whether any is new or has gone.
func (f *Fleet) assign(b *bundle, planned federate.Cluster, goals []goal) (isNews bool) {
	c := f.clusters[planned.Name]
	a := b.assignments[c.Name]
	if a == nil {
		a = &assignment{bundle: b, cluster: c}
		b.assignments[c.Name], c.assignments[b.key] = a, a
	}
	// A Transform may depend on any label or value. What a variable reads is in the goal's target.
	isSame := maps.Equal(a.planned.Labels, planned.Labels) && (f.base.Transform == nil || maps.Equal(a.planned.Values, planned.Values))
	before, tasks := a.ordered, make([]*task, len(goals))
	isNews = len(before) != len(goals)
	for i, g := range goals {
		t := a.task(g.Ref)
		if t == nil || t.goal != g || !isSame {
			t, isNews = &task{goal: g}, true
		}
		tasks[i] = t
		f.useType(c, g.Address, 1)
	}
	a.planned = planned
	a.setTasks(tasks)
	for _, t := range before {
		f.useType(c, t.Address, -1)
	}
	a.enqueue(0)
	if c.session != nil && a.hasUnlisted() {
		// The member has become ready since the plan was drafted.
		f.requestPlan(b)
	}
	return isNews
}

func (f *Fleet) dropAssignment(a *assignment) {
	delete(a.bundle.assignments, a.cluster.Name)
	delete(a.cluster.assignments, a.bundle.key)
	for _, t := range a.ordered {
		f.useType(a.cluster, t.Address, -1)
		a.stopAwaitingNamespace(t.Namespace)
	}
	a.setTasks(nil)
}

func (a *assignment) enqueue(after time.Duration) {
	if a.cluster.session != nil {
		a.cluster.session.queue.AddAfter(a.bundle.key, after)
	}
}

func (a *assignment) hasUnlisted() bool {
	return slices.ContainsFunc(a.ordered, func(t *task) bool { return t.purpose == place && !t.isListed })
}

// failedBeyond returns the placements outside a step whose latest results are failures.
func (a *assignment) failedBeyond(inStep sets.Set[federate.Ref]) (failed sets.Set[federate.Ref]) {
	for _, t := range a.ordered {
		if t.purpose == place && t.result.Action == propagate.Failed && !inStep.Has(t.Ref) {
			if failed == nil {
				failed = sets.New[federate.Ref]()
			}
			failed.Insert(t.Ref)
		}
	}
	return failed
}
