package plan

import (
	"iter"
	"slices"
	"time"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// This file moves a group whole whose objects are in several bundles.

// companionsOf gives the objects of other bundles in a task's group. Another
// application may have a group of the same name, with its own namespace and placement.
func (p *Planner) companionsOf(t *task) iter.Seq2[*resident, picked] {
	return func(yield func(*resident, picked) bool) {
		if p.home == nil || t.group == nil {
			return
		}
		name := t.Input.Pick().Group
		group := p.home.groups[name]
		if group == nil || len(group.members) == 1 {
			return
		}
		placement := decide.PickGroupKey(t.Input)
		for _, r := range group.members {
			for _, other := range r.picks[name] {
				isRelated := other.placement == placement || other.Namespace == t.Namespace
				if r != p.home && isRelated && !yield(r, other) {
					return
				}
			}
		}
	}
}

// blockByMissingCompanion keeps a workload from being created before the rest of its group is there.
func (p *Planner) blockByMissingCompanion(t *task) block {
	for r, other := range p.companionsOf(t) {
		if other.isWorkload {
			continue
		}
		if why := r.whyUnplanned(); why != "" {
			return blockFor("waits for %s of its group, which %s", other.Ref, why)
		}
		here := r.planner.task(t.cluster.Name, other.Ref)
		isPlacedHere := here != nil && here.purpose == toPlace
		if !isPlacedHere && slices.Contains(t.needs, other.Ref) {
			return blockFor("waits for %s of its group, which is not placed here: give both the same placement", other.Ref)
		}
		isToCome := isPlacedHere && here.revision == member.Revision{}
		// What comes after the workload, or is a custom resource for it, cannot come first.
		if isToCome && here.Stage < t.Stage && !here.isDone() && !here.cluster.order.Waits(other.Ref) {
			return blockFor("waits for %s of its group to be written", other.Ref)
		}
	}
	return block{}
}

// blockByCompanions keeps a copy that has lost its pick until its whole group is healthy elsewhere, and the workloads have left.
func (p *Planner) blockByCompanions(t *task) block {
	for r, other := range p.companionsOf(t) {
		if why := r.whyUnplanned(); why != "" {
			return blockFor("it stays, since %s of its group %s", other.Ref, why)
		}
		for _, replacement := range r.planner.object(other.Ref).group.placed {
			if b := r.blockBy(replacement, "it stays until the picked clusters are healthy, and %s in %s %s"); b.kind != unblocked {
				return b
			}
		}
		here := r.planner.task(t.cluster.Name, other.Ref)
		isThere := here != nil && here.isListed && !here.hasGone()
		if isThere && other.isWorkload && !t.isWorkload {
			return blockFor("it stays until %s has left this cluster", other.Ref)
		}
	}
	return p.blockBySuspect(t)
}

func (n *Neighbourhood) wakeWaiting(name string) {
	group := n.groups[name]
	if group == nil {
		return
	}
	for r := range group.waiting {
		if r.planner == nil {
			continue
		}
		for _, c := range r.planner.clusters {
			if c.has((*task).isGated) {
				r.planner.wake(c)
			}
		}
		r.planner.news.StatusChanged = true
		n.stirred.Insert(r.key)
	}
	clear(group.waiting)
}

// LeavesAGroup reports whether a copy has lost a pick that other bundles may share.
func (p *Planner) LeavesAGroup() bool {
	return slices.ContainsFunc(p.objects, func(o *object) bool {
		return o.group != nil && len(o.group.deselected) > 0 && o.Input.Pick().Group != ""
	})
}

// lingeringNeighbour returns another bundle's workload that has yet to leave a task's cluster, and refers to its object.
func (p *Planner) lingeringNeighbour(t *task) *task {
	if p.home == nil {
		return nil
	}
	for r := range p.home.followers[addressOf(t.Ref)] {
		if r.planner == nil || r.planner.cluster(t.cluster.Name) == nil {
			continue
		}
		for _, other := range r.planner.cluster(t.cluster.Name).tasks {
			if other.isLingering() && slices.Contains(other.needs, t.Ref) {
				return other
			}
		}
	}
	return nil
}

// releaseNeeds tells other bundles that a workload which referred to their objects has gone.
func (p *Planner) releaseNeeds(gone *task, now time.Time) {
	for _, ref := range gone.needs {
		if owner := p.home.ownerOf(ref); owner != nil && owner.planner != nil {
			owner.stir(gone.cluster.Name, now)
		}
	}
}

// Suspect tells of the copies of a bundle that has had an error since the start, and so may be in any group.
func (n *Neighbourhood) Suspect(key string, saved state.State, now time.Time) {
	if r := n.residents[key]; r.revision == nil {
		n.suspects[r] = saved
		n.addStranger(r, saved, now)
	}
}

func (r *resident) clearSuspicion() {
	if _, isSuspect := r.suspects[r]; !isSuspect {
		return
	}
	delete(r.suspects, r)
	for name := range r.groups {
		r.wakeWaiting(name)
	}
}

// blockBySuspect keeps an object of a named group beside a workload of its namespace whose own group is not known.
func (p *Planner) blockBySuspect(t *task) (first block) {
	if p.home == nil || t.group == nil || t.isWorkload || t.Input.Pick().Group == "" {
		return block{}
	}
	for r, saved := range p.home.suspects {
		for ref, object := range saved.Objects {
			isBeside := ref.Namespace == t.Namespace && object.Phases[t.cluster.Name] != 0
			if !isBeside || !kinds.RunsPods(ref.GroupKind()) {
				continue
			}
			// They come in no order, and a status must not vary.
			if b := blockFor("it stays, since %s may be of its group and %s", ref, r.whyUnplanned()); first.why == "" || b.why < first.why {
				first = b
			}
		}
	}
	return first
}
