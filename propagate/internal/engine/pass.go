package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// pass is a batch's work in one cluster.
type pass struct {
	*Batch
	member *member.Member
	client *member.Client
	// cache is the member's, or this pass's own lists, or nil.
	cache  member.Cache
	report func(Result)

	changes changeLog
	// lists has whole lists by kind and namespace, and owners the objects that owner references name.
	lists        member.Memo[member.Address, []*unstructured.Unstructured]
	owners       Lookups
	surroundings *Lookups
	// notGone is asked by the passes of later waves. It says why a copy is still here.
	notGone member.Memo[federate.Ref, string]
	// noReplacement is asked by the passes that lose a pick. It says why a copy is not healthy here.
	noReplacement member.Memo[federate.Ref, string]
	// hasPlaced is closed after the last wave, and hasEnded when Reconcile returns.
	hasPlaced, hasEnded chan struct{}
	// knowsWrites has history include the batch's own writes.
	knowsWrites bool

	// These are set by groupTasks. prerequisites has the tasks that the order needs.
	order         decide.Order
	orderErr      error
	prerequisites map[federate.Ref]*task
	byRollout     map[*rollout][]*task
	// removalWave is when the removals run: all together, so that they are counted together.
	removalWave int
	// foundLeftovers is valid once hasLeftovers is set.
	foundLeftovers []*task
	hasLeftovers   bool

	mu sync.Mutex
	// pruningWait says why the input is not in place here.
	pruningWait decide.Wait
	// stillNeeded has the objects to which a held or ignored copy refers.
	stillNeeded map[federate.Ref]decide.Wait
	// failed has the objects whose writes have failed here.
	failed sets.Set[federate.Ref]
	// placedContainers has the reason with which each Namespace and CRD was placed.
	placedContainers map[*object]outcome.Reason
	removed          map[federate.Ref]bool
	// reported has the placements that a soak or a rollback may report again.
	reported map[federate.Ref]Result
	undos    map[federate.Ref]*undo
}

func (b *Batch) newPass(m *member.Member) *pass {
	p := &pass{
		Batch: b, member: m, client: m.NewClient(b.opts.RequestTimeout, b.opts.AllowUnknownFields), cache: m.Cache,
		surroundings: &Lookups{}, placedContainers: map[*object]outcome.Reason{}, removed: map[federate.Ref]bool{},
		failed: sets.New[federate.Ref](), stillNeeded: map[federate.Ref]decide.Wait{},
		hasPlaced: make(chan struct{}), hasEnded: make(chan struct{}), reported: map[federate.Ref]Result{}, undos: map[federate.Ref]*undo{},
	}
	if b.opts.Known != nil {
		p.surroundings = b.opts.Known.Surroundings
		maps.Copy(p.failed, b.opts.Known.Failed)
	}
	p.client.WriteGrace = b.opts.WriteGrace
	if b.opts.ListReads && m.Cache == nil {
		selector := labels.Set{marker.Owner: b.opts.Owner}
		if b.opts.KubeFed {
			selector = labels.Set{marker.KubeFed: "true"}
		}
		listings := member.NewListings(p.client, selector.String())
		for _, o := range b.objects {
			listings.Expect(o.Address)
		}
		p.cache = listings
	}
	return p
}

// task is one object in one cluster.
type task struct {
	*object
	// Address is the object's, at the API version that this cluster gets.
	member.Address
	target federate.Target
	// cause is why the copy goes, if the target is to remove it.
	cause decide.Cause
	// wave is the cluster's wave in the object's rollout. The task runs during
	// runsIn, which is later if it waits for its Namespace or CRD.
	wave, runsIn int
	// isAwaited is set if another cluster or another copy waits for this one to be healthy.
	isAwaited bool
	// health is set once it has been judged, and sight is what a rollout goes by.
	health     health.Result
	sight      decide.Sight
	isFinished bool
}

func (p *pass) newTask(o *object) task {
	t := task{object: o, Address: o.Address, target: o.resource.Target(p.member.Cluster), wave: o.rollout.waveOf(p.member)}
	t.Resource.Version = cmp.Or(t.target.Version, t.Resource.Version)
	t.runsIn, t.isAwaited = p.waveToRun(o), o.rollout.awaited(t.wave) || p.order.Needed.Has(o.Ref)
	if p.opts.Deleting {
		t.target.Decision, t.cause = federate.Remove, decide.Deletion
	}
	return t
}

// waveToRun returns an object's own wave, or a later one if it waits for other objects that have it.
func (p *pass) waveToRun(o *object) int {
	wave := o.rollout.waveOf(p.member)
	// A task that other clusters wait for must finish in its own wave.
	if o.rollout.awaitedInCall(wave) || o.rollout.isPaced() {
		return wave
	}
	for _, container := range o.containers {
		if container.input != nil {
			wave = max(wave, container.rollout.waveOf(p.member))
		}
	}
	for _, ref := range p.order.After[o.Ref] {
		wave = max(wave, p.byRef[ref].rollout.waveOf(p.member))
		if earlier := p.prerequisites[ref]; earlier != nil {
			wave = max(wave, earlier.runsIn)
		}
	}
	return wave
}

// tasks are a pass's tasks, grouped by what their resources ask of the cluster.
type tasks struct {
	all []task
	// place is by level of prerequisites, and then by stage.
	place        [][kinds.Stages][]*task
	hold, remove []*task
}

func (p *pass) groupTasks() *tasks {
	grouped := &tasks{all: make([]task, 0, len(p.objects))}
	if p.opts.Prune {
		p.removalWave = p.rollout.waveOf(p.member)
	}
	p.prerequisites, p.byRollout = map[federate.Ref]*task{}, map[*rollout][]*task{}
	for _, o := range p.orderedObjects() {
		if !p.opts.Known.includes(o.Ref) {
			continue
		}
		grouped.all = append(grouped.all, p.newTask(o))
		t := &grouped.all[len(grouped.all)-1]
		grouped.add(t, p.order.Level[o.Ref])
		if p.order.Needed.Has(o.Ref) {
			p.prerequisites[o.Ref] = t
		}
		p.addToRollout(t)
		if t.target.Decision == federate.Place {
			t.sight = decide.NotSeen().Of(p.member.Name, o.Ref)
		}
		if p.opts.Prune || t.target.Decision == federate.Remove {
			p.removalWave = max(p.removalWave, t.runsIn)
		}
	}
	return grouped
}

func (p *pass) addToRollout(t *task) {
	if t.rollout != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.byRollout[t.rollout] = append(p.byRollout[t.rollout], t)
	}
}

// orderedObjects finds this cluster's order, and returns the objects with prerequisites first.
func (p *pass) orderedObjects() []*object {
	if p.opts.followsWaves() {
		p.order, p.orderErr = decide.OrderIn(p.member.Cluster, p.resources())
	}
	if p.order.Level == nil {
		return p.objects
	}
	return slices.SortedStableFunc(slices.Values(p.objects), func(a, b *object) int { return p.order.Level[a.Ref] - p.order.Level[b.Ref] })
}

func (ts *tasks) add(t *task, level int) {
	switch t.target.Decision {
	case federate.Place:
		for len(ts.place) <= level {
			ts.place = append(ts.place, [kinds.Stages][]*task{})
		}
		ts.place[level][t.stage] = append(ts.place[level][t.stage], t)
	case federate.Remove:
		ts.remove = append(ts.remove, t)
	default:
		ts.hold = append(ts.hold, t)
	}
}

// history returns what is known of a task's past in this cluster.
func (p *pass) history(t *task) decide.History {
	past := t.record.History(p.member.Name)
	if p.knowsWrites {
		past = t.record.Latest(p.member.Name)
	}
	past.Recorded = past.Recorded || p.opts.Known.removal(t.Ref).Listed
	if t.GroupKind() == kinds.Secret {
		past.SecretUID = p.member.Secrets.Get(t.Ref)
	}
	return past
}

// finish notes a task's final outcome in its record, and reports it.
func (p *pass) finish(t *task, result outcome.Outcome) {
	t.record.Note(p.member.Name, result)
	if t.GroupKind() == kinds.Secret && p.opts.Mode == Write {
		p.rememberSecret(t, result)
	}
	t.isFinished = true
	final := Result{Cluster: p.member.Name, Ref: t.Ref, Resource: t.input, Outcome: result, Health: t.health, Awaited: t.isAwaited, Sight: t.sight}
	if t.rollout != nil && (p.opts.Rollback || t.rollout.Soak > 0 && p.opts.Wait > 0) {
		p.mu.Lock()
		p.reported[t.Ref] = final
		p.mu.Unlock()
	}
	p.report(final)
}

// finishPlacement is finish for an object that stays in the cluster, which pruning may wait for.
func (p *pass) finishPlacement(t *task, result outcome.Outcome) {
	p.noteForPruning(t, result)
	p.finish(t, result)
}

func (p *pass) rememberSecret(t *task, result outcome.Outcome) {
	followsWaves := t.rollout != nil || len(t.containers) > 0
	switch {
	case result.Forget:
		p.member.Secrets.Set(t.Ref, "")
	case followsWaves && decide.IsCurrent(result) && result.Object != nil:
		p.member.Secrets.Set(t.Ref, result.Object.GetUID())
	}
}
