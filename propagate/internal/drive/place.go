package drive

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/step"
)

// placeAll places the objects of one wave, stage by stage. It returns, not yet
// reported, those whose health the caller wants to wait for.
func (v *visit) placeAll(ctx context.Context, wave int) []*watch {
	var mu sync.Mutex
	var watched []*watch
	for _, jobs := range v.placements {
		each(v.call.Concurrency, v.inWave(jobs, wave), func(j *job) {
			if blocker := j.rollout.blockerOf(j.wave); blocker != "" || j.suspended {
				result := v.holdBack(ctx, j, blocker)
				v.gate(j, result)
				v.report(j, result)
				return
			}
			result := v.place(ctx, j)
			if v.call.Wait > 0 && isCurrent(result) && result.Object != nil {
				mu.Lock()
				defer mu.Unlock()
				watched = append(watched, &watch{job: j, result: result})
				return
			}
			v.gate(j, result)
			v.report(j, result)
		})
	}
	return watched
}

func (v *visit) inWave(jobs []*job, wave int) []*job {
	other := func(j *job) bool { return j.wave != wave }
	if !slices.ContainsFunc(jobs, other) {
		return jobs
	}
	return slices.DeleteFunc(slices.Clone(jobs), other)
}

// holdBack gives the outcome of a job that may not write: Unchanged if it has
// no need to and only a wave stands in its way.
func (v *visit) holdBack(ctx context.Context, j *job, blocker string) outcome.Outcome {
	seen := v.glance(ctx, j)
	result := outcome.Skip(outcome.WaveWaiting, blocker)
	switch {
	case j.suspended:
		result = outcome.Skip(outcome.Suspended, "writes wait until it is resumed")
	case seen.Action == outcome.Unchanged || seen.Action == outcome.Skipped:
		return seen
	default:
		v.waiting.Store(&blocker)
	}
	result.Object = seen.Before
	if seen.Action == outcome.Unchanged {
		result.Object = seen.Object
	}
	return result
}

func (v *visit) glance(ctx context.Context, j *job) outcome.Outcome {
	return v.runner.Place(ctx, v.subject(j), v.call.desire(ctx, j, v.Cluster.Cluster), step.Glance)
}

// place runs a job's step, and whatever waits and further steps it takes.
func (v *visit) place(ctx context.Context, j *job) outcome.Outcome {
	subject := v.subject(j)
	if v.untouched(ctx, j, subject) {
		return outcome.Outcome{Action: outcome.Unchanged}
	}
	desire := v.call.desire(ctx, j, v.Cluster.Cluster)
	result := v.runner.Place(ctx, subject, desire, v.call.Mode)
	switch {
	case v.call.Mode != step.Write:
		result = v.arrivals.plan(ctx, v.runner, subject, desire, result)
	case result.Action == outcome.Deleted:
		result = v.recreate(ctx, subject, desire, result)
	case result.Fault.Is(outcome.UnknownField) || result.Fault.Is(outcome.KindNotServed):
		// A server takes a moment to serve the schema of a CRD that was just written.
		if deadline := v.arrivals.settlesAt(j.GroupKind()); time.Now().Before(deadline) {
			poll(ctx, deadline, func() bool {
				result = v.runner.Place(ctx, subject, desire, step.Write)
				return !result.Fault.Is(outcome.UnknownField) && !result.Fault.Is(outcome.KindNotServed)
			})
		}
	}
	if v.call.Mode == step.Write && j.GroupKind() == kinds.CRD && isCurrent(result) {
		result = v.awaitEstablished(ctx, j, result)
	}
	return result
}

// untouched is the shortcut of a converged pass, where nobody needs the object itself.
func (v *visit) untouched(ctx context.Context, j *job, subject step.Subject) bool {
	c := v.call
	if c.NeedObjects || c.Transform != nil || c.Wait > 0 || j.rollout != nil || !subject.Recorded || ctx.Err() != nil {
		return false
	}
	desired, err := c.desired(j, v.Cluster.Cluster)
	return err == nil && v.runner.Untouched(subject, desired)
}

// recreate creates a copy again, once its deletion has ended.
func (v *visit) recreate(ctx context.Context, subject step.Subject, desire step.Desire, deleted outcome.Outcome) outcome.Outcome {
	subject.Entry, subject.Recorded = *deleted.Entry, true
	// The cache may still show the deleted copy.
	runner := *v.runner
	runner.Cache, runner.Recreate = nil, false
	// The new copy stays in the set of the old one.
	runner.Policy.Set = deleted.Entry.Set
	var result outcome.Outcome
	poll(ctx, time.Now().Add(v.call.Timeout), func() bool {
		result = runner.Place(ctx, subject, desire, step.Write)
		return result.Reason != outcome.Terminating
	})
	if result.Action == outcome.Created {
		result.Action, result.Reason = outcome.Updated, outcome.Recreated
	}
	if result.Entry == nil && !result.Forget {
		result.Entry = deleted.Entry
	}
	return result
}

// isCurrent reports whether an outcome leaves the cluster with the desired version.
func isCurrent(result outcome.Outcome) bool {
	return result.Action == outcome.Created || result.Action == outcome.Updated || result.Action == outcome.Unchanged ||
		result.Reason == outcome.Expired
}
