package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// mayNeedOtherVerb reports whether a create or update might succeed where an apply
// failed. An apply refuses repeated list keys and some nulls. It also cannot remove a
// default that the change rules out, such as rollingUpdate beside a new strategy.
func mayNeedOtherVerb(fault *outcome.Fault) bool { return fault.Is(outcome.Invalid) }

// replaceInsteadOfApply makes the whole change by one update, so that a dry run shows
// exactly that change. A second update only prepares the managed fields for later applies.
func (a *applier) replaceInsteadOfApply(ctx context.Context, c *change) (stored *unstructured.Unstructured, fault *outcome.Fault) {
	for _, obj := range decide.InPlaceOfApply(c.decision, c.live) {
		stored, fault = a.replace(ctx, c, obj)
		if !member.FailedValidation(fault) {
			break
		}
	}
	if fault != nil || c.mode != Write {
		return stored, fault
	}
	if handed := a.rules.HandToApplier(c.desired, stored); handed != nil {
		// If this fails the change is made all the same, and the next change needs an update again.
		if ready, fault := a.client.Update(ctx, c.Address, handed, false); fault == nil {
			return ready, nil
		}
	}
	return stored, nil
}
