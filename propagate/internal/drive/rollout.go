package drive

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/step"
)

// rollout gates some resources by waves of clusters. It keeps nothing between
// calls. A nil rollout has one wave, and blocks nothing.
type rollout struct {
	waves []labels.Selector
	// last is the latest wave that has a visited cluster.
	last int

	mu sync.Mutex
	// blocker says what is wrong in blockedWave, the earliest with a fault.
	blocker     string
	blockedWave int
}

func (c *Call) newRollout(waves []labels.Selector) *rollout {
	if len(waves) == 0 || c.Mode != step.Write || c.Deleting {
		return nil
	}
	r := &rollout{waves: waves}
	for _, cluster := range c.Clusters {
		if cluster.Visit {
			r.last = max(r.last, r.waveOf(cluster))
		}
	}
	c.rollouts, c.lastWave = append(c.rollouts, r), max(c.lastWave, r.last)
	return r
}

func (r *rollout) waveOf(cluster Cluster) int {
	if r == nil {
		return 0
	}
	if i := slices.IndexFunc(r.waves, func(wave labels.Selector) bool { return wave.Matches(labels.Set(cluster.Labels)) }); i >= 0 {
		return i
	}
	return len(r.waves)
}

// gates reports whether a visited cluster waits for this wave.
func (r *rollout) gates(wave int) bool { return r != nil && wave < r.last }

func (r *rollout) block(wave int, cluster string, ref federate.Ref, why string) {
	if !r.gates(wave) {
		return
	}
	blocker := fmt.Sprintf("waits for wave %d, where %s in %s %s", wave+1, ref, cluster, why)
	r.mu.Lock()
	defer r.mu.Unlock()
	// Of several faults the same one is named each time, whichever came first.
	if r.blocker == "" || cmp.Or(cmp.Compare(wave, r.blockedWave), cmp.Compare(blocker, r.blocker)) < 0 {
		r.blocker, r.blockedWave = blocker, wave
	}
}

// blockerOf says what keeps a wave from starting, or nothing.
func (r *rollout) blockerOf(wave int) string {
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

// gate blocks the later waves unless an outcome shows the new version, healthy.
func (v *visit) gate(j *job, result outcome.Outcome) {
	switch {
	case !j.rollout.gates(j.wave):
	case !isCurrent(result):
		j.rollout.block(j.wave, v.Name, j.Ref, fmt.Sprintf("is %s (%s)", result.Action, result.Reason))
	case result.Object != nil:
		if state := v.call.Health.Of(result.Object); state.Status != health.Healthy {
			j.rollout.block(j.wave, v.Name, j.Ref, "is "+describe(state))
		}
	}
}

// inspect gates by a cluster outside the call's scope, without writing to it.
func (v *visit) inspect(ctx context.Context, wave int) {
	for _, jobs := range v.placements {
		each(v.call.Concurrency, v.inWave(jobs, wave), func(j *job) {
			if !j.rollout.gates(wave) {
				return
			}
			if seen := v.glance(ctx, j); seen.Action == outcome.Created || seen.Action == outcome.Updated {
				j.rollout.block(wave, v.Name, j.Ref, "is not yet at this version")
			} else {
				v.gate(j, seen)
			}
		})
	}
}
