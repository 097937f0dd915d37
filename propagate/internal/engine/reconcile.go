package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Reconcile brings one cluster in line with the batch. It calls report, perhaps
// concurrently, once for each resource and each pruned copy, and again for a copy
// that fails during a soak or is rolled back.
//
// Call it once for every member in the batch's scope, side by side: a cluster
// waits here for those of the earlier waves, and for its turn.
func (b *Batch) Reconcile(ctx context.Context, m *member.Member, report func(Result)) {
	p := b.scope[m.Name]
	defer close(p.hasEnded)
	p.report = report
	tasks := p.groupTasks()
	for _, t := range tasks.hold {
		t.sight = p.heldSight(t.object, m.Cluster)
		p.finishPlacement(t, outcome.Skip(outcome.Held, t.target.Why))
	}
	// All clusters go through the waves together: endWave waits for those that the next one needs.
	for wave := range b.waveEnds {
		p.lookBeforeTurns(ctx, wave)
		awaited := p.placeWave(ctx, tasks, wave)
		// Pruning needs to know that the input is healthy, and a removal may have to wait for a turn.
		// Otherwise removals come first, since they may free what the new copies are waiting for.
		if b.opts.Prune && !b.opts.PruneDespiteFailures || b.isPaced {
			p.awaitHealth(ctx, wave, awaited)
			awaited = nil
		}
		if wave == p.removalWave && !b.removesLast {
			p.removeAll(ctx, tasks)
		}
		p.awaitHealth(ctx, wave, awaited)
		p.post(wave, true)
		p.endWave(wave)
	}
	close(p.hasPlaced)
	if b.removesLast {
		p.removeLast(ctx, tasks)
	}
}

// removeLast ends a pass whose removals have waited for the placements of all waves.
func (p *pass) removeLast(ctx context.Context, tasks *tasks) {
	if p.opts.Rollback && p.hasFailed() {
		if ctx.Err() == nil {
			p.rollBack(ctx)
		} else {
			p.reportInterrupted()
		}
		p.removeAll(ctx, tasks)
		return
	}
	for _, other := range p.scope {
		// A removal must not hold a turn that a placement is waiting for.
		if other != p && (p.removalWave > 0 || p.isPaced) {
			<-other.hasPlaced
			if other.removalWave < p.removalWave {
				<-other.hasEnded
			}
		}
	}
	p.removeAll(ctx, tasks)
	p.post(len(p.waveEnds), true)
}

// placeWave places the objects of one wave, level by level and stage by stage. It
// returns, not yet finished, the copies whose health the caller waits for.
func (p *pass) placeWave(ctx context.Context, tasks *tasks, wave int) (awaited []*awaitedCopy) {
	var mu sync.Mutex
	for _, level := range tasks.place {
		var needed []*awaitedCopy
		deadline := time.Now().Add(p.opts.Wait)
		for _, stage := range level {
			parallel.Each(p.opts.Concurrency, runningIn(wave, stage), func(t *task) {
				a := p.placeOrAwait(ctx, t, deadline)
				mu.Lock()
				defer mu.Unlock()
				switch {
				case a == nil:
				case p.order.Needed.Has(t.Ref):
					needed = append(needed, a)
				default:
					awaited = append(awaited, a)
				}
			})
		}
		p.awaitHealth(ctx, wave, needed)
	}
	return awaited
}

// placeOrAwait places one object. It finishes the task, unless it returns a copy to wait for.
func (p *pass) placeOrAwait(ctx context.Context, t *task, deadline time.Time) *awaitedCopy {
	result := p.place(ctx, t)
	if p.opts.Wait > 0 && result.Reason == outcome.Terminating {
		result = p.placeOnceGone(ctx, t, deadline)
	}
	p.rememberContainer(t, result)
	p.noteFailure(t, result)
	if p.awaitsHealth(t, result) {
		return &awaitedCopy{task: t, result: result}
	}
	p.finishWithoutWaiting(ctx, t, result)
	return nil
}

func runningIn(wave int, tasks []*task) []*task {
	other := func(t *task) bool { return t.runsIn != wave }
	if !slices.ContainsFunc(tasks, other) {
		return tasks
	}
	return slices.DeleteFunc(slices.Clone(tasks), other)
}

// place brings one object into the cluster, and sees to what its kind needs afterwards.
func (p *pass) place(ctx context.Context, t *task) outcome.Outcome {
	if t.target.Suspended {
		return p.suspended(ctx, t)
	}
	if p.orderErr != nil {
		return outcome.Fail(&outcome.Fault{Reason: outcome.RenderFailed, Err: p.orderErr})
	}
	if resting, waits := p.restingOutcome(ctx, t); waits {
		return resting
	}
	s := p.newStep(ctx, t)
	if p.hasRecordedVersion(ctx, &s) {
		return outcome.Outcome{Action: outcome.Unchanged}
	}
	if p.opts.Mode != Write {
		return p.plan(ctx, s)
	}
	result := p.convergeIfAllowed(ctx, s)
	if lacksSchema(result) {
		result = p.retryForNewSchema(ctx, s, result)
	}
	if t.GroupKind() == kinds.CRD && decide.IsCurrent(result) {
		return p.awaitEstablished(ctx, t, result)
	}
	return p.recordJob(ctx, t, result)
}

// newStep returns the step that the options ask for.
func (p *pass) newStep(ctx context.Context, t *task) step {
	if t.GroupKind() == kinds.Job {
		p.awaitJobRecord(ctx, t)
	}
	s := step{task: t, History: p.history(t), mode: p.opts.Mode}
	if s.mode != Write {
		s.purpose = decide.ToPlan
	}
	return s
}

// hasRecordedVersion is the fast path of a converged fleet. If nobody needs the object
// itself, its version in the cache shows that there is nothing to do.
func (p *pass) hasRecordedVersion(ctx context.Context, s *step) bool {
	needsObject := !p.opts.OmitObjects || p.opts.Transform != nil || p.opts.Wait > 0 || s.rollout != nil || s.isAwaited
	if needsObject || !s.Recorded || ctx.Err() != nil {
		return false
	}
	desired, err := p.desired(ctx, s.task, nil)
	if err != nil {
		return false
	}
	revision, known := member.CachedRevision(p.cache, s.Address)
	return known && p.rules.Untouched(desired, s.Entry, revision.UID, revision.ResourceVersion)
}

// convergeIfAllowed repairs a copy at once, and asks the gates before any other
// change. So a call with nothing new to write never depends on another cluster.
func (p *pass) convergeIfAllowed(ctx context.Context, s step) outcome.Outcome {
	if len(s.containers)+len(p.order.After[s.Ref]) == 0 && s.rollout.isOpen(s.wave) {
		return p.converge(ctx, s)
	}
	repair := s
	repair.repairOnly = true
	tried := p.converge(ctx, repair)
	if !decide.NeedsOpenGate(tried) {
		return tried
	}
	wait := p.writeWait(ctx, s.task, tried)
	if wait.Reason == "" {
		return p.converge(ctx, s)
	}
	waiting := outcome.Skip(wait.Reason, wait.Message)
	if tried.Fault == nil {
		waiting.Object = tried.Object
	}
	return waiting
}

// placeOnceGone waits for a copy that someone is deleting, and creates it again.
func (p *pass) placeOnceGone(ctx context.Context, t *task, deadline time.Time) (result outcome.Outcome) {
	gone := poll(ctx, deadline, func() bool {
		result = p.place(ctx, t)
		return result.Reason != outcome.Terminating
	})
	if gone {
		return result
	}
	return result.WithFault(p.timedOut(ctx, outcome.Faultf(outcome.Unhealthy,
		"is still being deleted after %s, and is created again once it has gone; look at its finalizers", p.opts.Wait)))
}

// suspended writes nothing, and returns the copy as it is.
func (p *pass) suspended(ctx context.Context, t *task) outcome.Outcome {
	planned := p.inspect(ctx, t)
	result := outcome.Skip(outcome.Suspended, "writes wait until it is resumed")
	result.Object = planned.Before
	if planned.Action == outcome.Unchanged {
		result.Object = planned.Object
	}
	return result
}
