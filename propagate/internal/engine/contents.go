package engine

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// protectContents keeps each Namespace and CRD among some removals from being deleted
// with an object in it that should stay, or that this step has not yet dealt with.
func (a *applier) protectContents(ctx context.Context, removals []*removal, earlier []*decide.Removal) {
	containers := slices.DeleteFunc(slices.Clone(removals), func(r *removal) bool {
		return !kinds.IsContainer(r.GroupKind()) || !r.PendingDeletion()
	})
	if len(containers) == 0 {
		return
	}
	byContainer := decide.Contents{}
	for _, ref := range a.work.Staying {
		byContainer.AddStaying(ref)
	}
	for _, r := range earlier {
		byContainer.AddRemoval(r)
	}
	parallel.Each(a.Options.Concurrency, containers, func(r *removal) {
		staying, earlier := byContainer.Of(&r.Removal)
		decide.NoteContentsInCall(&r.Removal, staying, earlier)
		if r.Pending() && r.Dependent.Name == "" {
			a.findProtectedContent(ctx, r, earlier)
		}
		if r.Pending() {
			r.Result = a.rules.WaitForContents(&r.Removal).Outcome(&r.Removal)
		}
		r.Decision = a.rules.Remove(&r.Removal)
	})
}

// contentList is the search of one kind among a container's contents.
type contentList struct {
	member.Address
	// isOptional is set if it need not be allowed, since it could only find a keep marker.
	isOptional bool
	// marked is an object that someone has said should stay, and data one of someone else's that matters.
	marked, data federate.Ref
	fault        *outcome.Fault
}

// findProtectedContent lists a container's contents. It fails the removal if none
// of them should stay, but some could not be listed.
func (a *applier) findProtectedContent(ctx context.Context, container *removal, earlier []*decide.Removal) {
	if a.Options.DeleteContents && container.GroupKind() == kinds.Namespace {
		return
	}
	// In a plan, what the call deletes is still there.
	deleted := map[federate.Ref]bool{}
	for _, r := range earlier {
		deleted[r.Ref] = r.Result.Action == outcome.Deleted
	}
	lists, types, fault := a.contentLists(ctx, container)
	parallel.Each(a.Options.Concurrency, lists, func(list *contentList) {
		objs, fault := a.client.List(ctx, list.Address, "")
		// A kind that a Namespace's cluster does not serve has no objects there.
		isEmpty := container.GroupKind() == kinds.Namespace && fault.Is(outcome.KindNotServed)
		isExcused := list.isOptional && fault.Is(outcome.Forbidden)
		if !isEmpty && !isExcused {
			list.fault = fault
		}
		objs = slices.DeleteFunc(objs, func(obj *unstructured.Unstructured) bool { return deleted[federate.RefOf(obj)] })
		a.searchContents(ctx, container, list, objs, types)
	})
	var marked, data federate.Ref
	for _, list := range lists {
		marked = cmp.Or(marked, list.marked)
		data = cmp.Or(data, list.data)
		fault = cmp.Or(fault, list.fault)
	}
	container.Dependent = cmp.Or(marked, data)
	container.DependentIsData = marked.Name == ""
	if fault != nil && container.Dependent.Name == "" {
		container.Result = outcome.Fail(a.rules.FaultOfSearch("its contents", fault))
	}
}

func (a *applier) searchContents(ctx context.Context, container *removal, list *contentList, objs []*unstructured.Unstructured, types []federate.Type) {
	for _, obj := range objs {
		if a.rules.Protects(obj, container.Live, container.Cause) {
			list.marked = federate.RefOf(obj)
			return
		}
		if list.data.Name != "" || !a.rules.IsOthersData(obj, container.Live) {
			continue
		}
		isOurs, fault := a.isOwnedByOurs(ctx, obj, types, 0)
		if fault != nil {
			list.fault = fault
		} else if !isOurs {
			list.data = federate.RefOf(obj)
		}
	}
}

// contentLists also returns the types that it has come to know.
func (a *applier) contentLists(ctx context.Context, container *removal) ([]*contentList, []federate.Type, *outcome.Fault) {
	if container.GroupKind() == kinds.CRD {
		lists, fault := customResourceLists(container.Live)
		return lists, a.inputTypes(), fault
	}
	named, fault := a.namedContentTypes(ctx)
	if fault != nil {
		return nil, nil, fault
	}
	types := named
	// client-go's fake would panic on a list of a kind that it was not told about.
	if !isFromStockFake(container.Live) {
		var own []federate.Type
		own, fault = a.ownContentTypes(ctx)
		types = slices.Concat(named, own)
	}
	required := len(types)
	types = slices.Concat(types, a.Options.LikelyTypes)
	var lists []*contentList
	listed := sets.New[schema.GroupVersionResource]()
	for i, typ := range types {
		kind, builtIn := kinds.Lookup(typ.GroupKind())
		isNamespacedBuiltIn := builtIn && kind.Namespaced
		isNamespaced := typ.Namespaced || isNamespacedBuiltIn
		if isNamespaced && !listed.Has(typ.GroupVersionResource()) {
			listed.Insert(typ.GroupVersionResource())
			ref := federate.Ref{Group: typ.Group, Kind: typ.Kind, Namespace: container.Name}
			at := member.Address{Ref: ref, Resource: typ.GroupVersionResource()}
			isExcused := i >= len(named) && a.Options.DeleteData
			lists = append(lists, &contentList{Address: at, isOptional: isExcused || i >= required})
		}
	}
	slices.SortFunc(lists, func(a, b *contentList) int { return cmp.Compare(a.Resource.String(), b.Resource.String()) })
	return lists, types, fault
}

// namedContentTypes returns the types that the caller has asked to search.
func (a *applier) namedContentTypes(ctx context.Context) ([]federate.Type, *outcome.Fault) {
	types := slices.Clone(a.Options.PruneTypes)
	for _, discovery := range []member.Discovery{a.Member.PruneTypes, a.Member.ContentTypes} {
		discovered, fault := a.discover(ctx, discovery)
		if fault != nil {
			return nil, fault
		}
		types = append(types, discovered...)
	}
	return types, nil
}

// ownContentTypes returns the types that are always searched: claims, workloads and all custom kinds.
func (a *applier) ownContentTypes(ctx context.Context) ([]federate.Type, *outcome.Fault) {
	types := a.inputTypes()
	for _, gk := range decide.ContentKinds() {
		typ, _ := federate.BuiltinType(gk)
		types = append(types, typ)
	}
	crds, fault := a.listOnce(ctx, member.BuiltIn(kinds.CRD, "", ""))
	hasDiscovery := a.Member.PruneTypes != nil || a.Member.ContentTypes != nil
	mayPassOver := hasDiscovery || a.Options.DeleteData
	if fault.Is(outcome.Forbidden) && mayPassOver {
		return types, nil
	}
	for _, crd := range crds {
		if served := member.ServedResources(crd); len(served) > 0 {
			types = append(types, federate.Type{
				Group: served[0].Group, Version: served[0].Version, Plural: served[0].Resource,
				Kind: decide.DefinedKind(crd).Kind, Namespaced: tree.String(crd.Object, "spec", "scope") != "Cluster",
			})
		}
	}
	return types, fault
}

// customResourceLists returns one list, or none for a CRD that was never established.
func customResourceLists(crd *unstructured.Unstructured) ([]*contentList, *outcome.Fault) {
	if !decide.IsEstablished(crd) {
		return nil, nil
	}
	served := member.ServedResources(crd)
	if len(served) == 0 {
		return nil, outcome.Faultf(outcome.KindNotServed, "it serves no version")
	}
	kind := decide.DefinedKind(crd)
	return []*contentList{{Address: member.Address{Ref: federate.Ref{Group: kind.Group, Kind: kind.Kind}, Resource: served[0]}}}, nil
}

// findFinalizedObject looks for an object of a CRD that has finalizers. That one needs
// its operator too, so the CRD then goes before the workloads. A failed list shows again later.
func (a *applier) findFinalizedObject(ctx context.Context, crd *removal) {
	lists, _ := customResourceLists(crd.Live)
	for _, list := range lists {
		objs, _ := a.client.List(ctx, list.Address, "")
		if i := slices.IndexFunc(objs, func(obj *unstructured.Unstructured) bool { return len(obj.GetFinalizers()) > 0 }); i >= 0 {
			crd.Finalized = federate.RefOf(objs[i])
			crd.Stage = decide.Definitions
			crd.Decision = a.rules.Remove(&crd.Removal)
		}
	}
}
