package engine

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// longestOwnerChain ends the search in a cycle of owner references.
const longestOwnerChain = 8

// withoutAbsentOwners drops the template's owner references to objects that this cluster is not seen to have.
func (a *applier) withoutAbsentOwners(ctx context.Context, desired *decide.Desired, live *unstructured.Unstructured) (*decide.Desired, *outcome.Fault) {
	for _, ref := range desired.UnprovenOwners(live) {
		owner, fault := a.findOwner(ctx, desired.Ref.Namespace, ref, a.inputTypes())
		if member.IsTransient(fault) {
			return nil, fault
		}
		if owner == nil {
			desired = desired.WithoutOwner(ref)
		}
	}
	return desired, nil
}

// findOwner returns the object that a reference names, or nil. It guesses where a kind is served that is not among types.
func (a *applier) findOwner(ctx context.Context, namespace string, ref metav1.OwnerReference, types []federate.Type) (*unstructured.Unstructured, *outcome.Fault) {
	gvk := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	if gvk.Kind == "" || gvk.Version == "" || ref.Name == "" || len(rest.IsValidPathSegmentName(ref.Name)) > 0 {
		return nil, nil
	}
	typ, isKnown := federate.BuiltinType(gvk.GroupKind())
	if i := slices.IndexFunc(types, func(t federate.Type) bool { return t.GroupKind() == gvk.GroupKind() }); i >= 0 && !isKnown {
		typ = types[i]
		isKnown = true
	}
	at := member.Address{Ref: federate.Ref{Group: gvk.Group, Kind: gvk.Kind, Name: ref.Name}, Resource: typ.GroupVersionResource()}
	if !isKnown {
		at.Resource, _ = meta.UnsafeGuessKindToResource(gvk)
	}
	if typ.Namespaced || !isKnown {
		at.Namespace = namespace
	}
	owner, fault := a.owners.Get(at, func() (*unstructured.Unstructured, *outcome.Fault) {
		owner, fault := a.client.Get(ctx, at)
		if !isKnown && fault.Is(outcome.KindNotServed) {
			at.Namespace = ""
			return a.client.Get(ctx, at)
		}
		return owner, fault
	})
	if owner == nil || owner.GetUID() != ref.UID {
		return nil, fault
	}
	return owner, nil
}

// isOwnedByOurs reports whether obj has owners, and each of them leads to a copy of ours or has gone.
// The garbage collector may not have caught up with what this call has just deleted.
func (a *applier) isOwnedByOurs(ctx context.Context, obj *unstructured.Unstructured, types []federate.Type, depth int) (bool, *outcome.Fault) {
	refs := obj.GetOwnerReferences()
	if len(refs) == 0 || depth == longestOwnerChain {
		return false, nil
	}
	for _, ref := range refs {
		owner, fault := a.findOwner(ctx, obj.GetNamespace(), ref, types)
		switch {
		case member.IsTransient(fault):
			return false, fault
		case fault.Is(outcome.KindNotServed) && a.hasInputOfKind(ref):
			// Its CRD has gone before it.
			continue
		case fault != nil:
			return false, nil
		case owner == nil || a.rules.TakesItsDependantsAlong(owner):
			continue
		}
		if isOurs, fault := a.isOwnedByOurs(ctx, owner, types, depth+1); !isOurs {
			return false, fault
		}
	}
	return true, nil
}

// customOwnersOf returns the custom resources that own some objects, directly or not, and ends each chain at top.
// It passes over one that it may not read, which is likely another team's.
func (a *applier) customOwnersOf(ctx context.Context, objs []*unstructured.Unstructured, top *unstructured.Unstructured) (owners []*unstructured.Unstructured, _ *outcome.Fault) {
	types := a.inputTypes()
	seen := sets.New(top.GetUID())
	for queue := slices.Clone(objs); len(queue) > 0; queue = queue[1:] {
		for _, ref := range queue[0].GetOwnerReferences() {
			if seen.Has(ref.UID) || !kinds.IsCustom(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()) {
				continue
			}
			seen.Insert(ref.UID)
			owner, fault := a.findOwner(ctx, queue[0].GetNamespace(), ref, types)
			if member.IsTransient(fault) {
				return nil, fault
			}
			if owner != nil {
				owners = append(owners, owner)
				queue = append(queue, owner)
			}
		}
	}
	return owners, nil
}

func (a *applier) hasInputOfKind(ref metav1.OwnerReference) bool {
	gk := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	return a.hasInputOf(gk)
}

// inputTypes returns the custom types among the input. They are found once, since every Namespace asks.
func (a *applier) inputTypes() []federate.Type {
	a.findsTypes.Do(func() {
		for _, resource := range a.work.Input {
			if typ := resource.Type(); kinds.IsCustom(typ.GroupKind()) && !slices.Contains(a.customTypes, typ) {
				a.customTypes = append(a.customTypes, typ)
			}
		}
	})
	return slices.Clone(a.customTypes)
}

func (a *applier) hasInputOf(gk schema.GroupKind) bool {
	return slices.ContainsFunc(a.work.Input, func(resource *federate.Resource) bool { return resource.Ref().GroupKind() == gk })
}
