package engine

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// This file finds out how copies stand, without changing them.

// look says what placing a copy would do, and how healthy it is now.
func (a *applier) look(ctx context.Context, t *task) {
	planned := a.inspect(ctx, t)
	t.seen.Health = a.healthBefore(ctx, t, planned)
	t.seen.IsOutdated = planned.Writes() || decide.NeedsOpenGate(planned)
	if planned.Writes() {
		t.seen.Outcome = outcome.Skip(outcome.WaveWaiting, "")
		return
	}
	t.seen.Outcome = planned
	a.noteContent(ctx, t, planned)
}

// find says whether the cluster has a copy of ours.
func (a *applier) find(ctx context.Context, t *task) {
	seen := a.read(ctx, t, t.Address, a.history(t), decide.ToInspect)
	t.seen.IsFound = a.rules.Holds(t.Ref, seen.live)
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
		t.seen.Health = health.Result{Status: health.Progressing, Message: "it cannot be read: " + fault.Err.Error()}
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

// judge adds to an observation the health and the content that its task asks for.
func (a *applier) judge(ctx context.Context, t *task, result outcome.Outcome) {
	if !t.WantsHealth || !decide.ShowsCopy(result) {
		return
	}
	t.seen.Health = a.healthOf(ctx, t, result)
	t.seen.DesiredReplicas, t.seen.ReadyReplicas = replicasOf(result.Object)
	t.seen.IsScaledToZero = isScaledToZero(result.Object)
	a.noteContent(ctx, t, result)
}

func isScaledToZero(obj *unstructured.Unstructured) bool {
	if obj == nil {
		return false
	}
	replicas, isSet := tree.Int(obj.Object, "spec", "replicas")
	return isSet && replicas == 0
}

func replicasOf(obj *unstructured.Unstructured) (desired, ready int32) {
	if obj == nil || !kinds.RunsPods(obj.GroupVersionKind().GroupKind()) {
		return 0, 0
	}
	summary := health.Checks(nil).Summarize(obj)
	return int32(summary.DesiredReplicas), int32(summary.ReadyReplicas)
}

func (a *applier) noteContent(ctx context.Context, t *task, result outcome.Outcome) {
	if !t.WantsContent || !decide.IsCurrent(result) {
		return
	}
	if desired, err := a.desired(ctx, t, result.Object); err == nil {
		t.seen.Content = decide.ContentOf(a.work.Cluster.Name, desired, result.Object)
	}
}

// healthBefore judges a copy as it is, and not as a planned write would leave it.
func (a *applier) healthBefore(ctx context.Context, t *task, planned outcome.Outcome) health.Result {
	if planned.Writes() {
		planned = outcome.Outcome{Action: outcome.Skipped, Object: planned.Before}
	}
	if !decide.ShowsCopy(planned) {
		return health.Result{}
	}
	return a.healthOf(ctx, t, planned)
}

// healthOf judges a copy, and reads what else that takes.
func (a *applier) healthOf(ctx context.Context, t *task, result outcome.Outcome) health.Result {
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
	if fault != nil {
		t.seen.IsUnjudged = true
		return health.Result{Status: health.Progressing, Message: fmt.Sprintf("its surroundings cannot be read (%s)", fault.Reason)}
	}
	return state
}

func (a *applier) lookUp(ctx context.Context, at member.Address) (*unstructured.Unstructured, *outcome.Fault) {
	return a.Surroundings.Get(at, func() (*unstructured.Unstructured, *outcome.Fault) { return a.client.GetIfAllowed(ctx, at) })
}
