package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file rolls back a run that has no stable revision, by the copies that it has read. In
// each cluster the updates are reverted, then the new objects removed, and then the health awaited.

func (p *Planner) beginUndo(now time.Time) {
	p.stage = reverting
	for _, c := range p.clusters {
		// A cluster that was found dead may be back.
		c.reconnects = true
		c.checks = 0
		for _, t := range c.tasks {
			t.retry = nil
			switch {
			case t.undo == nil:
			case p.interruption != nil:
				t.undo = nil
				if t.result.Fault.Is(outcome.Cancelled) {
					t.result = t.result.WithFault(outcome.Faultf(outcome.Cancelled, "has the new revision, and is not rolled back: %w", t.result.Fault.Err))
					p.report(t)
				}
			case t.undo.Before == nil && !t.undo.IsNew:
				t.undo = nil
				p.reportUndone(t, outcome.NotRolledBack, "it was created in place of an earlier copy, whose content is not known")
			default:
				t.deadline = now.Add(p.opts.Wait)
			}
		}
	}
}

func (c *cluster) chooseUndo(now time.Time) step {
	op := work.Revert
	toUndo := c.filter(func(t *task) bool { return t.undo != nil && t.undo.Before != nil })
	if len(toUndo) == 0 {
		op = work.Remove
		toUndo = c.filter(func(t *task) bool { return t.undo != nil })
	}
	if due := slices.DeleteFunc(toUndo, func(t *task) bool { return t.retry.dueAt().After(now) }); len(due) > 0 {
		return step{op: op, tasks: due}
	}
	return c.dueChecks(now)
}

func (p *Planner) observeUndo(c *cluster, ended step, report *work.Report, now time.Time) {
	for i, t := range ended.tasks {
		t.isRunning = false
		seen := &report.Observations[i]
		switch {
		case ended.op == work.Check:
			p.observeReverted(t, seen, now)
		case member.MayPassSoon(seen.Fault) && now.Before(t.deadline) && p.interruption == nil:
			t.ownRetry().later(now)
		case seen.Fault != nil:
			p.failUndo(t, seen.Fault)
		case ended.op == work.Remove:
			p.observeRemovedAgain(t, seen)
		default:
			p.observeRevert(t, seen)
		}
	}
	p.scheduleCheck(c, ended, now)
	p.wake(c)
}

func (p *Planner) failUndo(t *task, fault *outcome.Fault) {
	wasUpdate := t.undo.Before != nil
	t.undo = nil
	earlierFault := ""
	// The rollback has met an outage too.
	if t.result.Fault != nil && !t.result.Fault.Is(outcome.Unreachable) {
		earlierFault = "; in the rollout: " + t.result.Fault.Err.Error()
	}
	t.result = t.result.WithFault(outcome.Faultf(outcome.NotRolledBack, "%w%s", fault.Err, earlierFault))
	p.report(t)
	if !wasUpdate {
		return
	}
	for _, created := range t.cluster.filter(func(other *task) bool { return other.undo != nil && other.undo.Before == nil }) {
		created.undo = nil
		p.reportUndone(created, outcome.NotRolledBack, fmt.Sprintf("it stays, since %s is not rolled back and may need it", t.Ref))
	}
}

func (p *Planner) observeRevert(t *task, seen *work.Observation) {
	t.undo = nil
	if seen.Reason != outcome.RolledBack {
		return
	}
	t.result.Object = seen.Object
	t.result.Edit = seen.Edit
	p.reportUndone(t, outcome.RolledBack, restoredMessage)
	t.phase = awaited
	t.isReverted = true
}

const restoredMessage = "its previous content is restored"

func (p *Planner) observeRemovedAgain(t *task, seen *work.Observation) {
	t.undo = nil
	isGone := seen.Action == outcome.Deleted || seen.Action == outcome.Released
	switch {
	case isGone:
		if t.result.Fault == nil {
			t.result.Action = seen.Action
		}
		t.result.Object = seen.Object
		t.result.Edit = seen.Edit
		p.reportUndone(t, outcome.RolledBack, seen.Message)
	case seen.Reason != outcome.Absent:
		p.reportUndone(t, outcome.NotRolledBack, seen.Message)
	}
}

// observeReverted ends the wait for a reverted copy once it is healthy, or time is up. Until then, a failure may be the later revision's.
func (p *Planner) observeReverted(t *task, seen *work.Observation, now time.Time) {
	if seen.Fault == nil {
		t.health = seen.Health.Result
	}
	isWell := seen.Fault == nil && t.health.Status == health.Healthy
	isOver := seen.Fault != nil || !now.Before(t.deadline) || p.interruption != nil
	if !isWell && !isOver {
		return
	}
	t.phase = settled
	if isWell || p.interruption != nil {
		return
	}
	why := fmt.Sprintf("after %s it is still %s", p.opts.Wait, decide.DescribeHealth(t.health))
	if seen.Fault != nil {
		why = "its health is not known: " + seen.Fault.Err.Error()
	}
	said := restoredMessage
	if t.result.Fault != nil {
		said = t.result.Fault.Err.Error()
	}
	t.result = t.result.WithFault(outcome.Faultf(outcome.RolledBack, "%s; %s", said, why))
	p.report(t)
}

// reportUndone reports a copy again.
func (p *Planner) reportUndone(t *task, reason outcome.Reason, message string) {
	t.result = t.result.AfterRollback(reason, message)
	p.report(t)
}
