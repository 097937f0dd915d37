package engine

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/version"
)

// releaseIfCRDIsDeleted keeps the copies of an object that goes only because its CRD does.
func (e *Engine) releaseIfCRDIsDeleted(ctx context.Context, obj *object, in *hub.Inputs, current *loaded) error {
	if !in.Deleting() || !in.Claimed() || current.deletion.Release {
		return nil
	}
	withCRD, err := e.store.GoesWithItsCRD(ctx, in)
	if err != nil {
		unsure := *current
		unsure.unsure = true
		e.publish(obj, &plan{loaded: &unsure, problem: status.Problem{Reason: status.DeletionHeld, Message: err.Error()}})
		return err
	}
	if withCRD {
		logr.FromContextOrDiscard(ctx).Info("Releasing the copies of an object whose CRD is being deleted", "object", obj.key.String())
		current.deletion, current.fault = propagate.DeleteOptions{Release: true}, status.Problem{}
	}
	return nil
}

// planDeletion clears the clusters that may hold a copy, and then lets the object go.
func (e *Engine) planDeletion(ctx context.Context, obj *object, in *hub.Inputs, current *loaded) error {
	if !in.Claimed() {
		e.forget(obj.key)
		return nil
	}
	holding, stored := annotation.HoldingOf(in.Object)
	annotations := in.Object.GetAnnotations()
	_, gone := obj.findings(current)
	tasks, remaining := map[string]task{}, 0
	for name := range current.fleet.lanes {
		// KubeFed did not list a cluster before it wrote there.
		mayHold := current.resource != nil && (!stored || holding.Has(name))
		if mayHold && !annotation.Lists(annotations[annotation.Abandon], name) {
			tasks[name] = destroy
			if !gone.Has(name) {
				remaining++
			}
		}
	}
	if remaining == 0 {
		return e.finalize(ctx, in, current)
	}
	if current.fault.Reason != "" {
		e.publish(obj, &plan{loaded: current, problem: current.fault})
		return nil
	}
	if obj.key.Target == hub.NamespaceKind && !current.deletion.Release && !current.confirmed {
		occupied, err := e.store.HasContents(ctx, obj.key.Namespace)
		if err != nil {
			return fmt.Errorf("looking for the namespace's contents: %w", err)
		}
		if occupied {
			e.publish(obj, &plan{loaded: current, problem: status.Problem{Reason: status.DeletionHeld, Message: "deleting the namespace's copies would delete the copies in them; delete those federated objects first, " + namespaceAdvice}})
			// The contents may be another shard's, whose going sends no event.
			return queue.ErrAgain
		}
	}
	e.publish(obj, &plan{loaded: current, tasks: tasks})
	return nil
}

func (e *Engine) finalize(ctx context.Context, in *hub.Inputs, current *loaded) error {
	if current.resource != nil {
		if err := e.dropRecord(ctx, version.Key(current.resource.Ref())); err != nil {
			return err
		}
	}
	if err := e.store.Finalize(ctx, in); err != nil {
		return fmt.Errorf("removing the finalizer: %w", err)
	}
	e.forget(in.Key())
	if gate := (hub.Key{Target: hub.NamespaceKind, Namespace: in.Object.GetNamespace(), Name: in.Object.GetNamespace()}); e.objects.get(gate) != nil {
		// It may be waiting for its contents to go.
		e.plans.Add(gate)
	}
	return nil
}
