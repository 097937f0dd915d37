package drive

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/step"
)

// item is what all clusters share of one object.
type item struct {
	member.Address
	// resource is nil for an object that has left the input.
	resource *federate.Resource
	stage    kinds.Stage
	rollout  *rollout
	account  *account

	mu       sync.Mutex
	variants map[string]variant
}

type variant struct {
	desired *decide.Desired
	err     error
}

func (c *Call) prepareItems() {
	fleet := make([]federate.Cluster, len(c.Clusters))
	for i, cluster := range c.Clusters {
		fleet[i] = cluster.Cluster
	}
	c.rollout = c.newRollout(c.Waves)
	c.inInput = make(map[federate.Ref]bool, len(c.Resources))
	for _, resource := range c.Resources {
		it := &item{
			Address:  member.Address{Ref: resource.Ref(), Resource: resource.Type().GroupVersionResource()},
			resource: resource.Among(fleet),
			stage:    kinds.StageOf(resource.Ref().GroupKind()),
			rollout:  c.rollout,
		}
		if own := c.newRollout(resource.Waves()); own != nil {
			it.rollout = own
		}
		c.items = append(c.items, it)
		c.inInput[it.Ref] = true
	}
}

// desired renders and hashes once for all the clusters that get the same object.
func (c *Call) desired(j *job, cluster federate.Cluster) (*decide.Desired, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	v, known := j.variants[j.variant]
	if !known {
		var rendered *unstructured.Unstructured
		if rendered, v.err = j.resource.Render(cluster); v.err == nil {
			v.desired, v.err = c.prepare(j, rendered)
		}
		if j.variants == nil {
			j.variants = map[string]variant{}
		}
		j.variants[j.variant] = v
	}
	return v.desired, v.err
}

func (c *Call) prepare(j *job, rendered *unstructured.Unstructured) (*decide.Desired, error) {
	retain := c.Retain[j.GroupKind()]
	retain.Replicas = j.retainReplicas
	desired, err := c.Policy.Desire(rendered, retain)
	if err == nil {
		desired.NoSpec = j.noSpec
	}
	return desired, err
}

// desire returns how a step gets the job's object.
func (c *Call) desire(ctx context.Context, j *job, cluster federate.Cluster) step.Desire {
	return func(live *unstructured.Unstructured) (*decide.Desired, outcome.Outcome) {
		var desired *decide.Desired
		var err error
		if c.Transform == nil {
			desired, err = c.desired(j, cluster)
		} else {
			desired, err = c.transformed(ctx, j, cluster, live)
		}
		switch {
		case err == nil:
			return desired, outcome.Outcome{}
		case errors.Is(err, c.Hold):
			return nil, outcome.Skip(outcome.Held, err.Error())
		case ctx.Err() != nil:
			return nil, outcome.Fail(member.Cancelled(ctx))
		}
		return nil, outcome.Fail(&outcome.Fault{Reason: outcome.RenderFailed, Err: err})
	}
}

func (c *Call) transformed(ctx context.Context, j *job, cluster federate.Cluster, live *unstructured.Unstructured) (*decide.Desired, error) {
	rendered, err := j.resource.Render(cluster)
	if err != nil {
		return nil, err
	}
	if err := c.Transform(ctx, cluster, rendered, live); err != nil {
		return nil, err
	}
	if ref := federate.RefOf(rendered); ref != j.Ref || rendered.GroupVersionKind().Version != j.Resource.Version {
		return nil, fmt.Errorf("the transform must not change its identity or version, and gave %s of %q", ref, rendered.GetAPIVersion())
	}
	return c.prepare(j, rendered)
}
