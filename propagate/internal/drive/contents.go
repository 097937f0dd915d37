package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// spareContents keeps a Namespace or CRD from being deleted with an object in it
// that should stay, or that this call has not yet dealt with.
func (v *visit) spareContents(ctx context.Context, container *departure, earlier []*departure) {
	if !container.deletes() {
		return
	}
	occupant := v.occupantInCall(container, earlier)
	if !container.deletes() {
		return
	}
	var fault *outcome.Fault
	if occupant.Name == "" {
		occupant, fault = v.occupantInCluster(ctx, container, earlier)
	}
	switch {
	case occupant.Name != "":
		container.removal.Op, container.removal.Message = decide.Release, fmt.Sprintf("deleting it would take %s with it", occupant)
	case fault != nil:
		container.result = outcome.Fail(&outcome.Fault{Reason: fault.Reason,
			Err: fmt.Errorf("is not deleted, since its contents cannot be listed; mend that, or release it instead: %w", fault.Err)})
	}
}

// occupantInCall returns an object in the container that this call leaves
// there. If one is still to be dealt with, it holds the container instead.
func (v *visit) occupantInCall(container *departure, earlier []*departure) (occupant federate.Ref) {
	defined := definedKind(container.removal.Live)
	holds := func(j *job) bool {
		if container.GroupKind() == kinds.CRD {
			return j.GroupKind() == defined
		}
		return j.Namespace == container.Name && !decide.Shareable(j.Ref)
	}
	if i := slices.IndexFunc(v.staying, holds); i >= 0 {
		return v.staying[i].Ref
	}
	for _, d := range earlier {
		switch reason := d.result.Reason; {
		case !holds(d.job):
		case d.result.Fault != nil:
			fault := *d.result.Fault
			fault.Err = fmt.Errorf("waits for %s: %w", d.Ref, fault.Err)
			container.result = outcome.Fail(&fault)
			return federate.Ref{}
		case reason == outcome.Suspended || reason == outcome.WaveWaiting || reason == outcome.RemovalWaiting:
			container.hold(decide.Wait{Reason: reason, Message: fmt.Sprintf("waits for %s", d.Ref)})
			return federate.Ref{}
		case d.cause == decide.Pruning && reason == outcome.NotOwned && !v.subject(d.job).Recorded:
			// It only inherited the set's labels, as Endpoints do.
		case d.result.Action == outcome.Released || reason == outcome.Ignored || reason == outcome.NotOwned || d.removal.Reason == outcome.NotOwned:
			occupant = d.Ref
		}
	}
	return occupant
}

// occupantInCluster lists the container's contents, and returns one that protects it.
func (v *visit) occupantInCluster(ctx context.Context, container *departure, earlier []*departure) (federate.Ref, *outcome.Fault) {
	lists, fault := v.contentLists(ctx, container)
	if fault != nil {
		return federate.Ref{}, fault
	}
	// In a plan, what the call deletes is still there.
	deleted := map[federate.Ref]bool{}
	for _, d := range earlier {
		deleted[d.Ref] = d.result.Action == outcome.Deleted
	}
	protects := func(obj *unstructured.Unstructured) bool {
		return !deleted[federate.RefOf(obj)] && v.call.Policy.Protects(obj, container.removal.Live, container.cause)
	}
	each(v.call.Concurrency, lists, func(list *contentList) {
		objs, fault := v.Client.List(ctx, list.Address, "")
		// A kind that a Namespace's cluster does not serve has no objects there.
		if container.GroupKind() == kinds.CRD || !fault.Is(outcome.KindNotServed) {
			list.fault = fault
		}
		if i := slices.IndexFunc(objs, protects); i >= 0 {
			list.occupant = federate.RefOf(objs[i])
		}
	})
	var occupant federate.Ref
	for _, list := range lists {
		occupant, fault = cmp.Or(occupant, list.occupant), cmp.Or(fault, list.fault)
	}
	return occupant, fault
}

// contentList is the search of one kind among a container's contents.
type contentList struct {
	member.Address
	occupant federate.Ref
	fault    *outcome.Fault
}

func (v *visit) contentLists(ctx context.Context, container *departure) ([]*contentList, *outcome.Fault) {
	if container.GroupKind() == kinds.CRD {
		return customResourceList(container.removal.Live)
	}
	types, fault := v.typesFrom(ctx, v.PruneTypes)
	if fault != nil {
		return nil, fault
	}
	more, fault := v.typesFrom(ctx, v.ContentTypes)
	var lists []*contentList
	for _, typ := range slices.Concat(v.call.PruneTypes, types, more) {
		kind, builtIn := kinds.Lookup(typ.GroupKind())
		if typ.Namespaced || builtIn && kind.Namespaced {
			at := member.Address{Ref: federate.Ref{Group: typ.Group, Kind: typ.Kind, Namespace: container.Name}, Resource: typ.GroupVersionResource()}
			lists = append(lists, &contentList{Address: at})
		}
	}
	slices.SortFunc(lists, func(a, b *contentList) int { return cmp.Compare(a.Resource.String(), b.Resource.String()) })
	return slices.CompactFunc(lists, func(a, b *contentList) bool { return a.Resource == b.Resource }), fault
}

func customResourceList(crd *unstructured.Unstructured) ([]*contentList, *outcome.Fault) {
	// A CRD that was never established has no objects.
	if tree.Find(tree.Maps(crd.Object, "status", "conditions"), "type", "Established")["status"] != "True" {
		return nil, nil
	}
	served := member.ServedResources(crd)
	if len(served) == 0 {
		return nil, &outcome.Fault{Reason: outcome.KindNotServed, Err: errors.New("it serves no version")}
	}
	kind := definedKind(crd)
	return []*contentList{{Address: member.Address{Ref: federate.Ref{Group: kind.Group, Kind: kind.Kind}, Resource: served[0]}}}, nil
}

// spareKeptClaims releases a StatefulSet that would take a kept claim with it.
func (v *visit) spareKeptClaims(ctx context.Context, d *departure) {
	claims, fault := v.Client.List(ctx, member.BuiltIn(kinds.Claim, d.Namespace, ""), "")
	if fault != nil {
		d.result = outcome.Fail(&outcome.Fault{Reason: fault.Reason, Err: fmt.Errorf("is not deleted, since its claims cannot be listed: %w", fault.Err)})
	}
	for _, claim := range claims {
		if decide.IsOwnedBy(claim, d.removal.Live) && decide.WhyKept(claim, d.cause) != "" {
			d.removal.Op, d.removal.Message = decide.Release, fmt.Sprintf("deleting it would take %s with it", federate.RefOf(claim))
		}
	}
}

// removeEarlyIfFinalized has a CRD go before the workloads if one of its objects has
// finalizers, since that one needs its operator too. A failed list shows again later.
func (v *visit) removeEarlyIfFinalized(ctx context.Context, crd *departure) {
	lists, _ := customResourceList(crd.removal.Live)
	for _, list := range lists {
		objs, _ := v.Client.List(ctx, list.Address, "")
		if i := slices.IndexFunc(objs, func(obj *unstructured.Unstructured) bool { return len(obj.GetFinalizers()) > 0 }); i >= 0 {
			crd.removalStage = decide.Definitions
			crd.removal.Message = fmt.Sprintf("it takes its objects with it, and waits for their finalizers, such as those of %s", federate.RefOf(objs[i]))
		}
	}
}
