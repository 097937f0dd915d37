package federate

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// WhyUnplaced says, for people, why it looks like a slip that the resource, or some of its replicas, go to no
// cluster of a fleet. It is empty if all have one, and for an empty list of clusters.
func (r engineView) WhyUnplaced(fleet []Cluster) string {
	if why := r.spec.Placement.whyNowhere(fleet); why != "" {
		return why
	}
	if r.spec.Placement.isEmptyList() {
		return ""
	}
	if r.namespace != nil {
		if why := r.namespace.spec.Placement.whyNowhere(fleet); why != "" {
			return fmt.Sprintf("in FederatedNamespace %q, %s", r.ref.Namespace, why)
		}
	}
	if split := r.spec.Split; split != nil {
		hasShare := func(cluster Cluster) bool {
			_, has := split.share(cluster.Name)
			return has
		}
		if !slices.ContainsFunc(fleet, hasShare) {
			return "the replica split names only unknown clusters"
		}
	}
	return r.whyScheduleFallsShort()
}

// whyScheduleFallsShort is empty unless no cluster could take over from one that loses its copy.
func (r *Resource) whyScheduleFallsShort() string {
	switch {
	case r.schedule == nil:
		return ""
	case r.namespace != nil && r.namespace.spec.Placement.isEmptyList():
		return ""
	case len(r.schedule) == 0 && r.isPicked():
		return "no cluster can be picked, since each is cordoned or not selected"
	}
	return r.missingReplicas()
}

func (p Placement) isEmptyList() bool { return p.names != nil && p.names.Len() == 0 }

func (p Placement) whyNowhere(fleet []Cluster) string {
	switch {
	case p.isZero(), p.custom != nil, p.isEmptyList():
		return ""
	case slices.ContainsFunc(fleet, func(cluster Cluster) bool { return p.decide(cluster) == Place }):
		return ""
	case p.names != nil:
		return fmt.Sprintf("the placement names only unknown clusters, such as %q", sets.List(p.names)[0])
	}
	return fmt.Sprintf("the selector %q matches no cluster", p.matcher)
}

func (r *Resource) lacksPlacement() bool {
	if r.namespace != nil && r.namespace.spec.Placement.isZero() {
		return true
	}
	return r.spec.Placement.isZero()
}

// IdleOverrides returns a warning for each override whose selector matches no cluster of a fleet.
// That of a policy is the same for all its resources, and the others name this one.
func (r engineView) IdleOverrides(fleet []Cluster) (warnings []string) {
	for _, o := range r.overrides {
		if o.ClusterSelector == nil || len(fleet) == 0 || slices.ContainsFunc(fleet, o.appliesTo) {
			continue
		}
		warning := fmt.Sprintf("%s has no effect, since its selector %q matches no cluster", o.name(), o.matcher)
		if o.policy == "" {
			warning = r.ref.String() + ": " + warning
		}
		warnings = append(warnings, warning)
	}
	return warnings
}
