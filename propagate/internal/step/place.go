package step

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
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
	seen, fault := r.read(ctx, subject, mode, (mode == Write || mode == Glance) && !decide.Shareable(subject.Ref))
	for attempt := 1; fault == nil; attempt++ {
		desired, instead := desire(seen.live)
		if desired == nil {
			instead.Object = seen.live
			return instead
		}
		desired = desired.UntilOutcomeIsKnown(subject.Awaited, seen.live, subject.Entry)
		if seen.live == nil && decide.Expires(desired.Object) && (mode == Write || decide.NeedsClusterID(subject.Entry)) {
			if subject.ClusterID, fault = r.Client.Identity(ctx); fault != nil {
				break
			}
		}
		decision := r.Policy.Place(desired, seen.live, subject.History)
		if seen.fresh || !needsLiveRead(decision) {
			result := r.carryOut(ctx, placement{subject, desired, seen.live, decision, mode})
			result.Repair = decision.Repair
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
	return r.carryOut(ctx, placement{subject, desired, nil, r.Policy.Place(desired, nil, subject.History), Offline})
}

// needsLiveRead reports whether to confirm a cached object with a GET before acting
// on it. What looks like drift may be the state before our own last write, and
// without managed fields an update would erase what others wrote.
func needsLiveRead(decision decide.Decision) bool {
	return decision.Op == decide.Refuse || decision.Drifted || decision.Op == decide.Update && !decision.Owners.Tracked()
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
	if writes := p.decision.Op == decide.Create || p.decision.Op == decide.Update; writes && p.mode == Write {
		if p.RepairOnly && !p.decision.Repair {
			return outcome.Outcome{Action: outcome.Skipped, Reason: outcome.WaveWaiting, Object: p.live}
		}
		if !p.Recorded {
			r.Journal.Announce(ctx, p.Ref)
		}
	}
	switch p.decision.Op {
	case decide.Create, decide.Update:
		return r.write(ctx, p)
	case decide.Keep:
		result.Action = outcome.Unchanged
		if p.decision.Reason == outcome.Shared {
			result.Forget = r.Policy.Owns(p.Entry)
		} else if !p.decision.OnRecord || p.Entry.Resource != p.Resource {
			return r.recorded(ctx, p, result)
		}
	case decide.Refuse:
		result = outcome.Fail(&outcome.Fault{Reason: p.decision.Reason, Err: errors.New(p.decision.Message)})
		result.Object, result.Forget = p.live, r.Policy.Owns(p.Entry)
	default:
		result.Action = outcome.Skipped
	}
	if p.mode == Write && p.live != nil && !result.Forget {
		if entry, news := decide.NoteOutcome(p.Entry, p.live); news {
			result.Entry = &entry
		}
	}
	return result
}

// recorded adds the entry of a result whose object is as desired.
func (r *Runner) recorded(ctx context.Context, p placement, result outcome.Outcome) outcome.Outcome {
	if p.mode != Write {
		result.Before = p.live
		return result
	}
	if decide.Expires(result.Object) {
		// Without the identity, the Job counts as having run in any cluster of this name.
		p.ClusterID, _ = r.Client.Identity(ctx)
	}
	entry := r.Policy.Entry(p.desired, result.Object, p.History)
	entry.Resource = p.Resource
	result.Entry = &entry
	return result
}

// write creates or updates, and adds the server's warnings.
func (r *Runner) write(ctx context.Context, p placement) (result outcome.Outcome) {
	ctx, warnings := member.CollectWarnings(ctx, p.Address)
	if p.decision.Op == decide.Create {
		result = r.create(ctx, p)
	} else {
		result = r.update(ctx, p)
	}
	result.Warnings = append(result.Warnings, warnings.All()...)
	return result
}

func (r *Runner) create(ctx context.Context, p placement) outcome.Outcome {
	var stored *unstructured.Unstructured
	var fault *outcome.Fault
	if p.Predecessor != nil {
		stored, fault = r.createSuccessor(ctx, p)
	} else {
		stored, fault = r.sendCreate(ctx, p, p.decision.Merged)
	}
	if fault != nil {
		return r.failedWrite(p, fault)
	}
	return r.recorded(ctx, p, outcome.Outcome{Action: outcome.Created, Object: stored})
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
	if p.decision.Rerun {
		return r.rerun(ctx, p)
	}
	stored, fault := r.sendUpdate(ctx, p)
	if failedValidation(fault) {
		return r.refusedUpdate(ctx, p, fault)
	}
	if fault != nil {
		return r.failedWrite(p, fault)
	}
	result := outcome.Outcome{Action: outcome.Updated, Reason: p.decision.Reason, Object: stored}
	if p.mode == Write && decide.ChangesNothing(p.live, stored) {
		result.Action = outcome.Unchanged
	}
	result.Warnings = r.Policy.Warnings(p.decision, p.desired, p.live, stored)
	return r.recorded(ctx, p, result)
}

// failedWrite notes on record a write that may have landed though it failed.
func (r *Runner) failedWrite(p placement, fault *outcome.Fault) outcome.Outcome {
	result := outcome.Fail(fault)
	result.Object = p.live
	switch fault.Reason {
	case outcome.Timeout, outcome.Unreachable, outcome.Cancelled, outcome.RequestFailed:
		if !r.Policy.Owns(p.Entry) {
			result.Entry = r.uncertain(p.Subject)
		}
	}
	return result
}
