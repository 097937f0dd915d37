package plan

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// Copy is how one copy stands that is placed, or has yet to leave.
type Copy struct {
	work.Result
	IsPlaced bool
	// IsKnown is false while the result is still to come.
	IsKnown bool
	// HasGone is set for a removal that has ended, and is still in the state.
	HasGone                        bool
	DesiredReplicas, ReadyReplicas int32
}

// Clusters returns the sorted names of the clusters that have a task.
func (p *Planner) Clusters() []string {
	names := make([]string, len(p.clusters))
	for i, c := range p.clusters {
		names[i] = c.Name
	}
	return names
}

// Copies gives how each of a cluster's copies stands, in the order of the input.
func (p *Planner) Copies(name string, now time.Time) iter.Seq[Copy] {
	return func(yield func(Copy) bool) {
		for _, t := range p.cluster(name).tasks {
			if t.purpose != toPlace && t.purpose != toRemove {
				continue
			}
			if !yield(p.copyOf(t, now)) {
				return
			}
		}
	}
}

func (p *Planner) copyOf(t *task, now time.Time) Copy {
	c := Copy{
		Result:   work.Result{Cluster: t.cluster.Name, Ref: t.Ref, Index: t.Index, Health: t.healthAtRevision()},
		IsPlaced: t.purpose == toPlace, IsKnown: true, HasGone: t.hasGone(),
		DesiredReplicas: t.replicas.desired, ReadyReplicas: t.replicas.ready,
	}
	isDoneAndAway := t.cluster.isAway && t.isDone()
	// A member that drops out of the list for a moment must not rewrite every status.
	keepsResult := t.hasGone() || isDoneAndAway
	switch {
	case keepsResult:
		c.Outcome = t.result
	case t.hold == beingCounted:
		c.IsKnown = false
	case t.hold.isUnconfirmed() && t.result.Reason != outcome.Suspended, t.hold == awaitingSuccessor:
		wait := p.waitOfHold(t)
		c.Outcome = outcome.Skip(wait.Reason, wait.Message)
	case t.cluster.outage != nil:
		c.Outcome = outcomeOfOutage(t.cluster)
	default:
		c.Outcome = p.outcomeOf(t, now)
		c.IsKnown = t.phase != unseen
	}
	return c
}

func outcomeOfOutage(c *cluster) outcome.Outcome {
	return outcome.Fail(&outcome.Fault{Reason: outcome.Unreachable, Err: c.outage})
}

// outcomeOf returns a task's result. One that is gated says what it waits for now, which took no step to learn.
func (p *Planner) outcomeOf(t *task, now time.Time) outcome.Outcome {
	result := t.result
	if t.isKeeping() {
		result.Message = fmt.Sprintf("it keeps more replicas than its share of %d %s", t.target.Share, p.whyKept(t))
	}
	if t.phase != gated || t.cluster.isPassive {
		return result
	}
	if wait := p.waitOf(t, p.blockOf(t, now), now); wait.Reason != "" {
		result.Reason = wait.Reason
		result.Message = wait.Message
	}
	return result
}

// StepWarnings returns what the steps have warned of.
func (p *Planner) StepWarnings() (all []string) {
	for _, c := range p.clusters {
		all = append(all, c.warnings...)
	}
	return slices.Concat(all, p.UpkeepWarnings(), p.TrialWarnings())
}

// Addresses gives where each copy is served that a cluster's tasks may read.
func (p *Planner) Addresses(name string) iter.Seq[member.Address] {
	return func(yield func(member.Address) bool) {
		for _, t := range p.cluster(name).tasks {
			if t.purpose != toLeaveAlone && !yield(t.served().Address) {
				return
			}
		}
	}
}

// HasChangedCopies reports whether the revision has changed a copy in any cluster.
func (p *Planner) HasChangedCopies() bool {
	return slices.ContainsFunc(p.clusters, func(c *cluster) bool { return !c.changedAt.IsZero() })
}

// IdentityOf returns the identity that a cluster with a task had when it was laid out.
func (p *Planner) IdentityOf(name string) state.ID { return p.cluster(name).id }

// HasUnlisted reports whether a cluster has a copy to place that the state does not allow yet.
func (p *Planner) HasUnlisted(name string) bool {
	c := p.cluster(name)
	return c != nil && c.has(func(t *task) bool { return t.purpose == toPlace && !t.isListed && !t.isOutside })
}

// Prunes reports whether any object that has left the input is to go, and is not handed over.
func (p *Planner) Prunes() bool {
	return slices.ContainsFunc(p.objects[len(p.Resources):], func(o *object) bool { return o.successor == "" })
}

// HasContainer reports whether any object is a Namespace or a CRD.
func (p *Planner) HasContainer() bool {
	return slices.ContainsFunc(p.objects, func(o *object) bool { return kinds.IsContainer(o.GroupKind()) })
}

// Findings returns the listed copies that were seen to have gone, and the unlisted ones that were seen.
func (p *Planner) Findings() (gone, found sets.Set[state.Copy]) {
	gone = sets.New[state.Copy]()
	found = sets.New[state.Copy]()
	for _, c := range p.clusters {
		for _, t := range c.tasks {
			if t.hasGone() {
				gone.Insert(state.Copy{Ref: t.Ref, Cluster: c.Name})
			}
			if t.isFound() {
				found.Insert(state.Copy{Ref: t.Ref, Cluster: c.Name})
			}
		}
	}
	return gone, found
}

// CountUnconfirmed adds to counts, by cluster, the removals that wait for a confirmation.
func (p *Planner) CountUnconfirmed(counts map[string]int) {
	for _, c := range p.clusters {
		for _, t := range c.tasks {
			if t.purpose == toRemove && t.hold.isUnconfirmed() && !t.hasGone() {
				counts[c.Name]++
			}
		}
	}
}

// IsUnlisted reports whether a copy is in a cluster where the state has none, and none is wanted.
func (p *Planner) IsUnlisted(at state.Copy) bool {
	t := p.task(at.Cluster, at.Ref)
	return t != nil && t.purpose == toInspect
}

// SchedulesMissing reports whether a missing cluster has a copy of an object with a pick or a split.
func (l *Layout) SchedulesMissing() bool {
	for ref := range l.Schedules {
		if slices.ContainsFunc(l.Missing, func(name string) bool { return l.State.Objects[ref].Phases[name] != 0 }) {
			return true
		}
	}
	return false
}

// appearance is all of a task that a status may show.
type appearance struct {
	phase    phase
	result   outcome.Outcome
	health   health.Result
	replicas replicas
	revision member.Revision
}

func (t *task) appearance() appearance {
	return appearance{t.phase, t.result, t.health, t.replicas, t.revision}
}

// differsFrom reports whether a status may show a difference.
func (a appearance) differsFrom(before appearance, showsObject bool) bool {
	now := a.result
	was := before.result
	switch {
	case a.phase != before.phase, now.Action != was.Action, now.Reason != was.Reason:
		return true
	case a.phase != gated && now.Message != was.Message, !slices.Equal(now.Warnings, was.Warnings):
		return true
	case now.Fault != nil && was.Fault != nil && now.Fault.Err.Error() != was.Fault.Err.Error():
		return true
	case a.health != before.health, a.replicas.desired != before.replicas.desired, a.replicas.ready != before.replicas.ready:
		return true
	}
	return showsObject && a.revision != before.revision
}
