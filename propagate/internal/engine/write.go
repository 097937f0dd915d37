package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// maxAttempts bounds how often a write is tried after conflicts.
const maxAttempts = 6

// attempt is a task, and how to converge it this time.
type attempt struct {
	*task
	decide.History
	mode    Mode
	purpose decide.Purpose
	// repairOnly turns any write but a repair into a WaveWaiting outcome.
	repairOnly bool
	// predecessor is the copy that was just deleted to be recreated, or nil.
	predecessor *unstructured.Unstructured
}

// reading is the result of reading one object.
type reading struct {
	// live is nil if there is no such object, or if fault is set.
	live  *unstructured.Unstructured
	fault *outcome.Fault
	// cached is set unless the server itself has just said so.
	cached bool
}

// change is a decision, with all that it was made from.
type change struct {
	attempt
	reading
	desired  *decide.Desired
	decision decide.Decision
	// admitted is what a dry run has made of the write, or nil.
	admitted *unstructured.Unstructured
}

// converge reads one copy, decides, and writes. After a conflict it starts again.
func (a *applier) converge(ctx context.Context, try attempt) outcome.Outcome {
	seen := a.read(ctx, try.task, try.Address, try.History, try.purpose)
	for tries := 1; ; tries++ {
		c, undecided := a.decideOn(ctx, try, seen)
		if c == nil {
			return undecided
		}
		result := withKept(c, a.carryOut(ctx, c))
		result.Repair = c.decision.Repair
		try.seen.IsFromCache = c.cached && a.cache() != nil && !result.Writes()

		// The cache shows only our copies. If someone else's object has this name, a create
		// can fail on the node port or the quota that it uses, before it gets to conflict.
		mayBeHidden := c.cached && c.live == nil && result.Fault.Is(outcome.Invalid, outcome.Forbidden)
		mayRetry := result.Fault.Is(outcome.Conflict) && tries < maxAttempts
		if !mayBeHidden && !mayRetry {
			return result
		}
		seen = a.readLive(ctx, try.Address)
		if mayBeHidden && seen.live == nil {
			return result
		}
	}
}

// cacheFor returns what may serve a task's reads, or nil.
func (a *applier) cacheFor(t *task) member.Cache {
	switch {
	case t.Source == work.LiveReading:
		return nil
	case t.Source == work.AnyReading && a.listings != nil:
		return a.listings
	}
	return a.cache()
}

// read asks the cache, and the server if the cache's answer will not do.
func (a *applier) read(ctx context.Context, t *task, at member.Address, past decide.History, purpose decide.Purpose) reading {
	cache := a.cacheFor(t)
	if cache == nil || a.client.Unusable(ctx) != nil {
		return a.readLive(ctx, at)
	}
	live, err := cache.Get(ctx, at.Resource, at.Namespace, at.Name)
	switch {
	case purpose == decide.ToInspect && errors.Is(err, member.ErrSilent):
		return reading{fault: &outcome.Fault{Reason: outcome.Unreachable, Err: err}, cached: true}
	case err == nil && a.rules.TrustsCache(decide.CachedRead{Purpose: purpose, Ref: at.Ref, Object: live, History: past}, nil):
		return reading{live: live, cached: true}
	}
	return a.readLive(ctx, at)
}

func (a *applier) readLive(ctx context.Context, at member.Address) reading {
	live, fault := a.client.Get(ctx, at)
	return reading{live: live, fault: fault}
}

// decideOn decides what to do about a copy. If that needs better evidence than a
// cache, it reads the copy from the server and decides again. Where nothing can be
// decided, it returns nil and the attempt's outcome.
func (a *applier) decideOn(ctx context.Context, try attempt, seen reading) (*change, outcome.Outcome) {
	if seen.fault != nil {
		return nil, outcome.Fail(seen.fault)
	}
	desired, err := a.desired(ctx, try.task, seen.live)
	if err != nil {
		return nil, notRendered(ctx, err, seen.live)
	}
	desired, fault := a.withoutAbsentOwners(ctx, desired, seen.live)
	if fault != nil {
		return nil, outcome.Fail(fault)
	}
	desired = desired.UntilOutcomeIsKnown(try.IsAwaited, seen.live, try.Entry)
	if try.Share != nil {
		desired = a.rules.WithShare(desired, *try.Share, seen.live, try.History)
	}
	desired = desired.RestartingFor(try.Changes, seen.live)
	if try.RestartsOthers {
		desired = desired.RestartingOthers()
	}
	if seen.live == nil && decide.Expires(desired.Object) {
		try.History, fault = a.historyOfAbsentJob(ctx, try)
		if fault != nil {
			return nil, outcome.Fail(fault)
		}
	}
	decision := a.rules.Place(desired, seen.live, try.History)
	if seen.cached && !a.rules.TrustsCache(decide.CachedRead{Purpose: try.purpose, Ref: try.Ref, Object: seen.live, History: try.History}, &decision) {
		return a.decideOn(ctx, try, a.readLive(ctx, try.Address))
	}
	if decide.MayLoseReplicas(decision, desired, seen.live) {
		path, fault := a.client.ReplicasPath(ctx, try.Address)
		if fault != nil {
			return nil, outcome.Fail(fault)
		}
		if path != nil {
			desired = desired.Retaining(path)
			decision = a.rules.Place(desired, seen.live, try.History)
		}
	}
	return &change{attempt: try, reading: seen, desired: desired, decision: decision}, outcome.Outcome{}
}

// carryOut makes the write that a decision calls for, unless only repairs are allowed.
func (a *applier) carryOut(ctx context.Context, c *change) (result outcome.Outcome) {
	if !c.decision.Writes() {
		return a.notWritten(ctx, c)
	}
	notePlanned(c)
	if c.repairOnly && !c.decision.Repair {
		return outcome.Outcome{Action: outcome.Skipped, Reason: outcome.WaveWaiting, Object: c.live}
	}
	if wait := a.prerequisiteWait(c); wait.Reason != "" {
		return outcome.Outcome{Action: outcome.Skipped, Reason: wait.Reason, Message: wait.Message, Object: c.live}
	}
	isRepair := c.decision.Repair || c.WasDone
	if isRepair && c.mode == Write && a.Options.BeforeRepair != nil {
		if err := a.Options.BeforeRepair(ctx); err != nil {
			return outcome.Fail(&outcome.Fault{Reason: outcome.RequestFailed, Err: err})
		}
	}
	if c.mode == Write && !c.Recorded {
		a.Ledger.Announce(ctx, c.Ref)
	}
	ctx, warnings := member.CollectWarnings(ctx, c.Address)
	switch {
	case c.decision.Op == decide.Create:
		result = a.create(ctx, c)
	case c.decision.Rerun:
		result = a.rerun(ctx, c)
	default:
		result = a.update(ctx, c)
		if decide.WantsRerun(c.decision, c.desired, c.live, result) {
			result = a.recreate(ctx, c)
		} else if a.rules.WantsRecreate(c.live, result) {
			result = a.recreateIfSafe(ctx, c, result.Fault)
		}
	}
	result.Warnings = slices.Concat(result.Warnings, c.desired.Warnings, warnings.All())
	if result.Writes() {
		result.Edit = a.editOf(c.live, result.Object)
	}
	a.noteUndo(c, result)
	if c.purpose == decide.ToPlan && c.RestartsOthers && result.Writes() {
		c.admitted = result.Object
		c.seen.Change = newsOf(c).Change
	}
	return result
}

func (a *applier) create(ctx context.Context, c *change) outcome.Outcome {
	stored, fault := a.sendCreate(ctx, c, c.decision.Merged)
	if fault != nil {
		return a.failedWrite(c, fault)
	}
	return a.withRecordEntry(ctx, c, outcome.Outcome{Action: outcome.Created, Object: stored})
}

func (a *applier) update(ctx context.Context, c *change) outcome.Outcome {
	if fault := a.checkNotEmptied(ctx, c); fault != nil {
		return a.failedWrite(c, fault)
	}
	a.tryIfInDoubt(ctx, c)
	stored, fault := a.sendUpdate(ctx, c)
	if member.FailedValidation(fault) {
		stored, fault = a.updateWithoutObstacles(ctx, c, fault)
	}
	if member.FailedValidation(fault) {
		fault = a.explainRefusal(ctx, c, fault)
	}
	if fault != nil {
		return a.failedWrite(c, fault)
	}
	result := outcome.Outcome{Action: outcome.Updated, Reason: c.decision.Reason, Object: stored}
	if c.mode == Write && decide.ChangesNothing(c.live, stored) {
		result.Action = outcome.Unchanged
	}
	result.Warnings = a.rules.Warnings(c.decision, c.desired, c.live, stored)
	return a.withRecordEntry(ctx, c, result)
}

// updateWithoutObstacles tries a refused update again, without others' values where those are in
// its way. If that is refused too, they were not the cause, and the first refusal stands.
func (a *applier) updateWithoutObstacles(ctx context.Context, c *change, refusal *outcome.Fault) (*unstructured.Unstructured, *outcome.Fault) {
	decision, hasYielded := a.rules.Yield(c.decision, c.desired, c.live, refusal.Fields)
	if !hasYielded {
		return nil, refusal
	}
	yielding := *c
	yielding.decision = decision
	stored, fault := a.sendUpdate(ctx, &yielding)
	if member.FailedValidation(fault) {
		return nil, refusal
	}
	return stored, fault
}

// sendCreate creates obj, and returns the copy that this gives.
func (a *applier) sendCreate(ctx context.Context, c *change, obj *unstructured.Unstructured) (*unstructured.Unstructured, *outcome.Fault) {
	if c.mode == Offline {
		return obj, nil
	}
	obj = a.withNotes(c, obj)
	if c.desired.ServerSide {
		// No object has this version, so the apply creates or else conflicts.
		body := &unstructured.Unstructured{Object: tree.CopyMap(obj.Object)}
		body.SetResourceVersion("1")
		if stored, fault := a.client.Apply(ctx, c.Address, body, c.mode == DryRun); !mayNeedOtherVerb(fault) {
			return stored, fault
		}
	}
	return a.client.Create(ctx, c.Address, obj, c.mode == DryRun)
}

// sendUpdate updates the copy, and returns it as the update leaves it.
func (a *applier) sendUpdate(ctx context.Context, c *change) (*unstructured.Unstructured, *outcome.Fault) {
	switch {
	case c.mode == Offline:
		return c.decision.Merged, nil
	case !c.desired.ServerSide:
		return a.replace(ctx, c, c.decision.Merged)
	case !decide.CanApply(c.decision, c.live):
		return a.replaceInsteadOfApply(ctx, c)
	}
	body := a.rules.ApplyBody(c.desired, c.live, c.decision.Owners)
	stored, fault := a.client.Apply(ctx, c.Address, a.withNotes(c, body), c.mode == DryRun)
	if mayNeedOtherVerb(fault) {
		return a.replaceInsteadOfApply(ctx, c)
	}
	return stored, fault
}

func (a *applier) replace(ctx context.Context, c *change, obj *unstructured.Unstructured) (*unstructured.Unstructured, *outcome.Fault) {
	// Claim edits the managed fields, so that the template's fields count as ours.
	body := a.rules.Claim(a.withNotes(c, obj), c.desired, c.decision.Owners)
	return a.client.Update(ctx, c.Address, body, c.mode == DryRun)
}

// withNotes adds the annotation by which a copy later shows that it is current. A plan leaves it out.
func (a *applier) withNotes(c *change, obj *unstructured.Unstructured) *unstructured.Unstructured {
	if c.mode != Write {
		return obj
	}
	return a.rules.NoteWrite(obj, c.desired, cmp.Or(c.live, c.predecessor), newsOf(c))
}
