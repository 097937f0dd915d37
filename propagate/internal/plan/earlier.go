package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file lays out the earlier revisions, which the clusters keep until the new one reaches them.

// Earlier are the revisions that a cluster may still have.
type Earlier struct {
	// Revisions are in their order. If HasStable is set, the first is the stable one, and the others
	// were overtaken, or are still in a cluster that it has passed over.
	Revisions []*Revision
	HasStable bool
}

// keptCopy is one object as an earlier revision has it in one cluster.
type keptCopy struct {
	*work.Object
	target *federate.Target
	// revision is its place among the earlier ones.
	revision int
	// total is that of its split.
	total int32
	// after are its prerequisites.
	after []federate.Ref
	// write is set once it is to be placed.
	write keptWrite
}

// bindEarlier returns the earlier revisions with their picks made and their replicas divided. It returns none if no change can wait.
func (p *Planner) bindEarlier(s *Situation, before state.State) (bound [][]*federate.Resource) {
	if s.IsStable && len(s.Earlier.Revisions) <= 1 {
		return nil
	}
	if !p.followsWaves() || s.Revision.Policy.RollingBack || len(s.Earlier.Revisions) == 0 {
		return nil
	}
	if !s.Revision.MayWait() && !p.opts.HasGate && !p.opts.NeedsVerdict {
		return nil
	}
	p.earlier = s.Earlier
	for _, revision := range s.Earlier.Revisions {
		resources := revision.Resources
		if slices.ContainsFunc(resources, decide.IsScheduled) {
			resources = before.Schedule(resources, s.Members, s.Failover).Bind(resources)
		}
		bound = append(bound, resources)
	}
	return bound
}

// MayWait reports whether the revision has rules by which a change may have to wait.
func (r *Revision) MayWait() bool {
	return r.Rollout.HasRules() || slices.ContainsFunc(r.Resources, func(resource *federate.Resource) bool {
		_, hasOwnRollout := r.Rollout.For(resource)
		_, _, isHook := inside.Of(resource).HookRank()
		return hasOwnRollout || isHook || decide.IsScheduled(resource) || len(inside.Of(resource).After(federate.Cluster{})) > 0
	})
}

// followJoins has the state allow for the clusters that it did not list before.
func (p *Planner) followJoins(before state.State, earlier [][]*federate.Resource, members []federate.Cluster) {
	p.State.Newcomers = nil
	mayFill := p.earlier.HasStable
	if !p.Revision.Policy.RollingBack && !mayFill {
		return
	}
	joined := p.State.Joined(before)
	if !mayFill {
		p.State.Newcomers = sets.List(sets.New(before.Newcomers...).Insert(joined...).Intersection(sets.New(p.State.Clusters()...)))
		return
	}
	for _, m := range members {
		if _, hasJoined := slices.BinarySearch(joined, m.Name); !hasJoined {
			continue
		}
		for _, resource := range earlier[0] {
			if resource.Pick().Count == 0 && resource.Target(m).Decision == federate.Place {
				p.State = p.State.WithLeaving(state.Copy{Ref: resource.Ref(), Cluster: m.Name}, resource.Type().GroupVersionResource())
			}
		}
	}
}

// hasRun reports whether a task is a Job that its cluster ran before the revision that is now rolled back.
func (p *Planner) hasRun(t *task) bool {
	return p.Revision.Policy.RollingBack && decide.RunsOnce(t.Input) && !slices.Contains(p.State.Newcomers, t.cluster.Name)
}

// addUpkeep gives each cluster the copies that the earlier revisions place there.
func (p *Planner) addUpkeep(earlier [][]*federate.Resource) {
	for index, resources := range earlier {
		objects := make([]*object, len(resources))
		totals := make([]int32, len(resources))
		for i, resource := range resources {
			objects[i] = &object{Object: work.Object{Address: member.AddressOf(resource), Index: -1, Input: resource, Stage: kinds.StageOf(resource.Ref().GroupKind())}}
			totals[i] = p.totalOf(resource)
		}
		for _, c := range p.clusters {
			if c.isPassive {
				continue
			}
			// An order that cannot be worked out is that revision's fault, and must not stop its repairs.
			order, _ := decide.OrderAmongOthers(c.Cluster, resources)
			c.upkeep = cmp.Or(c.upkeep, &upkeep{isDue: true})
			for i, o := range objects {
				if target := o.Input.Target(c.Cluster); target.Decision == federate.Place && !target.Suspended {
					kept := keptCopy{Object: &o.Object, target: o.share(target), revision: index, total: totals[i], after: order.After[o.Ref]}
					c.upkeep.copies = append(c.upkeep.copies, kept)
				}
			}
		}
	}
}

func (p *Planner) totalOf(resource *federate.Resource) (total int32) {
	if inside.Of(resource).IsSplit() {
		for _, c := range p.clusters {
			total += resource.Target(c.Cluster).Share
		}
	}
	return total
}

// dropEarlier follows the revision's becoming stable.
func (p *Planner) dropEarlier() {
	p.earlier = Earlier{}
	for _, c := range p.clusters {
		c.upkeep = nil
	}
}

func (p *Planner) hasStable() bool { return p.verdict.isStable || p.earlier.HasStable }

// keptCopies returns a cluster's. Those of a revision that is stable itself are its own placements.
func (p *Planner) keptCopies(c *cluster) []keptCopy {
	if len(p.earlier.Revisions) > 0 {
		return c.upkeep.copies
	}
	var own []keptCopy
	for _, t := range c.tasks {
		if t.purpose != toPlace || t.target.Suspended {
			continue
		}
		kept := keptCopy{Object: &t.Object, target: t.target, after: c.order.After[t.Ref]}
		if t.split != nil {
			kept.total = t.split.noted.Total
		}
		own = append(own, kept)
	}
	return own
}
