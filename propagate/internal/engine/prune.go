package engine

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
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/records"
	"github.com/fedsync/fedsync/version"
)

// noteForPruning makes pruning wait if an outcome shows that the input is not in place here.
func (p *pass) noteForPruning(t *task, result outcome.Outcome) {
	if !p.opts.Prune {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pruningWait = p.pruningWait.Or(p.rules.PruningWaitsFor(t.Ref, result))
	if t.target.NoPlacement {
		p.pruningWait = p.pruningWait.Or(p.rules.PruningWaitsForPlacement(t.Ref))
	}
	for needed, wait := range p.rules.StillNeeded(t.Ref, result) {
		p.stillNeeded[needed] = p.stillNeeded[needed].Or(wait)
	}
}

// leftovers is findLeftovers, once for each pass.
func (p *pass) leftovers(ctx context.Context) []*task {
	if !p.hasLeftovers {
		p.foundLeftovers, p.hasLeftovers = p.findLeftovers(ctx), true
		for _, t := range p.foundLeftovers {
			p.addToRollout(t)
		}
	}
	return p.foundLeftovers
}

// findLeftovers returns a task for each object that may be in the set here, and is not
// in the input. Whether it really is in the set is decided later, from the copy itself.
func (p *pass) findLeftovers(ctx context.Context) []*task {
	if !p.opts.Prune {
		return nil
	}
	if p.opts.Known != nil {
		return p.knownLeftovers()
	}
	found := map[federate.Ref]schema.GroupVersionResource{}
	for _, record := range p.records.InSet() {
		if entry := record.Clusters[p.member.Name]; entry.Owner == p.opts.Owner && entry.Set == p.opts.Set {
			found[federate.Ref(record.Key)] = entry.Resource
		}
	}
	discovered, fault := p.discover(ctx, p.member.PruneTypes)
	if fault != nil {
		p.failListing(federate.Ref{}, fault)
	}
	var mu sync.Mutex
	parallel.Each(p.opts.Concurrency, slices.Concat(p.opts.PruneTypes, discovered), func(typ federate.Type) {
		refs := p.listSet(ctx, typ)
		mu.Lock()
		defer mu.Unlock()
		for _, ref := range refs {
			found[ref] = typ.GroupVersionResource()
		}
	})
	var tasks []*task
	for ref, resource := range found {
		if p.byRef[ref] == nil {
			tasks = append(tasks, p.leftoverTask(member.Address{Ref: ref, Resource: resource}, p.records.Leftover(ref)))
		}
	}
	return tasks
}

func (p *pass) leftoverTask(at member.Address, record *records.Record) *task {
	o := &object{Address: at, rollout: p.rollout, record: record}
	return &task{object: o, Address: at, wave: p.rollout.waveOf(p.member), cause: decide.Pruning}
}

// discover asks one of the member's functions for types, if it has that function.
func (p *pass) discover(ctx context.Context, discovery member.Discovery) ([]federate.Type, *outcome.Fault) {
	if discovery == nil {
		return nil, nil
	}
	types, fault := member.Request(ctx, p.client, member.Address{}, discovery)
	if err := checkTypes(types); err != nil {
		return nil, &outcome.Fault{Reason: outcome.Invalid, Err: err}
	}
	return types, fault
}

// checkTypes refuses a type whose list would find nothing, although its objects are there.
func checkTypes(types []federate.Type) error {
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
func (p *pass) listSet(ctx context.Context, typ federate.Type) []federate.Ref {
	kind := federate.Ref{Group: typ.Group, Kind: typ.Kind}
	selector := labels.Set{marker.Owner: p.opts.Owner, marker.Set: p.opts.Set}.String()
	objs, fault := p.client.List(ctx, member.Address{Ref: kind, Resource: typ.GroupVersionResource()}, selector)
	if builtIn, known := kinds.Lookup(typ.GroupKind()); known && builtIn.Version != typ.Version && fault.Is(outcome.KindNotServed) {
		objs, fault = p.client.List(ctx, member.BuiltIn(typ.GroupKind(), "", ""), selector)
	}
	switch {
	case fault.Is(outcome.KindNotServed):
		p.warnf("%s does not serve %s at %s, so no %s was listed there to prune", p.member.Name, typ.GroupVersionResource().GroupResource(), typ.Version, typ.Kind)
	case fault.Is(outcome.RequestFailed, outcome.Timeout, outcome.Throttled) && p.client.Unusable(ctx) == nil && p.isUnrelated(typ):
		p.warnf("%s could not list %s, so none was pruned there: %v", p.member.Name, typ.GroupKind(), fault.Err)
	case fault != nil:
		p.failListing(kind, fault)
	}
	refs := make([]federate.Ref, len(objs))
	for i, obj := range objs {
		refs[i] = federate.Ref{Group: typ.Group, Kind: typ.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
	}
	return refs
}

// failListing reports a kind that could not be listed. Its Ref has no name.
func (p *pass) failListing(kind federate.Ref, fault *outcome.Fault) {
	t := p.leftoverTask(member.Address{Ref: kind}, nil)
	p.noteRemoval(t, outcome.Fail(fault))
	t.sight.Why = "could not be listed"
	p.addToRollout(t)
	p.report(Result{Cluster: p.member.Name, Ref: kind, Outcome: outcome.Fail(outcome.Faultf(fault.Reason, "listing to prune: %w", fault.Err))})
}

// isUnrelated reports whether a type is a custom one that nothing ties to the
// set. Someone else's broken conversion webhook must not fail our call.
func (b *Batch) isUnrelated(typ federate.Type) bool {
	gk := typ.GroupKind()
	_, builtIn := kinds.Lookup(gk)
	crd := member.BuiltIn(kinds.CRD, "", typ.GroupVersionResource().GroupResource().String())
	return !builtIn && b.byRef[crd.Ref] == nil &&
		!slices.ContainsFunc(b.opts.PruneTypes, func(named federate.Type) bool { return named.GroupKind() == gk }) &&
		!slices.ContainsFunc(b.objects, func(o *object) bool { return o.GroupKind() == gk }) &&
		!slices.ContainsFunc(b.records.InSet(), func(record version.Record) bool { return federate.Ref(record.Key).GroupKind() == gk })
}
