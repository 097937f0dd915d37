package decide

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
)

// Waves orders clusters. Waves are counted from 0, and the clusters that no
// selector matches form one more.
type Waves []labels.Selector

// Of returns a cluster's wave.
func (w Waves) Of(cluster federate.Cluster) int {
	if i := slices.IndexFunc(w, func(wave labels.Selector) bool { return wave.Matches(labels.Set(cluster.Labels)) }); i >= 0 {
		return i
	}
	return len(w)
}

// CheckEmpty warns of each wave that has no cluster. An empty first wave is more
// likely a typo or a missing canary than a wish to skip it. It therefore blocks
// the rollout, unless allowed.
func (w Waves) CheckEmpty(fleet []federate.Cluster, allowed bool) (obstacle string, warnings []string) {
	occupied := make([]bool, len(w)+1)
	for _, cluster := range fleet {
		occupied[w.Of(cluster)] = true
	}
	for wave, selector := range w {
		if occupied[wave] {
			continue
		}
		empty := fmt.Sprintf("wave %d (%s) has no cluster", wave+1, selector)
		warnings = append(warnings, empty)
		if wave == 0 && !allowed {
			obstacle = empty + ": add the cluster, correct the selector, or allow empty waves"
		}
	}
	return obstacle, warnings
}

// CheckSkipped blocks a rollout whose resources go to later waves, and to no cluster of the
// first. A mistyped label on a canary that has failed would otherwise open its gate.
func (w Waves) CheckSkipped(resources []*federate.Resource, fleet []federate.Cluster) (obstacle string) {
	for _, resource := range resources {
		switch {
		case !w.PlacesAfter(-1, resource, fleet):
		case w.SkipsFirst(resource, fleet):
			obstacle = fmt.Sprintf("nothing is placed in wave 1 (%s): correct the labels or the placement, or allow empty waves", w[0])
		default:
			return ""
		}
	}
	return obstacle
}

// PlacesAfter reports whether a resource goes to a cluster of a later wave.
func (w Waves) PlacesAfter(wave int, resource *federate.Resource, fleet []federate.Cluster) bool {
	return slices.ContainsFunc(fleet, func(cluster federate.Cluster) bool {
		return w.Of(cluster) > wave && resource.Target(cluster).Decision == federate.Place
	})
}

// SkipsFirst reports whether the first wave has clusters, and a resource goes only to others.
func (w Waves) SkipsFirst(resource *federate.Resource, fleet []federate.Cluster) bool {
	hasFirstWave := false
	for _, cluster := range fleet {
		if w.Of(cluster) != 0 {
			continue
		}
		if resource.Target(cluster).Decision == federate.Place {
			return false
		}
		hasFirstWave = true
	}
	return hasFirstWave && w.PlacesAfter(0, resource, fleet)
}
