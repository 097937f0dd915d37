package fleet

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/health"
)

// Status is how one revision of a bundle stands. Nothing in it is about an earlier one.
type Status struct {
	// Revision is the latest that was put.
	Revision string
	// Set is what the copies have in the label propagate.LabelSet. It is empty with LeaveSets.
	Set string
	// Done is set if every member has the copies that it should have, and no others.
	// For a bundle that is Deleting, the finalizer may then go.
	Done bool
	// Healthy is set if it is Done, and every copy is healthy.
	Healthy bool
	// Pending is set while an answer is on its way. It is not set for a member that is known not to be ready.
	Pending bool
	// Err is why the bundle as a whole cannot go on: its own Err, that of Put, or a failure of Save.
	// It is also set if a resource has no placement, although the others go on.
	Err error
	// Clusters has the members where an object is placed or has yet to leave, in order of name.
	Clusters []ClusterStatus
	// Results has the latest result of each object in each of those, in the same order. A
	// write stays the result until there is another. In a member that is not ready, the
	// results are failures with the reason Unreachable.
	Results []propagate.Result
	// Rollouts says where the bundle's rollout stands, and then each resource's own.
	Rollouts []propagate.Progress
	// Warnings are for people, about what looks like a mistake and is no failure.
	Warnings []string

	isDeleting bool
	// isFinal is set if Err cannot go away by a retry.
	isFinal bool
	// awaitsMembers is set before the first SetMembers.
	awaitsMembers bool
}

// ClusterStatus is how a bundle stands in one member.
type ClusterStatus struct {
	// Fields may be added, so this forbids == and literals without field names.
	_ [0]func()

	Name string
	// Done and Pending are as in Status. A pending object has no result.
	Done, Pending bool
	// Health is that of the least healthy copy. It is zero if no copy was seen.
	Health health.Result
	// Summary counts the objects that are placed here as Selected, and adds up their replicas.
	Summary health.Summary

	// needsMending is set if the member is Unusable or a Duplicate.
	needsMending bool
}

// Status returns how a bundle stands, and false if there is none of this key.
func (f *Fleet) Status(key string) (Status, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.bundles[key]
	if b == nil {
		return Status{}, false
	}
	status := Status{Revision: b.input.Revision, Set: b.set, Err: b.err(), isDeleting: b.input.Deleting, isFinal: b.err() != nil, awaitsMembers: f.view == nil}
	if status.Err != nil {
		return status, true
	}
	status.Err = b.saveErr
	if b.plan == nil || b.plan.input != b.input || b.plan.isRefused {
		status.Pending = status.Err == nil
		return status, true
	}
	status.Pending, status.Warnings = b.plan.view != f.view, slices.Clone(b.plan.warnings)
	if status.Err == nil && b.plan.noPlacement != nil {
		status.Err, status.isFinal = b.plan.noPlacement, true
	}
	status.Done, status.Healthy = !status.Pending && status.Err == nil, true
	for _, name := range slices.Sorted(maps.Keys(b.assignments)) {
		status.add(b.assignments[name])
	}
	for _, r := range b.plan.rollouts {
		if v := b.pace[r.Object]; f.isPlanned(b) && v.Progress.Clusters > 0 {
			progress := propagate.Progress(v.Progress)
			if len(b.input.Resources) == 1 {
				progress.Object = federate.Ref{}
			}
			status.Rollouts = append(status.Rollouts, progress)
		}
	}
	status.Healthy = status.Healthy && status.Done
	return status, true
}

func (s *Status) add(a *assignment) {
	state, _ := a.cluster.state()
	cluster := ClusterStatus{Name: a.cluster.Name, Done: true, needsMending: state == MemberUnusable || state == MemberDuplicate}
	isInvolved := false
	for _, t := range a.ordered {
		if t.purpose == inspect {
			continue
		}
		isInvolved = true
		result, isKnown := a.resultOf(t)
		if isKnown {
			s.Results = append(s.Results, result)
		}
		// A copy that has gone is still in the saved state until the next plan.
		isPending := !isKnown || t.hasGone() && !t.input.Deleting
		cluster.Pending, cluster.Done = cluster.Pending || isPending, cluster.Done && !isPending && result.Done()
		if t.purpose == place {
			cluster.addCopy(t)
			// Whoever has marked a copy to be ignored has also taken its health in hand.
			s.Healthy = s.Healthy && (t.health.Status == health.Healthy || result.Reason == propagate.ReasonIgnored || result.Reason == propagate.ReasonHeld)
		}
	}
	if !isInvolved {
		return
	}
	s.Clusters = append(s.Clusters, cluster)
	s.Done, s.Pending = s.Done && cluster.Done, s.Pending || cluster.Pending
	for _, warning := range a.warnings {
		s.Warnings = appendNew(s.Warnings, warning)
	}
}

// resultOf returns a task's result, and false if that is still to come.
func (a *assignment) resultOf(t *task) (propagate.Result, bool) {
	result := propagate.Result{Cluster: a.cluster.Name, Ref: t.Ref}
	switch state, err := a.cluster.state(); {
	case t.hasGone():
		return t.result, true
	case t.wait == beingCounted:
		return result, false
	case t.isHeld():
		result.Action, result.Reason, result.Message = propagate.Skipped, propagate.ReasonRemovalLimit, t.wait.Message
	case err != nil:
		result.Action, result.Reason = propagate.Failed, propagate.ReasonUnreachable
		result.Err = &propagate.Error{Cluster: result.Cluster, Ref: t.Ref, Reason: result.Reason, Err: fmt.Errorf("the cluster is %s: %w", state, err)}
	default:
		return t.result, t.seenBy != nil
	}
	return result, true
}

func (c *ClusterStatus) addCopy(t *task) {
	c.Summary.Selected++
	c.Summary.DesiredReplicas += t.replicas.DesiredReplicas
	c.Summary.ReadyReplicas += t.replicas.ReadyReplicas
	if t.health.Status == health.Healthy {
		c.Summary.Healthy++
	}
	bestFirst := []health.Status{"", health.Healthy, health.Progressing, health.Terminating, health.Failed}
	if slices.Index(bestFirst, t.health.Status) > slices.Index(bestFirst, c.Health.Status) {
		c.Health = health.Result{Status: t.health.Status, Message: t.input.describe(t.Ref, t.health.Message)}
	}
}
