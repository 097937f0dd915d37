package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// This file moves the objects that are picked together as a whole. They leave a
// cluster once they are healthy in the new ones, and the workloads leave first.

// addMoves gives the objects with a pick their groups, and those with a split theirs.
func (p *Planner) addMoves(scheduled state.Scheduled, down sets.Set[string]) {
	groups := map[string]*pickGroup{}
	for _, o := range p.objects[:len(p.Resources)] {
		if inside.Of(o.Input).IsSplit() && !p.Revision.Policy.Deleting {
			o.split = newSplit(scheduled.Totals[o.Ref], p.Schedules[o.Ref], down)
		}
		if name := decide.PickGroup(o.Input); name != "" && p.followsWaves() {
			groups[name] = cmp.Or(groups[name], &pickGroup{})
			o.group = groups[name]
		}
		if o.mayMove() && decide.IsWorkload(o.Input) {
			o.isWorkload = true
			o.needs = decide.ReachedFrom(o.Input, p.Revision.Resource)
		}
	}
}

// mayMove reports whether what becomes of an object in one cluster depends on its copies in others.
func (o *object) mayMove() bool { return o.group != nil || o.split != nil }

// lingeringWorkload returns a workload that has yet to leave a task's cluster, and may need its object. It is nil if there is none.
func (p *Planner) lingeringWorkload(t *task) *task {
	if t.isWorkload || !p.followsWaves() {
		return nil
	}
	if len(p.Schedules) > 0 {
		for _, other := range t.cluster.tasks {
			isInGroup := t.group != nil && other.group == t.group
			mayNeed := isInGroup || slices.Contains(other.needs, t.Ref)
			if other.isLingering() && mayNeed {
				return other
			}
		}
	}
	return p.lingeringNeighbour(t)
}

func (t *task) isLingering() bool { return t.isWorkload && t.purpose == toRemove && !t.hasGone() }

// pickGroup is the copies of the objects that are picked together.
type pickGroup struct {
	placed, deselected []*task
}

func (g *pickGroup) add(t *task) {
	switch t.purpose {
	case toPlace:
		g.placed = append(g.placed, t)
	case toRemove:
		g.deselected = append(g.deselected, t)
	}
}

// unreadyReplacement returns a picked copy that is not known to be healthy, or nil. A copy that has lost its pick waits for it.
func (p *Planner) unreadyReplacement(t *task) *task {
	if t.group == nil {
		return nil
	}
	var inDoubt *task
	for _, replacement := range t.group.placed {
		if _, why := p.shows(replacement); why != "" {
			return replacement
		}
		if replacement.isInDoubt() {
			inDoubt = replacement
		}
	}
	return inDoubt
}

// wakeReplaced wakes the clusters whose copies have waited for a group that is healthy now.
func (p *Planner) wakeReplaced(replacement *task) {
	g := replacement.group
	if g == nil || len(g.deselected) == 0 || replacement.evidence.why != "" {
		return
	}
	if unready := p.unreadyReplacement(replacement); unready != nil && !unready.needsAsking() {
		return
	}
	for _, t := range g.deselected {
		if t.phase == gated {
			p.wake(t.cluster)
		}
	}
}
