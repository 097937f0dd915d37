package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file keeps the copies that wait for the revision at the one that they have. It takes two steps: a look
// at each earlier version of them, and then the writes that keptWrites chooses.

// upkeep is that work in one cluster.
type upkeep struct {
	// copies are in the order of the revisions.
	copies []keptCopy
	isDue  bool
	writes []keptCopy
	retry  retry
	// isFilling is set while a cluster that had nothing gets the stable revision.
	isFilling bool
	// written has, in a run that ends, the copies that have had their one write.
	written sets.Set[federate.Ref]
	// leftovers is nil unless the records know the cluster. What it lacks has been seen to go, and is not brought back.
	leftovers sets.Set[federate.Ref]
	// neverCame has the absent copies that only other revisions than the cluster's own place there.
	neverCame sets.Set[federate.Ref]
	failure   string
}

// startAgain may be called on nil.
func (u *upkeep) startAgain() {
	if u != nil {
		u.writes = nil
		u.isDue = true
	}
}

func (u *upkeep) noteWritten(writes []keptCopy) {
	if u.written == nil {
		u.written = sets.New[federate.Ref]()
	}
	for _, kept := range writes {
		u.written.Insert(kept.Ref)
	}
}

// noteSearch may be called on nil.
func (u *upkeep) noteSearch(report *work.Report) {
	if u == nil || !report.HasRecords {
		return
	}
	u.leftovers = sets.New[federate.Ref]()
	for _, at := range report.Found {
		u.leftovers.Insert(at.Ref)
	}
}

// needUpkeep has a cluster's waiting copies looked at, if any earlier revision is known.
func (p *Planner) needUpkeep(c *cluster) {
	if c.upkeep == nil && p.verdict.isStable && !p.Revision.Policy.RollingBack {
		c.upkeep = &upkeep{}
	}
	c.upkeep.startAgain()
}

// followForUpkeep follows a step of the revision itself.
func (p *Planner) followForUpkeep(c *cluster, ended step) {
	hasGated := slices.ContainsFunc(ended.tasks, func(t *task) bool { return t != nil && t.isGated() })
	isFilling := c.upkeep != nil && c.upkeep.isFilling
	if hasGated || isFilling {
		p.needUpkeep(c)
	}
}

func (p *Planner) inheritUpkeep(c, before *cluster, previous *Planner) {
	was := before.upkeep
	isSame := slices.Equal(p.earlier.Revisions, previous.earlier.Revisions) && p.hasStable() == previous.hasStable()
	if was == nil || !isSame {
		p.needUpkeep(c)
		return
	}
	next := *was
	next.copies = nil
	if c.upkeep != nil {
		next.copies = c.upkeep.copies
	}
	isInterrupted := was.writes != nil || before.step.kept != nil
	if isInterrupted {
		next.startAgain()
	}
	c.upkeep = &next
}

// care says how much may be done for a copy with an earlier revision.
type care uint8

const (
	nothing care = iota
	repairs
	// repairsAndFills is for a copy that the rollout has not reached.
	repairsAndFills
)

func (p *Planner) careOf(c *cluster, ref federate.Ref) care {
	t := c.task(p.object(ref))
	switch {
	case t == nil, !t.isGated(), t.target.Suspended, t.hold.isHandover(), t.purpose == toInspect:
		return nothing
	case !p.isUnreached(t):
		return repairs
	}
	return repairsAndFills
}

// isUnreached reports whether the rollout keeps a task waiting, and some placement with it.
func (p *Planner) isUnreached(t *task) bool {
	s := t.participant
	if s == nil || p.mayChange(s) {
		return false
	}
	awaitsFirstAnswer := p.isReached(s) && s.deferral() == nil
	hasGatedPlacement := slices.ContainsFunc(s.tasks, func(t *task) bool { return t.purpose == toPlace && t.isGated() })
	return hasGatedPlacement && !awaitsFirstAnswer
}

// isRestored reports whether a removal's copy belongs to a revision that its cluster is kept at.
func (p *Planner) isRestored(t *task) bool {
	u := t.cluster.upkeep
	if u == nil || t.purpose != toRemove || t.hold != notHeld || !p.isUnreached(t) {
		return false
	}
	hasGone := t.Input == nil && u.leftovers != nil && !u.leftovers.Has(t.Ref)
	if hasGone || u.neverCame.Has(t.Ref) {
		return false
	}
	return slices.ContainsFunc(u.copies, func(kept keptCopy) bool { return kept.Ref == t.Ref })
}

// dueUpkeep returns a step without kept copies if none is due.
func (p *Planner) dueUpkeep(c *cluster, now time.Time) step {
	u := c.upkeep
	if u == nil || p.limits.HoldsChanges || p.willRollBack || p.interruption != nil {
		return step{}
	}
	writes := slices.DeleteFunc(u.writes, func(kept keptCopy) bool { return p.careOf(c, kept.Ref) == nothing })
	u.writes = nil
	if len(writes) > 0 {
		if !p.opts.Retries {
			u.noteWritten(writes)
		}
		return step{op: work.Place, tasks: []*task{}, kept: writes}
	}
	if !u.isDue && !u.retry.isDue(now) {
		return step{}
	}
	u.isDue = false
	if u.retry.isDue(now) {
		u.retry.at = time.Time{}
	}
	looks := p.keptLooks(c)
	if looks == nil {
		u.isFilling = false
		p.noteUpkeepFailure(u, "")
	}
	return step{op: work.Look, tasks: []*task{}, kept: looks}
}

// keptLooks returns the earlier versions of the copies that wait, and of their prerequisites.
func (p *Planner) keptLooks(c *cluster) (looks []keptCopy) {
	if !c.has((*task).isGated) {
		return nil
	}
	all := p.keptCopies(c)
	wanted := sets.New[federate.Ref]()
	for _, kept := range all {
		if p.careOf(c, kept.Ref) != nothing {
			wanted.Insert(kept.Ref).Insert(kept.after...)
		}
	}
	for _, kept := range all {
		if wanted.Has(kept.Ref) {
			looks = append(looks, kept)
		}
	}
	return looks
}

func (p *Planner) handOutUpkeep(c *cluster) *work.Work {
	w := &work.Work{Op: c.step.op, Cluster: c.Cluster, Input: p.Resources, FormerSets: p.formerSets, IsUpkeep: true}
	needed := sets.New[federate.Ref]()
	for _, kept := range p.keptCopies(c) {
		needed.Insert(kept.after...)
	}
	for _, kept := range c.step.kept {
		asked := work.Task{
			Object: kept.AtVersion(kept.target.Version), Target: kept.target, Source: work.NewReading,
			FollowsWaves: true, WasDone: true, IsAwaited: needed.Has(kept.Ref),
			WantsHealth: needed.Has(kept.Ref) || inside.Of(kept.Input).IsSplit(),
		}
		asked.Share = decide.KeptShare(kept.Input, *kept.target, kept.total)
		if kept.write != toMakeWhole {
			asked.Gate = decide.Wait{Reason: outcome.WaveWaiting}
		}
		if kept.write == toFill {
			asked.Exemption = &work.Exemption{MayCreate: true}
			asked.Source = work.LiveReading
		}
		w.Tasks = append(w.Tasks, asked)
	}
	return w
}

func (p *Planner) observeUpkeep(c *cluster, ended step, report *work.Report, now time.Time) {
	c.step.kept = nil
	defer p.changed(c, now)
	u := c.upkeep
	if u == nil {
		return
	}
	if ended.op == work.Look {
		p.chooseKeptWrites(c, ended.kept, report.Observations, now)
		return
	}
	failure := ""
	hasRepaired := false
	for i, kept := range ended.kept {
		seen := &report.Observations[i]
		if seen.Fault != nil && !seen.Fault.Is(outcome.Cancelled) {
			failure = cmp.Or(failure, fmt.Sprintf("%s in %s cannot be restored while it waits: it %s", kept.Ref, c.Name, decide.WhyNotGone(seen.Outcome)))
		}
		if seen.Writes() {
			u.isDue = true
			hasRepaired = hasRepaired || !u.isFilling
			p.followKeptWrite(c, kept, seen.Edit)
		}
	}
	p.noteUpkeepFailure(u, failure)
	switch {
	case !p.opts.Retries:
	case failure != "" || report.IsIncomplete:
		u.retry.later(now)
	default:
		u.retry.attempts = 0
	}
	if hasRepaired {
		u.retry.repairs.Count(now)
	}
}

// followKeptWrite has a run without watches see a restored copy again, and say that it was restored.
func (p *Planner) followKeptWrite(c *cluster, kept keptCopy, edit *outcome.Edit) {
	if p.opts.Watched {
		return
	}
	c.warnings = append(c.warnings, fmt.Sprintf("%s in %s was restored from the history, since the rollout has not reached it", kept.Ref, c.Name))
	t := c.task(p.object(kept.Ref))
	t.result.Edit = t.result.Edit.Then(edit)
	t.phase = unseen
	c.reconnects = true
}

func (p *Planner) noteUpkeepFailure(u *upkeep, failure string) {
	p.news.StatusChanged = p.news.StatusChanged || failure != u.failure
	u.failure = failure
}

// UpkeepWarnings names, for each cluster, a waiting copy that could not be restored.
func (p *Planner) UpkeepWarnings() (all []string) {
	for _, c := range p.clusters {
		if c.upkeep != nil && c.upkeep.failure != "" && c.has((*task).isGated) {
			all = append(all, c.upkeep.failure)
		}
	}
	return all
}
