package drive

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
)

// rollout gates some resources by waves of clusters. It keeps nothing between
// calls. A nil rollout has one wave, and blocks nothing.
type rollout struct {
	waves decide.Waves
	items []*item
	// lastVisited is the latest wave that has a visited cluster, and last the latest that has any.
	lastVisited, last int
	// firstUnvisited is the earliest wave that has a cluster outside the call's scope.
	firstUnvisited int
	// inspections has each wave's clusters outside the scope looked at once, when first needed.
	inspections []sync.Once

	mu sync.Mutex
	// blocker says what is wrong in blockedWave, the earliest with a fault.
	blocker     string
	blockedWave int
}

// newRollout returns nil if waves have no effect on the call. Warnings start with prefix.
func (c *Call) newRollout(waves decide.Waves, allowEmpty bool, prefix string) *rollout {
	if !c.followsWaves() || len(waves) == 0 {
		return nil
	}
	r := &rollout{waves: waves, firstUnvisited: len(waves), inspections: make([]sync.Once, len(waves))}
	var occupied []int
	for _, cluster := range c.Clusters {
		wave := r.waveOf(cluster)
		if !slices.Contains(occupied, wave) {
			occupied = append(occupied, wave)
		}
		r.last = max(r.last, wave)
		if cluster.Visit {
			r.lastVisited = max(r.lastVisited, wave)
		} else {
			r.firstUnvisited = min(r.firstUnvisited, wave)
		}
	}
	blocker, warnings := waves.CheckEmpty(occupied, allowEmpty)
	r.blocker = blocker
	for _, warning := range warnings {
		c.warn(prefix + warning)
	}
	c.rollouts, c.lastWave = append(c.rollouts, r), max(c.lastWave, r.lastVisited)
	return r
}

func (r *rollout) waveOf(cluster Cluster) int {
	if r == nil {
		return 0
	}
	return r.waves.Of(cluster.Cluster)
}

// gates reports whether a visited cluster waits for this wave.
func (r *rollout) gates(wave int) bool { return r != nil && wave < r.lastVisited }

// precedes reports whether any cluster waits for this wave, in this call or in another.
func (r *rollout) precedes(wave int) bool { return r != nil && wave < r.last }

func waitsFor(wave int, cluster string, ref federate.Ref, why string) string {
	return fmt.Sprintf("waits for wave %d, where %s in %s %s", wave+1, ref, cluster, why)
}

func (r *rollout) block(wave int, cluster string, ref federate.Ref, why string) {
	if !r.gates(wave) {
		return
	}
	blocker := waitsFor(wave, cluster, ref, why)
	r.mu.Lock()
	defer r.mu.Unlock()
	// Of several faults the same one is named each time, whichever came first.
	if r.blocker == "" || cmp.Or(cmp.Compare(wave, r.blockedWave), cmp.Compare(blocker, r.blocker)) < 0 {
		r.blocker, r.blockedWave = blocker, wave
	}
}

// knownBlocker says what has been found so far to keep a wave from starting, or nothing.
func (r *rollout) knownBlocker(wave int) string {
	if r == nil {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.blockedWave < wave {
		return r.blocker
	}
	return ""
}

// isOpen reports whether a wave may start, with no need to look at any further cluster.
func (r *rollout) isOpen(wave int) bool {
	return r == nil || wave <= r.firstUnvisited && r.knownBlocker(wave) == ""
}
