package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file ends a run that does not retry: its final results, and what it does last.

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
		if slices.ContainsFunc(p.rollouts, func(r *rollout) bool { return r.hasFailed }) {
			p.decideOnRollback(now)
		}
		p.stage = removing
		if p.willRollBack {
			p.beginUndo(now)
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
			p.decideOnRollback(now)
			return
		}
	}
}

func (p *Planner) decideOnRollback(now time.Time) {
	if p.willRollBack {
		return
	}
	for _, r := range p.rollouts {
		for _, w := range r.waves[:r.open+1] {
			if !r.tolerates(w) && r.blocker(w) != nil {
				p.verdict.failure = cmp.Or(p.verdict.failure, r.blocker(w).String())
			}
		}
	}
	p.verdict.failure = cmp.Or(p.verdict.failure, "more clusters have failed than are tolerated")
	p.willRollBack = true
	p.endAllWaits(now)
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
