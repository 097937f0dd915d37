package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/version"
)

// search finds each object that may be in the set here, and is not in the input.
// Whether it really is in the set is decided later, from the copy itself.
func (a *applier) search(ctx context.Context) {
	found := map[federate.Ref]schema.GroupVersionResource{}
	for _, record := range a.work.Recorded {
		if entry := record.Clusters[a.work.Cluster.Name]; entry.Owner == a.Options.Owner && entry.Set == a.Options.Set {
			found[federate.Ref(record.Key)] = entry.Resource
		}
	}
	a.report.HasRecords = len(found) > 0
	discovered, fault := a.discover(ctx, a.Member.PruneTypes)
	if fault != nil {
		a.failListing(federate.Ref{}, fault)
	}
	var mu sync.Mutex
	parallel.Each(a.Options.Concurrency, slices.Concat(a.Options.PruneTypes, discovered), func(typ federate.Type) {
		refs := a.listSet(ctx, typ)
		mu.Lock()
		defer mu.Unlock()
		for _, ref := range refs {
			found[ref] = typ.GroupVersionResource()
		}
	})

	for _, resource := range a.work.Input {
		delete(found, resource.Ref())
	}
	for ref, resource := range found {
		a.report.Found = append(a.report.Found, member.Address{Ref: ref, Resource: resource})
	}
}

// discover asks one of the member's functions for types, if it has that function.
func (a *applier) discover(ctx context.Context, discovery member.Discovery) ([]federate.Type, *outcome.Fault) {
	if discovery == nil {
		return nil, nil
	}
	types, fault := member.Request(ctx, a.client, member.Address{}, discovery)
	if err := CheckTypes(types); err != nil {
		return nil, &outcome.Fault{Reason: outcome.Invalid, Err: err}
	}
	return types, fault
}

// CheckTypes refuses a type whose list would find nothing, although its objects are there.
func CheckTypes(types []federate.Type) error {
	for _, typ := range types {
		if typ.Kind == "" || typ.Version == "" || typ.Plural == "" || typ.Plural != strings.ToLower(typ.Plural) {
			return fmt.Errorf("the type %q to list needs a kind, a version and a lower-case plural", typ.GroupKind())
		}
		if typ.Group == "core" {
			return fmt.Errorf("the type %q to list is in the core group, whose name is empty", typ.Kind)
		}
		for _, kind := range kinds.All() {
			if kind.Group == typ.Group && (kind.Kind == typ.Kind) != (kind.Plural == typ.Plural) {
				return fmt.Errorf("the type to list has kind %q and plural %q, but the plural of %s is %q", typ.Kind, typ.Plural, kind.Kind, kind.Plural)
			}
		}
	}
	return nil
}

// listSet returns the objects of one type that have the set's labels.
func (a *applier) listSet(ctx context.Context, typ federate.Type) []federate.Ref {
	kind := federate.Ref{Group: typ.Group, Kind: typ.Kind}
	selector := labels.Set{marker.Owner: a.Options.Owner, marker.Set: a.Options.Set}.String()
	objs, fault := a.client.List(ctx, member.Address{Ref: kind, Resource: typ.GroupVersionResource()}, selector)
	if builtIn, known := kinds.Lookup(typ.GroupKind()); known && builtIn.Version != typ.Version && fault.Is(outcome.KindNotServed) {
		objs, fault = a.client.List(ctx, member.BuiltIn(typ.GroupKind(), "", ""), selector)
	}
	switch {
	case fault != nil && errors.Is(fault.Err, member.ErrOutside):
	case fault.Is(outcome.KindNotServed):
		a.warnf("%s does not serve %s at %s, so no %s was listed there to prune", a.work.Cluster.Name, typ.GroupVersionResource().GroupResource(), typ.Version, typ.Kind)
	case fault.Is(outcome.RequestFailed, outcome.Timeout, outcome.Throttled) && a.client.Unusable(ctx) == nil && a.isUnrelated(typ):
		a.warnf("%s could not list %s, so none was pruned there: %v", a.work.Cluster.Name, typ.GroupKind(), fault.Err)
	case fault != nil:
		a.failListing(kind, fault)
	}
	refs := make([]federate.Ref, len(objs))
	for i, obj := range objs {
		refs[i] = federate.Ref{Group: typ.Group, Kind: typ.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
	}
	return refs
}

// failListing reports a kind that could not be listed. Its Ref has no name.
func (a *applier) failListing(kind federate.Ref, fault *outcome.Fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Unlisted = append(a.report.Unlisted, work.Unlisted{Kind: kind, Fault: outcome.Faultf(fault.Reason, "listing to prune: %w", fault.Err)})
}

// isUnrelated reports whether a type is a custom one that nothing ties to the
// set. Someone else's broken conversion webhook must not fail our call.
func (a *applier) isUnrelated(typ federate.Type) bool {
	gk := typ.GroupKind()
	crd := member.BuiltIn(kinds.CRD, "", typ.GroupVersionResource().GroupResource().String())
	_, isBuiltIn := kinds.Lookup(gk)
	hasCRD := slices.ContainsFunc(a.work.Input, func(resource *federate.Resource) bool { return resource.Ref() == crd.Ref })
	isNamed := slices.ContainsFunc(a.Options.PruneTypes, func(named federate.Type) bool { return named.GroupKind() == gk })
	isRecorded := slices.ContainsFunc(a.work.Recorded, func(record version.Record) bool { return federate.Ref(record.Key).GroupKind() == gk })
	return !isBuiltIn && !hasCRD && !isNamed && !isRecorded && !a.hasInputOf(gk)
}
