package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file ends a run that does not retry: its final results, its rollback, and what it does last.

// stage is how far a run with a rollback has got. Any other is removing from the start.
type stage uint8

const (
	placing stage = iota
	reverting
	removing
)

// Proceed is called when no step is running, and none is due at any time. It reports whether there is more
// to do after all. Otherwise every result is final, and is in the news.
func (p *Planner) Proceed(now time.Time) (hasMore bool) {
	switch {
	case p.awaitRest():
	case p.stage == placing:
		p.willRollBack = p.willRollBack || slices.ContainsFunc(p.rollouts, func(r *rollout) bool { return r.hasFailed })
		p.stage = removing
		if p.willRollBack {
			p.beginRollback()
		}
		p.releaseAll()
	case p.stage == reverting:
		p.stage = removing
	default:
		p.reportRest(now)
		return false
	}
	p.Review(now)
	return true
}

// awaitRest has copies awaited whose waves are shut only by a soak, or by clusters that nobody had to look at.
func (p *Planner) awaitRest() (hasAny bool) {
	if p.opts.Wait == 0 || p.willRollBack {
		return false
	}
	for _, r := range p.rollouts {
		open := r.waves[r.open]
		blocker := r.blocker(open)
		isOnlySoaking := blocker == nil && open.soak.isRunning() && !r.stopsAfter(open)
		isOnlyUnseen := blocker != nil && blocker.summary.urgency == onlyUnseen
		hasNoFault := isOnlySoaking || isOnlyUnseen
		if !r.awaitsAll && r.obstacle == "" && hasNoFault {
			r.awaitsAll = true
			hasAny = true
		}
	}
	return hasAny
}

// triggerRollbackIfFailed decides on a rollback as soon as a step has brought one failure too many.
func (p *Planner) triggerRollbackIfFailed(c *cluster, now time.Time) {
	if p.stage != placing || p.willRollBack {
		return
	}
	for _, t := range c.tasks {
		if t.result.Fault != nil && t.participant != nil && t.rollout.hasFailed && t.participant.wave.index <= t.rollout.open {
			p.willRollBack = true
			p.endAllWaits(now)
			return
		}
	}
}

// beginRollback leaves an undo only with the copies that can be reverted.
func (p *Planner) beginRollback() {
	p.stage = reverting
	for _, c := range p.clusters {
		// A cluster that was found dead may be back.
		c.reconnects = true
		for _, t := range c.tasks {
			switch {
			case t.undo == nil:
			case p.interruption != nil:
				t.undo = nil
				if t.result.Fault.Is(outcome.Cancelled) {
					t.result = t.result.WithFault(outcome.Faultf(outcome.Cancelled, "has the new revision, and is not rolled back: %w", t.result.Fault.Err))
					p.report(t)
				}
			case t.undo.Before == nil:
				t.undo = nil
				p.reportUndone(t, outcome.NotRolledBack, "it is a new object, and stays")
			}
		}
	}
}

func (p *Planner) observeRevert(t *task, seen *work.Observation) {
	t.undo = nil
	switch {
	case seen.Fault != nil:
		earlierFault := ""
		// The rollback has met an outage too.
		if t.result.Fault != nil && !t.result.Fault.Is(outcome.Unreachable) {
			earlierFault = "; in the rollout: " + t.result.Fault.Err.Error()
		}
		t.result = t.result.WithFault(outcome.Faultf(outcome.NotRolledBack, "%w%s", seen.Fault.Err, earlierFault))
		p.report(t)
	case seen.Reason == outcome.RolledBack:
		t.result.Object = seen.Object
		p.reportUndone(t, outcome.RolledBack, "its previous content is restored")
	}
}

// reportUndone reports a copy again. A failure stays one, since it may be the cause of the rollback.
func (p *Planner) reportUndone(t *task, reason outcome.Reason, message string) {
	if fault := t.result.Fault; fault != nil {
		t.result = t.result.WithFault(&outcome.Fault{Reason: reason, Fields: fault.Fields, Err: fmt.Errorf("%s; in the rollout: %w", message, fault.Err)})
	} else {
		t.result.Reason = reason
		t.result.Message = message
	}
	p.report(t)
}

// reportFinal reports the results of a step that no later step will change.
func (p *Planner) reportFinal(c *cluster, ended step) {
	if p.opts.Retries {
		return
	}
	// Removals are made together, so all of them get another step if one does.
	mayBeRepeated := ended.op == work.Remove && c.has(func(t *task) bool { return t.isRemoval() && t.phase == gated })
	for _, t := range ended.tasks {
		if !mayBeRepeated || t.hasGone() {
			p.reportIfFinal(t)
		}
	}
}

func (p *Planner) reportIfFinal(t *task) {
	// A placement in a wave that is still to come may be seen again then.
	isEarly := t.purpose == toPlace && t.participant != nil && t.participant.wave.index > t.rollout.reached
	waitsForFailedWrite := t.result.Reason == outcome.DependencyWaiting
	if t.phase == settled && !t.isReported && !isEarly && !waitsForFailedWrite && !t.awaitsConfig() && !t.isKeeping() {
		p.report(t)
	}
}

func (p *Planner) reportRest(now time.Time) {
	for _, c := range p.clusters {
		for _, t := range c.tasks {
			if !t.isReported {
				t.result = p.outcomeOf(t, now)
				if c.outage != nil && t.phase == unseen {
					t.result = outcomeOfOutage(c)
				}
				p.report(t)
			}
		}
	}
}

// report gives a task's result as final. Nobody asked about a cluster outside the scope, nor about a search that worked.
func (p *Planner) report(t *task) {
	t.isReported = true
	if t.cluster.isPassive || t.result.Action == "" {
		return
	}
	result := work.Result{Cluster: t.cluster.Name, Ref: t.Ref, Index: t.Index, Outcome: t.result}
	if t.assessment != nil {
		result.Health = t.health
	}
	p.news.Results = append(p.news.Results, result)
}
