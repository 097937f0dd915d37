package federate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/internal/variables"
)

// Resource is one object, with where it goes and how it differs per cluster.
// It is immutable, and comes from [Load] or [New].
type Resource struct {
	door
	ref  Ref
	typ  Type
	body tree.Packed
	spec Spec
	// expand, after and restart are the body's annotations of those names, which are asked for often.
	expand, after, restart string
	hook                   policy.Hook

	// overrides has the policies' first, and then those of spec.
	overrides []override
	// statesPlacement is false if the placement is a default, which a policy may replace.
	statesPlacement bool
	// expandsByDefault is Options.Expand. variables are the body's, if it may be expanded.
	expandsByDefault bool
	variables        []variables.Variable
	waves            []labels.Selector
	// namespace is the resource's FederatedNamespace, if it has one.
	namespace *Resource
	// noSpec is set for a federated object that has no spec.
	noSpec bool
	// held, if set, is why every cluster gets Hold, whatever the placement says.
	held string
	// schedule has the picked clusters, and the shares of the Split. It is nil until WithSchedule.
	schedule map[string]int32

	origin origin
	// outer holds the labels and annotations of the federated object itself.
	outer tree.Packed
	notes []string
}

// Target is what a resource asks of one cluster.
type Target struct {
	Decision Decision
	// Why explains a Hold, and how to lift it.
	Why string
	// Suspended asks that the Decision wait.
	Suspended bool
	// RetainReplicas asks that an update keep the copy's spec.replicas.
	RetainReplicas bool
	// Share is the replicas that a split gives the copy.
	Share int32
	// Version is the API version that an override gives the copy, if one does.
	Version string
	// Variant is opaque. Clusters with equal variants of one resource get equal
	// objects from Render.
	Variant string
}

// Ref returns the identity of the resource's copies.
func (r *Resource) Ref() Ref { return r.ref }

// Type returns the type of the resource's copies, at the template's version.
func (r *Resource) Type() Type { return r.typ }

// Origin describes the input that the resource was made from.
func (r engineView) Origin() origin { return r.origin }

// Waves returns the selectors of the resource's own rollout, if it has one.
func (r *Resource) Waves() []labels.Selector { return slices.Clone(r.waves) }

// AllowsEmptyWaves returns Spec.AllowEmptyWaves.
func (r engineView) AllowsEmptyWaves() bool { return r.spec.AllowEmptyWaves }

// FederatedNamespace returns the resource of the FederatedNamespace that was
// loaded together with this one and contains it, or nil.
func (r engineView) FederatedNamespace() *Resource { return r.namespace }

// Notes returns warnings for the author, about requests that are not honoured.
func (r *Resource) Notes() []string { return slices.Concat(r.notes, r.scheduleNotes()) }

// ClusterNames returns the sorted names of the clusters that the resource
// mentions, so that a caller can report those it does not know.
func (r *Resource) ClusterNames() []string {
	names := sets.New(r.spec.SuspendClusters...).Union(r.spec.Placement.names)
	for _, override := range r.overrides {
		names.Insert(override.ClusterName)
	}
	if r.spec.Split != nil {
		names = names.Union(sets.KeySet(r.spec.Split.Clusters))
	}
	return sets.List(names.Delete("", anyCluster))
}

// Selector returns the selector of the resource's own placement. It is nil for a
// list of names, and for a function.
func (r engineView) Selector() labels.Selector {
	if r.spec.Placement.names != nil {
		return nil
	}
	return r.spec.Placement.matcher
}

// Excludes reports whether the resource leaves a cluster out whatever its labels
// are: its list of clusters, or its replica split, does not have that name.
func (r engineView) Excludes(cluster string) bool {
	if names := r.spec.Placement.names; names != nil && !names.Has(cluster) {
		return true
	}
	if r.spec.Split == nil {
		return false
	}
	_, hasShare := r.spec.Split.share(cluster)
	return !hasShare
}

// Target returns what the resource asks of a cluster. A pick holds every
// selected cluster until [Resource.Among] has made it.
func (r *Resource) Target(cluster Cluster) Target {
	target := Target{
		Suspended:      r.spec.Suspend || slices.Contains(r.spec.SuspendClusters, cluster.Name),
		RetainReplicas: r.spec.RetainReplicas && r.spec.Split == nil,
	}
	target.Decision, target.Why = r.decide(cluster)
	for i, override := range r.overrides {
		if override.appliesTo(cluster) {
			target.Variant += strconv.Itoa(i) + ","
			if override.apiVersion.Group == r.ref.Group {
				target.Version = cmp.Or(override.apiVersion.Version, target.Version)
			}
			target.RetainReplicas = target.RetainReplicas && !override.setsReplicas
		}
	}
	target.Variant += r.valuesVariant(cluster)
	if r.spec.Split != nil {
		target.Share = r.schedule[cluster.Name]
		target.Variant += "=" + strconv.Itoa(int(target.Share))
	}
	return target
}

func (r *Resource) decide(cluster Cluster) (decision Decision, why string) {
	decision, why = r.selects(cluster)
	_, isScheduled := r.schedule[cluster.Name]
	switch {
	case decision != Place || !r.isPicked() || isScheduled:
		return decision, why
	case r.schedule == nil:
		return Hold, "its pick has not been made: call Among with the fleet"
	}
	return Remove, ""
}

// selects is decide, but for the pick.
func (r *Resource) selects(cluster Cluster) (decision Decision, why string) {
	if r.held != "" {
		return Hold, r.held
	}
	switch decision := r.spec.Placement.decide(cluster); {
	case decision == Remove:
		return Remove, ""
	case r.spec.Placement.isZero() && r.origin.Object.Kind == "":
		return Hold, "no placement: set Spec.Placement, or Options.Placement"
	case r.spec.Placement.isZero():
		return Hold, "no placement: set spec.placement.clusters or spec.placement.clusterSelector"
	case decision != Place:
		return Hold, "its placement function holds it"
	}
	if r.spec.Split != nil {
		if _, ok := r.spec.Split.share(cluster.Name); !ok {
			return Remove, ""
		}
	}
	if r.namespace == nil {
		return Place, ""
	}
	decision = r.namespace.spec.Placement.decide(cluster)
	if decision == Hold {
		why = fmt.Sprintf("FederatedNamespace %q has no placement: give it one", r.ref.Namespace)
	}
	return decision, why
}

// WhyDeselected says, for people, why the resource wants no copy in a cluster.
// It is empty unless the cluster's Decision is Remove.
func (r *Resource) WhyDeselected(cluster Cluster) string {
	if decision, _ := r.decide(cluster); decision != Remove {
		return ""
	}
	if decision, _ := r.selects(cluster); decision == Place {
		return fmt.Sprintf("this cluster is not among the %d that are picked", len(r.schedule))
	}
	if r.spec.Placement.decide(cluster) == Remove {
		return r.spec.Placement.whyNot(cluster)
	}
	if r.namespace != nil && r.namespace.spec.Placement.decide(cluster) == Remove {
		return fmt.Sprintf("in FederatedNamespace %q, %s", r.ref.Namespace, r.namespace.spec.Placement.whyNot(cluster))
	}
	return "the replica split has no entry for this cluster"
}

// setSpec checks spec and gives the resource a copy of it.
func (r *Resource) setSpec(spec Spec) error {
	if spec.Placement.err != nil {
		return spec.Placement.err
	}
	if err := spec.Pacing.Validate(); err != nil {
		return fmt.Errorf("rollout.%w", err)
	}
	if len(spec.Waves) == 0 && (spec.Pacing.Soak > 0 || spec.Pacing.StopAfterWave > 0) {
		return errors.New("rollout.soak and rollout.stopAfterWave need rollout.waves")
	}
	r.spec = Spec{
		Placement:       spec.Placement,
		RetainReplicas:  spec.RetainReplicas,
		AllowEmptyWaves: spec.AllowEmptyWaves,
		Pacing:          spec.Pacing,
		Rollback:        spec.Rollback,
		Suspend:         spec.Suspend,
		SuspendClusters: slices.Clone(spec.SuspendClusters),
	}
	for i, in := range spec.Overrides {
		compiled, err := compileOverride(in, i)
		if err == nil {
			err = r.addOverride(compiled)
		}
		if err != nil {
			return err
		}
		r.spec.Overrides = append(r.spec.Overrides, compiled.Override)
	}
	for i, wave := range spec.Waves {
		matcher, err := metav1.LabelSelectorAsSelector(&wave)
		if err != nil {
			return fmt.Errorf("rollout.waves[%d].clusterSelector: %w", i, err)
		}
		r.waves = append(r.waves, matcher)
		r.spec.Waves = append(r.spec.Waves, *wave.DeepCopy())
	}
	if spec.Split != nil {
		return r.setSplit(*spec.Split)
	}
	return nil
}
