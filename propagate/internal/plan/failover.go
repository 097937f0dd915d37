package plan

import (
	"slices"
	"time"

	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// exemptionOf says how a copy may take over from a member that has failed, without waiting for its rollout. It is nil if it may not.
func (p *Planner) exemptionOf(t *task) *work.Exemption {
	handover, isHandedOver := p.State.Handovers[t.Ref]
	if !isHandedOver || !p.opts.TrustsState {
		return nil
	}
	exemption := work.Exemption{
		MayCreate: slices.Contains(handover.StandIns, t.cluster.Name) && p.isProven(),
		MayScale:  handover.Home != nil,
		OwnShare:  handover.Home[t.cluster.Name],
	}
	if t.phase != unseen {
		hasCopy := t.revision != member.Revision{}
		exemption.MayCreate = exemption.MayCreate && !hasCopy
		exemption.MayScale = exemption.MayScale && hasCopy
	}
	if !exemption.MayCreate && !exemption.MayScale {
		return nil
	}
	return &exemption
}

// isProven reports whether no copy that can be seen is behind this revision, and none has failed with it. Stand-ins do not count.
func (p *Planner) isProven() bool {
	for _, c := range p.clusters {
		isInDoubt := c.has(func(t *task) bool {
			shown, _ := p.shows(t)
			isStandIn := slices.Contains(p.State.Handovers[t.Ref].StandIns, c.Name)
			return t.purpose == toPlace && !isStandIn && shown.has(notSeen|outdated|failed)
		})
		if isInDoubt {
			return false
		}
	}
	return !slices.ContainsFunc(p.rollouts, func(r *rollout) bool { return len(r.failures.waves) > 0 })
}

// wakeStandIns wakes the clusters whose exemptions may depend on any other's observation.
func (p *Planner) wakeStandIns() {
	for _, handover := range p.State.Handovers {
		for _, name := range handover.StandIns {
			if c := p.cluster(name); c != nil {
				p.wake(c)
			}
		}
	}
}

// ScheduledCopy is how a copy with a pick or a share copes.
type ScheduledCopy struct {
	state.Copy
	Share, Ready       int32
	IsHealthy, IsShort bool
	// Since is when it last became healthy or short of replicas, or ceased to be.
	Since time.Time
}

// ScheduledCopies returns those that were seen at this revision.
func (p *Planner) ScheduledCopies() (all []ScheduledCopy) {
	for ref, schedule := range p.Schedules {
		for name, share := range schedule {
			t := p.task(name, ref)
			if t == nil || t.purpose != toPlace {
				continue
			}
			if shown, why := p.shows(t); !shown.has(notSeen | unreachable | outdated) {
				all = append(all, ScheduledCopy{
					Copy:  state.Copy{Ref: ref, Cluster: name},
					Share: share, Ready: t.replicas.ready, IsHealthy: why == "", IsShort: t.isShort(), Since: t.replicas.since,
				})
			}
		}
	}
	return all
}
