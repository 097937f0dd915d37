package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/version"
)

const namespaceAdvice = "or annotate this FederatedNamespace with " + annotation.ConfirmDeletion + "=true to go ahead or " +
	annotation.Orphan + "=true to keep everything"

// planDeletion clears the clusters that may hold a copy, and then lets the object go.
func (e *Engine) planDeletion(ctx context.Context, obj *object, in *hub.Inputs) error {
	if !e.hasMembers.Load() {
		return queue.ErrAgain
	}
	current, hold := obj.latest(), error(nil)
	if current.bundle.Revision != in.Revision() || !current.bundle.Deleting {
		current, hold = e.loadDeletion(ctx, in)
		if _, stored := annotation.ClustersOf(in.Object); !stored {
			// The fleet reads a state only at a key's first Put.
			e.fleet.Forget(current.bundle.Key)
		}
	}
	e.put(obj, in, current.stoppedBy(status.DeletionHeld, hold))
	if hold != nil {
		// What holds it may be another shard's, whose going sends no event.
		return queue.ErrAgain
	}
	if deletion, _ := e.fleet.Status(current.bundle.Key); !deletion.Done && current.bundle.Resources != nil {
		return nil
	}
	return e.finalize(ctx, in, current)
}

// loadDeletion also returns why the deletion is held, if it is.
func (e *Engine) loadDeletion(ctx context.Context, in *hub.Inputs) (_ loaded, hold error) {
	l := load(in)
	var names []string
	isMember := map[string]bool{}
	for _, member := range e.fleet.Members() {
		isMember[member.Name] = true
		if member.State != fleet.MemberDuplicate {
			names = append(names, member.Name)
		}
	}
	l.bundle.Deleting, l.bundle.State = true, in.State()
	clusters, stored := annotation.ClustersOf(in.Object)
	if !stored {
		// KubeFed did not list a cluster before it wrote there.
		clusters, l.bundle.State = names, annotation.Listing(names)
	}
	deletion := &l.bundle.Deletion
	*deletion, hold = annotation.Deletion(in.Object.GetAnnotations())
	isAwaited := func(name string) bool {
		return isMember[name] && !slices.Contains(deletion.Abandon, name)
	}
	if l.bundle.Resources == nil || deletion.Release || !slices.ContainsFunc(clusters, isAwaited) {
		return l, nil
	}
	withCRD, err := e.store.GoesWithItsCRD(ctx, in)
	if withCRD {
		e.log.Info("Releasing the copies of an object whose CRD is being deleted", "object", l.bundle.Key)
		deletion.Release = true
		return l, nil
	}
	if err != nil || hold != nil || in.Key().Target != hub.NamespaceKind || deletion.Contents == fleet.ContentsDeleteAll {
		return l, errors.Join(err, hold)
	}
	occupied, err := e.store.HasContents(ctx, in.Key().Namespace)
	switch {
	case err != nil:
		return l, fmt.Errorf("looking for the namespace's contents: %w", err)
	case occupied:
		return l, errors.New("deleting the namespace's copies would delete the copies in them; delete those federated objects first, " + namespaceAdvice)
	}
	return l, nil
}

func (e *Engine) finalize(ctx context.Context, in *hub.Inputs, current loaded) error {
	// A record must not keep the object from going. What is left of it is garbage-collected.
	if err := e.records.FlushKey(ctx, version.Key(current.ref)); err != nil {
		e.log.Error(err, "Could not write a version record")
	}
	if err := e.store.Finalize(ctx, in); err != nil {
		return fmt.Errorf("removing the finalizer: %w", err)
	}
	// The FederatedNamespace may be waiting for its contents to go.
	if gate := (hub.Key{Target: hub.NamespaceKind, Namespace: in.Key().Namespace, Name: in.Key().Namespace}); gate != in.Key() {
		e.plans.Add(gate)
	}
	return nil
}
