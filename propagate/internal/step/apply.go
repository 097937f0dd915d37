package step

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/ssa"
)

// apply updates a copy by server-side apply.
func (r *Runner) apply(ctx context.Context, p placement) (*unstructured.Unstructured, *outcome.Fault) {
	live := p.live
	prepared, err := r.prepareForApply(p)
	switch {
	case err != nil:
		return nil, &outcome.Fault{Reason: outcome.RequestFailed, Err: fmt.Errorf("reading managed fields: %w", err)}
	case prepared != nil && p.mode == DryRun:
		// Two writes cannot be dry-run in a row, and an update ends the same.
		return r.Client.Update(ctx, p.Address, p.decision.Merged, true)
	case prepared != nil:
		var fault *outcome.Fault
		if live, fault = r.Client.Update(ctx, p.Address, prepared, false); fault != nil {
			return nil, fault
		}
	}
	stored, fault := r.Client.Apply(ctx, p.Address, r.Policy.ApplyBody(p.desired, live), p.mode == DryRun)
	if failedValidation(fault) {
		// An apply cannot remove a default that the change rules out, such as
		// rollingUpdate beside a new strategy. An update can.
		return r.Client.Update(ctx, p.Address, p.decision.Merged, p.mode == DryRun)
	}
	return stored, fault
}

// prepareForApply returns the live object with the edits that an apply cannot
// make, or nil if it needs none.
func (r *Runner) prepareForApply(p placement) (*unstructured.Unstructured, error) {
	prepared, err := ssa.Upgrade(p.live, r.Policy.KubeFed)
	if p.decision.Reason == outcome.Adopted && marker.Annotation(p.live.Object, marker.LastApplied) != "" {
		if prepared == nil {
			prepared = p.live.DeepCopy()
		}
		tree.Delete(prepared.Object, "metadata", "annotations", marker.LastApplied)
	}
	return prepared, err
}
