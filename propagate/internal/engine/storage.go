package engine

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// findStorage looks for data that a copy would take with it.
func (a *applier) findStorage(ctx context.Context, r *removal) {
	if policy := a.Options.Deletion.PropagationPolicy; policy != nil && *policy == metav1.DeletePropagationOrphan {
		return
	}
	owned, fault := a.ownedStorage(ctx, r.Live)
	// Whoever may delete an operator's data needs no right to list it.
	isExcused := fault.Is(outcome.Forbidden) && kinds.IsCustom(r.GroupKind()) && a.rules.MayDeleteData(r.task.Ref, r.Live)
	if fault != nil && !isExcused {
		r.Result = outcome.Fail(a.rules.FaultOfSearch("its claims", fault))
		return
	}
	a.rules.NoteStorage(&r.Removal, owned)
	r.Decision = a.rules.Remove(&r.Removal)
}

func (a *applier) ownedStorage(ctx context.Context, live *unstructured.Unstructured) ([]*unstructured.Unstructured, *outcome.Fault) {
	var storage []*unstructured.Unstructured
	for _, kind := range decide.StorageKinds(live) {
		listed, fault := a.listOnce(ctx, member.BuiltIn(kind, live.GetNamespace(), ""))
		if fault != nil {
			return nil, fault
		}
		storage = append(storage, listed...)
	}
	if !kinds.IsCustom(live.GroupVersionKind().GroupKind()) {
		return decide.OwnedStorage(live, storage, nil), nil
	}
	between, fault := a.customOwnersOf(ctx, storage, live)
	return decide.OwnedStorage(live, storage, between), fault
}

// listOnce shares one list among all the copies of a step. The caller must not change it.
func (a *applier) listOnce(ctx context.Context, at member.Address) ([]*unstructured.Unstructured, *outcome.Fault) {
	return a.lists.Get(at, func() ([]*unstructured.Unstructured, *outcome.Fault) { return a.client.List(ctx, at, "") })
}
