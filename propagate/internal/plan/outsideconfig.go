package plan

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
)

// This file restarts workloads for the configuration of other bundles.

// outsideConfig is the ConfigMaps and Secrets that a workload uses, and that are not in its revision.
type outsideConfig struct {
	refs []federate.Ref
	// isWanted is set if it restarts for them even if they follow no waves.
	isWanted bool
}

// outsideConfigOf gives the objects of other bundles that a workload restarts for. A task is nil while its bundle is being planned.
func (p *Planner) outsideConfigOf(t *task) iter.Seq2[federate.Ref, *task] {
	return func(yield func(federate.Ref, *task) bool) {
		if t.outside == nil || p.home == nil {
			return
		}
		for _, ref := range t.outside.refs {
			owner := p.home.ownerOf(ref)
			if owner == nil || owner.hasError || !t.restartsFor(ref, owner.revision) {
				continue
			}
			var config *task
			if owner.planner != nil {
				config = owner.planner.task(t.cluster.Name, ref)
				if config == nil || config.purpose != toPlace {
					continue
				}
			}
			if !yield(ref, config) {
				return
			}
		}
	}
}

// restartsFor reports whether a workload restarts for an object of another revision.
func (t *task) restartsFor(ref federate.Ref, other *Revision) bool {
	if t.outside == nil || t.purpose != toPlace || !slices.Contains(t.outside.refs, ref) {
		return false
	}
	return t.outside.isWanted || other.hasWaves(other.Resource(ref))
}

// pendingConfig returns an object of another bundle that may be about to restart a workload.
func (p *Planner) pendingConfig(t *task) (_ federate.Ref, isPending bool) {
	for ref, config := range p.outsideConfigOf(t) {
		if config == nil || config.phase == unseen || config.hasFailedWrite() {
			return ref, true
		}
	}
	return federate.Ref{}, false
}

// outsideUsersOf gives the workloads of other bundles that restart for a ConfigMap or Secret, with their planners.
func (p *Planner) outsideUsersOf(config *task) iter.Seq2[*Planner, *task] {
	return func(yield func(*Planner, *task) bool) {
		for follower := range p.followersOf(config) {
			c := follower.planner.cluster(config.cluster.Name)
			if c == nil {
				continue
			}
			for _, t := range c.tasks {
				if t.restartsFor(config.Ref, p.Revision) && !yield(follower.planner, t) {
					return
				}
			}
		}
	}
}

// restartsNeighbours reports whether a change to a ConfigMap or Secret may restart a workload of another bundle.
func (p *Planner) restartsNeighbours(config *task) bool {
	if !kinds.IsConfiguration(config.GroupKind()) || !p.isFollowed(config) {
		return false
	}
	for range p.outsideUsersOf(config) {
		return true
	}
	for r := range p.home.followers[addressOf(config.Ref)] {
		if r.planner == nil && r.mayRestartFor(config, p) {
			return true
		}
	}
	return false
}

// mayHaveUnknownUsers reports whether a workload may yet turn out to restart for a ConfigMap or Secret.
func (p *Planner) mayHaveUnknownUsers(config *task) bool {
	if p.home == nil || !kinds.IsConfiguration(config.GroupKind()) {
		return false
	}
	return !p.home.isComplete || len(p.home.strangers) > 0
}

// mayRestartFor is for a bundle without a planner. It goes by what that asked for when it last ran.
func (r *resident) mayRestartFor(config *task, owner *Planner) bool {
	return r.wantsRestarts || owner.Revision.hasWaves(config.Input)
}

// outsideWitness returns what keeps a current ConfigMap or Secret from having been tried by the workloads of other bundles.
func (p *Planner) outsideWitness(config *task) (worst marks, why string) {
	if len(config.rollout.Waves) == 0 || !kinds.IsConfiguration(config.GroupKind()) {
		return 0, ""
	}
	for other, workload := range p.outsideUsersOf(config) {
		shown, cause := other.shows(workload)
		if cause == "" || workload.awaitsOwnWave() {
			continue
		}
		// The followers come in no order, and a status must not vary.
		cause = fmt.Sprintf("is read by %s, which %s", workload.Ref, cause)
		worst |= shown & (notSeen | failed | refuted)
		if !shown.has(notSeen) {
			worst |= unwell
		}
		why = min(cmp.Or(why, cause), cause)
	}
	return worst, why
}
