package drive

import (
	"context"
	"fmt"
	"slices"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/step"
)

// waveBlocker says what keeps a wave from starting, or nothing. The visited
// clusters of the earlier waves have reported by now. The others are read here,
// so that a call with nothing to change never depends on them.
func (c *Call) waveBlocker(ctx context.Context, r *rollout, wave int) string {
	if r.isOpen(wave) {
		return ""
	}
	for earlier := 0; earlier < wave && r.knownBlocker(earlier+1) == ""; earlier++ {
		r.inspections[earlier].Do(func() {
			unvisited := slices.DeleteFunc(slices.Clone(c.visits), func(v *visit) bool { return v.Visit || r.waveOf(v.Cluster) != earlier })
			each(len(unvisited), unvisited, func(v *visit) { v.inspect(ctx, r) })
		})
	}
	return r.knownBlocker(wave)
}

// inspect gates a rollout by a cluster outside the call's scope, without writing to it.
func (v *visit) inspect(ctx context.Context, r *rollout) {
	each(v.call.Concurrency, r.items, func(it *item) {
		j, target := v.newJob(it, NoSlot)
		if target.Decision == federate.Hold {
			v.gateHeld(&j)
		}
		if target.Decision != federate.Place {
			return
		}
		if seen := v.glance(ctx, &j); needsWrite(seen) {
			r.block(j.wave, v.Name, j.Ref, "is not yet at this version")
		} else {
			v.gate(ctx, &j, seen)
		}
	})
}

func needsWrite(planned outcome.Outcome) bool {
	return planned.Action == outcome.Created || planned.Action == outcome.Updated
}

func (v *visit) glance(ctx context.Context, j *job) outcome.Outcome {
	v.awaitRecordOfRun(ctx, j)
	return v.runner.Place(ctx, v.subject(j), v.call.desire(ctx, j, v.Cluster.Cluster), step.Glance)
}

// gate blocks the later waves unless an outcome shows the new version, healthy.
func (v *visit) gate(ctx context.Context, j *job, result outcome.Outcome) {
	switch {
	case !j.rollout.gates(j.wave):
	case !decide.IsCurrent(result):
		j.rollout.block(j.wave, v.Name, j.Ref, describeOutcome(result))
	default:
		if state := v.readiness(ctx, j, result, &v.lookups); state.Status != health.Healthy {
			j.rollout.block(j.wave, v.Name, j.Ref, "is "+describe(state))
		}
	}
}

func describeOutcome(result outcome.Outcome) string {
	text := fmt.Sprintf("is %s (%s)", result.Action, result.Reason)
	// The words of a network error vary, and would rewrite a status each time.
	if result.Fault != nil && !result.Fault.Is(outcome.Unreachable) {
		text += ": " + result.Fault.Err.Error()
	}
	return text
}

// gateHeld blocks the later waves if they would get an object that is held here, and so is not tried.
func (v *visit) gateHeld(j *job) {
	placedLater := func(other Cluster) bool {
		return j.rollout.waveOf(other) > j.wave && j.resource.Target(other.Cluster).Decision == federate.Place
	}
	if j.rollout.gates(j.wave) && slices.ContainsFunc(v.call.Clusters, placedLater) {
		j.rollout.block(j.wave, v.Name, j.Ref, "is held by its placement")
	}
}

// writeBlocker says why a job may not change its copy yet, or nothing.
func (v *visit) writeBlocker(ctx context.Context, j *job) string {
	for _, container := range j.containers {
		if v.isWaiting(ctx, container) {
			return fmt.Sprintf("waits for %s, whose waves have not reached this cluster", container.Ref)
		}
	}
	return v.call.waveBlocker(ctx, j.rollout, j.wave)
}

// isWaiting reports whether a Namespace or CRD has a change that is still to come to this cluster.
func (v *visit) isWaiting(ctx context.Context, container *item) bool {
	j, target := v.newJob(container, NoSlot)
	if target.Decision != federate.Place || j.wave == 0 {
		return false
	}
	if reason, placed := v.placedAs(container); placed {
		return reason == outcome.WaveWaiting
	}
	seen := v.glance(ctx, &j)
	return needsWrite(seen) && !seen.Repair
}

// removalBlocker says why a copy may not leave this cluster yet, or nothing. It
// must first have left the clusters of the earlier waves.
func (v *visit) removalBlocker(ctx context.Context, j *job) string {
	if blocker := v.call.waveBlocker(ctx, j.rollout, j.wave); blocker != "" || j.wave == 0 {
		return blocker
	}
	for _, other := range v.call.visits {
		if wave := j.rollout.waveOf(other.Cluster); wave < j.wave {
			if why := other.whyStillHere(ctx, j); why != "" {
				return waitsFor(wave, other.Name, j.Ref, why)
			}
		}
	}
	return ""
}

// whyStillHere says that this cluster has yet to remove what another's job is to remove, or nothing.
func (v *visit) whyStillHere(ctx context.Context, theirs *job) string {
	if theirs.cause == decide.Deselection && theirs.resource.Target(v.Cluster.Cluster).Decision != federate.Remove || v.hasRemoved(theirs.Ref) {
		return ""
	}
	pending, fault := v.pendingRemovals.Get(theirs.Ref, func() (bool, *outcome.Fault) {
		removal := v.runner.Consider(ctx, v.subject(&job{item: theirs.item, Address: theirs.Address}), theirs.cause)
		return removal.Removes() || removal.Reason == outcome.Terminating, removal.Fault
	})
	switch {
	case fault != nil:
		return describeOutcome(outcome.Fail(fault))
	case pending:
		return "has not gone yet"
	}
	return ""
}
