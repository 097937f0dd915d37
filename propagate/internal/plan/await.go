package plan

import (
	"time"

	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/backoff"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file has the wait for a copy's health, which Options.Wait asks for.

// The awaited copies of a cluster are checked at growing intervals.
const (
	firstCheck = 10 * time.Millisecond
	lastCheck  = time.Second
)

// isChecked reports whether a task waits for its health, and not for its predecessor to go.
func (t *task) isChecked() bool { return t.phase == awaited && t.result.Reason != outcome.Terminating }

// beginWaits starts the wait of each copy that its rollout has reached by now.
func (p *Planner) beginWaits(c *cluster, now time.Time) {
	if p.opts.Wait == 0 {
		return
	}
	for _, t := range c.tasks {
		if t.phase == unreached {
			// It was seen some time ago, and perhaps in a cache.
			p.awaitIfReached(t, t.evidence.provenAt.Before(now.Add(-freshFor)), now)
			p.reportIfFinal(t)
		}
	}
}

// awaitIfReached ends a task or has it awaited. Nobody waits in a cluster that its rollout has not reached.
func (p *Planner) awaitIfReached(t *task, needsProof bool, now time.Time) {
	isReached := t.participant == nil || t.participant.wave.index <= t.rollout.open || t.rollout.awaitsAll
	// The wait for an old failure begins once its cure has come.
	awaitsCure := t.blame.isExcused && p.awaitsChange(t.cluster, now)
	if !isReached || awaitsCure {
		return
	}
	if t.deadline.IsZero() {
		t.deadline = now.Add(p.opts.Wait)
		t.cluster.checks = 0
	}
	t.phase = awaited
	if t.result.Reason == outcome.Terminating {
		next := t.ownRetry()
		next.at = earlier(now.Add(backoff.Doubled(firstCheck, lastCheck, next.attempts)), t.deadline)
		next.attempts++
	}
	// What came from a cache shows nothing about the present. A Job that has gone cannot be read again.
	if needsProof && decide.IsCurrent(t.result) && t.result.Action != outcome.Skipped && p.interruption == nil {
		t.cluster.checkAt = now
		return
	}
	p.endWaitIfOver(t, now)
}

// observeCheck takes in another reading of an awaited copy.
func (p *Planner) observeCheck(t *task, seen *work.Observation, now time.Time) {
	if t.phase != awaited {
		return
	}
	t.undo = seen.Undo
	t.result.Object = seen.Object
	if seen.Fault != nil {
		p.endWait(t, seen.Fault)
		return
	}
	p.noteEvidence(t, seen, now)
	p.endWaitIfOver(t, now)
}

// endWaitIfOver ends the wait for a copy once it is healthy, has failed, or time is up.
func (p *Planner) endWaitIfOver(t *task, now time.Time) {
	isGoing := t.result.Reason == outcome.Terminating
	switch {
	case !isGoing && t.health.Status == health.Healthy:
		p.endWait(t, nil)
	case !isGoing && t.healthAtRevision().Status == health.Failed:
		p.endWait(t, outcome.Faultf(outcome.Unhealthy, "is current, but %s", decide.DescribeHealth(t.health)))
	case p.interruption != nil:
		p.endWait(t, p.interruption)
	case p.willRollBack:
		// Once a rollback is certain, it is no fault of a copy that its time was cut short.
		p.endWait(t, nil)
	case now.Before(t.deadline):
	case now.Before(t.verdictEnds):
		// A short wait must not fail a kind that never gets a status.
		t.deadline = t.verdictEnds
	case isGoing:
		p.endWait(t, outcome.Faultf(outcome.Unhealthy,
			"is still being deleted after %s, and is created again once it has gone; look at its finalizers", p.opts.Wait))
	default:
		p.endWait(t, outcome.Faultf(outcome.Unhealthy, "is current, but after %s still %s", p.opts.Wait, decide.DescribeHealth(t.health)))
	}
}

// endWait settles an awaited copy. A fault makes it a failure.
func (p *Planner) endWait(t *task, fault *outcome.Fault) {
	t.phase = settled
	t.deadline = time.Time{}
	t.retry.cancel()
	if fault != nil {
		t.blame = blame{}
		t.result = t.result.WithFault(fault)
		t.evidence.marks |= marksOfFault(fault)
		t.evidence.why = decide.WhyPlacementBlocks(t.result, t.health)
	}
	p.dropObject(t)
}

// scheduleCheck says when a cluster's awaited copies are next read.
func (p *Planner) scheduleCheck(c *cluster, ended step, now time.Time) {
	if p.opts.Wait == 0 || ended.op == work.Look {
		return
	}
	isCheck := ended.op == work.Check
	// The wait begins once the cluster has had its writes.
	hasWritten := !isCheck && !ended.isRecheck && c.checks == 0
	next := now.Add(backoff.Doubled(firstCheck, lastCheck, c.checks))
	for _, t := range c.tasks {
		if t.phase == awaited && hasWritten {
			t.deadline = now.Add(p.opts.Wait)
		}
		if t.isChecked() {
			next = earlier(next, t.deadline)
		}
	}
	if isCheck {
		c.checks++
	}
	isDueAtOnce := !isCheck && c.checkAt.Equal(now)
	if !isDueAtOnce {
		c.checkAt = next
	}
}

// Interrupt ends every wait, now and later, with a fault.
func (p *Planner) Interrupt(fault *outcome.Fault, now time.Time) {
	p.interruption = fault
	p.endAllWaits(now)
}

func (p *Planner) endAllWaits(now time.Time) {
	for _, c := range p.clusters {
		for _, t := range c.tasks {
			if t.phase == awaited && !t.isRunning && !t.isReverted {
				p.endWaitIfOver(t, now)
				p.reportIfFinal(t)
			}
			if t.isBeingConfirmed() && !t.isRunning {
				p.abandonConfirmation(t, now)
			}
		}
	}
	for _, r := range p.rollouts {
		p.touch(r)
	}
	p.Review(now)
}
