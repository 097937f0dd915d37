package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/step"
)

// placeAll places the objects of one wave, stage by stage. It returns, not yet
// reported, those whose health the caller wants to wait for.
func (v *visit) placeAll(ctx context.Context, wave int) []*watch {
	var mu sync.Mutex
	var watched []*watch
	deadline := time.Now().Add(v.call.Wait)
	for _, jobs := range v.placements {
		each(v.call.Concurrency, v.inWave(jobs, wave), func(j *job) {
			result := v.place(ctx, j)
			if v.call.Wait > 0 && result.Reason == outcome.Terminating {
				result = v.placeOnceGone(ctx, j, deadline)
			}
			v.notePlaced(j, result)
			if v.call.Wait > 0 && decide.IsCurrent(result) {
				blocker := j.rollout.knownBlocker(j.wave)
				if blocker == "" {
					mu.Lock()
					defer mu.Unlock()
					watched = append(watched, &watch{job: j, result: result})
					return
				}
				// Nobody waits for a wave that has not started, so its health is not known.
				v.holdPruning(j, outcome.Skip(outcome.WaveWaiting, blocker))
			}
			v.gate(ctx, j, result)
			v.reportPlacement(j, result)
		})
	}
	return watched
}

func (v *visit) inWave(jobs []*job, wave int) []*job {
	other := func(j *job) bool { return j.turn != wave }
	if !slices.ContainsFunc(jobs, other) {
		return jobs
	}
	return slices.DeleteFunc(slices.Clone(jobs), other)
}

// place runs a job's step, and whatever waits and further steps it takes.
func (v *visit) place(ctx context.Context, j *job) outcome.Outcome {
	if j.suspended {
		return v.suspended(ctx, j)
	}
	v.awaitRecordOfRun(ctx, j)
	subject := v.subject(j)
	if v.untouched(ctx, j, subject) {
		return outcome.Outcome{Action: outcome.Unchanged}
	}
	desire := v.call.desire(ctx, j, v.Cluster.Cluster)
	result := v.placeIfAllowed(ctx, j, subject, desire)
	switch {
	case v.call.Mode != step.Write:
		return v.arrivals.plan(ctx, v.runner, subject, desire, result)
	case result.Action == outcome.Deleted:
		result = v.recreate(ctx, subject, desire, result)
	case result.Fault.Is(outcome.UnknownField) || result.Fault.Is(outcome.KindNotServed):
		// A server takes a moment to serve the schema of a CRD that was just written.
		if deadline := v.arrivals.settlesAt(j.GroupKind()); time.Now().Before(deadline) {
			poll(ctx, deadline, func() bool {
				result = v.placeIfAllowed(ctx, j, subject, desire)
				return !result.Fault.Is(outcome.UnknownField) && !result.Fault.Is(outcome.KindNotServed)
			})
		}
	}
	if j.GroupKind() == kinds.CRD && decide.IsCurrent(result) {
		return v.awaitEstablished(ctx, j, result)
	}
	return v.recordRun(ctx, j, result)
}

// placeOnceGone waits for a copy that someone is deleting, and creates it again.
func (v *visit) placeOnceGone(ctx context.Context, j *job, deadline time.Time) (result outcome.Outcome) {
	if poll(ctx, deadline, func() bool {
		result = v.place(ctx, j)
		return result.Reason != outcome.Terminating
	}) {
		return result
	}
	return failAfterAll(result, cmp.Or(v.Client.Unusable(ctx), &outcome.Fault{
		Reason: outcome.Unhealthy, Err: fmt.Errorf("is still being deleted after %s, and is created again once it has gone; look at its finalizers", v.call.Wait),
	}))
}

// placeIfAllowed repairs a copy at once, and asks the gates before any other change.
func (v *visit) placeIfAllowed(ctx context.Context, j *job, subject step.Subject, desire step.Desire) outcome.Outcome {
	subject.RepairOnly = len(j.containers) > 0 || !j.rollout.isOpen(j.wave)
	result := v.runner.Place(ctx, subject, desire, v.call.Mode)
	// A failure may be due to what is still to come, such as the kind's CRD.
	needsPermission := result.Reason == outcome.WaveWaiting || result.Fault != nil && !result.Repair
	if !subject.RepairOnly || !needsPermission {
		return result
	}
	if blocker := v.writeBlocker(ctx, j); blocker != "" {
		waiting := outcome.Skip(outcome.WaveWaiting, blocker)
		if result.Fault == nil {
			waiting.Object = result.Object
		}
		return waiting
	}
	subject.RepairOnly = false
	return v.runner.Place(ctx, subject, desire, v.call.Mode)
}

func (v *visit) suspended(ctx context.Context, j *job) outcome.Outcome {
	seen := v.glance(ctx, j)
	result := outcome.Skip(outcome.Suspended, "writes wait until it is resumed")
	result.Object = seen.Before
	if seen.Action == outcome.Unchanged {
		result.Object = seen.Object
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
	subject.Entry, subject.Recorded, subject.Unread, subject.Predecessor = *deleted.Entry, true, false, deleted.Before
	// The cache may still show the deleted copy.
	runner := *v.runner
	runner.Cache, runner.Recreate = nil, false
	var result outcome.Outcome
	poll(ctx, time.Now().Add(v.call.Timeout), func() bool {
		result = runner.Place(ctx, subject, desire, step.Write)
		return result.Reason != outcome.Terminating
	})
	switch {
	case result.Action == outcome.Created:
		result.Action, result.Reason = outcome.Updated, outcome.Recreated
	case result.Reason == outcome.Terminating:
		result = failAfterAll(result, cmp.Or(v.Client.Unusable(ctx), &outcome.Fault{
			Reason: outcome.Timeout, Err: errors.New("was deleted to be recreated, and has not gone yet; a later call creates it"),
		}))
	}
	if result.Entry == nil && !result.Forget {
		result.Entry = deleted.Entry
	}
	return result
}

// recordRun puts a Job with a TTL on record at once, since it may be gone before
// the call ends. Once its outcome is there, the Job gets its own TTL back.
func (v *visit) recordRun(ctx context.Context, j *job, result outcome.Outcome) outcome.Outcome {
	if result.Entry == nil || result.Object == nil || result.Fault != nil || !decide.Expires(result.Object) {
		return result
	}
	if !v.Save(ctx, j.Ref, *result.Entry) || !decide.Overdue(result.Object) {
		return result
	}
	subject := v.subject(j)
	subject.Entry, subject.Recorded, subject.Unread, subject.RepairOnly = *result.Entry, true, false, true
	restored := v.runner.Place(ctx, subject, v.call.desire(ctx, j, v.Cluster.Cluster), step.Write)
	switch {
	case restored.Fault != nil:
		return failAfterAll(result, restored.Fault)
	case restored.Entry != nil:
		result.Entry, result.Object = restored.Entry, restored.Object
	}
	return result
}
