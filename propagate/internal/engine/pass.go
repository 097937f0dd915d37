package engine

import (
	"cmp"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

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

	changes      changeLog
	surroundings *Lookups
	// notGone is asked by the passes of later waves. It says why a copy is still here.
	notGone member.Memo[federate.Ref, string]

	mu sync.Mutex
	// pruningWait says why the input is not in place here.
	pruningWait decide.Wait
	// leftAlone names an object of the input that is held or ignored here.
	leftAlone string
	// placedContainers has the reason with which each Namespace and CRD was placed.
	placedContainers map[*object]outcome.Reason
	removed          map[federate.Ref]bool
}

func (b *Batch) newPass(m *member.Member) *pass {
	p := &pass{
		Batch: b, member: m, client: m.NewClient(b.opts.RequestTimeout, b.opts.AllowUnknownFields), cache: m.Cache,
		surroundings: &Lookups{}, placedContainers: map[*object]outcome.Reason{}, removed: map[federate.Ref]bool{},
	}
	if b.opts.Known != nil {
		p.surroundings = b.opts.Known.Surroundings
	}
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
	// health is set once it has been judged for the driver.
	health health.Result
}

func (p *pass) newTask(o *object) task {
	t := task{object: o, Address: o.Address, target: o.resource.Target(p.member.Cluster), wave: o.rollout.waveOf(p.member)}
	t.Resource.Version = cmp.Or(t.target.Version, t.Resource.Version)
	t.runsIn = t.wave
	for _, container := range o.containers {
		// A task that other clusters wait for must finish in its own wave.
		if container.input != nil && !o.rollout.awaitedInCall(t.wave) {
			t.runsIn = max(t.runsIn, container.rollout.waveOf(p.member))
		}
	}
	if p.opts.Deleting {
		t.target.Decision, t.cause = federate.Remove, decide.Deletion
	}
	return t
}

// tasks are a pass's tasks, grouped by what their resources ask of the cluster.
type tasks struct {
	all          []task
	place        [kinds.Stages][]*task
	hold, remove []*task
	// removalWave is when the removals run: all together, so that they are counted together.
	removalWave int
}

func (p *pass) groupTasks() *tasks {
	grouped := &tasks{all: make([]task, 0, len(p.objects))}
	if p.opts.Prune {
		grouped.removalWave = p.rollout.waveOf(p.member)
	}
	for _, o := range p.objects {
		if !p.opts.Known.includes(o.Ref) {
			continue
		}
		grouped.all = append(grouped.all, p.newTask(o))
		t := &grouped.all[len(grouped.all)-1]
		switch t.target.Decision {
		case federate.Place:
			grouped.place[o.stage] = append(grouped.place[o.stage], t)
		case federate.Remove:
			grouped.remove = append(grouped.remove, t)
		default:
			grouped.hold = append(grouped.hold, t)
		}
		if p.opts.Prune || t.target.Decision == federate.Remove {
			grouped.removalWave = max(grouped.removalWave, t.runsIn)
		}
	}
	return grouped
}

// history returns what is known of a task's past in this cluster.
func (p *pass) history(t *task) decide.History {
	past := t.record.History(p.member.Name)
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
	p.report(Result{Cluster: p.member.Name, Ref: t.Ref, Resource: t.input, Outcome: result, Health: t.health, Awaited: t.rollout.awaited(t.wave)})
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
