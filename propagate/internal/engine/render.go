package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/deadline"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Renderings has one rendered object for all the clusters that get the same one. It is
// for one input and one set of options, and is safe for concurrent use.
type Renderings struct{ objects []variants }

type variants struct {
	// plain is that of the clusters without overrides or values, which are most. It needs no lock to read.
	plain atomic.Pointer[rendering]

	mu     sync.Mutex
	byName map[string]*rendering
}

type rendering struct {
	desired *decide.Desired
	err     error
}

// NewRenderings returns Renderings for an input of this many objects.
func NewRenderings(objects int) *Renderings { return &Renderings{objects: make([]variants, objects)} }

// desired returns the object that a task is to place. Live is for the Transform, and may be nil.
func (a *applier) desired(ctx context.Context, t *task, live *unstructured.Unstructured) (*decide.Desired, error) {
	if a.Options.Transform != nil {
		return a.render(ctx, t, live)
	}
	if t.rendered == nil {
		t.rendered = a.sharedRendering(ctx, t)
	}
	return t.rendered.desired, t.rendered.err
}

func (a *applier) sharedRendering(ctx context.Context, t *task) *rendering {
	if a.Renderings == nil || t.Index < 0 {
		desired, err := a.render(ctx, t, nil)
		return &rendering{desired, err}
	}
	shared := &a.Renderings.objects[t.Index]
	name := t.Target.Variant
	if plain := shared.plain.Load(); plain != nil && name == "" {
		return plain
	}

	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.byName == nil {
		shared.byName = map[string]*rendering{}
	}
	if shared.byName[name] == nil {
		desired, err := a.render(ctx, t, nil)
		shared.byName[name] = &rendering{desired, err}
		shared.plain.Store(shared.byName[""])
	}
	return shared.byName[name]
}

func (a *applier) render(ctx context.Context, t *task, live *unstructured.Unstructured) (*decide.Desired, error) {
	rendered, err := t.Input.Render(a.work.Cluster)
	if err != nil {
		return nil, err
	}
	if a.Options.Transform != nil {
		if err := a.transform(ctx, t, rendered, live); err != nil {
			return nil, err
		}
	}
	retain := a.Options.Retain[t.GroupKind()]
	retain.Replicas = t.Target.RetainReplicas
	desired, err := a.rules.Desire(rendered, retain)
	if err != nil {
		return nil, err
	}
	desired.NoSpec = inside.Of(t.Input).HasNoSpec()
	return desired, nil
}

// transform calls the user's function, and gives up on one that hangs.
func (a *applier) transform(ctx context.Context, t *task, rendered, live *unstructured.Unstructured) error {
	cluster := a.work.Cluster
	_, err := deadline.Run(ctx, a.Options.RequestTimeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, catchPanic(func() error { return a.Options.Transform(ctx, cluster, rendered, live) })
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the transform has not ended within %s: %w", a.Options.RequestTimeout, err)
	}
	if err != nil {
		return err
	}
	if ref := federate.RefOf(rendered); ref != t.Ref || rendered.GroupVersionKind().Version != t.Resource.Version {
		return fmt.Errorf("the transform must not change its identity or version, and gave %s of %q", ref, rendered.GetAPIVersion())
	}
	return nil
}

// notRendered returns the outcome of a task that has no desired object.
func notRendered(ctx context.Context, err error, live *unstructured.Unstructured) (result outcome.Outcome) {
	switch {
	case errors.Is(err, ErrHold):
		result = outcome.Skip(outcome.Held, err.Error())
	case ctx.Err() != nil:
		result = outcome.Fail(member.Cancelled(ctx))
	default:
		result = outcome.Fail(&outcome.Fault{Reason: outcome.RenderFailed, Err: err})
	}
	result.Object = live
	return result
}
