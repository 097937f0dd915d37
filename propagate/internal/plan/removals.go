package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// This file has what removals wait for in other clusters, and what pruning waits for in its own.

// departure is the copies of one object that have yet to leave one wave.
type departure []*task

// addDeparture has the later waves wait for a removal. It also has that wait for the earlier clusters outside the scope.
func (p *Planner) addDeparture(t *task) {
	r := t.rollout
	if r == nil || len(r.Waves) == 0 || t.hold.isHandover() {
		return
	}
	if r.departures == nil {
		r.departures = map[*object][]departure{}
	}
	if r.departures[t.object] == nil {
		r.departures[t.object] = make([]departure, len(r.waves))
		p.addPassiveDepartures(t.object)
	}
	byWave := r.departures[t.object]
	byWave[t.participant.wave.index] = append(byWave[t.participant.wave.index], t)
}

func (p *Planner) addPassiveDepartures(o *object) {
	byWave := o.rollout.departures[o]
	for _, c := range p.clusters {
		if !c.isPassive || c.task(o) != nil {
			continue
		}
		t := &task{object: o, goal: goal{purpose: toRemove, target: o.share(federate.Target{})}, assessment: &assessment{}, cluster: c}
		c.add(t)
		wave := o.rollout.Waves.Of(c.Cluster)
		byWave[wave] = append(byWave[wave], t)
	}
}

// earlierCopies returns the copies of a task's object that have yet to leave the earlier waves.
func (t *task) earlierCopies() (all []*task) {
	for _, leaving := range t.rollout.departures[t.object][:t.participant.wave.index] {
		all = append(all, leaving...)
	}
	return all
}

// earlierCopy returns one that the task has to wait for, or nil.
func (t *task) earlierCopy() *task {
	if t.participant == nil || t.rollout.departures[t.object] == nil {
		return nil
	}
	return t.rollout.firstToLeave(t.object, t.participant.wave.index)
}

// firstToLeave returns a copy that has yet to leave the waves before one, and is not passed over.
func (r *rollout) firstToLeave(o *object, before int) *task {
	for _, leaving := range r.departures[o][:before] {
		for _, t := range leaving {
			s := t.cluster.participantIn(r)
			counts := s == nil || !s.isPassedOver()
			if !t.hasGone() && counts {
				return t
			}
		}
	}
	return nil
}

// noteDeparture tells the later waves that a copy has gone.
func (p *Planner) noteDeparture(t *task) {
	if t.rollout == nil || t.rollout.departures[t.object] == nil {
		return
	}
	wave := t.rollout.Waves.Of(t.cluster.Cluster)
	byWave := t.rollout.departures[t.object]
	byWave[wave] = slices.DeleteFunc(byWave[wave], func(other *task) bool { return other == t })
	p.wakeDepartures(t.object, wave)
}

// wakeDepartures wakes the waves after one, as far as no copy of an object has yet to leave before them.
func (p *Planner) wakeDepartures(o *object, after int) {
	byWave := o.rollout.departures[o]
	for wave := after + 1; wave < len(byWave) && o.rollout.firstToLeave(o, wave) == nil; wave++ {
		for _, t := range byWave[wave] {
			if t.phase == gated {
				p.wake(t.cluster)
			}
		}
	}
}

// pruning is what keeps a cluster's leftovers. The version that still runs there may need them.
type pruning struct {
	// cause is a copy of the input that is not in place, or nil.
	cause *task
	// neededBy has the objects to which a held or ignored copy refers.
	neededBy map[federate.Ref]*task
}

func (pr pruning) causeFor(t *task) *task {
	if t.Input != nil {
		return nil
	}
	return cmp.Or(pr.cause, pr.neededBy[t.Ref])
}

// reviewPruning finds out what a cluster's pruning waits for.
func (p *Planner) reviewPruning(c *cluster) {
	c.pruning = pruning{}
	hasLeftovers := len(c.tasks) > 0 && c.tasks[len(c.tasks)-1].Input == nil
	if !hasLeftovers {
		return
	}
	var most decide.Wait
	var tried []outcome.Reason
	for _, t := range c.tasks {
		if t.purpose != toPlace && t.purpose != toLeaveAlone {
			continue
		}
		for needed := range p.Revision.Policy.StillNeeded(t.Ref, t.result) {
			if c.pruning.neededBy == nil {
				c.pruning.neededBy = map[federate.Ref]*task{}
			}
			c.pruning.neededBy[needed] = t
		}
		result := t.resultForPruning()
		// What the failed revision has added may be what keeps the earlier one from recovering.
		if p.Revision.Policy.RollingBack && t.purpose == toPlace && t.evidence.isCurrent {
			result = outcome.Outcome{Action: outcome.Unchanged}
		}
		isNoNews := result.IsDone() || slices.Contains(tried, result.Reason)
		// Words are costly, and one copy with each reason is enough.
		if !t.hasNoPlacement() && isNoNews && result.Reason != outcome.JobFailed {
			continue
		}
		tried = append(tried, result.Reason)
		if next := most.Or(p.pruningWaitFor(t, result)); next != most {
			most = next
			c.pruning.cause = t
		}
	}
}

// resultForPruning counts a copy whose health is still to be awaited as not in place.
func (t *task) resultForPruning() outcome.Outcome {
	switch t.phase {
	case unseen:
		return outcome.Skip(outcome.DependencyWaiting, "")
	case unreached:
		return outcome.Skip(outcome.WaveWaiting, "")
	case awaited:
		return outcome.Outcome{Action: outcome.Failed, Reason: outcome.Unhealthy}
	}
	return t.result
}

func (p *Planner) pruningWaitFor(t *task, result outcome.Outcome) decide.Wait {
	if t.hasNoPlacement() {
		return p.Revision.Policy.PruningWaitsForPlacement(t.Ref)
	}
	return p.Revision.Policy.PruningWaitsFor(t.Ref, result)
}

func (p *Planner) waitOfPruning(t, cause *task, now time.Time) decide.Wait {
	if cause != t.cluster.pruning.cause {
		return p.Revision.Policy.StillNeeded(cause.Ref, cause.result)[t.Ref]
	}
	result := cause.resultForPruning()
	switch {
	case cause.phase == unreached:
		result.Message = p.whyNoChange(cause.participant)
	case cause.phase == gated && result.Reason == outcome.WaveWaiting:
		result.Message = p.outcomeOf(cause, now).Message
	}
	return p.pruningWaitFor(cause, result)
}
