package plan

import (
	"time"

	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// marks are the facts about a copy that a rollout goes by. A cluster has those of all its copies.
type marks uint16

const (
	// placed is a copy that the cluster should have.
	placed marks = 1 << iota
	// leaving is a copy that is known to be there, and is to go.
	leaving
	// notSeen has not been looked at yet, at this revision.
	notSeen
	// outdated has a change to come.
	outdated
	// unwell is not healthy, at whichever revision it has.
	unwell
	// broken has failed at an earlier revision, so that its own change may be the fix.
	broken
	// failed has failed at this revision, or could not be written.
	failed
	// refuted has failed in a way that is likely the revision's fault.
	refuted
	unreachable
	// unmended is current, and still has a failure that is older than the revision. Or it has failed, and is yet to be seen again.
	unmended
)

// has reports whether m has any of some marks.
func (m marks) has(some marks) bool { return m&some != 0 }

// evidence is what one copy shows.
type evidence struct {
	marks marks
	// why says what keeps others from relying on the copy. It is empty if the copy is current and healthy.
	why                       string
	content                   uint64
	isCurrent, isScaledToZero bool
	// seenAt is when it was observed. provenAt is the latest time at which it is sure to have been so.
	seenAt, provenAt time.Time
}

// longestCacheLag is how far a cache may be behind its cluster before it notices.
const longestCacheLag = 15 * time.Second

// evidenceOf returns what the observation of a placement shows.
func evidenceOf(seen *work.Observation, startedAt, now time.Time) evidence {
	e := evidence{marks: placed, content: seen.Content, seenAt: now, provenAt: startedAt}
	e.isCurrent = decide.IsCurrent(seen.Outcome)
	e.isScaledToZero = seen.IsScaledToZero
	if seen.IsFromCache {
		e.provenAt = startedAt.Add(-longestCacheLag)
	}
	if seen.Health.Status != "" && seen.Health.Status != health.Healthy {
		e.marks |= unwell
	}
	hasFailedHealth := seen.Health.Status == health.Failed
	isWaiting := seen.IsOutdated || seen.Reason == outcome.WaveWaiting || seen.Reason == outcome.DependencyWaiting
	switch {
	case seen.Fault.Is(outcome.Unreachable):
		e.marks |= unreachable
	case isWaiting && hasFailedHealth:
		e.marks |= outdated | broken
	case isWaiting:
		e.marks |= outdated
	case seen.Fault != nil:
		e.marks |= marksOfFault(seen.Fault)
	case decide.IsCurrent(seen.Outcome) && hasFailedHealth:
		e.marks |= failed | refuted
	}
	e.why = decide.WhyPlacementBlocks(seen.Outcome, seen.Health.Result)
	if isWaiting && seen.Fault == nil {
		e.why = "is not yet at this version"
	}
	return e
}

func marksOfFault(fault *outcome.Fault) marks {
	switch fault.Reason {
	case outcome.Unreachable:
		return unreachable
	case outcome.Unhealthy, outcome.Invalid, outcome.UnknownField, outcome.Immutable, outcome.Forbidden, outcome.NotEstablished:
		return failed | refuted
	}
	return failed
}

const whyUnseen = "has not been seen at this revision yet"

// shows returns a task's marks, and what about it keeps others waiting.
func (p *Planner) shows(t *task) (_ marks, why string) {
	switch {
	case t.purpose == toLeaveAlone:
		return 0, t.evidence.why
	case t.purpose != toPlace:
		return p.removalShows(t)
	case t.cluster.outage != nil:
		return placed | unreachable, whyUnreachable(t.cluster)
	case t.phase == unseen:
		return placed | notSeen, whyUnseen
	case t.isSuperseded, p.hasUnwrittenConfig(t):
		return placed | notSeen, "has yet to get its configuration"
	case t.blame.isExcused:
		return placed | unwell | unmended, whyUnmended
	}
	return t.evidence.marks, t.evidence.why
}

// whyUnreachable leaves out the words of a network error. They vary, and would rewrite a status each time.
func whyUnreachable(c *cluster) string {
	if c.isAway {
		return "cannot be seen, since the cluster has dropped out of the list of members"
	}
	return "cannot be seen, since the cluster is not ready"
}

// removalShows is shows for a removal or a search. A copy that is going counts as in flight.
func (p *Planner) removalShows(t *task) (_ marks, why string) {
	var known marks
	isLeftover := t.purpose == toRemove && t.Input == nil
	if t.isListed || isLeftover {
		known = leaving
	}
	switch {
	case p.stage != removing, t.isDone(), t.hold.isHandover(), t.hold == neverPlaced:
		return 0, ""
	case t.cluster.outage != nil:
		return unreachable, whyUnreachable(t.cluster)
	case t.hold.needsClearing(), t.phase == gated && t.hold != notHeld:
		return 0, "is deselected or dropped, although nobody has asked for its removal"
	case t.phase == unseen && t.purpose == toSearch:
		return notSeen, "has yet to be searched for what has left the input"
	case t.phase == unseen:
		return notSeen | known, whyUnseen
	case t.phase == gated:
		return p.marksOfGatedRemoval(t), ""
	case t.result.Fault != nil && t.Name == "":
		return marksOfFault(t.result.Fault) &^ refuted, "could not be listed"
	case t.result.Fault != nil:
		return marksOfFault(t.result.Fault) &^ refuted, decide.WhyRemovalBlocks(t.result)
	case t.result.Reason == outcome.Terminating:
		return unwell, ""
	}
	return 0, decide.WhyRemovalBlocks(t.result)
}

// marksOfGatedRemoval lets a removal ask for a turn only if that is all that it waits for.
func (p *Planner) marksOfGatedRemoval(t *task) marks {
	switch p.ownBlockOfRemoval(t).kind {
	case unblocked:
		return outdated
	case byEarlierCopy:
		return leaving
	}
	return 0
}

// urgency ranks the causes of waiting. The most urgent is the one that messages name.
type urgency uint8

const (
	noCause urgency = iota
	onlyUnseen
	onlyOutdated
	otherCause
	unhealthy
	cannotBeSeen
	hasFailed
	urgencies
)

func urgencyOf(m marks) urgency {
	switch {
	case m.has(failed):
		return hasFailed
	case m.has(unreachable):
		return cannotBeSeen
	case m.has(unwell):
		return unhealthy
	case m.has(outdated):
		return onlyOutdated
	case m.has(notSeen):
		return onlyUnseen
	}
	return otherCause
}
