package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/federate"
)

// plan brings an object's holding up to date on the hub, and only then hands out its tasks.
func (e *Engine) plan(ctx context.Context, key hub.Key) error {
	fleet := e.fleet.Load()
	if fleet == nil {
		// The first fleet queues every object.
		return nil
	}
	in, err := e.store.Inputs(key)
	if err != nil {
		return err
	}
	if in == nil {
		e.forget(key)
		return nil
	}
	obj := e.objects.ensure(key)
	if obj.isAheadOf(in) {
		return nil
	}
	previous, _ := obj.state()
	current := previous.loaded
	if revision := in.Revision(); current.revision != revision || current.fleet != fleet || current.unsure {
		current = load(in, revision, fleet)
		if err := e.releaseIfCRDIsDeleted(ctx, obj, in, current); err != nil {
			return err
		}
	}
	switch {
	case in.Deleting():
		e.dropVerdict(key)
		return e.planDeletion(ctx, obj, in, current)
	case current.fault.Reason != "":
		e.dropVerdict(key)
		return e.planFault(ctx, obj, in, current)
	default:
		return e.planPlacement(ctx, obj, in, current)
	}
}

func load(in *hub.Inputs, revision hub.Revision, fleet *fleet) *loaded {
	l := &loaded{revision: revision, fleet: fleet, at: time.Now(), kind: in.Kind, generation: in.Object.GetGeneration()}
	var err error
	reason := status.ComputePlacementFailed
	if in.Deleting() {
		reason, l.confirmed = status.DeletionHeld, in.Object.GetAnnotations()[annotation.ConfirmDeletion] == "true"
		l.deletion, err = annotation.DeleteOptions(in.Object.GetAnnotations())
	} else {
		l.resource, err = in.Load()
	}
	if errors.Is(err, hub.ErrNamespaceNotFederated) {
		reason = status.NamespaceNotFederated
	}
	if err != nil {
		l.fault = status.Problem{Reason: reason, Message: err.Error()}
	}
	if l.resource == nil {
		l.resource = in.Identify()
	}
	return l
}

func (e *Engine) planPlacement(ctx context.Context, obj *object, in *hub.Inputs, current *loaded) error {
	verdict := e.guard.Verdict(obj.key)
	facts := in.Facts(current.resource, current.fleet.clusters)
	facts.Approved = verdict.Approved
	facts.Sighted, facts.Gone = obj.findings(current)
	before, stored := annotation.HoldingOf(in.Object)
	holding, unapproved := before.Next(facts)

	if !stored || !in.Claimed() || holding.String() != before.String() {
		if err := e.claim(ctx, obj, in, current, holding); err != nil {
			return err
		}
	}
	if len(verdict.Approved) > 0 || len(verdict.Held) != len(unapproved) || !verdict.Held.HasAll(unapproved...) {
		e.review.Pull()
	}

	tasks := make(map[string]task, len(facts.Decisions))
	for name, decision := range facts.Decisions {
		switch {
		case decision == federate.Place:
			tasks[name] = place
		case decision == federate.Hold:
		case slices.Contains(holding.Leaving, name):
			tasks[name] = deselect
		case holding.Has(name):
			tasks[name] = awaitApproval
		default:
			tasks[name] = inspect
		}
	}
	e.publish(obj, &plan{loaded: current, tasks: tasks})
	return nil
}

// planFault leaves the copies as they are. Where only the status lists them, the
// list is stored first, since the fault's own status will not.
func (e *Engine) planFault(ctx context.Context, obj *object, in *hub.Inputs, current *loaded) error {
	if holding, stored := annotation.HoldingOf(in.Object); len(holding.Clusters) > 0 && (!stored || !in.Claimed()) {
		if err := e.claim(ctx, obj, in, current, holding); err != nil {
			return err
		}
	}
	e.publish(obj, &plan{loaded: current, problem: current.fault})
	return nil
}

// claim stores the finalizer and a holding. An object that the hub refuses to
// have claimed is stopped, and says so in its status.
func (e *Engine) claim(ctx context.Context, obj *object, in *hub.Inputs, current *loaded, holding annotation.Holding) error {
	resourceVersion, err := e.store.Claim(ctx, in, holding)
	if err == nil {
		obj.wrote(in, resourceVersion)
		e.pacer.busy()
		return nil
	}
	err = fmt.Errorf("storing the finalizer and the list of clusters: %w", err)
	if !errors.Is(err, queue.ErrAgain) && !errors.Is(err, context.Canceled) {
		e.publish(obj, &plan{loaded: current, problem: status.Problem{Reason: status.ComputePlacementFailed, Message: err.Error()}})
	}
	return err
}

// publish hands a plan to the lanes.
func (e *Engine) publish(obj *object, next *plan) {
	previous, _ := obj.state()
	changed := obj.publish(next)
	if previous.loaded != next.loaded {
		e.objects.reindex(obj, previous.resource, next.resource)
		if next.resource != nil {
			e.orphans.set(next.resource.Ref(), nil)
		}
	}
	for _, name := range changed {
		if task := next.tasks[name]; task != leave && task != awaitApproval {
			next.fleet.lanes[name].queue.Add(next.resource.Ref())
		}
	}
	e.reports.Add(obj.key)
}

// forget drops an object that has gone from the hub, or from this shard.
func (e *Engine) forget(key hub.Key) {
	e.dropVerdict(key)
	obj := e.objects.get(key)
	if obj == nil {
		return
	}
	last, _ := obj.state()
	e.objects.remove(key)
	e.objects.reindex(obj, last.resource, nil)
	if last.resource != nil {
		e.strays.AddAfter(last.resource.Ref(), strayGrace)
	}
}

// dropVerdict has the guard count again, without an object that no longer awaits it.
func (e *Engine) dropVerdict(key hub.Key) {
	if verdict := e.guard.Verdict(key); len(verdict.Approved)+len(verdict.Held) > 0 {
		e.review.Pull()
	}
}
