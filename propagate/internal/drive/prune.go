package drive

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// pruneJobs finds what may be in the set here, and is not in the input. The copy
// itself has the last word, when its removal is considered.
func (v *visit) pruneJobs(ctx context.Context) []*job {
	c := v.call
	leftovers := map[federate.Ref]schema.GroupVersionResource{}
	for _, record := range c.ledger.inSet {
		if entry := record.Clusters[v.Name]; entry.Owner == c.Policy.Owner && entry.Set == c.Policy.Set {
			leftovers[federate.Ref(record.Key)] = entry.Resource
		}
	}
	var mu sync.Mutex
	each(c.Concurrency, v.typesToList(ctx), func(typ federate.Type) {
		refs := v.listSet(ctx, typ)
		mu.Lock()
		defer mu.Unlock()
		for _, ref := range refs {
			leftovers[ref] = typ.GroupVersionResource()
		}
	})
	var jobs []*job
	for ref, resource := range leftovers {
		if !c.inInput[ref] {
			it := &item{
				Address: member.Address{Ref: ref, Resource: resource},
				stage:   kinds.StageOf(ref.GroupKind()),
				rollout: c.rollout,
				account: c.ledger.leftover(ref),
			}
			jobs = append(jobs, &job{item: it, slot: NoSlot, wave: c.rollout.waveOf(v.Cluster), cause: decide.Pruning})
		}
	}
	return jobs
}

func (v *visit) typesToList(ctx context.Context) []federate.Type {
	if v.PruneTypes == nil {
		return v.call.PruneTypes
	}
	var own []federate.Type
	fault := v.Client.Call(ctx, func(ctx context.Context) (err error) {
		own, err = v.PruneTypes(ctx)
		return err
	})
	if fault != nil {
		v.failListing(federate.Ref{}, fault)
	}
	return slices.Concat(v.call.PruneTypes, own)
}

func (v *visit) failListing(kind federate.Ref, fault *outcome.Fault) {
	v.call.rollout.block(v.call.rollout.waveOf(v.Cluster), v.Name, kind, "could not be listed")
	v.call.Report(NoSlot, v.Name, kind, outcome.Fail(&outcome.Fault{Reason: fault.Reason, Err: fmt.Errorf("listing to prune: %w", fault.Err)}))
}

func (v *visit) listSet(ctx context.Context, typ federate.Type) []federate.Ref {
	kind := federate.Ref{Group: typ.Group, Kind: typ.Kind}
	selector := labels.Set{marker.Owner: v.call.Policy.Owner, marker.Set: v.call.Policy.Set}.String()
	objs, fault := v.Client.List(ctx, member.Address{Ref: kind, Resource: typ.GroupVersionResource()}, selector)
	if fault != nil && !fault.Is(outcome.KindNotServed) {
		v.failListing(kind, fault)
	}
	refs := make([]federate.Ref, len(objs))
	for i, obj := range objs {
		refs[i] = federate.Ref{Group: typ.Group, Kind: typ.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
	}
	return refs
}
