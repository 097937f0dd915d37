package plan

import (
	"time"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file keeps a failure that is older than the revision from counting against it. The revision may be its cure.

// mendingTime is how long such a failure is excused where nothing else ends a wait. It is a Deployment's usual deadline.
const mendingTime = 10 * time.Minute

const whyUnmended = "had failed before this revision, and has not recovered yet"

// blame says whose a current copy's failure is.
type blame struct {
	// isOld is set if the copy had this failure before the revision came to its cluster.
	isOld bool
	// isExcused is set for an old failure while the revision may yet mend it. wasExcused is as it was at the last review.
	isExcused, wasExcused bool
	// missedBefore is the deadline that the copy had missed when we wrote it.
	missedBefore string
}

// noteBlame takes in an observation. It comes before the evidence is renewed.
func (t *task) noteBlame(seen *work.Observation) {
	b := &t.blame
	if seen.Writes() {
		b.missedBefore = seen.MissedBefore
	}
	// A Job or a Pod does not recover.
	mayRecover := t.GroupKind() != kinds.Job && t.GroupKind() != kinds.Pod
	hasFailed := seen.Health.Status == health.Failed && seen.Fault == nil && !seen.IsOutdated
	isFirstSight := t.evidence.seenAt.IsZero()
	switch {
	case !hasFailed || !mayRecover:
		b.isOld = false
	case b.missedBefore != "" && b.missedBefore == seen.MissedDeadline:
		b.isOld = true
	case seen.Writes():
		b.isOld = false
	case isFirstSight, t.cluster.changedAt.IsZero():
		b.isOld = true
	}
	// reviewBlame has the last word.
	b.isExcused = b.isOld
}

// reviewBlame excuses a cluster's old failures if the revision has changed something there, or is about to.
func (p *Planner) reviewBlame(c *cluster, now time.Time) {
	if !c.has((*task).hasOldFailure) {
		return
	}
	isAboutToChange := p.awaitsChange(c, now)
	ends := c.changedAt.Add(mendingTime)
	isInTime := !p.opts.Retries || now.Before(ends)
	isMending := !c.changedAt.IsZero() && isInTime
	mayMend := isAboutToChange || isMending
	for _, t := range c.filter((*task).hasOldFailure) {
		isExcused := mayMend && t.evidence.isCurrent && !t.isKnownToFail() && !p.opts.ShowsEnd
		p.news.StatusChanged = p.news.StatusChanged || isExcused != t.blame.wasExcused
		t.blame.isExcused = isExcused
		t.blame.wasExcused = isExcused
		switch {
		case isExcused && isMending && p.opts.Retries:
			t.ownRetry().noLaterThan(ends)
		case !isExcused && t.phase == unreached:
			p.awaitIfReached(t, false, now)
		case !isExcused && t.phase == awaited:
			p.endWaitIfOver(t, now)
		}
	}
}

func (t *task) hasOldFailure() bool { return t.assessment != nil && t.blame.isOld }

// isKnownToFail reports whether this very content has been seen to fail in the task's cluster.
func (t *task) isKnownToFail() bool {
	if t.rollout == nil {
		return false
	}
	_, isKnown := t.rollout.failures.waves[t.cluster.Name]
	return isKnown
}

// awaitsChange reports whether a cluster may have a change to come that waits for nothing in that cluster itself.
func (p *Planner) awaitsChange(c *cluster, now time.Time) bool {
	return c.has(func(t *task) bool {
		isToCome := t.phase == unseen || t.phase == gated
		return p.mayWrite(t) && isToCome && p.blockByPrerequisite(t, now).kind == unblocked
	})
}

// healthAtRevision returns a copy's health, in which an earlier revision's failure is not yet a verdict.
func (t *task) healthAtRevision() health.Result {
	isUnwritten := t.result.Fault != nil && !t.evidence.isCurrent
	isEarlier := t.blame.isExcused || t.evidence.marks.has(broken) || isUnwritten
	if t.health.Status != health.Failed || !isEarlier {
		return t.health
	}
	return health.Result{Status: health.Progressing, Message: "it had failed before this revision: " + t.health.Message}
}
