package fleet

import (
	"fmt"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// sights tells the engine's gates what the other members' own steps have seen. Their
// caches and probes keep that current, so a gate costs no request and waits for nobody.
type sights struct {
	fleet  *Fleet
	bundle *bundle
	// plan is the asking step's.
	plan *plan
}

const (
	notSeen = "has not been seen at this revision yet"
	// longestUnwatched is how long a result opens a gate while no watch would show a change.
	longestUnwatched = 10 * time.Second
)

// WhyBlocks implements engine.Others.
func (s sights) WhyBlocks(cluster string, ref federate.Ref) string {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	a := s.bundle.assignments[cluster]
	if a == nil || a.tasks[ref] == nil || !s.isOfPlan() {
		return notSeen
	}
	if state, err := a.cluster.state(); err != nil {
		return fmt.Sprintf("cannot be seen, since the cluster is %s", state)
	}
	t := a.tasks[ref]
	if t.seenBy == nil || t.seenBy != a.cluster.session {
		return notSeen
	}
	if t.blocks == "" && a.needsAnotherLook(t) {
		t.holdsGate = true
		return "has to be looked at again"
	}
	return t.blocks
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

// AwaitsClearance implements engine.Others.
func (s sights) AwaitsClearance(cluster string, ref federate.Ref) bool {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	a := s.bundle.assignments[cluster]
	return a != nil && a.tasks[ref] != nil && (a.tasks[ref].wait == beingCounted || a.tasks[ref].wait == pastLimit)
}

// WhyNotGone implements engine.Others.
func (s sights) WhyNotGone(cluster string, ref federate.Ref) string {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	if !s.isOfPlan() {
		return notSeen
	}
	if a := s.bundle.assignments[cluster]; a != nil && a.tasks[ref] != nil && a.tasks[ref].purpose == remove && !a.tasks[ref].hasGone() {
		return "has not gone yet"
	}
	return ""
}

// isOfPlan is false once the bundle or the members have changed. The waves may be others then.
func (s sights) isOfPlan() bool {
	return s.fleet.bundles[s.bundle.key] == s.bundle && s.bundle.input == s.plan.input && s.fleet.view == s.plan.view
}

// wakeWaves gives another step to every task that waits at a gate.
func (b *bundle) wakeWaves() {
	b.sightings++
	for _, a := range b.assignments {
		a.wake(propagate.ReasonWaveWaiting)
	}
}
