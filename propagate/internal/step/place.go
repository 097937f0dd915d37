package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/ssa"
)

// Desire gives the object to place, seeing the live one. If it gives none, its
// outcome is the step's.
type Desire func(live *unstructured.Unstructured) (*decide.Desired, outcome.Outcome)

// Untouched reports whether the cache shows, at no cost, that Place would find nothing to do.
func (r *Runner) Untouched(subject Subject, desired *decide.Desired) bool {
	revision, ok := member.CachedRevision(r.Cache, subject.Address)
	return ok && r.Policy.Untouched(desired, subject.Entry, revision.UID, revision.ResourceVersion)
}

// Place brings one copy to its desired state. An outcome of Deleted means that
// the copy is being recreated: call again once it has gone.
func (r *Runner) Place(ctx context.Context, subject Subject, desire Desire, mode Mode) outcome.Outcome {
	// Only a real create finds out, by its conflict, that a miss hid an object.
	// A shareable one is likely there, and perhaps not ours to create.
	seen, fault := r.read(ctx, subject, mode, mode == Write && !decide.Shareable(subject.Ref))
	for attempt := 1; fault == nil; attempt++ {
		desired, instead := desire(seen.live)
		if desired == nil {
			instead.Object = seen.live
			return instead
		}
		decision := r.Policy.Place(desired, seen.live, subject.Entry)
		if seen.fresh || !r.needsLiveRead(decision, seen.live) {
			result := r.carryOut(ctx, placement{subject, desired, seen.live, decision, mode})
			// An object that the cache hid can also refuse our create by its port or its quota.
			if seen.live == nil && !seen.fresh && (result.Fault.Is(outcome.Invalid) || result.Fault.Is(outcome.Forbidden)) {
				if seen, fault = r.readLive(ctx, subject); seen.live != nil {
					continue
				}
			}
			if !result.Fault.Is(outcome.Conflict) || attempt >= attempts {
				return result
			}
		}
		seen, fault = r.readLive(ctx, subject)
	}
	return outcome.Fail(fault)
}

// PlanAbsent is Place offline, for an object that is known not to exist.
func (r *Runner) PlanAbsent(ctx context.Context, subject Subject, desire Desire) outcome.Outcome {
	desired, instead := desire(nil)
	if desired == nil {
		return instead
	}
	return r.carryOut(ctx, placement{subject, desired, nil, r.Policy.Place(desired, nil, subject.Entry), Offline})
}

// needsLiveRead reports whether a cached object is too weak a ground. What looks
// like drift may be the state before our own last write.
func (r *Runner) needsLiveRead(decision decide.Decision, cached *unstructured.Unstructured) bool {
	return decision.Op == decide.Refuse || decision.Drifted || decision.Op == decide.Update && r.Policy.ServerSide && !ssa.Tracked(cached)
}

// placement is a decision with all that it was made from.
type placement struct {
	Subject
	desired  *decide.Desired
	live     *unstructured.Unstructured
	decision decide.Decision
	mode     Mode
}

func (r *Runner) carryOut(ctx context.Context, p placement) outcome.Outcome {
	result := outcome.Outcome{Reason: p.decision.Reason, Message: p.decision.Message, Object: p.live}
	switch p.decision.Op {
	case decide.Create:
		return r.create(ctx, p)
	case decide.Update:
		return r.update(ctx, p)
	case decide.Keep:
		result.Action = outcome.Unchanged
		if p.decision.Reason == outcome.Shared {
			result.Forget = r.owns(p.Entry)
		} else if !p.decision.OnRecord || p.Entry.Resource != p.Resource {
			return r.recorded(p, result)
		}
	case decide.Refuse:
		result = outcome.Fail(&outcome.Fault{Reason: p.decision.Reason, Err: errors.New(p.decision.Message)})
		result.Object, result.Forget = p.live, r.owns(p.Entry)
	default:
		result.Action = outcome.Skipped
	}
	return result
}

// recorded adds the entry of a result whose object is as desired.
func (r *Runner) recorded(p placement, result outcome.Outcome) outcome.Outcome {
	if p.mode != Write {
		result.Before = p.live
		return result
	}
	entry := r.Policy.Entry(p.desired, result.Object)
	entry.Resource, entry.State = p.Resource, p.Entry.State
	result.Entry = &entry
	return result
}

func (r *Runner) create(ctx context.Context, p placement) outcome.Outcome {
	stored := p.decision.Merged
	var fault *outcome.Fault
	switch {
	case p.mode == Offline || p.mode == Glance:
	case r.Policy.ServerSide:
		// No object has this version, so the apply creates or else conflicts.
		stored.SetResourceVersion("1")
		stored, fault = r.Client.Apply(ctx, p.Address, stored, p.mode == DryRun)
	default:
		stored, fault = r.Client.Create(ctx, p.Address, stored, p.mode == DryRun)
	}
	if fault != nil {
		return r.failedWrite(p, fault)
	}
	return r.recorded(p, outcome.Outcome{Action: outcome.Created, Object: stored})
}

// sendUpdate returns the copy as the update leaves it.
func (r *Runner) sendUpdate(ctx context.Context, p placement) (*unstructured.Unstructured, *outcome.Fault) {
	switch {
	case p.mode == Offline || p.mode == Glance:
		return p.decision.Merged, nil
	case r.Policy.ServerSide:
		return r.apply(ctx, p)
	}
	return r.Client.Update(ctx, p.Address, p.decision.Merged, p.mode == DryRun)
}

// checkNotEmptied fails if an object without a spec would take something away from its copy.
func (r *Runner) checkNotEmptied(ctx context.Context, p placement) *outcome.Fault {
	if !p.desired.NoSpec || !decide.Empties(p.decision.Merged, p.live) {
		return nil
	}
	// What seems to go may be a default, which only a server can tell. A fake
	// sets no resourceVersion, and would take a dry run for a real one.
	if p.live.GetResourceVersion() != "" {
		updated, fault := r.Client.Update(ctx, p.Address, p.decision.Merged, true)
		if fault != nil && !failedValidation(fault) {
			return fault
		}
		if fault == nil && !decide.Empties(updated, p.live) {
			return nil
		}
	}
	return &outcome.Fault{Reason: outcome.Invalid, Err: errors.New(
		"the federated object has no spec, which would empty this copy; if its file is whole and that is meant, write `template: {}` and a placement under spec")}
}

// failedValidation reports whether the server's own rules refused a write. A
// policy or a webhook may answer with the same code.
func failedValidation(fault *outcome.Fault) bool {
	return fault.Is(outcome.Invalid) && apierrors.IsInvalid(fault.Err)
}

func (r *Runner) update(ctx context.Context, p placement) outcome.Outcome {
	if fault := r.checkNotEmptied(ctx, p); fault != nil {
		return r.failedWrite(p, fault)
	}
	stored, fault := r.sendUpdate(ctx, p)
	if failedValidation(fault) {
		return r.refusedUpdate(ctx, p, fault)
	}
	if fault != nil {
		return r.failedWrite(p, fault)
	}
	result := outcome.Outcome{Action: outcome.Updated, Reason: p.decision.Reason, Object: stored}
	if version := stored.GetResourceVersion(); p.mode == Write && version != "" && version == p.live.GetResourceVersion() {
		result.Action = outcome.Unchanged
	}
	return r.recorded(p, result)
}

// failedWrite notes on record a write that may have landed though it failed.
func (r *Runner) failedWrite(p placement, fault *outcome.Fault) outcome.Outcome {
	result := outcome.Fail(fault)
	result.Object = p.live
	switch fault.Reason {
	case outcome.Timeout, outcome.Unreachable, outcome.Cancelled, outcome.RequestFailed:
		if !r.owns(p.Entry) {
			result.Entry = r.uncertain(p.Subject)
		}
	}
	return result
}

// refusedUpdate tells an immutable field from a typo. Servers word both alike,
// but only for the first does a create of the same template pass validation.
func (r *Runner) refusedUpdate(ctx context.Context, p placement, refusal *outcome.Fault) outcome.Outcome {
	fresh := r.Policy.Declared(p.desired, nil)
	if _, fault := r.Client.Create(ctx, p.Address, fresh, true); fault == nil || !apierrors.IsAlreadyExists(fault.Err) {
		// A probe that got no verdict must not make the failure look final.
		if fault.Is(outcome.Timeout) || fault.Is(outcome.Unreachable) || fault.Is(outcome.Throttled) || fault.Is(outcome.RequestFailed) {
			refusal = &outcome.Fault{Reason: fault.Reason, Err: errors.Join(refusal.Err, fault.Err)}
		}
		return r.failedWrite(p, refusal)
	}
	if obstacle := decide.WhyNotRecreate(p.decision, p.live, p.Entry); !r.Recreate || obstacle != "" {
		err := fmt.Errorf("the change is to an immutable field, and takes a new object: %w", refusal.Err)
		if r.Recreate {
			err = fmt.Errorf("not recreated, since %s: %w", obstacle, err)
		}
		return r.failedWrite(p, &outcome.Fault{Reason: outcome.Immutable, Fields: refusal.Fields, Err: err})
	}
	if p.mode != Write {
		return outcome.Outcome{Action: outcome.Updated, Reason: outcome.Recreated, Before: p.live, Object: fresh}
	}
	if fault := r.Client.Delete(ctx, p.Address, p.live, r.Deletion); fault != nil {
		return r.failedWrite(p, fault)
	}
	entry := r.uncertain(p.Subject)
	entry.Set = cmp.Or(r.Policy.Set, marker.Label(p.live.Object, marker.Set))
	return outcome.Outcome{Action: outcome.Deleted, Reason: outcome.Recreated, Entry: entry}
}
