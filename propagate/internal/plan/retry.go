package plan

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fedsync/fedsync/propagate/internal/backoff"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
	// recheckInterval is for results whose cause sends no event: an object without our
	// label, or a refusal that a new CRD or a freed port may end.
	recheckInterval = time.Minute
)

// retry says when a task gets another step although no event has come.
type retry struct {
	// at is zero for never.
	at       time.Time
	attempts int
	// unlessWatched drops the retry once a cache has the copy, since events then come.
	unlessWatched bool
	// repairs spaces the repairs of a copy. A new revision starts a new task, and so never waits.
	repairs backoff.Repeats
}

// ownRetry returns a task's retry, to be changed.
func (t *task) ownRetry() *retry {
	if t.retry == nil {
		t.retry = &retry{}
	}
	return t.retry
}

// dueAt is zero for never. Like the four methods below, it accepts a nil retry.
func (r *retry) dueAt() time.Time {
	if r == nil {
		return time.Time{}
	}
	return r.at
}

func (r *retry) isDue(now time.Time) bool { return !r.dueAt().IsZero() && !r.at.After(now) }

func (r *retry) holdsRepair(now time.Time) bool { return r != nil && r.repairs.Next().After(now) }

func (r *retry) cancel() {
	if r != nil {
		r.at = time.Time{}
	}
}

func (r *retry) noteWatched() {
	if r != nil && r.unlessWatched {
		r.cancel()
	}
}

// noLaterThan brings the retry forward, and keeps it whatever a cache has.
func (r *retry) noLaterThan(at time.Time) {
	r.at = earlier(r.at, at)
	r.unlessWatched = false
}

// schedule sets the retry that follows an observation. isIncomplete is set if its record could not be written.
func (r *retry) schedule(t *task, seen *work.Observation, isIncomplete bool, now time.Time) {
	attempts := r.attempts
	*r = retry{repairs: r.repairs}
	reason := seen.Reason
	// An open gate makes a task due by itself.
	mayPass := reason.RetryAfter() > 0 && t.phase != gated && !t.isKeeping()
	// Such a verdict may rest on another object, such as the Namespace.
	isAwaitedInVain := t.isAwaitedByOthers() && decide.IsCurrent(seen.Outcome) && seen.Object != nil && t.evidence.why != ""
	isUnjudged := seen.Details != nil && seen.IsUnjudged
	switch {
	case reason == outcome.RepairBackoff:
		r.at = now.Add(max(r.repairs.Next().Sub(now), firstRetry))
	case mayPass, isIncomplete, isUnjudged, isAwaitedInVain:
		delay := backoff.Doubled(firstRetry, lastRetry, attempts)
		if reason == outcome.Throttled {
			seconds, _ := apierrors.SuggestsClientDelay(seen.Fault.Err)
			delay = max(delay, reason.RetryAfter(), time.Duration(seconds)*time.Second)
		}
		r.at = now.Add(delay)
		r.attempts = attempts + 1
	case reason == outcome.Invalid || reason == outcome.UnknownField || reason == outcome.RenderFailed:
		r.at = now.Add(recheckInterval)
	case t.purpose == toPlace && seen.Object != nil:
		r.at = now.Add(recheckInterval)
		r.unlessWatched = true
	}
	if t.verdictEnds.After(now) {
		r.noLaterThan(t.verdictEnds)
	}
}

// isAwaitedByOthers reports whether another cluster or another copy waits for this one.
func (t *task) isAwaitedByOthers() bool {
	if t.participant == nil {
		return t.cluster.order.Needed.Has(t.Ref)
	}
	isOnTrial := t.trial != nil && t.trial.lacksCanary()
	return t.participant.wave.index < t.rollout.lastOccupied || t.rollout.IsPaced() || isOnTrial || t.cluster.order.Needed.Has(t.Ref)
}

// later sets a retry that comes later each time.
func (r *retry) later(now time.Time) {
	r.at = now.Add(backoff.Doubled(firstRetry, lastRetry, r.attempts))
	r.attempts++
}
