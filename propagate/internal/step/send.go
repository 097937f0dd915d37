package step

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// sendCreate returns the copy that creating obj gives.
func (r *Runner) sendCreate(ctx context.Context, p placement, obj *unstructured.Unstructured) (*unstructured.Unstructured, *outcome.Fault) {
	if p.mode == Offline || p.mode == Glance {
		return obj, nil
	}
	obj = r.noted(p, obj)
	if p.desired.ServerSide {
		// No object has this version, so the apply creates or else conflicts.
		body := &unstructured.Unstructured{Object: tree.CopyMap(obj.Object)}
		body.SetResourceVersion("1")
		if stored, fault := r.Client.Apply(ctx, p.Address, body, p.mode == DryRun); !mayBeApplysFault(fault) {
			return stored, fault
		}
	}
	return r.Client.Create(ctx, p.Address, obj, p.mode == DryRun)
}

// sendUpdate returns the copy as the update leaves it.
func (r *Runner) sendUpdate(ctx context.Context, p placement) (*unstructured.Unstructured, *outcome.Fault) {
	switch {
	case p.mode == Offline || p.mode == Glance:
		return p.decision.Merged, nil
	case !p.desired.ServerSide:
		return r.replace(ctx, p, p.decision.Merged)
	case !decide.CanApply(p.decision, p.live):
		return r.updateInPlaceOfApply(ctx, p)
	}
	body := r.Policy.ApplyBody(p.desired, p.live, p.decision.Owners)
	stored, fault := r.Client.Apply(ctx, p.Address, r.noted(p, body), p.mode == DryRun)
	if mayBeApplysFault(fault) {
		return r.updateInPlaceOfApply(ctx, p)
	}
	return stored, fault
}

// mayBeApplysFault reports whether another verb might succeed. An apply refuses
// repeated list keys and some nulls, and cannot remove a default that the change
// rules out, such as rollingUpdate beside a new strategy.
func mayBeApplysFault(fault *outcome.Fault) bool { return fault.Is(outcome.Invalid) }

func (r *Runner) replace(ctx context.Context, p placement, obj *unstructured.Unstructured) (*unstructured.Unstructured, *outcome.Fault) {
	return r.Client.Update(ctx, p.Address, r.Policy.Claim(r.noted(p, obj), p.desired, p.decision.Owners), p.mode == DryRun)
}

// updateInPlaceOfApply makes the whole change by one update, so that a dry run
// shows exactly it. A second one only readies the managed fields for later applies.
func (r *Runner) updateInPlaceOfApply(ctx context.Context, p placement) (stored *unstructured.Unstructured, fault *outcome.Fault) {
	for _, obj := range decide.InPlaceOfApply(p.decision, p.live) {
		stored, fault = r.replace(ctx, p, obj)
		if !failedValidation(fault) {
			break
		}
	}
	if fault != nil || p.mode != Write {
		return stored, fault
	}
	if handed := r.Policy.HandToApplier(p.desired, stored); handed != nil {
		// If this fails the change is made all the same, and the next one comes this way again.
		if ready, fault := r.Client.Update(ctx, p.Address, handed, false); fault == nil {
			return ready, nil
		}
	}
	return stored, nil
}

func (r *Runner) noted(p placement, obj *unstructured.Unstructured) *unstructured.Unstructured {
	if p.mode != Write {
		return obj
	}
	return r.Policy.NoteWrite(obj, p.desired, cmp.Or(p.live, p.Predecessor))
}
