package engine

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

// unwatchedRecheck is for results whose cause sends no event: an object without
// our label, or a refusal that a new CRD or a freed port may end.
const unwatchedRecheck = time.Minute

var crdKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// job is one task in hand.
type job struct {
	*plan
	obj     *object
	lane    *lane
	cluster federate.Cluster
	// last is the previous outcome of the same task, if retry is set.
	last  outcome
	retry bool
}

// step carries out an object's task in one member.
func (e *Engine) step(ctx context.Context, lane *lane, ref federate.Ref) error {
	if !lane.ready() {
		return nil
	}
	j := job{obj: e.objects.ownerOf(ref), lane: lane}
	if j.obj == nil {
		e.strays.AddAfter(ref, strayGrace)
		return nil
	}
	j.plan, j.last, j.retry = j.obj.stateIn(lane.name)
	if j.fleet != e.fleet.Load() || j.fleet.lanes[lane.name] != lane {
		// A plan for the new fleet is on its way.
		return nil
	}
	j.cluster = j.fleet.clusters[slices.IndexFunc(j.fleet.clusters, func(c federate.Cluster) bool { return c.Name == lane.name })]
	switch j.tasks[lane.name] {
	case place:
		return e.place(ctx, j)
	case inspect:
		return e.inspect(ctx, j)
	case deselect, destroy:
		return e.remove(ctx, j)
	default:
		return nil
	}
}

func (e *Engine) place(ctx context.Context, j job) error {
	ref := j.resource.Ref()
	if j.last.done {
		// Each write of ours comes back as an event.
		if seen := j.lane.cached(ctx, j.resource.Type(), ref); seen != nil && seen.GetResourceVersion() == j.last.resourceVersion {
			return nil
		}
	}
	if wait := time.Until(j.last.nextRepair()); wait > 0 {
		j.lane.queue.AddAfter(ref, wait)
		return nil
	}
	report, err := e.dispatch(ctx, j, j.sync(0))
	if err != nil {
		return err
	}
	result := report.Results[0]
	next := outcome{
		copy: status.Placed(result, j.kind.CollectStatus), done: result.Done(), warnings: report.Warnings,
		settled: j.last.settled || result.Done(), repairs: j.last.repairs, repairedAt: j.last.repairedAt,
	}
	if !next.copy.Written {
		next.copy.Written, next.copy.Warnings = j.last.copy.Written, j.last.copy.Warnings
	}
	if result.Object != nil {
		next.resourceVersion = result.Object.GetResourceVersion()
	}
	switch {
	case !wrote(result):
	case j.last.settled:
		next.countRepair(time.Now())
	default:
		e.metrics.propagation.WithLabelValues(j.lane.name).Observe(time.Since(j.at).Seconds())
	}
	e.conclude(j, next)
	switch result.Reason {
	case propagate.ReasonShared, propagate.ReasonIgnored, propagate.ReasonNotOwned, propagate.ReasonUnknownField, propagate.ReasonInvalid:
		j.lane.queue.AddAfter(ref, unwatchedRecheck)
	}
	return j.again(report)
}

// inspect has a copy that nobody listed put on the list, where its removal awaits confirmation.
func (e *Engine) inspect(ctx context.Context, j job) error {
	if j.lane.cached(ctx, j.resource.Type(), j.resource.Ref()) == nil {
		return nil
	}
	report, err := e.dispatch(ctx, j, j.sync(0))
	if err != nil {
		return err
	}
	if result := report.Results[0]; result.Action == propagate.Skipped && !result.Done() {
		j.obj.note(j.plan, j.lane.name, outcome{})
		e.plans.Add(j.obj.key)
	}
	return j.again(report)
}

func (e *Engine) remove(ctx context.Context, j job) error {
	if j.resource.Target(j.cluster).Suspended {
		e.conclude(j, outcome{copy: status.Removed(propagate.Result{
			Cluster: j.lane.name, Action: propagate.Skipped, Reason: propagate.ReasonSuspended, Message: "its removal waits until it is resumed",
		})})
		return nil
	}
	if held, isHeld := e.holdForContents(ctx, j); isHeld {
		e.conclude(j, outcome{copy: status.Copy{Cluster: held}})
		return queue.ErrAgain
	}
	report, err := e.removal(ctx, j)
	if err == nil && report.Results[0].Reason == propagate.ReasonKindNotServed && j.resource.Type().Version != j.kind.Target.Version {
		report, err = e.removalAtConfiguredVersion(ctx, j)
	}
	if err != nil {
		return err
	}
	result := report.Results[0]
	if wrote(result) && result.Message != "" {
		logr.FromContextOrDiscard(ctx).Info("Removed a copy", "object", result.Ref.String(), "action", result.Action, "why", result.Message)
	}
	e.conclude(j, outcome{copy: status.Removed(result), done: result.Done()})
	if result.Done() {
		e.plans.Add(j.obj.key)
	}
	return j.again(report)
}

func (e *Engine) removal(ctx context.Context, j job) (propagate.Report, error) {
	if j.tasks[j.lane.name] == deselect {
		report, err := e.dispatch(ctx, j, j.sync(1))
		// NotSelected may rest on a cache miss, whereas Delete asks the server.
		if err != nil || report.Results[0].Reason != propagate.ReasonNotSelected {
			return report, err
		}
	}
	return e.dispatch(ctx, j, j.delete(j.resource, e.deletionIn(j)))
}

// removalAtConfiguredVersion gets past a template whose apiVersion the member does not serve.
func (e *Engine) removalAtConfiguredVersion(ctx context.Context, j job) (propagate.Report, error) {
	stub := &unstructured.Unstructured{}
	stub.SetGroupVersionKind(j.kind.Target.GroupKind().WithVersion(j.kind.Target.Version))
	stub.SetNamespace(j.resource.Ref().Namespace)
	stub.SetName(j.resource.Ref().Name)
	identity, err := federate.New(stub, federate.Spec{}, federate.Options{Types: []federate.Type{j.kind.Target}, IdentityOnly: true})
	if err != nil {
		return propagate.Report{}, err
	}
	return e.dispatch(ctx, j, j.delete(identity, e.deletionIn(j)))
}

// deletionIn returns how the job's copy is to go.
func (e *Engine) deletionIn(j job) propagate.DeleteOptions {
	kind, opts := j.resource.Ref().GroupKind(), j.deletion
	if j.tasks[j.lane.name] == deselect {
		return propagate.DeleteOptions{Release: kind == hub.NamespaceKind || kind == crdKind}
	}
	// The hub's namespace holds the federated objects themselves.
	opts.Release = opts.Release || kind == hub.NamespaceKind && j.lane.member.Load().ID == e.opts.HubID
	return opts
}

// call is a call of the dispatcher for one object in one cluster.
type call func(context.Context) (propagate.Report, error)

func (j job) sync(maxRemovals int) call {
	return func(ctx context.Context) (propagate.Report, error) {
		return j.fleet.dispatcher.Sync(ctx, []*federate.Resource{j.resource}, propagate.SyncOptions{Clusters: []string{j.lane.name}, MaxRemovals: &maxRemovals})
	}
}

func (j job) delete(resource *federate.Resource, opts propagate.DeleteOptions) call {
	opts.Clusters = []string{j.lane.name}
	return func(ctx context.Context) (propagate.Report, error) {
		return j.fleet.dispatcher.Delete(ctx, []*federate.Resource{resource}, opts)
	}
}

// dispatch makes a call, and fails only if there is no result worth keeping.
func (e *Engine) dispatch(ctx context.Context, j job, do call) (propagate.Report, error) {
	started := time.Now()
	report, err := do(ctx)
	switch {
	case ctx.Err() != nil:
		return report, ctx.Err()
	case len(report.Results) == 0:
		return report, err
	}
	result := report.Results[0]
	if wrote(result) {
		e.pacer.busy()
	}
	e.metrics.results.WithLabelValues(j.lane.name, string(result.Action), string(result.Reason)).Inc()
	e.metrics.steps.WithLabelValues(j.lane.name).Observe(time.Since(started).Seconds())
	return report, nil
}

// conclude hands an outcome on, to the status and to the later waves.
func (e *Engine) conclude(j job, next outcome) {
	j.obj.note(j.plan, j.lane.name, next)
	e.reports.Add(j.obj.key)
	if len(j.resource.Waves()) == 0 || j.retry && next.done == j.last.done && next.copy.Health == j.last.copy.Health {
		return
	}
	for name, other := range j.fleet.lanes {
		if name != j.lane.name {
			other.queue.Add(j.resource.Ref())
		}
	}
	if j.obj.key.Target == hub.NamespaceKind && next.done {
		e.wakeContents(j)
	}
}

// wakeContents queues the objects that may be waiting for a Namespace's waves to reach the job's member.
func (e *Engine) wakeContents(j job) {
	for _, obj := range e.objects.all() {
		if current, last, _ := obj.stateIn(j.lane.name); obj.key.Namespace == j.obj.key.Namespace && last.copy.Status == status.WaveWaiting {
			j.lane.queue.Add(current.resource.Ref())
		}
	}
}

// again asks for a retry where one could help. The queue's backoff starts sooner
// than the report suggests, since a namespace that is missing is usually on its way.
func (j job) again(report propagate.Report) error {
	switch delay := report.RetryAfter(); {
	case delay == 0 || report.Done():
		return nil
	case report.Results[0].Reason == propagate.ReasonThrottled:
		j.lane.queue.AddAfter(j.resource.Ref(), delay)
		return nil
	default:
		return queue.ErrAgain
	}
}

func wrote(result propagate.Result) bool {
	return result.Action != propagate.Unchanged && result.Action != propagate.Skipped && result.Action != propagate.Failed
}
