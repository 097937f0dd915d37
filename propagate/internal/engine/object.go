package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/records"
	"github.com/fedsync/fedsync/version"
)

// object is what all clusters share of one resource.
type object struct {
	member.Address
	// input is the caller's resource, and resource is the same with its
	// schedule. Both are nil for an object that has left the input.
	input, resource *federate.Resource
	record          *records.Record
	announcement    parallel.Once
	// whyUnplaced is valid after slipSearch.
	slipSearch  parallel.Once
	whyUnplaced string

	stage   kinds.Stage
	rollout *rollout
	// containers are the object's Namespace and CRD, if those follow other waves than it does.
	containers []*object

	mu sync.Mutex
	// variants has one rendered object for all the clusters that get the same one.
	variants map[string]variant
}

type variant struct {
	desired *decide.Desired
	err     error
}

func addressOf(resource *federate.Resource) member.Address {
	return member.Address{Ref: resource.Ref(), Resource: resource.Type().GroupVersionResource()}
}

func (b *Batch) addObject(resource *federate.Resource) {
	o := &object{Address: addressOf(resource), input: resource, resource: resource}
	o.stage = kinds.StageOf(o.GroupKind())
	var source *version.Source
	if !b.opts.Deleting {
		origin := version.Source(resource.Origin())
		source = &origin
	}
	o.record = &records.Record{}
	if b.opts.Known.includes(o.Ref) {
		o.record = b.records.Add(o.Ref, source)
	}
	b.objects, b.byRef[o.Ref] = append(b.objects, o), o
}

// desired returns the object that a task is to place. Live is for the Transform, and may be nil.
func (p *pass) desired(ctx context.Context, t *task, live *unstructured.Unstructured) (*decide.Desired, error) {
	if p.opts.Transform != nil {
		return p.render(ctx, t, live)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	v, known := t.variants[t.target.Variant]
	if !known {
		v.desired, v.err = p.render(ctx, t, nil)
		if t.variants == nil {
			t.variants = map[string]variant{}
		}
		t.variants[t.target.Variant] = v
	}
	return v.desired, v.err
}

func (p *pass) render(ctx context.Context, t *task, live *unstructured.Unstructured) (*decide.Desired, error) {
	rendered, err := t.resource.Render(p.member.Cluster)
	if err != nil {
		return nil, err
	}
	if p.opts.Transform != nil {
		if err := p.opts.Transform(ctx, p.member.Cluster, rendered, live); err != nil {
			return nil, err
		}
		if ref := federate.RefOf(rendered); ref != t.Ref || rendered.GroupVersionKind().Version != t.Resource.Version {
			return nil, fmt.Errorf("the transform must not change its identity or version, and gave %s of %q", ref, rendered.GetAPIVersion())
		}
	}
	retain := p.opts.Retain[t.GroupKind()]
	retain.Replicas = t.target.RetainReplicas
	desired, err := p.rules.Desire(rendered, retain)
	if err != nil {
		return nil, err
	}
	desired.NoSpec = t.target.NoSpec
	return desired, nil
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
