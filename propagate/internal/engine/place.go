package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// place brings one object into the cluster, and judges the copy.
func (a *applier) place(ctx context.Context, t *task) {
	result := a.placeCopy(ctx, t)
	a.noteFailure(t, result)
	a.finish(t, result)
	if a.Options.JudgeHealth {
		result = asItIs(result)
	}
	a.judge(ctx, t, result)
}

// placeCopy also sees to what the object's kind needs afterwards.
func (a *applier) placeCopy(ctx context.Context, t *task) outcome.Outcome {
	if t.IsOutside {
		return outcome.Fail(a.Member.Outside())
	}
	if t.Target.Suspended {
		return a.suspended(ctx, t)
	}
	if t.HasRun {
		planned := a.inspect(ctx, t)
		isRepair := planned.Action == outcome.Updated && planned.Repair
		if planned.Writes() && !isRepair {
			return outcome.Skip(outcome.Expired, "ran when this revision first came, and a rollback does not run it again")
		}
	}
	if t.HoldsRepair {
		if planned := a.inspect(ctx, t); planned.Writes() {
			result := outcome.Skip(outcome.RepairBackoff, "something keeps changing it, so its next repair waits; look at its managed fields")
			result.Object = planned.Before
			return result
		}
	}
	try := a.newAttempt(ctx, t)
	if a.hasRecordedVersion(ctx, &try) {
		return outcome.Outcome{Action: outcome.Unchanged}
	}
	if a.Options.Mode != Write {
		return a.preview(ctx, try)
	}
	result := a.convergeIfAllowed(ctx, try)
	if lacksSchema(result) {
		result = a.retryForNewSchema(ctx, try, result)
	}
	if t.GroupKind() == kinds.CRD && decide.IsCurrent(result) {
		if result.Writes() {
			a.Member.ForgetCRDs()
		}
		return a.awaitEstablished(ctx, t, result)
	}
	return a.recordJob(ctx, t, result)
}

// newAttempt returns the attempt that the options ask for.
func (a *applier) newAttempt(ctx context.Context, t *task) attempt {
	if t.GroupKind() == kinds.Job {
		a.awaitJobRecord(ctx, t)
	}
	try := attempt{task: t, History: a.history(t), mode: a.Options.Mode}
	if try.mode != Write {
		try.purpose = decide.ToPlan
	}
	return try
}

// hasRecordedVersion is the fast path of a converged fleet. If nobody needs the object
// itself, its version in the cache shows that there is nothing to do.
func (a *applier) hasRecordedVersion(ctx context.Context, try *attempt) bool {
	needsObject := !a.Options.OmitObjects || a.Options.Transform != nil || try.WantsHealth
	if needsObject || !try.Recorded || ctx.Err() != nil {
		return false
	}
	desired, err := a.desired(ctx, try.task, nil)
	if err != nil {
		return false
	}
	revision, known := member.CachedRevision(a.cacheFor(try.task), try.Address)
	return known && a.rules.Untouched(desired, try.Entry, revision.UID, revision.ResourceVersion)
}

// convergeIfAllowed repairs a copy whatever its gate says. So work with nothing new to write never depends on another cluster.
func (a *applier) convergeIfAllowed(ctx context.Context, try attempt) outcome.Outcome {
	t := try.task
	if t.Gate.Reason == "" && t.OuterNamespace == nil {
		return a.converge(ctx, try)
	}
	repair := try
	repair.repairOnly = true
	tried := a.converge(ctx, repair)
	if !decide.NeedsOpenGate(tried) {
		return tried
	}

	var waiting outcome.Outcome
	switch {
	case a.awaitsOuterNamespace(ctx, t):
		waiting = outcome.Skip(outcome.WaveWaiting, decide.WaitsForContainer(t.OuterNamespace.Ref()))
	case t.Gate.Reason == "" || a.isExempt(ctx, t, tried):
		return a.converge(ctx, try)
	default:
		waiting = outcome.Skip(t.Gate.Reason, t.Gate.Message)
		t.seen.IsOutdated = true
	}
	if tried.Fault == nil {
		waiting.Object = tried.Object
	}
	return waiting
}

// awaitsOuterNamespace reports whether a task's Namespace has a change that is still to come to this cluster.
func (a *applier) awaitsOuterNamespace(ctx context.Context, t *task) bool {
	namespace := t.OuterNamespace
	if namespace == nil {
		return false
	}
	target := namespace.Target(a.work.Cluster)
	asked := &work.Task{Object: &work.Object{Address: member.AddressOf(namespace), Index: -1, Input: namespace}, Target: &target}
	outer := &task{Task: asked, seen: &work.Observation{}}
	planned := a.converge(ctx, attempt{task: outer, mode: Offline, purpose: decide.ToInspect})
	return planned.Writes() && !planned.Repair
}

// isExempt reports whether a change only takes over from a member that has failed. It
// brings no new revision to a copy, and the dead member may be what keeps its gate shut.
func (a *applier) isExempt(ctx context.Context, t *task, tried outcome.Outcome) bool {
	switch {
	case t.Exemption == nil || tried.Fault != nil:
		return false
	case tried.Object == nil:
		return t.Exemption.MayCreate
	case !t.Exemption.MayScale:
		return false
	}
	desired, err := a.desired(ctx, t, tried.Object)
	return err == nil && a.rules.OnlyScalesUp(desired, tried.Object, t.Exemption.OwnShare)
}

// suspended writes nothing, and returns the copy as it is.
func (a *applier) suspended(ctx context.Context, t *task) outcome.Outcome {
	planned := a.inspect(ctx, t)
	result := outcome.Skip(outcome.Suspended, "writes wait until it is resumed")
	result.Object = planned.Before
	if planned.Action == outcome.Unchanged {
		result.Object = planned.Object
	}
	return result
}

// noteFailure remembers a failed write of something that workloads may need.
func (a *applier) noteFailure(t *task, result outcome.Outcome) {
	if result.Fault == nil || t.Stage >= kinds.Workloads {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.failed == nil {
		a.failed = sets.New[federate.Ref]()
	}
	a.failed.Insert(t.Ref)
}

// prerequisiteWait says why a change waits for an object that has failed. A repair
// brings nothing new, and a look at a copy is no write.
func (a *applier) prerequisiteWait(c *change) decide.Wait {
	if c.decision.Repair || c.purpose == decide.ToInspect || a.Options.JudgeHealth {
		return decide.Wait{}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return decide.WaitForFailed(c.desired, a.failed)
}
