package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// probeNameLength leaves room for a generated suffix in the name of every kind.
const probeNameLength = 40

// refusedUpdate tells an immutable field from a typo. Servers word both alike,
// but only for the first does a create of the same template pass validation.
func (r *Runner) refusedUpdate(ctx context.Context, p placement, refusal *outcome.Fault) outcome.Outcome {
	if _, fault := r.Client.Create(ctx, p.Address, r.Policy.Declared(p.desired, nil), true); fault == nil || !apierrors.IsAlreadyExists(fault.Err) {
		// A probe that got no verdict must not make the failure look final.
		if isTransient(fault) {
			refusal = &outcome.Fault{Reason: fault.Reason, Err: errors.Join(refusal.Err, fault.Err)}
		}
		return r.failedWrite(p, refusal)
	}
	immutable := &outcome.Fault{
		Reason: outcome.Immutable, Fields: refusal.Fields,
		Err: fmt.Errorf("the change is to an immutable field, and takes a new object: %w", refusal.Err),
	}
	// An overdue Job would have gone by now, had we not extended its TTL.
	if !r.Recreate && !decide.Overdue(p.live) {
		return r.failedWrite(p, immutable)
	}
	obstacle, fault := r.whyNotRecreate(ctx, p)
	switch {
	case fault != nil:
		return r.failedWrite(p, &outcome.Fault{Reason: fault.Reason, Err: fmt.Errorf("needs a new object, and is not recreated: %w", fault.Err)})
	case obstacle != "":
		immutable.Err = fmt.Errorf("not recreated, since %s; %s: %w", obstacle, decide.ManualRecreate(p.live), immutable.Err)
		return r.failedWrite(p, immutable)
	}
	return r.deleteToRecreate(ctx, p)
}

// rerun replaces a Job that has ended, once the server has validated its successor.
func (r *Runner) rerun(ctx context.Context, p placement) outcome.Outcome {
	if p.mode == Write || p.mode == DryRun {
		if _, fault := r.Client.Create(ctx, p.Address, r.Policy.Declared(p.desired, nil), true); fault != nil && !apierrors.IsAlreadyExists(fault.Err) {
			return r.failedWrite(p, fault)
		}
	}
	return r.deleteToRecreate(ctx, p)
}

func isTransient(fault *outcome.Fault) bool {
	return fault.Is(outcome.Timeout) || fault.Is(outcome.Unreachable) || fault.Is(outcome.Throttled) ||
		fault.Is(outcome.RequestFailed) || fault.Is(outcome.Cancelled)
}

// whyNotRecreate adds to the pure rules what only the server can tell.
func (r *Runner) whyNotRecreate(ctx context.Context, p placement) (string, *outcome.Fault) {
	if obstacle := decide.WhyNotRecreate(p.decision, p.desired, p.live); obstacle != "" {
		return obstacle, nil
	}
	// Validation comes before admission, so the refusal may have hidden a change freeze.
	if _, fault := r.Client.Update(ctx, p.Address, p.live, true); fault != nil && !failedValidation(fault) {
		return "", fault
	}
	if p.Entry.DesiredHash == "" {
		if needed, fault := r.declaresImmutableChange(ctx, p); !needed {
			return "it has all that its template declares, and without a record the rest may be the member's own", fault
		}
	}
	if _, builtIn := kinds.Lookup(p.GroupKind()); builtIn {
		return "", nil
	}
	return r.ownedStorage(ctx, p)
}

// declaresImmutableChange reports whether the server refuses a value that the
// template declares, rather than the loss of one that it leaves out.
func (r *Runner) declaresImmutableChange(ctx context.Context, p placement) (bool, *outcome.Fault) {
	admitted := p.desired.Object
	// A create under another name shows what admission makes of the template. A
	// fake sets no resourceVersion, and would take the dry run for a real one.
	if p.live.GetResourceVersion() != "" {
		renamed := r.Policy.Declared(p.desired, nil)
		renamed.SetName("")
		renamed.SetGenerateName(p.Name[:min(len(p.Name), probeNameLength)])
		created, fault := r.Client.Create(ctx, p.Address, renamed, true)
		if isTransient(fault) {
			return false, fault
		}
		admitted = cmp.Or(created, admitted)
	}
	overlaid := decide.Overlaid(p.desired, admitted, p.live)
	if tree.Equal(overlaid.Object, p.live.Object) {
		return false, nil
	}
	_, fault := r.Client.Update(ctx, p.Address, overlaid, true)
	if failedValidation(fault) {
		return true, nil
	}
	return false, fault
}

// ownedStorage names a claim or StatefulSet that the garbage collector would
// delete together with a custom resource.
func (r *Runner) ownedStorage(ctx context.Context, p placement) (string, *outcome.Fault) {
	if p.live.GetUID() == "" {
		return "", nil
	}
	for _, kind := range []schema.GroupKind{kinds.Claim, kinds.StatefulSet} {
		objs, fault := r.Client.List(ctx, member.BuiltIn(kind, p.Namespace, ""), "")
		if fault != nil {
			return "", fault
		}
		for _, obj := range objs {
			if decide.IsOwnedBy(obj, p.live) {
				return fmt.Sprintf("deleting it would take %s with it", federate.RefOf(obj)), nil
			}
		}
	}
	return "", nil
}

func (r *Runner) deleteToRecreate(ctx context.Context, p placement) outcome.Outcome {
	successor := r.Policy.Successor(p.desired, p.live)
	if p.mode != Write {
		return outcome.Outcome{Action: outcome.Updated, Reason: outcome.Recreated, Before: p.live, Object: successor}
	}
	entry := *r.uncertain(p.Subject)
	entry.Set = cmp.Or(r.Policy.Set, marker.Label(p.live.Object, marker.Set))
	entry, scaled := decide.NoteReplicas(entry, p.desired, successor)
	if scaled {
		// A tracker that fails holds no member back. This call still has the old copy.
		r.Journal.Save(ctx, p.Ref, entry)
	}
	propagation := decide.RecreatePropagation(p.desired)
	if fault := r.Client.Delete(ctx, p.Address, p.live, metav1.DeleteOptions{PropagationPolicy: &propagation}); fault != nil {
		return r.failedWrite(p, fault)
	}
	return outcome.Outcome{Action: outcome.Deleted, Reason: outcome.Recreated, Before: p.live, Entry: &entry}
}

// createSuccessor creates a copy with what an update of its predecessor would have retained.
func (r *Runner) createSuccessor(ctx context.Context, p placement) (*unstructured.Unstructured, *outcome.Fault) {
	successor := r.Policy.Successor(p.desired, p.Predecessor)
	first := successor
	if p.desired.ServerSide {
		// We would own all that we apply, and the next apply would drop what is the member's.
		first = r.Policy.SuccessorToApply(p.desired, p.Predecessor)
	}
	stored, fault := r.sendCreate(ctx, p, first)
	if failedValidation(fault) {
		// Something that it had, such as its IP, was taken meanwhile. A copy without it is better than none.
		return r.sendCreate(ctx, p, r.Policy.Declared(p.desired, p.Predecessor))
	}
	if fault != nil || !p.desired.ServerSide {
		return stored, fault
	}
	if missing := decide.Missing(successor, first); missing != nil {
		return r.Client.Restore(ctx, p.Address, missing, stored.GetUID())
	}
	return stored, nil
}
