package plan

import (
	"maps"
	"slices"

	"github.com/fedsync/fedsync/propagate/internal/work"
)

// inherit takes over the progress of each task whose goal is the same, and the turns that are under way.
func (p *Planner) inherit(previous *Planner) {
	p.questions = previous.questions
	p.inheritVerdict(previous)
	isSame := len(p.clusters) == len(previous.clusters)
	for _, c := range p.clusters {
		before := previous.cluster(c.Name)
		if before == nil {
			isSame = false
			continue
		}
		isSame = p.inheritCluster(c, before, previous) && isSame
	}
	for _, r := range p.rollouts {
		if i := slices.IndexFunc(previous.rollouts, func(before *rollout) bool { return before.Object == r.Object }); i >= 0 {
			r.told = previous.rollouts[i].told
			for _, w := range r.waves {
				w.permit = previous.rollouts[i].waves[w.index].permit
			}
		}
	}
	for _, o := range p.objects {
		if was := previous.object(o.Ref); was != nil {
			o.wentFirst = was.wentFirst
		}
	}
	p.news.StatusChanged = !isSame
}

// inheritCluster reports whether a cluster has exactly the tasks that it had.
func (p *Planner) inheritCluster(c, before *cluster, previous *Planner) (isSame bool) {
	// A member that can no longer say which cluster it is may be another.
	if before.id != "" && before.id != c.id && !before.isAway {
		return false
	}
	c.changedAt = before.changedAt
	if c.outage == nil {
		c.outage = before.outage
		c.isAway = before.isAway
	}
	for _, was := range before.participants {
		for _, s := range c.participants {
			if s.rollout.Object == was.rollout.Object && was.summary.turn == turnStarted {
				s.setTurn(turnStarted)
			}
		}
	}
	// A Transform may depend on any label or value. What a variable reads is in the goal's target.
	hasOtherValues := p.opts.ReadsValues && !maps.Equal(c.Values, before.Values)
	if hasOtherValues || !maps.Equal(c.Labels, before.Labels) {
		return false
	}

	for _, was := range before.participants {
		for _, s := range c.participants {
			if s.rollout.Object == was.rollout.Object {
				s.permit = was.permit
			}
		}
	}
	p.inheritUpkeep(c, before, previous)
	heirOf := func(was *task) *task {
		if was == nil {
			return nil
		}
		t := c.task(p.object(was.Ref))
		if t == nil || !t.equals(was.goal) || t.Address != was.Address {
			return nil
		}
		// Another set's copy was not ours to write, and is now.
		isNew := func(set string) bool { return !slices.Contains(previous.formerSets[t.Ref], set) }
		if slices.ContainsFunc(p.formerSets[t.Ref], isNew) {
			return nil
		}
		return t
	}
	heirs := 0
	for _, was := range before.tasks {
		if t := heirOf(was); t != nil {
			t.progress = was.progress
			t.assessment = was.assessment
			heirs++
		}
	}
	c.step = before.step
	c.step.tasks = nil
	for _, was := range before.step.tasks {
		c.step.tasks = append(c.step.tasks, heirOf(was))
	}
	return heirs == len(c.tasks) && heirs == len(before.tasks)
}

// WantsStep reports whether all of the step that a cluster is doing is still wanted.
func (p *Planner) WantsStep(name string) bool {
	c := p.cluster(name)
	if c == nil || c.step.tasks == nil || slices.Contains(c.step.tasks, nil) {
		return false
	}
	return c.step.op != work.Remove || !p.limits.HoldsRemovals
}
