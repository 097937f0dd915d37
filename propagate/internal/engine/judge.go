package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// This file adds to an observation what a wait or a gate needs to know.

// judge adds to an observation the health and the content that its task asks for.
func (a *applier) judge(ctx context.Context, t *task, result outcome.Outcome) {
	if !t.WantsHealth || !decide.ShowsCopy(result) {
		return
	}
	t.seen.Health = a.healthOf(ctx, t, result)
	if a.rules.RollingBack && t.seen.Health.Status != health.Healthy {
		t.seen.Health.Message += decide.AdviceAfterRollback(result.Object)
	}
	t.seen.DesiredReplicas, t.seen.ReadyReplicas = replicasOf(result.Object)
	t.seen.MissedDeadline = decide.MissedDeadline(result.Object)
	if t.Share != nil {
		t.seen.Serving = decide.Serving(result.Object, t.seen.Health.Result)
	}
	if t.RestartsOthers {
		// A plan has noted the change that its write would make.
		t.seen.Change = cmp.Or(t.seen.Change, decide.ChangeOn(result.Object))
	}
	if decide.IsCurrent(result) {
		t.seen.IsScaledToZero = decide.RunsNoPod(result.Object, result.Object)
		a.noteContent(ctx, t, result)
		a.allowForScaling(ctx, t, result)
	}
}

// allowForScaling keeps a workload healthy while someone scales it. After a write of ours, it has to prove itself again.
func (a *applier) allowForScaling(ctx context.Context, t *task, result outcome.Outcome) {
	live := result.Object
	if result.Writes() {
		t.seen.Capacity = nil
	}
	if live == nil || t.seen.IsUnjudged || t.seen.Health.Lasts > 0 || !decide.RunsPods(live) {
		return
	}
	if desired, err := a.desired(ctx, t, live); err == nil {
		judged, capacity := decide.JudgeScaling(a.Options.Health, t.seen.Health.Result, desired.Object, live, t.seen.Capacity, time.Now())
		judged.IsUnreported = t.seen.Health.IsUnreported
		t.seen.Health = judged
		t.seen.Capacity = capacity
	}
}

// withKept says of a current copy that it has replicas to give up.
func withKept(c *change, result outcome.Outcome) outcome.Outcome {
	kept := c.desired.Kept()
	if kept == 0 || c.purpose != decide.ToWrite || !decide.IsCurrent(result) {
		return result
	}
	c.seen.Kept = kept
	result.Reason = outcome.ReplicasWaiting
	if !result.Writes() {
		result.Action = outcome.Skipped
	}
	return result
}

// notePlanned adds to an observation what only a decision to write can show.
func notePlanned(c *change) {
	if c.seen.Details != nil {
		c.seen.IsScaledToZero = decide.RunsNoPod(c.decision.Merged, c.live)
		c.seen.MissedBefore = decide.MissedDeadline(c.live)
	}
}

func replicasOf(obj *unstructured.Unstructured) (desired, ready int32) {
	if obj == nil || !kinds.RunsPods(obj.GroupVersionKind().GroupKind()) {
		return 0, 0
	}
	summary := health.Checks(nil).Summarize(obj)
	return int32(summary.DesiredReplicas), int32(summary.ReadyReplicas)
}

func (a *applier) noteContent(ctx context.Context, t *task, result outcome.Outcome) {
	if !t.WantsContent {
		return
	}
	if desired, err := a.desired(ctx, t, result.Object); err == nil {
		t.seen.Content = decide.ContentOf(a.work.Cluster.Name, desired, result.Object)
	}
}

// asItIs returns the outcome by which a copy is judged as it is, and not as a planned write would leave it.
func asItIs(planned outcome.Outcome) outcome.Outcome {
	if planned.Writes() {
		return outcome.Outcome{Action: outcome.Skipped, Object: planned.Before}
	}
	return planned
}

// healthOf judges a copy, and reads what else that takes.
func (a *applier) healthOf(ctx context.Context, t *task, result outcome.Outcome) decide.Verdict {
	var around decide.Surroundings
	var fault *outcome.Fault
	switch live := result.Object; {
	case live == nil:
	case t.GroupKind() == kinds.Job && t.Input == nil:
		around.Desired = live
	case t.GroupKind() == kinds.Job:
		if desired, err := a.desired(ctx, t, live); err == nil {
			around.Desired = desired.Object
		}
	case t.GroupKind() == kinds.Claim:
		if class := tree.String(live.Object, "spec", "storageClassName"); class != "" {
			around.StorageClass, fault = a.lookUp(ctx, member.BuiltIn(kinds.StorageClass, "", class))
		}
	}
	state := decide.Readiness(a.Options.Health, result, around)

	// Where nothing waits for the verdict, it is not worth a request for the Namespace.
	isAwaited := t.IsAwaited && decide.IsCurrent(result)
	if isAwaited && fault == nil && state.Status == health.Healthy && t.Namespace != "" {
		around.Namespace, fault = a.lookUp(ctx, member.BuiltIn(kinds.Namespace, "", t.Namespace))
		state = decide.Readiness(a.Options.Health, result, around)
	}
	verdict := decide.Verdict{Result: state}
	if fault == nil && a.isSilent(t, result.Object, around) {
		var habits kinds.StatusHabits
		habits, fault = a.client.StatusHabits(ctx, t.Address)
		verdict = decide.JudgeSilent(a.Options.Health, state, result.Object, habits, time.Now())
	}
	if fault != nil {
		t.seen.IsUnjudged = true
		why := fmt.Sprintf("its surroundings cannot be read (%s)", fault.Reason)
		return decide.Verdict{Result: health.Result{Status: health.Progressing, Message: why}}
	}
	return verdict
}

func (a *applier) isSilent(t *task, live *unstructured.Unstructured, around decide.Surroundings) bool {
	isInDyingNamespace := around.Namespace != nil && around.Namespace.GetDeletionTimestamp() != nil
	return live != nil && kinds.IsCustom(t.GroupKind()) && !isInDyingNamespace && decide.IsSilent(a.Options.Health, live)
}

func (a *applier) lookUp(ctx context.Context, at member.Address) (*unstructured.Unstructured, *outcome.Fault) {
	return a.Surroundings.Get(at, func() (*unstructured.Unstructured, *outcome.Fault) { return a.client.GetIfAllowed(ctx, at) })
}
