package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/version"
)

// Survey returns our copies in one cluster that are not in the work's input, as the lists
// and the work's records show them. It writes nothing. Without a set, it covers all sets.
//
// A kind that cannot be listed has a result whose Ref has no name.
func Survey(ctx context.Context, visit *Visit, w *work.Work) (results []work.Result) {
	a := newApplier(visit, w)
	name := w.Cluster.Name
	inInput := sets.New[federate.Ref]()
	for _, resource := range w.Input {
		inInput.Insert(resource.Ref())
	}
	recorded := map[federate.Ref]version.Entry{}
	for _, record := range w.Recorded {
		if entry, has := record.Clusters[name]; has && a.rules.Owns(entry) {
			recorded[federate.Ref(record.Key)] = entry
		}
	}
	types, fault := a.typesToSurvey(ctx, recorded)
	if fault != nil {
		return []work.Result{{Cluster: name, Index: -1, Outcome: outcome.Fail(fault)}}
	}
	selector := labels.Set{marker.Owner: a.Options.Owner}
	if a.Options.Set != "" {
		selector[marker.Set] = a.Options.Set
	}

	var mu sync.Mutex
	unlisted := sets.New[schema.GroupKind]()
	parallel.Each(a.Options.Concurrency, types, func(at member.Address) {
		objs, fault := a.client.List(ctx, at, selector.String())
		if fault != nil && errors.Is(fault.Err, member.ErrOutside) {
			return
		}
		found := a.surveyCopies(ctx, at, objs, inInput)
		mu.Lock()
		defer mu.Unlock()
		if fault != nil && !fault.Is(outcome.KindNotServed) {
			unlisted.Insert(at.GroupKind())
			results = append(results, work.Result{Cluster: name, Ref: at.Ref, Index: -1, Outcome: outcome.Fail(fault)})
		}
		for _, result := range found {
			delete(recorded, result.Ref)
		}
		results = append(results, found...)
	})
	for ref, entry := range recorded {
		if inInput.Has(ref) || unlisted.Has(ref.GroupKind()) {
			continue
		}
		absent := work.Result{Cluster: name, Ref: ref, Index: -1, Set: entry.Set, Outcome: decide.JudgeAbsent(entry)}
		absent.Health = a.healthAlone(ctx, member.Address{Ref: ref}, absent.Outcome)
		results = append(results, absent)
	}
	return results
}

// typesToSurvey returns one address for each kind, at the version that the cluster prefers if that is known.
func (a *applier) typesToSurvey(ctx context.Context, recorded map[federate.Ref]version.Entry) (all []member.Address, _ *outcome.Fault) {
	add := func(gk schema.GroupKind, resource schema.GroupVersionResource) {
		if resource.Resource != "" && !slices.ContainsFunc(all, func(at member.Address) bool { return at.GroupKind() == gk }) {
			all = append(all, member.Address{Ref: federate.Ref{Group: gk.Group, Kind: gk.Kind}, Resource: resource})
		}
	}
	var types []federate.Type
	for _, discovery := range []member.Discovery{a.Member.PruneTypes, a.Member.ContentTypes} {
		discovered, fault := a.discover(ctx, discovery)
		if fault != nil {
			return nil, fault
		}
		types = append(types, discovered...)
	}
	for _, typ := range append(types, a.Options.PruneTypes...) {
		add(typ.GroupKind(), typ.GroupVersionResource())
	}
	for ref, entry := range recorded {
		add(ref.GroupKind(), entry.Resource)
	}
	return all, nil
}

func (a *applier) surveyCopies(ctx context.Context, kind member.Address, objs []*unstructured.Unstructured, inInput sets.Set[federate.Ref]) (found []work.Result) {
	for _, live := range objs {
		at := kind
		at.Namespace = live.GetNamespace()
		at.Name = live.GetName()
		if inInput.Has(at.Ref) || !a.rules.IsOurs(at.Ref, live) {
			continue
		}
		result := work.Result{Cluster: a.work.Cluster.Name, Ref: at.Ref, Index: -1, Set: marker.Label(live.Object, marker.Set)}
		result.Outcome = a.rules.JudgeAlone(live, a.Options.Retain[at.GroupKind()])
		result.Health = a.healthAlone(ctx, at, result.Outcome)
		found = append(found, result)
	}
	return found
}

// healthAlone judges a copy that is not in the input.
func (a *applier) healthAlone(ctx context.Context, at member.Address, judged outcome.Outcome) health.Result {
	judged = asItIs(judged)
	if !decide.ShowsCopy(judged) {
		return health.Result{}
	}
	asked := &work.Task{Object: &work.Object{Address: at, Index: -1}}
	t := &task{Task: asked, seen: &work.Observation{Details: &work.Details{}}}
	return a.healthOf(ctx, t, judged).Result
}
