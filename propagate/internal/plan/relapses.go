package plan

import (
	"slices"
	"time"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// A run without watches stops reading a copy once that is healthy. It may fail again while the
// others are awaited, so this file has it confirmed before a rollout goes further. Until then the
// copy is in doubt, which opens no gate and is no failure.

const (
	// confirmedFor is how long a sight of a healthy workload lets more clusters be changed.
	confirmedFor = 5 * time.Second
	// longestRest bounds the time without looks that follows slow ones.
	longestRest = time.Minute
)

// confirmation is a rollout's latest round of such looks.
type confirmation struct{ startedAt, endedAt time.Time }

// isResting lets a rollout get on between rounds, however slow those are.
func (c confirmation) isResting(now time.Time) bool {
	rest := min(max(2*c.endedAt.Sub(c.startedAt), confirmedFor), longestRest)
	return now.Sub(c.endedAt) < rest
}

// confirmIfAdvancing follows the choice of the open wave. hasOpened is set if that is a later one, and has changes to make.
func (p *Planner) confirmIfAdvancing(r *rollout, hasOpened bool, now time.Time) {
	isOver := p.willRollBack || p.interruption != nil
	if p.opts.Watched || p.opts.Wait == 0 || isOver {
		return
	}
	relied := r.waves[:r.open]
	// The end of a soak has had its own looks.
	if hasOpened && r.Soak == 0 {
		p.confirm(r, relied, now, now)
		return
	}

	open := r.waves[r.open]
	isAboutToGo := open.waiting > 0
	if r.IsPaced() {
		relied = r.waves[:r.open+1]
		isAboutToGo = isAboutToGo && r.hasRoom(open)
	}
	isInDoubt := slices.ContainsFunc(relied, func(w *wave) bool { return w.sound.inDoubt > 0 })
	if isAboutToGo && !isInDoubt && !r.confirmation.isResting(now) {
		p.confirm(r, relied, now.Add(-confirmedFor), now)
	}
}

// confirm asks for a look at the healthy workloads that were last seen before some time.
func (p *Planner) confirm(r *rollout, waves []*wave, before, now time.Time) {
	r.confirmation = confirmation{startedAt: now, endedAt: now}
	for _, w := range waves {
		for _, s := range w.participants {
			if s.cluster == nil || s.isPassedOver() {
				continue
			}
			for _, t := range s.tasks {
				if t.mayHaveRelapsed() && t.evidence.seenAt.Before(before) {
					t.toConfirm = s
				}
			}
			p.lookAgain(s, due, func(t *task) bool { return t.toConfirm == s && !t.isRunning })
		}
	}
}

func (t *task) mayHaveRelapsed() bool {
	isHealthy := t.purpose == toPlace && t.phase == settled && !t.isRunning && t.evidence.why == ""
	return isHealthy && t.Stage >= kinds.Workloads && !decide.RunsOnce(t.Input)
}

// observeConfirmation gives a copy that is amiss as long to recover as it had to become healthy.
func (p *Planner) observeConfirmation(t *task, seen *work.Observation, now time.Time) {
	s := t.toConfirm
	shown := evidenceOf(seen, t.cluster.step.startedAt, now)
	deadline := s.rollout.confirmation.startedAt.Add(p.opts.Wait)
	_, tolerated := s.rollout.limits(s.wave)
	isSkipped := shown.marks.has(unreachable) && s.wave.failures() < tolerated
	isHopeless := shown.marks.has(refuted|broken) || !now.Before(deadline)
	switch {
	case shown.why == "":
		t.renewEvidence(seen, now)
		t.endConfirmation(now)
	case seen.Fault == nil && seen.Health.Status == health.Healthy:
		// Drift is no relapse, and the next run repairs it.
		t.endConfirmation(now)
	case p.willRollBack || p.interruption != nil:
		p.abandonConfirmation(t, now)
	case isHopeless || isSkipped:
		t.renewEvidence(seen, now)
		t.endConfirmation(now)
		p.failRelapse(t, "did not stay healthy")
	default:
		t.cluster.reconnects = t.cluster.reconnects || seen.Fault.Is(outcome.Unreachable)
		t.ownRetry().at = earlier(now.Add(lastCheck), deadline)
	}
}

// abandonConfirmation fails a copy if the run was interrupted, so that its error says so.
func (p *Planner) abandonConfirmation(t *task, now time.Time) {
	t.endConfirmation(now)
	if p.interruption != nil {
		p.endWait(t, p.interruption)
		p.report(t)
	}
}

func (t *task) endConfirmation(now time.Time) {
	if !t.isBeingConfirmed() {
		return
	}
	t.toConfirm.rollout.confirmation.endedAt = now
	t.toConfirm = nil
	t.need = noNeed
	t.retry.cancel()
}

// isBeingConfirmed accepts a task without an assessment.
func (t *task) isBeingConfirmed() bool { return t.assessment != nil && t.toConfirm != nil }
