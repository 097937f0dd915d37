package engine

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// maxAttempts bounds how often a write is tried after conflicts.
const maxAttempts = 6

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

		// An object that the cache does not show can refuse our create by its port or its quota.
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

func (p *pass) carryOut(ctx context.Context, c *change) (result outcome.Outcome) {
	switch {
	case !c.decision.Writes():
		return p.notWritten(ctx, c)
	case c.repairOnly && !c.decision.Repair:
		return outcome.Outcome{Action: outcome.Skipped, Reason: outcome.WaveWaiting, Object: c.live}
	case c.mode == Write && !c.Recorded:
		p.announce(ctx, c.task)
	}
	ctx, warnings := member.CollectWarnings(ctx, c.Address)
	switch {
	case c.decision.Op == decide.Create:
		result = p.create(ctx, c)
	case c.decision.Rerun:
		result = p.rerun(ctx, c)
	default:
		result = p.update(ctx, c)
		if p.opts.WantsRecreate(c.live, result) {
			result = p.recreateIfSafe(ctx, c, result.Fault)
		}
	}
	result.Warnings = append(result.Warnings, warnings.All()...)
	return result
}

func (p *pass) create(ctx context.Context, c *change) outcome.Outcome {
	stored, fault := p.sendCreate(ctx, c, c.decision.Merged)
	if fault != nil {
		return p.failedWrite(c, fault)
	}
	return p.withEntry(ctx, c, outcome.Outcome{Action: outcome.Created, Object: stored})
}

func (p *pass) update(ctx context.Context, c *change) outcome.Outcome {
	if fault := p.checkNotEmptied(ctx, c); fault != nil {
		return p.failedWrite(c, fault)
	}
	stored, fault := p.sendUpdate(ctx, c)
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
	result.Warnings = p.opts.Warnings(c.decision, c.desired, c.live, stored)
	return p.withEntry(ctx, c, result)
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
	body := p.opts.ApplyBody(c.desired, c.live, c.decision.Owners)
	stored, fault := p.client.Apply(ctx, c.Address, p.withNotes(c, body), c.mode == DryRun)
	if mayNeedOtherVerb(fault) {
		return p.replaceInsteadOfApply(ctx, c)
	}
	return stored, fault
}

// mayNeedOtherVerb reports whether a create or update might succeed where an apply
// failed. An apply refuses repeated list keys and some nulls. It also cannot remove a
// default that the change rules out, such as rollingUpdate beside a new strategy.
func mayNeedOtherVerb(fault *outcome.Fault) bool { return fault.Is(outcome.Invalid) }

func (p *pass) replace(ctx context.Context, c *change, obj *unstructured.Unstructured) (*unstructured.Unstructured, *outcome.Fault) {
	return p.client.Update(ctx, c.Address, p.opts.Claim(p.withNotes(c, obj), c.desired, c.decision.Owners), c.mode == DryRun)
}

// replaceInsteadOfApply makes the whole change by one update, so that a dry run shows
// exactly that change. A second update only prepares the managed fields for later applies.
func (p *pass) replaceInsteadOfApply(ctx context.Context, c *change) (stored *unstructured.Unstructured, fault *outcome.Fault) {
	for _, obj := range decide.InPlaceOfApply(c.decision, c.live) {
		stored, fault = p.replace(ctx, c, obj)
		if !member.FailedValidation(fault) {
			break
		}
	}
	if fault != nil || c.mode != Write {
		return stored, fault
	}
	if handed := p.opts.HandToApplier(c.desired, stored); handed != nil {
		// If this fails the change is made all the same, and the next one comes this way again.
		if ready, fault := p.client.Update(ctx, c.Address, handed, false); fault == nil {
			return ready, nil
		}
	}
	return stored, nil
}

// withNotes adds the notes that a real write leaves on a copy.
func (p *pass) withNotes(c *change, obj *unstructured.Unstructured) *unstructured.Unstructured {
	if c.mode != Write {
		return obj
	}
	return p.opts.NoteWrite(obj, c.desired, cmp.Or(c.live, c.predecessor))
}
