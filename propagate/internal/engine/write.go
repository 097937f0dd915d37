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
)

// maxAttempts bounds how often a write is tried after conflicts.
const maxAttempts = 6

// step is a task, and how to converge it this time.
type step struct {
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
	step
	reading
	desired  *decide.Desired
	decision decide.Decision
}

// converge reads one copy, decides, and writes. After a conflict it starts again.
func (p *pass) converge(ctx context.Context, s step) outcome.Outcome {
	seen := p.read(ctx, s.Address, s.History, s.purpose)
	for attempt := 1; ; attempt++ {
		c, undecided := p.decideOn(ctx, s, seen)
		if c == nil {
			return undecided
		}
		result := p.carryOut(ctx, c)
		result.Repair = c.decision.Repair

		// The cache shows only our copies. If someone else's object has this name, a create
		// can fail on the node port or the quota that it uses, before it gets to conflict.
		mayBeHidden := c.cached && c.live == nil && result.Fault.Is(outcome.Invalid, outcome.Forbidden)
		if !mayBeHidden && (!result.Fault.Is(outcome.Conflict) || attempt >= maxAttempts) {
			return result
		}
		seen = p.readLive(ctx, s.Address)
		if mayBeHidden && seen.live == nil {
			return result
		}
	}
}

// read asks the cache, and the server if the cache's answer will not do.
func (p *pass) read(ctx context.Context, at member.Address, past decide.History, purpose decide.Purpose) reading {
	if p.cache == nil || p.client.Unusable(ctx) != nil {
		return p.readLive(ctx, at)
	}
	live, err := p.cache.Get(ctx, at.Resource, at.Namespace, at.Name)
	switch {
	case purpose == decide.ToInspect && errors.Is(err, member.ErrSilent):
		return reading{fault: &outcome.Fault{Reason: outcome.Unreachable, Err: err}, cached: true}
	case err == nil && p.rules.TrustsCache(decide.CachedRead{Purpose: purpose, Ref: at.Ref, Object: live, History: past}, nil):
		return reading{live: live, cached: true}
	}
	return p.readLive(ctx, at)
}

func (p *pass) readLive(ctx context.Context, at member.Address) reading {
	live, fault := p.client.Get(ctx, at)
	return reading{live: live, fault: fault}
}

// decideOn decides what to do about a copy. If that needs better evidence than a
// cache, it reads the copy from the server and decides again. Where nothing can be
// decided, it returns nil and the step's outcome.
func (p *pass) decideOn(ctx context.Context, s step, seen reading) (*change, outcome.Outcome) {
	if seen.fault != nil {
		return nil, outcome.Fail(seen.fault)
	}
	desired, err := p.desired(ctx, s.task, seen.live)
	if err != nil {
		return nil, notRendered(ctx, err, seen.live)
	}
	desired, fault := p.withoutAbsentOwners(ctx, desired, seen.live)
	if fault != nil {
		return nil, outcome.Fail(fault)
	}
	awaited := p.opts.Wait > 0 || s.isAwaited
	desired = desired.UntilOutcomeIsKnown(awaited, seen.live, s.Entry)
	if seen.live == nil && decide.Expires(desired.Object) && (s.mode == Write || decide.NeedsClusterID(s.Entry)) {
		id, fault := p.client.Identity(ctx)
		if fault != nil {
			return nil, outcome.Fail(fault)
		}
		s.ClusterID = id
	}
	decision := p.rules.Place(desired, seen.live, s.History)
	if seen.cached && !p.rules.TrustsCache(decide.CachedRead{Purpose: s.purpose, Ref: s.Ref, Object: seen.live, History: s.History}, &decision) {
		return p.decideOn(ctx, s, p.readLive(ctx, s.Address))
	}
	if decide.MayLoseReplicas(decision, desired, seen.live) {
		path, fault := p.client.ReplicasPath(ctx, s.Address)
		if fault != nil {
			return nil, outcome.Fail(fault)
		}
		if path != nil {
			desired = desired.Retaining(path)
			decision = p.rules.Place(desired, seen.live, s.History)
		}
	}
	return &change{step: s, reading: seen, desired: desired, decision: decision}, outcome.Outcome{}
}

// carryOut makes the write that a decision calls for, unless only repairs are allowed.
func (p *pass) carryOut(ctx context.Context, c *change) (result outcome.Outcome) {
	switch {
	case !c.decision.Writes():
		return p.notWritten(ctx, c)
	case c.repairOnly && !c.decision.Repair:
		return outcome.Outcome{Action: outcome.Skipped, Reason: outcome.WaveWaiting, Object: c.live}
	}
	if wait := p.prerequisiteWait(c); wait.Reason != "" {
		return outcome.Outcome{Action: outcome.Skipped, Reason: wait.Reason, Message: wait.Message, Object: c.live}
	}
	if fault := p.opts.Known.refusal(ctx, c); fault != nil {
		return outcome.Fail(fault)
	}
	if c.mode == Write && !c.Recorded {
		p.recordAhead(ctx, c.task)
	}
	ctx, warnings := member.CollectWarnings(ctx, c.Address)
	switch {
	case c.decision.Op == decide.Create:
		result = p.create(ctx, c)
	case c.decision.Rerun:
		result = p.rerun(ctx, c)
	default:
		result = p.update(ctx, c)
		if decide.WantsRerun(c.decision, c.desired, c.live, result) {
			result = p.recreate(ctx, c)
		} else if p.rules.WantsRecreate(c.live, result) {
			result = p.recreateIfSafe(ctx, c, result.Fault)
		}
	}
	result.Warnings = slices.Concat(result.Warnings, c.desired.Warnings, warnings.All())
	p.rememberWrite(c, result)
	return result
}

func (p *pass) create(ctx context.Context, c *change) outcome.Outcome {
	stored, fault := p.sendCreate(ctx, c, c.decision.Merged)
	if fault != nil {
		return p.failedWrite(c, fault)
	}
	return p.withRecordEntry(ctx, c, outcome.Outcome{Action: outcome.Created, Object: stored})
}

func (p *pass) update(ctx context.Context, c *change) outcome.Outcome {
	if fault := p.checkNotEmptied(ctx, c); fault != nil {
		return p.failedWrite(c, fault)
	}
	stored, fault := p.sendUpdate(ctx, c)
	if member.FailedValidation(fault) {
		stored, fault = p.updateWithoutObstacles(ctx, c, fault)
	}
	if member.FailedValidation(fault) {
		fault = p.explainRefusal(ctx, c, fault)
	}
	if fault != nil {
		return p.failedWrite(c, fault)
	}
	result := outcome.Outcome{Action: outcome.Updated, Reason: c.decision.Reason, Object: stored}
	if c.mode == Write && decide.ChangesNothing(c.live, stored) {
		result.Action = outcome.Unchanged
	}
	result.Warnings = p.rules.Warnings(c.decision, c.desired, c.live, stored)
	return p.withRecordEntry(ctx, c, result)
}

// updateWithoutObstacles tries a refused update again, without others' values where those are in
// its way. If that is refused too, they were not the cause, and the first refusal stands.
func (p *pass) updateWithoutObstacles(ctx context.Context, c *change, refusal *outcome.Fault) (*unstructured.Unstructured, *outcome.Fault) {
	decision, hasYielded := p.rules.Yield(c.decision, c.desired, c.live, refusal.Fields)
	if !hasYielded {
		return nil, refusal
	}
	yielding := *c
	yielding.decision = decision
	stored, fault := p.sendUpdate(ctx, &yielding)
	if member.FailedValidation(fault) {
		return nil, refusal
	}
	return stored, fault
}

// sendCreate creates obj, and returns the copy that this gives.
func (p *pass) sendCreate(ctx context.Context, c *change, obj *unstructured.Unstructured) (*unstructured.Unstructured, *outcome.Fault) {
	if c.mode == Offline {
		return obj, nil
	}
	obj = p.withNotes(c, obj)
	if c.desired.ServerSide {
		// No object has this version, so the apply creates or else conflicts.
		body := &unstructured.Unstructured{Object: tree.CopyMap(obj.Object)}
		body.SetResourceVersion("1")
		if stored, fault := p.client.Apply(ctx, c.Address, body, c.mode == DryRun); !mayNeedOtherVerb(fault) {
			return stored, fault
		}
	}
	return p.client.Create(ctx, c.Address, obj, c.mode == DryRun)
}

// sendUpdate updates the copy, and returns it as the update leaves it.
func (p *pass) sendUpdate(ctx context.Context, c *change) (*unstructured.Unstructured, *outcome.Fault) {
	switch {
	case c.mode == Offline:
		return c.decision.Merged, nil
	case !c.desired.ServerSide:
		return p.replace(ctx, c, c.decision.Merged)
	case !decide.CanApply(c.decision, c.live):
		return p.replaceInsteadOfApply(ctx, c)
	}
	body := p.rules.ApplyBody(c.desired, c.live, c.decision.Owners)
	stored, fault := p.client.Apply(ctx, c.Address, p.withNotes(c, body), c.mode == DryRun)
	if mayNeedOtherVerb(fault) {
		return p.replaceInsteadOfApply(ctx, c)
	}
	return stored, fault
}

func (p *pass) replace(ctx context.Context, c *change, obj *unstructured.Unstructured) (*unstructured.Unstructured, *outcome.Fault) {
	// Claim edits the managed fields, so that the template's fields count as ours.
	body := p.rules.Claim(p.withNotes(c, obj), c.desired, c.decision.Owners)
	return p.client.Update(ctx, c.Address, body, c.mode == DryRun)
}

// withNotes adds the annotation by which a copy later shows that it is current. A plan leaves it out.
func (p *pass) withNotes(c *change, obj *unstructured.Unstructured) *unstructured.Unstructured {
	if c.mode != Write {
		return obj
	}
	return p.rules.NoteWrite(obj, c.desired, cmp.Or(c.live, c.predecessor))
}
