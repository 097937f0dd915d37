package engine

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// Survey reports our copies in one cluster that are not among the batch's resources, as
// the lists and the records show them. It writes nothing. The batch needs Options.Prune,
// which has the records listed. Without a set, it covers all sets.
//
// A kind that cannot be listed is reported with a Ref that has no name.
func (b *Batch) Survey(ctx context.Context, m *member.Member, report func(Result)) {
	p := b.scope[m.Name]
	recorded := map[federate.Ref]version.Entry{}
	for _, record := range p.records.InSet() {
		if entry, has := record.Clusters[m.Name]; has && p.rules.Owns(entry) {
			recorded[federate.Ref(record.Key)] = entry
		}
	}
	types, fault := p.typesToSurvey(ctx, recorded)
	if fault != nil {
		report(Result{Cluster: m.Name, Outcome: outcome.Fail(fault)})
		return
	}
	selector := labels.Set{marker.Owner: p.opts.Owner}
	if p.opts.Set != "" {
		selector[marker.Set] = p.opts.Set
	}
	var mu sync.Mutex
	unlisted := map[schema.GroupKind]bool{}
	parallel.Each(p.opts.Concurrency, types, func(at member.Address) {
		objs, fault := p.client.List(ctx, at, selector.String())
		if fault != nil && !fault.Is(outcome.KindNotServed) {
			report(Result{Cluster: m.Name, Ref: at.Ref, Outcome: outcome.Fail(fault)})
		}
		found := p.surveyCopies(ctx, at, objs, report)
		mu.Lock()
		defer mu.Unlock()
		unlisted[at.GroupKind()] = fault != nil && !fault.Is(outcome.KindNotServed)
		for _, ref := range found {
			delete(recorded, ref)
		}
	})
	for ref, entry := range recorded {
		if p.byRef[ref] == nil && !unlisted[ref.GroupKind()] {
			absent := decide.JudgeAbsent(entry)
			report(Result{Cluster: m.Name, Ref: ref, Set: entry.Set, Outcome: absent, Health: p.healthBefore(ctx, &task{}, absent)})
		}
	}
}

// typesToSurvey returns one address for each kind, at the version that the cluster prefers if that is known.
func (p *pass) typesToSurvey(ctx context.Context, recorded map[federate.Ref]version.Entry) (all []member.Address, _ *outcome.Fault) {
	add := func(gk schema.GroupKind, resource schema.GroupVersionResource) {
		if resource.Resource != "" && !slices.ContainsFunc(all, func(at member.Address) bool { return at.GroupKind() == gk }) {
			all = append(all, member.Address{Ref: federate.Ref{Group: gk.Group, Kind: gk.Kind}, Resource: resource})
		}
	}
	var types []federate.Type
	for _, discovery := range []member.Discovery{p.member.PruneTypes, p.member.ContentTypes} {
		discovered, fault := p.discover(ctx, discovery)
		if fault != nil {
			return nil, fault
		}
		types = append(types, discovered...)
	}
	for _, typ := range append(types, p.opts.PruneTypes...) {
		add(typ.GroupKind(), typ.GroupVersionResource())
	}
	for ref, entry := range recorded {
		add(ref.GroupKind(), entry.Resource)
	}
	return all, nil
}

func (p *pass) surveyCopies(ctx context.Context, kind member.Address, objs []*unstructured.Unstructured, report func(Result)) (found []federate.Ref) {
	for _, live := range objs {
		at := kind
		at.Namespace, at.Name = live.GetNamespace(), live.GetName()
		if p.byRef[at.Ref] != nil || !p.rules.IsOurs(at.Ref, live) {
			continue
		}
		found = append(found, at.Ref)
		result := p.rules.JudgeAlone(live, p.opts.Retain[at.GroupKind()])
		state := p.healthBefore(ctx, p.leftoverTask(at, nil), result)
		report(Result{Cluster: p.member.Name, Ref: at.Ref, Set: marker.Label(live.Object, marker.Set), Outcome: result, Health: state})
	}
	return found
}

// healthBefore judges a copy as it is, and not as a planned write would leave it.
func (p *pass) healthBefore(ctx context.Context, t *task, planned outcome.Outcome) health.Result {
	if planned.Writes() {
		planned = outcome.Outcome{Action: outcome.Skipped, Object: planned.Before}
	}
	switch {
	case !decide.ShowsCopy(planned):
		return health.Result{}
	case planned.Object == nil:
		return decide.Readiness(p.opts.Health, planned, decide.Surroundings{})
	}
	return p.healthOf(ctx, t, planned, p.surroundings)
}
