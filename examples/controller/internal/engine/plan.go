package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

var errMoved = errors.New("it is not repaired, since its federated object has changed on the hub")

// plan gives the fleet an object's present revision.
func (e *Engine) plan(ctx context.Context, key hub.Key) error {
	in, err := e.store.Inputs(key)
	if err != nil {
		return err
	}
	obj, isGone := e.object(key.String()), in == nil || in.Deleting() && !in.Claimed()
	if obj != nil && (isGone || obj.uid != in.Object.GetUID()) {
		e.forget(key)
		obj = nil
	}
	switch {
	case isGone:
		e.mayBeOrphan(key.Ref())
		return nil
	case obj == nil:
		obj = &object{key: key, uid: in.Object.GetUID()}
		e.objects.Store(key.String(), obj)
	case obj.isAheadOf(in):
		return nil
	}
	if in.Deleting() {
		return e.planDeletion(ctx, obj, in)
	}
	current := obj.latest()
	if current.bundle.Revision != in.Revision() || current.reason != "" {
		current = load(in)
	}
	current.bundle.State, err = e.storedState(ctx, obj, in)
	if errors.Is(err, queue.ErrAgain) {
		return err
	}
	e.put(obj, in, current.stoppedBy(status.ComputePlacementFailed, err))
	return err
}

// storedState returns an object's state. Where only KubeFed's status lists the copies, that list
// is stored first, since our status may not keep it. A state that goes later is the fleet's to save again.
func (e *Engine) storedState(ctx context.Context, obj *object, in *hub.Inputs) (string, error) {
	clusters, isStored := annotation.ClustersOf(in.Object)
	if isStored || len(clusters) == 0 || obj.hasHadState {
		obj.hasHadState = obj.hasHadState || isStored
		return in.State(), nil
	}
	state := annotation.StateOf(in.Object)
	err := e.claim(ctx, obj, in, state)
	obj.hasHadState = err == nil
	return state, err
}

func load(in *hub.Inputs) loaded {
	l := loaded{bundle: fleet.Bundle{Key: in.Key().String(), Revision: in.Revision(), IncludeObjects: in.Kind.CollectStatus, DeleteData: in.DeletesData()}}
	l.bundle.Retry = in.Object.GetAnnotations()[fleet.AnnotationRetry]
	l.bundle.NoHistory = true
	resource, err := in.Load()
	if err == nil {
		l.bundle.NoHistory = len(resource.Waves()) == 0 && resource.Pacing() == (federate.Pacing{}) && !resource.RollsBack()
	}
	if err != nil || in.Deleting() {
		resource = in.Identify()
	}
	if resource != nil {
		l.ref, l.bundle.Resources = resource.Ref(), []*federate.Resource{resource}
	}
	switch {
	case in.Deleting():
		return l
	case errors.Is(err, hub.ErrNamespaceNotFederated):
		return l.stoppedBy(status.NamespaceNotFederated, err)
	}
	return l.stoppedBy(status.ComputePlacementFailed, err)
}

// stoppedBy returns l with an error that leaves the copies as they are, unless err is nil.
func (l loaded) stoppedBy(reason status.Code, err error) loaded {
	if err != nil {
		l.reason, l.bundle.Err, l.bundle.Deleting = reason, err, false
	}
	return l
}

func (e *Engine) put(obj *object, in *hub.Inputs, next loaded) {
	next.bundle.Impersonate = in.User(e.opts.ServiceAccount)
	obj.with(func() {
		if obj.loaded.bundle.Revision != next.bundle.Revision {
			obj.waitingSince = time.Time{}
		}
		obj.loaded = next
	})
	// Its error is in the status too.
	_ = hub.Keeper.Put(e.fleet, in.Object, next.bundle)
	e.orphans.Delete(next.ref)
	e.reports.Add(obj.key)
}

func (e *Engine) forget(key hub.Key) {
	e.fleet.Forget(key.String())
	e.objects.Delete(key.String())
}

// checkStillOurs keeps a shard from undoing another's work. It may hear of that work from
// a member before it hears from the hub that the object has moved.
func (e *Engine) checkStillOurs(ctx context.Context, key string) error {
	obj := e.object(key)
	if obj == nil {
		return errMoved
	}
	in, _ := e.store.Inputs(obj.key)
	if in == nil || in.Revision() != obj.latest().bundle.Revision || e.store.HasMovedOn(ctx, in) {
		return errMoved
	}
	return nil
}

// save is the fleet's Save.
func (e *Engine) save(ctx context.Context, key, state string) error {
	obj := e.object(key)
	if obj == nil {
		return queue.ErrAgain
	}
	in, _ := e.store.Inputs(obj.key)
	switch {
	case in == nil || in.Object.GetUID() != obj.uid || in.Deleting() || obj.isAheadOf(in):
		return queue.ErrAgain
	case in.Claimed() && in.State() == state:
		return nil
	}
	return e.claim(ctx, obj, in, state)
}

// claim stores the finalizer and a state.
func (e *Engine) claim(ctx context.Context, obj *object, in *hub.Inputs, state string) error {
	resourceVersion, err := e.store.Claim(ctx, in, state)
	if err != nil {
		return fmt.Errorf("storing the finalizer and the list of clusters: %w", err)
	}
	obj.wrote(in, resourceVersion)
	e.bursts.noteWrite()
	return nil
}
