package propagate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/plan"
)

// DependencyOptions configures [Dispatcher.Dependencies].
type DependencyOptions struct {
	// Kinds limits what is brought along. Nil means every kind, Secrets included.
	Kinds []schema.GroupKind
}

// Dependencies reads from a source cluster what resources depend on, directly or
// not, and returns it as further resources to Sync along with them. Each is
// placed wherever a dependant is, among the Dispatcher's present clusters.
//
// It leaves out what resources already include, what every cluster makes for
// itself (system roles and priorities, the root CA), and what the source lacks:
// a member that needs it says so in Sync. On any error it returns nothing, since
// pruning with a partial list would remove the rest.
func (d *Dispatcher) Dependencies(ctx context.Context, source dynamic.Interface, resources []*federate.Resource, opts DependencyOptions) ([]*federate.Resource, error) {
	if source == nil {
		return nil, errors.New("the source client is nil")
	}
	if err := plan.CheckResources(resources); err != nil {
		return nil, err
	}
	members := d.snapshot()
	fleet := members.Clusters()
	search := &dependencySearch{
		source: (&member.Member{Dynamic: source}).NewClient(d.base.RequestTimeout, false),
		kinds:  opts.Kinds,
		found:  map[federate.Ref]*dependency{},
	}
	for _, resource := range resources {
		search.found[resource.Ref()] = nil
	}
	reading := d.base
	reading.AnySet = true
	for _, resource := range call.Schedule(ctx, members, resources, reading) {
		if err := search.follow(ctx, resource, fleet); err != nil {
			return nil, err
		}
	}
	var further []*federate.Resource
	for _, found := range search.found {
		if found != nil {
			// A cluster that joins later is not among the decisions, and so is held.
			for _, cluster := range fleet {
				if _, needed := found.decisions[cluster.Name]; !needed {
					found.decisions[cluster.Name] = federate.Remove
				}
			}
			further = append(further, found.resource)
		}
	}
	slices.SortFunc(further, func(a, b *federate.Resource) int { return strings.Compare(a.Ref().String(), b.Ref().String()) })
	return further, nil
}

type dependencySearch struct {
	source *member.Client
	kinds  []schema.GroupKind
	// found holds nil for what is not to be brought along.
	found map[federate.Ref]*dependency
}

type dependency struct {
	resource  *federate.Resource
	needs     []federate.Dependency
	decisions map[string]federate.Decision
}

func (s *dependencySearch) follow(ctx context.Context, resource *federate.Resource, fleet []federate.Cluster) error {
	byVariant := map[string][]federate.Dependency{}
	for _, cluster := range fleet {
		target := resource.Target(cluster)
		if target.Suspended {
			target.Decision = federate.Hold
		}
		if target.Decision == federate.Remove {
			continue
		}
		needs, known := byVariant[target.Variant]
		if !known {
			obj, err := resource.Render(cluster)
			if err != nil {
				return &Error{Cluster: cluster.Name, Ref: resource.Ref(), Reason: ReasonRenderFailed, Err: err}
			}
			needs = federate.Dependencies(obj)
			byVariant[target.Variant] = needs
		}
		if err := s.require(ctx, needs, cluster.Name, target.Decision); err != nil {
			return err
		}
	}
	return nil
}

// require passes a dependant's decision on. Place wins over Hold.
func (s *dependencySearch) require(ctx context.Context, needs []federate.Dependency, cluster string, decision federate.Decision) error {
	for _, need := range needs {
		found, err := s.fetch(ctx, need.Ref)
		if err != nil {
			return fmt.Errorf("source cluster: %s: %w", need.Ref, err)
		}
		if found == nil {
			continue
		}
		if was, seen := found.decisions[cluster]; seen && (was == decision || was == federate.Place) {
			continue
		}
		found.decisions[cluster] = decision
		if err := s.require(ctx, found.needs, cluster, decision); err != nil {
			return err
		}
	}
	return nil
}

func (s *dependencySearch) fetch(ctx context.Context, ref federate.Ref) (*dependency, error) {
	if found, seen := s.found[ref]; seen {
		return found, nil
	}
	s.found[ref] = nil
	kind, _ := kinds.Lookup(ref.GroupKind())
	if s.kinds != nil && !slices.Contains(s.kinds, ref.GroupKind()) || kind.Namespaced && ref.Namespace == "" {
		return nil, nil
	}
	live, fault := s.source.Get(ctx, member.Address{Ref: ref, Resource: kind.GroupVersion().WithResource(kind.Plural)})
	if fault != nil {
		return nil, fault.Err
	}
	if live == nil || fields.IsClusterMade(ref.GroupKind(), live.Object) {
		return nil, nil
	}
	found := &dependency{decisions: map[string]federate.Decision{}}
	placement := federate.DecidedBy(func(cluster federate.Cluster) federate.Decision { return found.decisions[cluster.Name] })
	resource, err := federate.New(live, federate.Spec{Placement: placement}, federate.Options{})
	if err != nil {
		return nil, err
	}
	template, err := resource.Render(federate.Cluster{})
	if err != nil {
		return nil, err
	}
	found.resource, found.needs = resource, federate.Dependencies(template)
	s.found[ref] = found
	return found, nil
}
