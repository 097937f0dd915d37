package plan

import (
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// Observe takes in what came of a cluster's latest step.
func (p *Planner) Observe(name string, report *work.Report, now time.Time) {
	c := p.cluster(name)
	if c == nil || c.step.tasks == nil {
		return
	}
	ended := c.step
	c.step.tasks = nil
	switch {
	case ended.kept != nil:
		p.observeUpkeep(c, ended, report, now)
		return
	case p.stage == reverting:
		p.observeUndo(c, ended, report, now)
		return
	}
	for i, t := range ended.tasks {
		if t == nil {
			continue
		}
		t.isRunning = false
		switch ended.op {
		case work.Place, work.Remove:
			p.observeWrite(t, &report.Observations[i], report.IsIncomplete, now)
		case work.Look:
			p.observeLook(t, &report.Observations[i], now)
		case work.Check:
			p.observeCheck(t, &report.Observations[i], now)
		case work.Search:
			p.observeSearch(t, report)
		}
		if t.isSuperseded {
			t.isSuperseded = false
			t.reopen()
		}
	}
	c.warnings = append(c.warnings, report.Warnings...)
	p.followChanges(ended, report)
	p.followForUpkeep(c, ended)
	p.reviewBlame(c, now)
	p.scheduleCheck(c, ended, now)
	p.tellNeighbours(ended, now)

	p.recount(c)
	p.decideTouched(now)
	for _, t := range ended.tasks {
		if t != nil {
			p.tellOthers(t)
		}
	}
	p.reportFinal(c, ended)
	p.triggerRollbackIfFailed(c, now)
	p.wake(c)
}

// observeWrite takes in the observation of a placement or a removal.
func (p *Planner) observeWrite(t *task, seen *work.Observation, isIncomplete bool, now time.Time) {
	// A step that was cut short says nothing, if there will be another.
	if p.opts.Retries && seen.Fault.Is(outcome.Cancelled) {
		t.need = max(t.need, due)
		if t.participant != nil && t.participant.wave.soak.isBeingProven {
			t.need = dueLive
		}
		return
	}
	t.endConfirmation(now)
	var before appearance
	if p.opts.Retries {
		before = t.appearance()
	}
	hadFailedWrite := t.hasFailedWrite()
	if t.wasDone && seen.Writes() {
		t.ownRetry().repairs.Count(now)
	}
	if seen.Writes() && !seen.Repair && !t.wasDone {
		t.cluster.changedAt = now
	}
	t.result = p.merged(t, seen.Outcome)
	isRepairedFromNow := p.opts.Retries && t.result.IsDone()
	t.wasDone = t.wasDone || isRepairedFromNow
	hasChanged := t.revision != seen.Revision
	t.revision = seen.Revision
	t.undo = seen.Undo
	t.phase = settled
	if seen.IsOutdated {
		t.phase = gated
	}
	if t.purpose == toPlace {
		p.observePlacement(t, seen, now)
	} else {
		t.evidence.seenAt = now
	}

	// Our own write comes back as an event, with nothing new in it.
	isInCache := seen.IsInCache
	isOwnEvent := t.event != nil && *t.event == t.revision && t.revision != member.Revision{}
	if isOwnEvent && t.need == due {
		t.need = noNeed
		isInCache = true
	}
	if p.opts.Retries {
		t.ownRetry().schedule(t, seen, isIncomplete, now)
		if isInCache {
			t.retry.noteWatched()
		}
		p.failIfStuck(t, hasChanged, now)
		p.news.StatusChanged = p.news.StatusChanged || t.appearance().differsFrom(before, p.opts.KeepsObjects)
	}
	if hadFailedWrite && !t.hasFailedWrite() {
		t.cluster.retryDependants(now)
	}
	p.dropObject(t)
}

func (p *Planner) observePlacement(t *task, seen *work.Observation, now time.Time) {
	if seen.Details == nil {
		return
	}
	p.noteEvidence(t, seen, now)
	if seen.Fault == nil && !seen.IsOutdated {
		t.kept = seen.Kept
	}
	if t.kept > 0 {
		p.ask(t.split.placed)
	}
	if seen.Writes() && t.trial != nil {
		t.trial.noteWrite(t, seen)
	}
	if seen.Writes() && t.participant != nil && !p.opts.Watched {
		t.participant.wave.writtenAt = now
	}
	isAwaitable := decide.IsCurrent(seen.Outcome) || seen.Reason == outcome.Terminating
	if p.opts.Wait > 0 && isAwaitable {
		t.phase = unreached
		p.awaitIfReached(t, seen.IsFromCache, now)
	}
}

// noteEvidence keeps a copy's health, and what the gates make of it.
func (p *Planner) noteEvidence(t *task, seen *work.Observation, now time.Time) {
	next := replicas{desired: seen.DesiredReplicas, ready: seen.ReadyReplicas, since: t.replicas.since}
	wasHealthy := t.evidence.why == ""
	t.renewEvidence(seen, now)
	isHealthy := t.evidence.why == ""
	if next.since.IsZero() || isHealthy != wasHealthy || next.isShort() != t.replicas.isShort() {
		next.since = now
	}
	t.health = seen.Health.Result
	t.replicas = next
	t.noteIfUnreported(seen.Health)
	if t.isShort() && p.Schedules[t.Ref][t.cluster.Name] > 0 {
		p.news.HasShortCopy = true
	}
}

// renewEvidence keeps what any observation of a placement shows, even one that leaves its result as it is.
func (t *task) renewEvidence(seen *work.Observation, now time.Time) {
	t.noteBlame(seen)
	t.evidence = evidenceOf(seen, t.cluster.step.startedAt, now)
	t.capacity = seen.Capacity
	t.serving = seen.Serving
	t.verdictEnds = time.Time{}
	if seen.Health.Lasts > 0 {
		t.verdictEnds = now.Add(seen.Health.Lasts)
	}
}

// noteIfUnreported has a result say that its copy counts as healthy without a status.
func (t *task) noteIfUnreported(verdict decide.Verdict) {
	if !t.result.Writes() && t.result.Action != outcome.Unchanged {
		return
	}
	t.result.Message = ""
	if verdict.IsUnreported {
		t.result.Message = "it counts as healthy, although " + verdict.Message
	}
}

func (t *task) isShort() bool { return decide.IsCurrent(t.result) && t.replicas.isShort() }

// merged returns a task's new result.
func (p *Planner) merged(t *task, seen outcome.Outcome) outcome.Outcome {
	result := p.moreTelling(t, seen)
	result.Edit = t.result.Edit.Then(seen.Edit)
	return result
}

// moreTelling keeps a result that adds nothing from replacing the write that went before it.
func (p *Planner) moreTelling(t *task, seen outcome.Outcome) outcome.Outcome {
	before := t.result
	isSkipped := seen.Action == outcome.Skipped
	findsNothing := isSkipped && seen.IsDone()
	addsNothing := seen.Action == outcome.Failed || findsNothing
	isAbsent := seen.Reason == outcome.Absent || seen.Reason == outcome.NotSelected
	switch {
	case t.hasGone() && addsNothing:
		return before
	case before.Writes() && seen.Action == outcome.Unchanged && before.Reason != outcome.ReplicasWaiting:
		before.Object = seen.Object
		return before
	case before.Action == outcome.Deleted && isSkipped && seen.Reason == outcome.Terminating:
		seen.Action = outcome.Deleted
	case before.Action == outcome.Deleted && isSkipped && isAbsent:
		return outcome.Outcome{Action: outcome.Deleted, Reason: p.causeOf(t).Reason()}
	}
	return seen
}

// dropObject frees a copy's memory, unless a wait, a rollback or pruning may need it.
func (p *Planner) dropObject(t *task) {
	isLeftAlone := t.result.Reason == outcome.Held || t.result.Reason == outcome.Ignored
	isAwaited := t.phase == awaited || t.phase == unreached
	if !p.opts.KeepsObjects && !isLeftAlone && !isAwaited {
		t.result.Object = nil
	}
}

// retryDependants gives another try to the workloads that have waited for a failed write.
func (c *cluster) retryDependants(now time.Time) {
	for _, t := range c.tasks {
		if t.phase == settled && t.result.Reason == outcome.DependencyWaiting {
			t.ownRetry().at = now
		}
	}
}

// observeLook renews a task's evidence, and leaves its result as it is.
func (p *Planner) observeLook(t *task, seen *work.Observation, now time.Time) {
	// A failure stays one.
	if t.result.Fault != nil {
		t.endConfirmation(now)
		return
	}
	if t.isBeingConfirmed() {
		p.observeConfirmation(t, seen, now)
		return
	}
	t.renewEvidence(seen, now)
	if t.target.Suspended {
		t.evidence.marks &^= outdated | broken
	}
	if t.phase == unseen {
		t.phase = settled
		return
	}
	if t.phase == settled && p.interruption == nil {
		p.followRelapse(t, now)
	}
}

// observeSearch gives a cluster a task for all that a search has found, or could not list.
func (p *Planner) observeSearch(search *task, report *work.Report) {
	c := search.cluster
	search.phase = settled
	c.upkeep.noteSearch(report)
	slices.SortFunc(report.Found, func(a, b member.Address) int { return compareRefs(a.Ref, b.Ref) })
	for _, at := range report.Found {
		o := p.leftovers[at.Ref]
		if o == nil {
			o = p.addLeftover(at)
		}
		if c.task(o) != nil {
			continue
		}
		target := federate.Target{Decision: federate.Remove}
		// Clusters may serve one kind at different versions.
		if at.Resource.Version != o.Resource.Version {
			target.Version = at.Resource.Version
		}
		t := &task{object: o, assessment: &assessment{}, cluster: c}
		t.goal = goal{purpose: toRemove, target: o.share(target), hold: p.slipOf(o, c.Cluster)}
		c.add(t)
		p.linkTask(t)
	}
	for _, unlisted := range report.Unlisted {
		o := &object{Object: work.Object{Address: member.Address{Ref: unlisted.Kind}, Index: -1}, position: search.position, rollout: search.rollout}
		t := &task{object: o, goal: search.goal, assessment: &assessment{}, cluster: c}
		t.phase = settled
		t.result = outcome.Fail(unlisted.Fault)
		c.add(t)
		p.linkTask(t)
		p.report(t)
	}
}

// tellOthers wakes the other clusters that wait for one task, and not for its wave.
func (p *Planner) tellOthers(t *task) {
	switch {
	case t.purpose == toPlace:
		p.wakeReplaced(t)
		p.wakeStandIns()
	case t.hasGone():
		p.noteDeparture(t)
		p.news.StateChanged = p.news.StateChanged || !p.Revision.Policy.Deleting
	case t.isFound():
		p.news.StateChanged = true
	}
}
