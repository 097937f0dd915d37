package plan

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// This file has how a planner waits for those of other bundles, and how they pass news to each other.

// noteFollowed has the planner told of the objects that a cluster's tasks wait or restart for.
func (p *Planner) noteFollowed(c *cluster) {
	add := func(all ...address) {
		if p.follows == nil {
			p.follows = sets.New[address]()
		}
		p.follows.Insert(all...)
	}
	for from, names := range c.order.Outside {
		for _, name := range names {
			add(addressesOf(name, from)...)
		}
	}
	for _, t := range c.tasks {
		if t.isLingering() && p.opts.HasNeighbours {
			for _, ref := range t.needs {
				add(addressOf(ref))
			}
		}
		if t.outside != nil {
			p.wantsRestarts = p.wantsRestarts || t.outside.isWanted
			p.hasWitness = true
			for _, ref := range t.outside.refs {
				add(addressOf(ref))
			}
		}
	}
}

// ownerOf returns the bundle that wants an object, or nil. Of two, it is the one that runs.
func (n *Neighbourhood) ownerOf(ref federate.Ref) (owner *resident) {
	for _, r := range n.owners[addressOf(ref)] {
		isBetter := owner == nil || r.planner != nil
		if isBetter && r.revision.IndexOf(ref) >= 0 {
			owner = r
		}
	}
	return owner
}

// whyUnplanned says why nothing is known of a bundle's copies. It is empty if something is.
func (r *resident) whyUnplanned() string {
	switch {
	case r.hasError:
		return fmt.Sprintf("is in the bundle %q, which has an error", r.key)
	case r.planner == nil || r.planner.limits.HoldsChanges:
		return fmt.Sprintf("is in the bundle %q, which is being planned", r.key)
	}
	return ""
}

// blockBy returns a block unless one of a neighbour's copies is known to be current and healthy.
func (r *resident) blockBy(needed *task, format string) block {
	if _, why := r.planner.shows(needed); why == "" && !needed.isInDoubt() {
		return block{}
	}
	return block{kind: byNeighbour, on: needed, in: r, why: fmt.Sprintf(format, needed.Ref, needed.cluster.Name, r.planner.whyUnready(needed))}
}

func blockFor(format string, args ...any) block {
	return block{kind: byNeighbour, why: fmt.Sprintf(format, args...)}
}

// blockByNeighbours returns what a placement waits for in other bundles.
func (p *Planner) blockByNeighbours(t *task) block {
	if p.home == nil {
		return block{}
	}
	for _, name := range t.cluster.order.Outside[t.Ref] {
		if b := p.blockByOutsideName(t, name); b.kind != unblocked {
			return b
		}
	}
	if ref, isPending := p.pendingConfig(t); isPending {
		return blockFor("waits for %s, which it reads, to be written", ref)
	}
	hasCopy := t.revision != member.Revision{}
	if t.isWorkload && !hasCopy {
		return p.blockByMissingCompanion(t)
	}
	return block{}
}

// followersOf gives the running bundles that wait or restart for a task's object.
func (p *Planner) followersOf(t *task) iter.Seq[*resident] {
	return func(yield func(*resident) bool) {
		if p.home == nil || len(p.home.followers) == 0 || t.purpose != toPlace {
			return
		}
		for r := range p.home.followers[addressOf(t.Ref)] {
			if r.planner != nil && !yield(r) {
				return
			}
		}
	}
}

// isFollowed reports whether another bundle waits or restarts for a task's object, or did when it last ran.
func (p *Planner) isFollowed(t *task) bool {
	return p.home != nil && len(p.home.followers[addressOf(t.Ref)]) > 0
}

// awaitNeighbour has a blocked task woken by the next news of its group, and the evidence renewed that it waits for.
func (p *Planner) awaitNeighbour(t *task, b block) {
	if t.group != nil {
		if group := p.home.groups[t.Input.Pick().Group]; group != nil {
			group.waiting.Insert(p.home)
		}
	}
	if b.in != nil && b.on.needsAsking() {
		b.in.planner.ask([]*task{b.on})
		p.home.stirred.Insert(b.in.key)
	}
}

// tellNeighbours follows a step in one cluster.
func (p *Planner) tellNeighbours(ended step, now time.Time) {
	if p.home == nil {
		return
	}
	for _, t := range ended.tasks {
		if t == nil {
			continue
		}
		for r := range p.followersOf(t) {
			r.stir(t.cluster.Name, now)
		}
		for ref, config := range p.outsideConfigOf(t) {
			if config != nil && config.rollout != nil {
				p.home.ownerOf(ref).stir(t.cluster.Name, now)
			}
		}
		if t.hasGone() {
			p.releaseNeeds(t, now)
		}
		if t.group != nil {
			p.home.wakeWaiting(t.Input.Pick().Group)
		}
	}
}

// stir has a running bundle draw the consequences of a neighbour's news about one cluster.
func (r *resident) stir(name string, now time.Time) {
	if c := r.planner.cluster(name); c != nil {
		r.planner.changed(c, now)
		r.planner.news.StatusChanged = r.planner.news.StatusChanged || c.has((*task).isGated)
		r.stirred.Insert(r.key)
	}
}

func (t *task) isGated() bool { return t.phase == gated }

// stirAll follows a change to a bundle as a whole. before is the revision that it had, or nil.
func (r *resident) stirAll(before *Revision, now time.Time) {
	for name := range r.picks {
		r.wakeWaiting(name)
	}
	// A cycle may have begun or ended, so the news goes on to the followers' followers.
	reached := sets.New(r)
	next := slices.Concat(before.wanted(), r.resources())
	for ; len(next) > 0 && len(r.followers) > 0; next = next[1:] {
		for follower := range r.followers[addressOf(next[0].Ref())] {
			if reached.Has(follower) || follower.planner == nil {
				continue
			}
			reached.Insert(follower)
			follower.planner.Review(now)
			r.stirred.Insert(follower.key)
			if len(follower.revision.Order.Outside) > 0 {
				follower.planner.news.StatusChanged = true
				next = append(next, follower.resources()...)
			}
		}
	}
}

// recheck has an object placed again that has a new follower. That may ask for a note, or for a longer TTL.
func (n *Neighbourhood) recheck(at address, now time.Time) {
	for _, r := range n.owners[at] {
		if r.planner == nil {
			continue
		}
		for _, c := range r.planner.clusters {
			for _, t := range c.tasks {
				if addressOf(t.Ref) != at || t.purpose != toPlace {
					continue
				}
				mayOweRestart := r.planner.restartsNeighbours(t)
				if mayOweRestart {
					// Until that is known, the follower's health shows nothing.
					t.reopen()
				}
				if mayOweRestart || t.GroupKind() == kinds.Job {
					t.need = max(t.need, due)
					r.stir(c.Name, now)
				}
			}
		}
	}
}
