package decide

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// PickGroup is equal for the resources that are picked together. It is empty for one without a pick.
func PickGroup(resource *federate.Resource) string {
	if pick := resource.Pick(); pick.Count > 0 {
		return cmp.Or(pick.Group, resource.Ref().String())
	}
	return ""
}

// PickGroupKey is equal for the resources of several bundles that get the same clusters. It is empty unless a pick names a group.
func PickGroupKey(resource *federate.Resource) string {
	pick := resource.Pick()
	if pick.Group == "" {
		return ""
	}
	if selector := inside.Of(resource).Selector(); selector != nil {
		return fmt.Sprintf("%q %d %q %q", pick.Group, pick.Count, pick.SpreadBy, selector.String())
	}
	return fmt.Sprintf("%q %d %q %q", pick.Group, pick.Count, pick.SpreadBy, resource.ClusterNames())
}

// IsWorkload reports whether a resource runs Pods.
func IsWorkload(resource *federate.Resource) bool {
	if gk := resource.Ref().GroupKind(); !kinds.IsCustom(gk) {
		return kinds.RunsPods(gk)
	}
	template, err := resource.Among(nil).Render(federate.Cluster{})
	return err == nil && RunsPods(template)
}

// PickedReferents returns, for each picked workload, the objects with another pick that it refers to, even through others.
func PickedReferents(resources []*federate.Resource) (referents map[federate.Ref][]federate.Ref) {
	picked := map[federate.Ref]*federate.Resource{}
	groups := sets.New[string]()
	for _, resource := range resources {
		if group := PickGroup(resource); group != "" {
			picked[resource.Ref()] = resource
			groups.Insert(group)
		}
	}
	if len(groups) < 2 {
		return nil
	}
	referents = map[federate.Ref][]federate.Ref{}
	for ref, workload := range picked {
		if !IsWorkload(workload) {
			continue
		}
		for _, referent := range ReachedFrom(workload, func(ref federate.Ref) *federate.Resource { return picked[ref] }) {
			if picked[referent] != nil && PickGroup(picked[referent]) != PickGroup(workload) {
				referents[ref] = append(referents[ref], referent)
			}
		}
	}
	return referents
}

// ReachedFrom returns what a resource refers to, and what those refer to that find does not give as nil.
func ReachedFrom(first *federate.Resource, find func(federate.Ref) *federate.Resource) []federate.Ref {
	reached := []federate.Ref{first.Ref()}
	for i := 0; i < len(reached); i++ {
		resource := find(reached[i])
		if resource == nil {
			continue
		}
		template, err := resource.Among(nil).Render(federate.Cluster{})
		if err != nil {
			continue
		}
		for _, dependency := range federate.Dependencies(template) {
			if !slices.Contains(reached, dependency.Ref) {
				reached = append(reached, dependency.Ref)
			}
		}
	}
	return reached[1:]
}

// PickWarnings says what is likely a mistake, or a surprise, about a pick that has been made.
func PickWarnings(picked *federate.Resource, waves Waves, fleet []federate.Cluster) (warnings []string) {
	pick := picked.Pick()
	for _, key := range pick.SpreadBy {
		if !slices.ContainsFunc(fleet, func(c federate.Cluster) bool { return c.Labels[key] != "" }) {
			warnings = append(warnings, fmt.Sprintf("placement.pick.spreadBy has %q, and no cluster has that label", key))
		}
	}
	if pick.Count > 0 && len(picked.Waves()) == 0 && len(waves) > 0 && waves.SkipsFirst(picked, fleet) {
		warnings = append(warnings, fmt.Sprintf("no cluster of the first wave (%s) is picked, so it is not tried there first", waves[0]))
	}
	return warnings
}

// Holds reports whether live is a copy by which its cluster keeps a pick.
func (p Policy) Holds(ref federate.Ref, live *unstructured.Unstructured) bool {
	return live != nil && !terminating(live) && p.IsOurs(ref, live)
}

// OnlyScalesUp reports whether live has the desired revision but for fewer replicas, and at least so many.
func (p Policy) OnlyScalesUp(desired *Desired, live *unstructured.Unstructured, least int32) bool {
	has := int64(ShareOn(live).Replicas)
	wants, _ := tree.Int(desired.Object.Object, "spec", "replicas")
	smaller := desired.Object.DeepCopy()
	tree.Set(smaller.Object, has, "spec", "replicas")
	return has >= int64(least) && has < wants && marker.DeclaredOn(live.Object).Digest == digest.Of(smaller.Object, desired.Retain.Replicas, p.KubeFed)
}

// IsScheduled reports whether a resource has a pick or a split.
func IsScheduled(resource *federate.Resource) bool {
	return resource.Pick().Count > 0 || inside.Of(resource).IsSplit()
}
