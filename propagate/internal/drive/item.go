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
	"github.com/fedsync/fedsync/version"
)

// item is what all clusters share of one object.
type item struct {
	member.Address
	// resource is nil for an object that has left the input.
	resource *federate.Resource
	stage    kinds.Stage
	rollout  *rollout
	account  *account
	// containers are the object's Namespace and CRD, where those have other waves than it.
	containers []*item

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
	c.rollout = c.newRollout(c.Waves, c.AllowEmptyWaves, "")
	c.inInput = make(map[federate.Ref]*item, len(c.Resources))
	for _, resource := range c.Resources {
		it := c.newItem(resource.Among(fleet))
		if len(resource.Waves()) > 0 {
			it.rollout = c.newRollout(resource.Waves(), c.AllowEmptyWaves || resource.AllowsEmptyWaves(), it.String()+": ")
		}
		if it.rollout != nil {
			it.rollout.items = append(it.rollout.items, it)
		}
		c.items = append(c.items, it)
		c.inInput[it.Ref] = it
	}
	if c.followsWaves() {
		for _, it := range c.items {
			c.findContainers(it)
			c.warnIfUntried(it)
		}
	}
}

func (c *Call) newItem(resource *federate.Resource) *item {
	return &item{
		Address:  member.Address{Ref: resource.Ref(), Resource: resource.Type().GroupVersionResource()},
		resource: resource,
		stage:    kinds.StageOf(resource.Ref().GroupKind()),
		rollout:  c.rollout,
		account:  &account{key: version.Key(resource.Ref())},
	}
}

func (c *Call) followsWaves() bool { return c.Mode == step.Write && !c.Deleting }

// warnIfUntried warns of an object whose own first wave has clusters, but none that gets it.
func (c *Call) warnIfUntried(it *item) {
	if it.rollout == c.rollout {
		return
	}
	var hasFirstWave, placed bool
	for _, cluster := range c.Clusters {
		first, places := it.rollout.waveOf(cluster) == 0, it.resource.Target(cluster.Cluster).Decision == federate.Place
		if first && places {
			return
		}
		hasFirstWave, placed = hasFirstWave || first, placed || places
	}
	if hasFirstWave && placed {
		c.warn(fmt.Sprintf("%s is placed in no cluster of its first wave (%s)", it.Ref, it.rollout.waves[0]))
	}
}

// findContainers links an item to the Namespace and CRD whose waves it has to wait for.
func (c *Call) findContainers(it *item) {
	namespace := c.inInput[federate.Ref{Kind: kinds.Namespace.Kind, Name: it.Namespace}]
	// A controller syncs each object in a call of its own.
	if outside := it.resource.FederatedNamespace(); namespace == nil && outside != nil && len(outside.Waves()) > 0 {
		namespace = c.newItem(outside)
		namespace.rollout = &rollout{waves: outside.Waves()}
	}
	var crd *item
	if _, builtIn := kinds.Lookup(it.GroupKind()); !builtIn {
		crd = c.inInput[member.BuiltIn(kinds.CRD, "", it.Resource.GroupResource().String()).Ref]
	}
	for _, container := range []*item{namespace, crd} {
		if container != nil && container.rollout != nil && container.rollout != it.rollout {
			it.containers = append(it.containers, container)
		}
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
