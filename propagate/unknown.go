package propagate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// unknownClusters returns a result for each cluster that the fleet lacks, and that
// the scope, the resources or, in a deletion, the records name.
func (d *Dispatcher) unknownClusters(fleet member.Fleet, scope []string, resources []*federate.Resource, deleting bool, recorded map[federate.Ref][]string) []Result {
	var results []Result
	add := func(ref federate.Ref, named []string) {
		for _, name := range withRecorded(named, recorded[ref], scope) {
			if fleet.Has(name) {
				continue
			}
			result := Result{Cluster: name, Ref: ref, Action: Skipped, Reason: ReasonUnknownCluster, Message: "there is no cluster of this name"}
			if slices.Contains(recorded[ref], name) {
				result.Message = "a copy is on record there, and stays until it is deleted with this cluster among the clusters"
			}
			// In a deletion, both the records and the scope name clusters that may have a copy.
			result.stranded = deleting && !d.isDismissed(name)
			results = append(results, result)
		}
	}
	leftovers := maps.Clone(recorded)
	for _, resource := range resources {
		named := scope
		if scope == nil && !deleting {
			named = resource.ClusterNames()
		}
		add(resource.Ref(), named)
		delete(leftovers, resource.Ref())
	}
	for _, ref := range slices.SortedFunc(maps.Keys(leftovers), compareRefs) {
		add(ref, nil)
	}
	return results
}

// withRecorded returns named, and after them the recorded names that are in scope.
func withRecorded(named, recorded, scope []string) []string {
	for _, name := range slices.Sorted(slices.Values(recorded)) {
		inScope := scope == nil || slices.Contains(scope, name)
		if inScope && !slices.Contains(named, name) {
			named = append(slices.Clip(named), name)
		}
	}
	return named
}

// departedClusters warns of those clusters on record that the fleet lacks, and that nobody has given up.
func (d *Dispatcher) departedClusters(recorded []string) (warnings []string) {
	for _, name := range recorded {
		if !d.isDismissed(name) {
			warnings = append(warnings, fmt.Sprintf(
				"the records have copies in %q, which is not among the clusters; they stay as they are until it is again, or until they are deleted there", name))
		}
	}
	return warnings
}
