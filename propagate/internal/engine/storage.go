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
func (p *pass) findStorage(ctx context.Context, r *removal) {
	if policy := p.opts.Deletion.PropagationPolicy; policy != nil && *policy == metav1.DeletePropagationOrphan {
		return
	}
	owned, fault := p.ownedStorage(ctx, r.Live)
	// Whoever may delete an operator's data needs no right to list it.
	isExcused := fault.Is(outcome.Forbidden) && kinds.IsCustom(r.GroupKind()) && p.rules.MayDeleteData(r.task.Ref, r.Live)
	if fault != nil && !isExcused {
		r.Result = outcome.Fail(p.rules.FaultOfSearch("its claims", fault))
		return
	}
	p.rules.NoteStorage(&r.Removal, owned)
	r.Decision = p.rules.Remove(&r.Removal)
}

func (p *pass) ownedStorage(ctx context.Context, live *unstructured.Unstructured) ([]*unstructured.Unstructured, *outcome.Fault) {
	var storage []*unstructured.Unstructured
	for _, kind := range decide.StorageKinds(live) {
		listed, fault := p.listOnce(ctx, member.BuiltIn(kind, live.GetNamespace(), ""))
		if fault != nil {
			return nil, fault
		}
		storage = append(storage, listed...)
	}
	if !kinds.IsCustom(live.GroupVersionKind().GroupKind()) {
		return decide.OwnedStorage(live, storage, nil), nil
	}
	between, fault := p.customOwnersOf(ctx, storage, live)
	return decide.OwnedStorage(live, storage, between), fault
}

// listOnce shares one list among all the copies of a pass. The caller must not change it.
func (p *pass) listOnce(ctx context.Context, at member.Address) ([]*unstructured.Unstructured, *outcome.Fault) {
	return p.lists.Get(at, func() ([]*unstructured.Unstructured, *outcome.Fault) { return p.client.List(ctx, at, "") })
}
