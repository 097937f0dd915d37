package fleet

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/propagate/internal/state"
)

// mostLimitDoublings bounds the backoff with which a cluster is offered replicas that it could not run.
const mostLimitDoublings = 6

// presence says whether a member's picks and replicas are with the others.
type presence int

const (
	// undecided lasts until a member has been down, or well, for Options.FailoverAfter.
	// Until then each bundle goes by its saved state, so that a restart moves nothing.
	undecided presence = iota
	present
	absent
)

// failover is what the Fleet knows of outages.
type failover struct {
	// frozenAt is when half or more of the members were last seen to be down.
	frozenAt time.Time
	isFrozen bool
	// unsettled are the bundles that have a handover, or a copy that is short of replicas.
	unsettled sets.Set[*bundle]
	// passingOver are those whose schedules would give more to a member that does not answer.
	passingOver sets.Set[*bundle]
}

func (c *cluster) isWell() bool {
	now, _ := c.state()
	return now == MemberReady
}

func (f *Fleet) isHalfDownLocked() bool {
	down := 0
	for _, m := range f.view.clusters {
		if !f.clusters[m.Name].isWell() {
			down++
		}
	}
	return f.opts.FailoverAfter > 0 && 2*down >= len(f.view.clusters)
}

// reviewOutagesLocked plans again the bundles whose schedules may change by now.
func (f *Fleet) reviewOutagesLocked(now time.Time) {
	if f.opts.FailoverAfter > 0 && f.view != nil && f.reviewPresenceLocked(now) {
		for _, b := range f.bundles {
			if b.layout != nil && len(b.layout.Schedules) > 0 {
				f.requestLayoutLocked(b)
			}
		}
	}
	for b := range f.failover.unsettled {
		if !f.isLaidOutLocked(b) {
			continue
		}
		seen, hasShort := f.replicasSeenLocked(b, now)
		switch {
		case !hasShort && len(b.state.Handovers) == 0:
			f.failover.unsettled.Delete(b)
			b.rebalances = 0
		case !maps.Equal(seen, b.seen):
			b.seen = seen
			f.requestLayoutLocked(b)
		}
	}
}

// notePassedOverLocked has a bundle that has just started laid out again as soon as a member that it passes over answers.
func (f *Fleet) notePassedOverLocked(b *bundle) {
	f.failover.passingOver.Delete(b)
	for name := range b.layout.PassedOver {
		f.failover.passingOver.Insert(b)
		if c := f.clusters[name]; c != nil && c.session != nil {
			f.requestLayoutLocked(b)
		}
	}
}

// stopPassingOverLocked gives a member that has become ready its picks and replicas.
func (f *Fleet) stopPassingOverLocked(c *cluster) {
	for b := range f.failover.passingOver {
		if b.layout != nil && b.layout.PassedOver.Has(c.Name) {
			f.requestLayoutSoonLocked(b)
		}
	}
}

// reviewPresenceLocked reports whether any member has gone away or come back, or the fleet has thawed.
func (f *Fleet) reviewPresenceLocked(now time.Time) (isNews bool) {
	wasFrozen := f.failover.isFrozen
	f.failover.isFrozen = f.isHalfDownLocked()
	if f.failover.isFrozen {
		// Members come back one by one, and the last of them must get the whole grace period.
		f.failover.frozenAt = now
		return false
	}
	for _, c := range f.clusters {
		next := absent
		if c.isWell() {
			next = present
		}
		if next != c.presence && now.Sub(c.since) >= f.opts.FailoverAfter && now.Sub(f.failover.frozenAt) >= f.opts.FailoverAfter {
			if next == absent || c.presence == absent {
				f.logLocked("A member's picks and replicas move", "cluster", c.Name, "away", next == absent)
			}
			c.presence = next
			isNews = true
		}
	}
	return isNews || wasFrozen
}

// failoverLocked returns what a bundle's schedules go by.
func (f *Fleet) failoverLocked(b *bundle) state.Failover {
	facts := state.Failover{Away: sets.New[string](), Down: f.snapshotLocked().down, IsFrozen: f.isHalfDownLocked()}
	if f.failover.unsettled.Has(b) && f.isLaidOutLocked(b) {
		facts.Seen, _ = f.replicasSeenLocked(b, time.Now())
	}
	if f.opts.FailoverAfter == 0 {
		return facts
	}
	for name, c := range f.clusters {
		isAway := c.presence == absent
		if facts.IsFrozen || c.presence == undecided {
			isAway = slices.Contains(b.state.Away, name)
		}
		if isAway {
			facts.Away.Insert(name)
		}
	}
	return facts
}

// isLaidOutLocked reports whether a bundle's layout is that of its revision, and of the present members.
func (f *Fleet) isLaidOutLocked(b *bundle) bool { return b.running() != nil && b.layout.view == f.view }

// replicasSeenLocked returns how each scheduled copy copes, and whether any lacks ready replicas.
func (f *Fleet) replicasSeenLocked(b *bundle, now time.Time) (seen map[state.Copy]state.Replicas, hasShort bool) {
	seen = map[state.Copy]state.Replicas{}
	grace := f.opts.FailoverAfter
	for _, c := range b.layout.ScheduledCopies() {
		_, isLimited := b.state.Handovers[c.Ref].Limits[c.Cluster]
		hasCoped := c.IsHealthy && now.Sub(c.Since) >= grace<<min(b.rebalances, mostLimitDoublings)
		isDue := grace == 0 || hasCoped
		r := state.Replicas{Share: c.Share, IsHealthy: c.IsHealthy, MayTryMore: isLimited && isDue}
		if c.IsShort && grace > 0 {
			hasShort = true
			r.IsShort = now.Sub(c.Since) >= grace
		}
		if r.IsShort {
			r.Ready = c.Ready
		}
		seen[c.Copy] = r
	}
	return seen, hasShort
}

// noteHandoversLocked follows a new state of a bundle's.
func (f *Fleet) noteHandoversLocked(b *bundle, before state.State) {
	if len(b.state.Handovers) > 0 {
		f.failover.unsettled.Insert(b)
	}
	for ref, was := range before.Handovers {
		if len(b.state.Handovers[ref].Limits) < len(was.Limits) {
			b.rebalances++
		}
	}
}
