package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fedsync/fedsync/internal/kinds"
)

// This file keeps configuration in its first wave while a workload that would try it has no planner.
// Without that, a canary that nothing has restarted in would pass.

// Complete says that the bundles are known that there were at the start.
func (n *Neighbourhood) Complete(now time.Time) {
	n.isComplete = true
	for _, r := range n.residents {
		r.reviewUsers(now)
	}
}

// reviewOwners follows a change to a bundle that follows some objects, or did.
func (n *Neighbourhood) reviewOwners(followed []address, now time.Time) {
	for _, at := range followed {
		for _, owner := range n.owners[at] {
			owner.reviewUsers(now)
		}
	}
}

func (r *resident) reviewUsers(now time.Time) {
	p := r.planner
	if p == nil {
		return
	}
	hadAwaited := slices.ContainsFunc(p.rollouts, func(r *rollout) bool { return r.unknownUsers != "" })
	if !p.noteUnknownUsers() {
		return
	}
	if hadAwaited {
		// The workloads that were missing have to be counted before a wave opens.
		p.Review(now)
	}
	p.decideTouched(now)
	p.news.StatusChanged = true
	r.stirred.Insert(r.key)
}

// noteUnknownUsers reports whether any rollout has news.
func (p *Planner) noteUnknownUsers() (hasChanged bool) {
	for _, r := range p.rollouts {
		if why := p.whyUsersAreUnknown(r); why != r.unknownUsers {
			r.unknownUsers = why
			p.touch(r)
			hasChanged = true
		}
	}
	return hasChanged
}

func (p *Planner) whyUsersAreUnknown(r *rollout) (why string) {
	if p.home == nil || len(r.Waves) == 0 || len(p.Revision.wanted()) == 0 {
		return ""
	}
	for _, o := range r.objects {
		if !kinds.IsConfiguration(o.GroupKind()) {
			continue
		}
		if !p.home.isComplete {
			return "waits until all bundles are known, since a workload of another may read its configuration"
		}
		for follower := range p.home.followers[addressOf(o.Ref)] {
			if follower.planner == nil && follower.hasWitness {
				// The followers come in no order, and a status must not vary.
				cause := fmt.Sprintf("waits for a workload that reads %s, and %s", o.Ref, follower.whyUnplanned())
				why = min(cmp.Or(why, cause), cause)
			}
		}
	}
	return why
}

// AwaitsBundles reports whether a change may wait only because not all bundles are known yet.
func (p *Planner) AwaitsBundles() bool {
	return p.home != nil && !p.home.isComplete && slices.ContainsFunc(p.rollouts, func(r *rollout) bool {
		return r.unknownUsers != "" && r.open > 0 && r.waitingAfter(0) > 0
	})
}
