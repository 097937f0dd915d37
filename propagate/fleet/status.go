package fleet

import (
	"errors"
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/plan"
)

// Status is how one revision of a bundle stands. Nothing in it is about an earlier one.
type Status struct {
	// Revision is the latest that was put.
	Revision string
	// Digest identifies its content, if there is a History, a Gate or a Rollback.
	Digest string
	// Set is what the copies have in the label propagate.LabelSet. It is empty with LeaveSets.
	Set string
	// Done is set if every member has the copies that it should have, and no others.
	// For a bundle that is Deleting, the finalizer may then go.
	Done bool
	// Healthy is set if it is Done, and every copy is healthy.
	Healthy bool
	// RolledBack is set if the revision has been given up, and the earlier one is done and healthy
	// again. While that is planned, Clusters and Results are about it, and Done is not set.
	RolledBack bool
	// Pending is set while an answer is on its way. It is not set for a member that is known not to be ready.
	Pending bool
	// Err is why the bundle as a whole cannot go on: its own Err, that of Put, or a failure of Save.
	// It is also set if a resource has no placement or is in a cycle with other bundles, although the others go on.
	// It matches [ErrGivenUp] if the revision has been given up.
	Err error
	// Clusters has the members where an object is placed or has yet to leave, in order of name.
	Clusters []ClusterStatus
	// Results has the latest result of each object in each of those, in the same order. A
	// write stays the result until there is another. In a member that is not ready, the
	// results are failures with the reason Unreachable.
	Results []propagate.Result
	// Rollouts says where the bundle's rollout stands, and then each resource's own.
	Rollouts []propagate.Progress
	// Readings has each of the bundle's Watches in each of its members, in order of member. A change calls OnStatus.
	Readings []Reading
	// Warnings are for people, about what looks like a mistake and is no failure.
	Warnings []string

	isDeleting, isRollingBack bool
	// isFinal is set if Err cannot go away by a retry.
	isFinal bool
	// awaitsMembers is set before the first SetMembers.
	awaitsMembers bool
	// isChurning is set if the latest content waits, since it differs at every Put.
	isChurning bool
	// lostFailure describes a failure that holds a rollout up, although its cluster no longer shows it.
	lostFailure string
	// ownErr is that of CustomResources.Status.
	ownErr error
	// sequence grows with each change.
	sequence int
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
	status := f.statusLocked(b)
	status.sequence = b.reports.changes
	status.Readings = f.readingsLocked(b)
	if b.err() == nil {
		f.addRevisionsLocked(&status, b)
	}
	return status, true
}

// addRevisionsLocked adds what concerns the revision as a whole, and its history.
func (f *Fleet) addRevisionsLocked(status *Status, b *bundle) {
	r := &b.revisions
	for _, err := range []error{r.historyErr, r.loss} {
		if err != nil {
			status.Warnings = append(status.Warnings, err.Error())
		}
	}
	if f.awaitsHistoryDeletion(b) {
		status.Done = false
		status.Healthy = false
		status.Err = r.historyErr
		status.Pending = status.Pending || r.historyErr == nil
	}
	if b.asked.Deleting || b.deferred != nil {
		return
	}
	status.Digest = r.current.entry.Digest
	if r.setback.Digest == "" {
		return
	}
	status.RolledBack = r.target != nil && status.Healthy
	status.Done = false
	status.Healthy = false
	status.isRollingBack = r.target != nil
	status.Err = errors.Join(f.setbackErr(b, status.RolledBack), status.Err)
}

func (f *Fleet) statusLocked(b *bundle) Status {
	status := Status{Revision: b.input.Revision, Set: b.set, Err: b.err(), isDeleting: b.input.Deleting, awaitsMembers: f.view == nil}
	if status.Err != nil {
		status.isFinal = true
		return status
	}
	status.Err = b.saveErr
	l := b.running()
	if b.deferred != nil {
		status.Warnings = []string{churnWarning}
		status.isChurning = true
	}
	if l == nil || b.deferred != nil {
		status.Pending = status.Err == nil
		return status
	}

	status.Pending = l.view != f.view || l.AwaitsBundles()
	status.Warnings = slices.Concat(l.warnings, l.TrialWarnings(), l.UpkeepWarnings())
	status.lostFailure = l.LostFailure()
	if cycle := b.neighbours.CycleOf(b.key); cycle != "" && status.Err == nil {
		status.Err = errors.New(cycle)
		status.isFinal = true
	}
	if status.Err == nil && l.noPlacement != nil {
		status.Err = l.noPlacement
		status.isFinal = true
	}
	status.Done = !status.Pending && status.Err == nil
	status.Healthy = true
	now := time.Now()
	for _, name := range l.Clusters() {
		status.add(l, name, f.clusters[name], now)
	}
	status.Healthy = status.Healthy && status.Done
	if l.view == f.view {
		status.addRollouts(l)
	}
	return status
}

const churnWarning = "its content differs at every Put, so new revisions are taken ever more rarely: take times and random values out of its templates"

func (s *Status) addRollouts(l *layout) {
	for _, progress := range l.Progress() {
		if len(l.input.Resources) == 1 {
			progress.Object = federate.Ref{}
		}
		s.Rollouts = append(s.Rollouts, propagate.Progress(progress))
	}
}

// add adds one cluster. Its member is nil if no list has had it.
func (s *Status) add(l *layout, name string, member *cluster, now time.Time) {
	cluster := ClusterStatus{Name: name, Done: true}
	if member != nil {
		state, _ := member.state()
		cluster.needsMending = state == MemberUnusable || state == MemberDuplicate
	}
	isInvolved := false
	for c := range l.Copies(name, now) {
		isInvolved = true
		if c.IsKnown {
			s.Results = append(s.Results, publicResult(name, c.Ref, c.Outcome, l.input.IncludeObjects))
		}
		awaitsSave := c.HasGone && !l.input.Deleting
		// A copy that has gone is still in the saved state until the next layout.
		isPending := !c.IsKnown || awaitsSave
		cluster.Pending = cluster.Pending || isPending
		cluster.Done = cluster.Done && !isPending && c.IsDone()
		if c.IsPlaced {
			cluster.addCopy(c, l.input)
			// Whoever has marked a copy to be ignored has also taken its health in hand.
			isLeftAlone := c.Reason == outcome.Ignored || c.Reason == outcome.Held
			isWell := c.Health.Status == health.Healthy || isLeftAlone
			s.Healthy = s.Healthy && isWell
		}
	}
	if isInvolved {
		s.Clusters = append(s.Clusters, cluster)
		s.Done = s.Done && cluster.Done
		s.Pending = s.Pending || cluster.Pending
	}
}

func (c *ClusterStatus) addCopy(placed plan.Copy, in *input) {
	c.Summary.Selected++
	c.Summary.DesiredReplicas += int64(placed.DesiredReplicas)
	c.Summary.ReadyReplicas += int64(placed.ReadyReplicas)
	if placed.Health.Status == health.Healthy {
		c.Summary.Healthy++
	}
	bestFirst := []health.Status{"", health.Healthy, health.Progressing, health.Terminating, health.Failed}
	if slices.Index(bestFirst, placed.Health.Status) > slices.Index(bestFirst, c.Health.Status) {
		c.Health = health.Result{Status: placed.Health.Status, Message: in.describe(placed.Ref, placed.Health.Message)}
	}
}
