package engine

import (
	"context"

	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file finds out how copies stand, without changing them.

// look says what placing a copy would do, and how healthy it is now.
func (a *applier) look(ctx context.Context, t *task) {
	planned := a.inspect(ctx, t)
	a.judge(ctx, t, asItIs(planned))
	t.seen.IsOutdated = planned.Writes() || decide.NeedsOpenGate(planned)
	t.seen.Outcome = planned
	if planned.Writes() {
		t.seen.Outcome = outcome.Skip(outcome.WaveWaiting, "")
		t.seen.Repair = planned.Repair
		t.seen.IsAbsent = planned.Action == outcome.Created
	}
}

// find says whether the cluster has a copy of ours.
func (a *applier) find(ctx context.Context, t *task) {
	seen := a.read(ctx, t, t.Address, a.history(t), decide.ToInspect)
	if a.rules.Holds(t.Ref, seen.live) {
		t.seen.Found = &work.Found{CreatedAt: seen.live.GetCreationTimestamp().Time, Share: decide.ShareOn(seen.live)}
	}
	t.seen.Fault = seen.fault
}

// check reads from the server a copy whose health is awaited. Only a Job's TTL is ever written.
func (a *applier) check(ctx context.Context, t *task) {
	result := outcome.Outcome{Action: outcome.Unchanged, Object: t.Seen}
	live, fault := a.client.Get(ctx, t.Address)
	switch {
	case fault.Is(outcome.Unreachable, outcome.Cancelled):
		result = result.WithFault(fault)
	case fault != nil:
		a.finish(t, result)
		t.seen.Health.Result = health.Result{Status: health.Progressing, Message: "it cannot be read: " + fault.Err.Error()}
		return
	case live != nil && live.GetUID() == t.Seen.GetUID():
		result.Object = live
		result = a.recordJobOutcome(ctx, t, result)
	default:
		if fault := decide.FaultOfVanished(a.Options.Health, t.Seen); fault != nil {
			result = result.WithFault(fault)
		}
	}
	a.finish(t, result)
	if result.Fault == nil {
		a.judge(ctx, t, result)
	}
}
