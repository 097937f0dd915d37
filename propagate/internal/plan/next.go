package plan

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// Next returns the work that is due in a cluster. If there is none it returns nil, and when to ask again
// even without news, or zero. The caller observes each step before it asks for that cluster's next.
func (p *Planner) Next(name string, now time.Time) (_ *work.Work, again time.Time) {
	c := p.cluster(name)
	if c == nil || c.outage != nil {
		return nil, time.Time{}
	}
	p.beginWaits(c, now)
	p.renewPermits(c, now)
	p.recount(c)
	p.decideTouched(now)

	next := p.choose(c, now)
	if len(next.tasks)+len(next.kept) == 0 {
		p.decideTouched(now)
		return nil, p.nextTime(c, now)
	}
	next.startedAt = now
	c.step = next
	if next.kept != nil {
		return p.handOutUpkeep(c), time.Time{}
	}
	w := p.handOut(c, now)
	p.recount(c)
	p.decideTouched(now)
	return w, time.Time{}
}

// choose returns a cluster's next step, which has no tasks if none is due.
func (p *Planner) choose(c *cluster, now time.Time) step {
	if p.stage == reverting {
		return c.chooseUndo(now)
	}
	if changes := p.dueChanges(c, now); len(changes) > 0 {
		return step{op: work.Place, tasks: changes}
	}
	if looks := c.filter(func(t *task) bool { return p.needsLook(t, now) }); len(looks) > 0 {
		return step{op: work.Look, tasks: looks}
	}

	// Removals go by fresh results. But a copy that never stops changing must not keep them for ever.
	removals := p.dueRemovals(c, now)
	rechecks := c.filter(func(t *task) bool { return p.needsRecheck(t, now) })
	isRemovalsTurn := c.step.isRecheck && len(removals.tasks) > 0
	if len(rechecks) > 0 && !isRemovalsTurn {
		return step{op: work.Place, tasks: rechecks, isRecheck: true}
	}
	if len(removals.tasks) > 0 {
		return removals
	}
	if upkeep := p.dueUpkeep(c, now); upkeep.kept != nil {
		return upkeep
	}
	return c.dueChecks(now)
}

func (c *cluster) dueChecks(now time.Time) step {
	if now.Before(c.checkAt) {
		return step{}
	}
	return step{op: work.Check, tasks: c.filter((*task).isChecked)}
}

func (c *cluster) filter(matches func(*task) bool) (tasks []*task) {
	for _, t := range c.tasks {
		if matches(t) {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// mayWrite reports whether a task is a placement that the saved state allows.
func (p *Planner) mayWrite(t *task) bool {
	isAllowed := t.isListed || t.isOutside || !p.opts.TrustsState || p.opts.ShowsEnd
	return t.purpose == toPlace && isAllowed && !t.cluster.isPassive && !t.isUnwritable
}

// dueChanges returns the placements that have not been tried, or whose gates have opened. It
// returns only the earliest level and stage of them, since the later ones depend on how those end.
func (p *Planner) dueChanges(c *cluster, now time.Time) (tasks []*task) {
	earliest := math.MaxInt
	for i, t := range c.tasks {
		if !p.mayWrite(t) || !p.isFreeToGo(t, now) {
			continue
		}
		if tasks == nil {
			tasks = make([]*task, 0, len(c.tasks)-i)
		}
		rank := c.order.Level[t.Ref]*int(kinds.Stages) + int(t.Stage)
		if rank < earliest {
			earliest = rank
			tasks = tasks[:0]
		}
		isFull := p.opts.MostPerStep > 0 && len(tasks) == p.opts.MostPerStep
		if rank == earliest && !isFull {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// isFreeToGo reports whether a task has not been tried yet, or can now get further than it did.
func (p *Planner) isFreeToGo(t *task, now time.Time) bool {
	if t.phase != gated {
		return t.phase == unseen
	}
	b := p.blockOf(t, now)
	p.askForCause(t, b, now)
	mayBeExempt := b.kind == byRolloutUnlessExempt && !t.triedExemption
	return b.kind == unblocked || mayBeExempt
}

// needsLook reports whether a task's evidence is to be renewed without a write.
func (p *Planner) needsLook(t *task, now time.Time) bool {
	if t.isBeingConfirmed() && t.retry.isDue(now) {
		return true
	}
	isNeverRepaired := t.cluster.isPassive || !p.opts.Retries
	return t.purpose == toPlace && t.need >= due && isNeverRepaired
}

// needsRecheck reports whether a placement is to be made again.
func (p *Planner) needsRecheck(t *task, now time.Time) bool {
	isDue := t.need >= due || t.retry.isDue(now)
	return p.mayWrite(t) && isDue
}

// dueRemovals returns the search, or else all removals if any is due. They are counted and ordered together.
func (p *Planner) dueRemovals(c *cluster, now time.Time) step {
	if p.stage != removing || p.limits.HoldsRemovals {
		return step{}
	}
	isDue := false
	for _, t := range c.tasks {
		switch {
		case t.purpose == toPlace && p.defersRemovals(t), t.hold == awaitingSuccessor:
			return step{}
		case t.purpose == toPlace || t.purpose == toLeaveAlone || t.hasGone():
		case c.isPassive:
			isDue = isDue || t.need >= due
		default:
			isDue = p.isFreeToGo(t, now) || t.need >= due || t.retry.isDue(now) || isDue
		}
	}
	switch {
	case !isDue:
		return step{}
	case c.tasks[0].purpose == toSearch && c.tasks[0].phase == unseen:
		return step{op: work.Search, tasks: c.tasks[:1:1]}
	}
	return step{op: work.Remove, tasks: c.filter((*task).isRemoval)}
}

// defersRemovals reports whether a placement has to get further before its cluster's removals are looked at.
func (p *Planner) defersRemovals(t *task) bool {
	if t.cluster.isPassive {
		return false
	}
	// Other removals come first, since they may free what the new copies are waiting for. In a
	// paced rollout, a removal that has not been looked at would keep the others from their turns.
	prunesAfterHealth := p.opts.Searches && !p.Revision.Policy.PruneDespiteFailures
	isPaced := t.rollout != nil && t.rollout.IsPaced()
	awaitsHealth := t.phase == awaited && prunesAfterHealth && !isPaced
	return t.phase == unseen || awaitsHealth
}

// nextTime returns when the earliest of a cluster's timers ends, or zero.
func (p *Planner) nextTime(c *cluster, now time.Time) (at time.Time) {
	for _, t := range c.tasks {
		if t.retry.dueAt().After(now) {
			at = earlier(at, t.retry.dueAt())
		}
		if t.isChecked() {
			at = earlier(at, c.checkAt)
		}
	}
	if c.upkeep != nil && c.upkeep.retry.at.After(now) {
		at = earlier(at, c.upkeep.retry.at)
	}
	if p.interruption == nil && p.refusal() == "" && !p.willRollBack {
		for _, s := range c.participants {
			at = earlier(at, s.nextQuestion(now))
		}
	}
	return at
}

// handOut returns the work of a cluster's step, and marks its tasks as running.
func (p *Planner) handOut(c *cluster, now time.Time) *work.Work {
	op := c.step.op
	w := &work.Work{
		Op: op, Cluster: c.Cluster, Input: p.Resources, FormerSets: p.formerSets,
		Reconnects: c.reconnects, KeepsSurroundings: op == work.Place && !c.reconnects, RollsBack: p.stage == reverting,
	}
	c.reconnects = false
	if op != work.Search {
		w.Tasks = make([]work.Task, len(c.step.tasks))
	}
	for i := range w.Tasks {
		t := c.step.tasks[i]
		w.Tasks[i] = p.workOf(t, w, now)
		// What a repair of a healthy copy needs to know has been read before.
		isUnwell := t.assessment != nil && t.evidence.why != ""
		isAmiss := isUnwell || t.need == dueLive
		isNoNewRevision := t.phase != unseen || !p.opts.Retries
		w.KeepsSurroundings = w.KeepsSurroundings && !isAmiss && isNoNewRevision
	}
	for _, t := range c.step.tasks {
		t.isRunning = true
		t.need = noNeed
		t.event = nil
		t.retry.cancel()
	}

	switch op {
	case work.Place:
		w.Failed = c.failedWrites()
	case work.Remove:
		w.Staying = c.staying()
	}
	return w
}

// failedWrites returns the objects beyond the step whose writes have failed, and that workloads may need.
func (c *cluster) failedWrites() (refs sets.Set[federate.Ref]) {
	for _, t := range c.tasks {
		if t.hasFailedWrite() && !t.isRunning {
			if refs == nil {
				refs = sets.New[federate.Ref]()
			}
			refs.Insert(t.Ref)
		}
	}
	return refs
}

func (t *task) hasFailedWrite() bool {
	return t.purpose == toPlace && t.Stage < kinds.Workloads && t.result.Fault != nil && t.result.Reason != outcome.Unhealthy
}

func (c *cluster) staying() (refs []federate.Ref) {
	for _, t := range c.tasks {
		if t.purpose == toPlace || t.purpose == toLeaveAlone {
			refs = append(refs, t.Ref)
		}
	}
	return refs
}

// workOf returns what the engine has to know of one task.
func (p *Planner) workOf(t *task, w *work.Work, now time.Time) work.Task {
	asked := work.Task{
		Object: t.served(), Target: t.target, Source: t.source(w.Reconnects), Undo: t.undo,
		IsListed: t.isListed && p.opts.TrustsState && t.purpose != toPlace, IsOutside: t.isOutside,
	}
	if w.RollsBack && w.Op == work.Remove {
		asked.Cause = decide.Pruning
		asked.IsUndone = true
		return asked
	}
	if t.isRemoval() {
		asked.IsRestored = p.isRestored(t)
		asked.IsUndone = p.Revision.undoes(t.Ref, t.cluster.Cluster)
		asked.Cause = p.causeOf(t)
		asked.IsAwaited = t.isAwaitedByOthers()
		asked.KeepsRecord = t.cluster.isPassive || t.hold.isHandover()
	} else {
		asked.IsAwaited = t.isAwaitedByOthers() || p.opts.Wait > 0 || p.isAwaitedByNeighbours(t)
		asked.FollowsWaves = t.rollout != nil || len(t.containers) > 0 || t.outerNamespace != nil
		asked.WantsHealth = p.wantsHealth(t)
		asked.WantsContent = t.rollout != nil && t.rollout.Soak > 0
		asked.WantsUndo = p.opts.Rollback && !p.opts.LeavesRollback
		asked.HasRun = p.hasRun(t)
		asked.RestartsOthers = len(t.cluster.restarts.usersOf[t]) > 0 || p.restartsNeighbours(t)
		asked.MayHaveUsers = p.mayHaveUnknownUsers(t)
		asked.Changes = p.changesFor(t)
		asked.Share = p.shareOf(t)
		if asked.WantsHealth {
			asked.Capacity = t.capacity
		}
	}

	switch {
	case w.Op == work.Check:
		asked.Seen = t.result.Object
	case w.Op == work.Place:
		asked.WasDone = t.wasDone
		asked.HoldsRepair = t.retry.holdsRepair(now)
		asked.OuterNamespace = t.namespaceToAwait()
		p.setGate(t, &asked, now)
	case w.Op == work.Remove && t.cluster.isPassive:
		asked.Gate = decide.Wait{Reason: outcome.WaveWaiting}
	case w.Op == work.Remove:
		p.setGate(t, &asked, now)
	}
	return asked
}

// setGate gives a task its gate. If that is open, its cluster counts as in flight from here on.
func (p *Planner) setGate(t *task, asked *work.Task, now time.Time) {
	b := p.blockOf(t, now)
	asked.Gate = p.waitOf(t, b, now)
	t.triedExemption = b.kind == byRolloutUnlessExempt
	if t.triedExemption {
		asked.Exemption = p.exemptionOf(t)
	}
	if b.kind != unblocked || t.participant == nil {
		return
	}
	t.participant.permit.use()
	if t.rollout.IsPaced() {
		t.participant.setTurn(turnStarted)
		p.touch(t.rollout)
	}
}

func (p *Planner) wantsHealth(t *task) bool {
	isAwaited := p.opts.Wait > 0 || t.rollout != nil || t.mayMove() || t.cluster.restarts.involves(t)
	return p.opts.ReportsHealth || isAwaited || t.cluster.order.Needed.Has(t.Ref)
}

func (p *Planner) causeOf(t *task) decide.Cause {
	switch {
	case t.Input == nil:
		return decide.Pruning
	case p.Revision.Policy.Deleting:
		return decide.Deletion
	}
	return decide.Deselection
}

// source lets an old list serve only a first look, and a write, which the server checks.
func (t *task) source(hasNewLists bool) work.Source {
	switch {
	case t.need == dueLive:
		return work.LiveReading
	case t.phase == unseen || t.phase == gated || hasNewLists:
		return work.AnyReading
	}
	return work.NewReading
}

// namespaceToAwait returns the Namespace outside the input whose own rollout may hold it back here, or nil.
func (t *task) namespaceToAwait() *federate.Resource {
	if t.outerNamespace == nil {
		return nil
	}
	if t.outerRules.IsPaced() || t.outerRules.Waves.Of(t.cluster.Cluster) > 0 {
		return t.outerNamespace
	}
	return nil
}
