package fleet

import (
	"fmt"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// sights tells one step's gates what the other steps have seen. The members' caches and probes
// keep that current, so a gate waits for nobody. Only while a watch fails does it cause a request.
type sights struct {
	fleet  *Fleet
	bundle *bundle
	// plan is the asking step's, and answers has what each rollout has told it.
	plan    *plan
	answers map[federate.Ref]string
}

// longestUnwatched is how long a result opens a gate while no watch would show a change.
const longestUnwatched = 10 * time.Second

const replanning = "waits for the new plan"

// WhyWait implements engine.Others.
func (s sights) WhyWait(object federate.Ref, cluster string) string {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	if !s.isOfPlan() {
		return replanning
	}
	why, isAnswered := s.answers[object]
	if !isAnswered {
		why = s.bundle.takeTurn(s.bundle.plan.rolloutByObject[object], cluster)
		s.answers[object] = why
	}
	return why
}

// takeTurn says why a member may not be changed now. Otherwise that counts as in flight from here on.
func (b *bundle) takeTurn(r *rollout, cluster string) (whyNot string) {
	asking, tasks := b.tasksOf(r, cluster)
	if asking == nil {
		return replanning
	}
	wave := r.Waves.Of(asking.planned)
	whyNot = b.decide(r, func(a *assignment, t *task, of decide.Standing) decide.Sight {
		if of.Wave < wave || of.Wave == wave && r.IsPaced() && a != asking {
			return a.freshSightOf(t)
		}
		return a.sightOf(t)
	}).WhyWait(cluster, wave)
	for _, t := range tasks {
		t.hasTurn = t.hasTurn || whyNot == "" && r.IsPaced() && t.isInStep
	}
	return whyNot
}

// WhyBlocks implements engine.Others.
func (s sights) WhyBlocks(cluster string, ref federate.Ref) string {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	a := s.bundle.assignments[cluster]
	if a == nil || a.task(ref) == nil || a.task(ref).purpose != place || !s.isOfPlan() {
		return decide.NotSeen().Why
	}
	return a.freshSightOf(a.task(ref)).Why
}

// sightOf returns what a task's latest step has seen, as far as that still holds.
func (a *assignment) sightOf(t *task) decide.Sight {
	sight := t.sight
	switch state, err := a.cluster.state(); {
	case t.purpose != place:
		// A removal holds up only the later waves' removals, unless it shows that the member is mislabelled.
		sight = decide.Sight{Marks: sight.Marks & (decide.Outdated | decide.Unwell)}
		if err != nil && !t.hasGone() {
			sight.Marks = decide.Unreachable
		}
		if t.input.byRef[t.Ref] != nil && t.wait.Reason != "" && t.wait != neverPlaced {
			sight.Why = "is deselected, although nobody has asked for its removal"
		}
	case err != nil:
		sight = decide.Sight{Marks: decide.Placed | decide.Unreachable, Why: fmt.Sprintf("cannot be seen, since the cluster is %s", state)}
	case t.seenBy == nil || t.seenBy != a.cluster.session:
		sight = decide.NotSeen()
	}
	if t.hasTurn {
		sight.Marks |= decide.Started
	}
	return sight.Of(a.cluster.Name, t.Ref)
}

// freshSightOf is sightOf for opening a gate. A good result that may be out of date does not count.
func (a *assignment) freshSightOf(t *task) decide.Sight {
	sight := a.sightOf(t)
	if t.purpose == place && sight.Why == "" && a.needsAnotherLook(t) {
		t.holdsGate = true
		sight.Marks, sight.Why = sight.Marks|decide.Unseen, "has to be looked at again"
	}
	return sight
}

// needsAnotherLook reports whether a task's result may be out of date, and sees to it that a step follows.
func (a *assignment) needsAnotherLook(t *task) bool {
	cache := a.cluster.session.cache
	if !member.IsFollowing(cache, t.Resource) {
		return a.lookAgainAfter(t, longestUnwatched)
	}
	cached, _ := member.CachedRevision(cache, t.Address)
	return (t.hasChanged || t.isInStep) && cached != t.revision
}

// WhyNotGone implements engine.Others.
func (s sights) WhyNotGone(object federate.Ref, cluster string, ref federate.Ref) string {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	if !s.isOfPlan() {
		return decide.NotSeen().Why
	}
	a := s.bundle.assignments[cluster]
	if a == nil || a.task(ref) == nil || a.task(ref).purpose != remove || a.task(ref).hasGone() || s.bundle.pace[object].PassedOver.Has(cluster) {
		return ""
	}
	return "has not gone yet"
}

// isOfPlan is false once the bundle, the members or a schedule has changed. The waves and picks may be others then.
func (s sights) isOfPlan() bool {
	return s.fleet.isPlanned(s.bundle) && s.bundle.plan.isLike(s.plan)
}
