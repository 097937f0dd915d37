package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// This file has the questions that only a server can answer. Each is a dry run.

// probeNameLength leaves room for a generated suffix in the name of every kind.
const probeNameLength = 40

// isFromStockFake reports whether an object comes from client-go's fake. That one
// sets no resourceVersion, and takes a dry run for a real write.
func isFromStockFake(obj *unstructured.Unstructured) bool { return obj.GetResourceVersion() == "" }

// checkNotEmptied fails if an object without a spec would take something away from its copy.
func (a *applier) checkNotEmptied(ctx context.Context, c *change) *outcome.Fault {
	if !c.desired.NoSpec || !decide.Empties(c.decision.Merged, c.live) {
		return nil
	}
	// What seems to go may be a default that the server sets again.
	if !isFromStockFake(c.live) {
		updated, fault := a.client.Update(ctx, c.Address, c.decision.Merged, true)
		if fault != nil && !member.FailedValidation(fault) {
			return fault
		}
		if fault == nil && !decide.Empties(updated, c.live) {
			return nil
		}
	}
	return outcome.Faultf(outcome.Invalid,
		"the federated object has no spec, which would empty this copy; if its file is whole and that is meant, write `template: {}` and a placement under spec")
}

// tryCreate sends the template as a create. AlreadyExists means that it passed validation.
func (a *applier) tryCreate(ctx context.Context, c *change) *outcome.Fault {
	_, fault := a.client.Create(ctx, c.Address, a.rules.Declared(c.desired, nil), true)
	return fault
}

// explainRefusal tells an immutable field from a typo. Servers word both alike,
// but only for the first does a create of the same template pass validation.
func (a *applier) explainRefusal(ctx context.Context, c *change, refusal *outcome.Fault) *outcome.Fault {
	if explained := decide.FaultOfStoredVersion(c.Ref, refusal); explained != nil {
		return explained
	}
	switch fault := a.tryCreate(ctx, c); {
	case fault != nil && apierrors.IsAlreadyExists(fault.Err):
		return &outcome.Fault{
			Reason: outcome.Immutable, Fields: refusal.Fields,
			Err: fmt.Errorf("the change is to an immutable field, and takes a new object: %w", refusal.Err),
		}
	case member.IsTransient(fault):
		// Without a verdict on the create, the failure must not look final.
		return &outcome.Fault{Reason: fault.Reason, Err: errors.Join(refusal.Err, fault.Err)}
	}
	return refusal
}

// checkUpdatesAreAdmitted finds a change freeze. Validation comes before admission,
// so a refusal for an immutable field may have hidden one.
func (a *applier) checkUpdatesAreAdmitted(ctx context.Context, c *change) *outcome.Fault {
	if _, fault := a.client.Update(ctx, c.Address, c.live, true); !member.FailedValidation(fault) {
		return fault
	}
	return nil
}

// declaresImmutableChange reports whether the server refuses a value that the
// template declares, rather than the loss of one that it leaves out.
func (a *applier) declaresImmutableChange(ctx context.Context, c *change) (bool, *outcome.Fault) {
	admitted := c.desired.Object
	if !isFromStockFake(c.live) {
		// A create under another name shows what admission makes of the template.
		renamed := a.rules.Declared(c.desired, nil)
		renamed.SetName("")
		renamed.SetGenerateName(c.Name[:min(len(c.Name), probeNameLength)])
		created, fault := a.client.Create(ctx, c.Address, renamed, true)
		if member.IsTransient(fault) {
			return false, fault
		}
		admitted = cmp.Or(created, admitted)
	}
	overlaid := decide.Overlaid(c.desired, admitted, c.live)
	if tree.Equal(overlaid.Object, c.live.Object) {
		return false, nil
	}
	_, fault := a.client.Update(ctx, c.Address, overlaid, true)
	if member.FailedValidation(fault) {
		return true, nil
	}
	return false, fault
}
