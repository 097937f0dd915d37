package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// This file keeps configuration in its first wave while a workload that would try it has no planner.
// Without that, a canary that nothing has restarted in would pass.

// Complete says that the bundles are known that there were at the start.
func (n *Neighbourhood) Complete(now time.Time) {
	n.isComplete = true
	n.reviewAllUsers(now)
	for _, r := range n.residents {
		if r.planner != nil && r.wantsRestarts {
			r.planner.news.StatusChanged = true
			n.stirred.Insert(r.key)
		}
	}
}

// addStranger notes the workloads of a bundle that has never been planned. They may read anything in their namespaces.
func (n *Neighbourhood) addStranger(r *resident, saved state.State, now time.Time) {
	workloads := map[string]string{}
	for ref := range saved.Objects {
		if kinds.RunsPods(ref.GroupKind()) {
			name := ref.String()
			workloads[ref.Namespace] = min(cmp.Or(workloads[ref.Namespace], name), name)
		}
	}
	if len(workloads) > 0 && !maps.Equal(workloads, n.strangers[r]) {
		n.strangers[r] = workloads
		n.reviewAllUsers(now)
	}
}

func (n *Neighbourhood) dropStranger(r *resident, now time.Time) {
	if n.strangers[r] != nil {
		delete(n.strangers, r)
		n.reviewAllUsers(now)
	}
}

func (n *Neighbourhood) reviewAllUsers(now time.Time) {
	if !n.isComplete {
		return
	}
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
	hadUnknownUsers := slices.ContainsFunc(p.rollouts, (*rollout).hasUnknownUsers)
	if !p.noteUnknownUsers() {
		return
	}
	if hadUnknownUsers {
		// The workloads that were missing have to be counted before a wave opens.
		p.Review(now)
	}
	p.decideTouched(now)
	p.news.StatusChanged = true
	r.stirred.Insert(r.key)
}

func (r *rollout) hasUnknownUsers() bool { return r.unknownUsers != "" }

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

func (p *Planner) whyUsersAreUnknown(r *rollout) string {
	if p.home == nil || len(r.Waves) == 0 || len(p.Revision.wanted()) == 0 {
		return ""
	}
	var causes []string
	for _, o := range r.objects {
		if !kinds.IsConfiguration(o.GroupKind()) {
			continue
		}
		if !p.home.isComplete {
			return "waits until all bundles are known, since a workload of another may read its configuration"
		}
		for follower := range p.home.followers[addressOf(o.Ref)] {
			if follower.planner == nil && follower.hasWitness {
				causes = append(causes, fmt.Sprintf("waits for a workload that reads %s, and %s", o.Ref, follower.whyUnplanned()))
			}
		}
		for stranger, workloads := range p.home.strangers {
			if workload := workloads[o.Namespace]; workload != "" && stranger != p.home {
				causes = append(causes, fmt.Sprintf("waits for %s, which may read %s, and %s", workload, o.Ref, stranger.whyUnplanned()))
			}
		}
	}
	if len(causes) == 0 {
		return ""
	}
	// They come in no order, and a status must not vary.
	return slices.Min(causes)
}

// AwaitsBundles reports whether a bundle that is not known yet may change how this one stands.
func (p *Planner) AwaitsBundles() bool {
	if p.home == nil || p.home.isComplete {
		return false
	}
	isHeld := func(r *rollout) bool { return r.hasUnknownUsers() && r.open > 0 && r.waitingAfter(0) > 0 }
	return p.wantsRestarts || slices.ContainsFunc(p.rollouts, isHeld)
}
