package drive

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// pruneJobs finds what may be in the set here, and is not in the input. The copy
// itself has the last word, when its removal is considered.
func (v *visit) pruneJobs(ctx context.Context) []*job {
	c := v.call
	c.ledger.awaitLoaded()
	leftovers := map[federate.Ref]schema.GroupVersionResource{}
	for _, record := range c.ledger.inSet {
		if entry := record.Clusters[v.Name]; entry.Owner == c.Policy.Owner && entry.Set == c.Policy.Set {
			leftovers[federate.Ref(record.Key)] = entry.Resource
		}
	}
	var mu sync.Mutex
	own, fault := v.typesFrom(ctx, v.PruneTypes)
	if fault != nil {
		v.failListing(federate.Ref{}, fault)
	}
	each(c.Concurrency, slices.Concat(c.PruneTypes, own), func(typ federate.Type) {
		refs := v.listSet(ctx, typ)
		mu.Lock()
		defer mu.Unlock()
		for _, ref := range refs {
			leftovers[ref] = typ.GroupVersionResource()
		}
	})
	var jobs []*job
	for ref, resource := range leftovers {
		if c.inInput[ref] == nil {
			it := &item{
				Address: member.Address{Ref: ref, Resource: resource},
				rollout: c.rollout,
				account: c.ledger.leftover(ref),
			}
			jobs = append(jobs, &job{item: it, Address: it.Address, slot: NoSlot, wave: c.rollout.waveOf(v.Cluster), cause: decide.Pruning})
		}
	}
	return jobs
}

// typesFrom asks one of the cluster's functions for types, if it has that function.
func (v *visit) typesFrom(ctx context.Context, discover func(context.Context) ([]federate.Type, error)) ([]federate.Type, *outcome.Fault) {
	if discover == nil {
		return nil, nil
	}
	types, fault := member.Request(ctx, v.Client, member.Address{}, discover)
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

func (v *visit) failListing(kind federate.Ref, fault *outcome.Fault) {
	v.call.rollout.block(v.call.rollout.waveOf(v.Cluster), v.Name, kind, "could not be listed")
	v.call.Report(NoSlot, v.Name, kind, outcome.Fail(&outcome.Fault{Reason: fault.Reason, Err: fmt.Errorf("listing to prune: %w", fault.Err)}))
}

func (v *visit) listSet(ctx context.Context, typ federate.Type) []federate.Ref {
	kind := federate.Ref{Group: typ.Group, Kind: typ.Kind}
	selector := labels.Set{marker.Owner: v.call.Policy.Owner, marker.Set: v.call.Policy.Set}.String()
	objs, fault := v.Client.List(ctx, member.Address{Ref: kind, Resource: typ.GroupVersionResource()}, selector)
	if builtIn, known := kinds.Lookup(typ.GroupKind()); known && builtIn.Version != typ.Version && fault.Is(outcome.KindNotServed) {
		objs, fault = v.Client.List(ctx, member.BuiltIn(typ.GroupKind(), "", ""), selector)
	}
	switch {
	case fault.Is(outcome.KindNotServed):
		v.call.warn(fmt.Sprintf("%s does not serve %s at %s, so no %s was listed there to prune",
			v.Name, typ.GroupVersionResource().GroupResource(), typ.Version, typ.Kind))
	case (fault.Is(outcome.RequestFailed) || fault.Is(outcome.Timeout) || fault.Is(outcome.Throttled)) && v.Client.Unusable(ctx) == nil && v.call.isStrangeKind(typ):
		v.call.warn(fmt.Sprintf("%s could not list %s, so none was pruned there: %v", v.Name, typ.GroupKind(), fault.Err))
	case fault != nil:
		v.failListing(kind, fault)
	}
	refs := make([]federate.Ref, len(objs))
	for i, obj := range objs {
		refs[i] = federate.Ref{Group: typ.Group, Kind: typ.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
	}
	return refs
}

// isStrangeKind reports whether a type is a custom one that nothing ties to the
// set. Someone else's broken conversion webhook must not fail our call.
func (c *Call) isStrangeKind(typ federate.Type) bool {
	gk := typ.GroupKind()
	_, builtIn := kinds.Lookup(gk)
	crd := member.BuiltIn(kinds.CRD, "", typ.GroupVersionResource().GroupResource().String())
	return !builtIn && c.inInput[crd.Ref] == nil &&
		!slices.ContainsFunc(c.PruneTypes, func(named federate.Type) bool { return named.GroupKind() == gk }) &&
		!slices.ContainsFunc(c.items, func(it *item) bool { return it.GroupKind() == gk }) &&
		!slices.ContainsFunc(c.ledger.inSet, func(record version.Record) bool { return federate.Ref(record.Key).GroupKind() == gk })
}
