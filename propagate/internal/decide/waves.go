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

// CheckEmpty looks for waves that have no cluster, given the wave of each. An
// empty first wave is more likely a typo or a missing canary than a wish to skip
// it. It therefore blocks the rollout, unless allowed. Each one gives a warning.
func (w Waves) CheckEmpty(occupied []int, allowed bool) (blocker string, warnings []string) {
	for wave, selector := range w {
		if slices.Contains(occupied, wave) {
			continue
		}
		empty := fmt.Sprintf("wave %d (%s) has no cluster", wave+1, selector)
		warnings = append(warnings, empty)
		if wave == 0 && !allowed {
			blocker = empty + ": add the cluster, correct the selector, or allow empty waves"
		}
	}
	return blocker, warnings
}
