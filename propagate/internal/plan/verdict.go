package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// This file says how the revision as a whole has fared: whether it is stable, or has failed.

type verdict struct {
	// isStable stays set once the revision has been done and healthy everywhere.
	isStable bool
	// settled counts the clusters whose standing is not unsettled. hasNews is set if any standing has changed.
	settled int
	hasNews bool
	// refusal is that of the user's gate, and failure the one that has led to a rollback.
	refusal, failure string
	// departed has the latest wave of each cluster that has left the fleet during this revision.
	departed map[string]int
}

// standing is how the revision fares in one cluster.
type standing uint8

const (
	unsettled standing = iota
	// vacant has no copy, and is to get none.
	vacant
	well
	failing
	outOfSight
)

func (p *Planner) refusal() string { return cmp.Or(p.limits.Refusal, p.verdict.refusal) }

func (p *Planner) refuse(why string, now time.Time) {
	p.verdict.refusal = cmp.Or(p.verdict.refusal, why)
	p.news.StatusChanged = true
	p.news.MayHaveFailed = true
	if p.stage == placing {
		p.decideOnRollback(now)
	}
}

func (p *Planner) recountStanding(c *cluster) {
	if p.verdict.isStable || !p.opts.ReportsHealth {
		return
	}
	next := p.standingOf(c)
	if next == c.standing {
		return
	}
	if c.standing == unsettled {
		p.verdict.settled++
	}
	if next == unsettled {
		p.verdict.settled--
	}
	c.standing = next
	p.verdict.hasNews = true
}

func (p *Planner) standingOf(c *cluster) standing {
	found := vacant
	isWaiting := false
	for _, t := range c.tasks {
		shown, why := p.shows(t)
		isLeftAlone := t.purpose == toLeaveAlone || t.result.Reason == outcome.Ignored || t.result.Reason == outcome.Held
		switch {
		case shown.has(unreachable):
			return outOfSight
		case shown.has(failed):
			return failing
		case p.looksMistaken(t):
			isWaiting = true
		case isLeftAlone, t.hold != notHeld, t.purpose == toInspect:
		case t.purpose == toPlace && why == "":
			found = well
		case t.purpose == toPlace, t.phase == unseen, t.phase == gated:
			isWaiting = true
		}
	}
	if isWaiting {
		return unsettled
	}
	return found
}

// looksMistaken reports whether a copy is held for what may be a slip in the revision, which no rollback should return to.
func (p *Planner) looksMistaken(t *task) bool {
	// With a state, the limit is only for removals that the revision has not asked for.
	isPastLimit := !p.opts.TrustsState && t.result.Reason == outcome.RemovalLimit
	return isPastLimit || t.hold == placedNowhere || t.hasNoPlacement()
}

// reviewVerdict puts a change of the verdict into the news.
func (p *Planner) reviewVerdict() {
	hasNews := p.verdict.hasNews || len(p.moved) > 0
	p.verdict.hasNews = false
	if !hasNews || !p.opts.Retries || p.verdict.isStable {
		return
	}
	if p.IsStable() {
		p.verdict.isStable = true
		p.news.HasBecomeStable = true
		p.dropEarlier()
	}
	p.news.MayHaveFailed = p.news.MayHaveFailed || slices.ContainsFunc(p.moved, func(r *rollout) bool { return r.blamedWave() != nil })
}

// IsStable reports whether the revision is, or has been, done and healthy everywhere. It needs Options.ReportsHealth.
// A cluster that is down, or whose failure is tolerated, does not count once the rollout has got as far in another.
func (p *Planner) IsStable() bool {
	if p.verdict.isStable {
		return true
	}
	isSettled := p.verdict.settled == len(p.clusters) && len(p.Missing) == 0
	if !isSettled || p.Revision.Policy.Deleting || p.refusal() != "" || p.willRollBack || p.isSoaking() || p.lacksLaterWaves() {
		return false
	}
	hasProof := len(p.Resources) == 0
	for _, c := range p.clusters {
		hasProof = hasProof || c.standing == well
		if c.standing > well && !c.isPassedOver() {
			return false
		}
	}
	return hasProof
}

// lacksLaterWaves reports whether the revision is everywhere only because the clusters that it was kept from are away.
func (p *Planner) lacksLaterWaves() bool {
	lastOccupied := 0
	for _, r := range p.rollouts {
		lastOccupied = max(lastOccupied, r.lastOccupied)
		if r.StopAfterWave > r.lastOccupied && r.StopAfterWave <= len(r.Waves) {
			return true
		}
	}
	for _, wave := range p.verdict.departed {
		if wave > lastOccupied {
			return true
		}
	}
	return false
}

func (p *Planner) inheritVerdict(previous *Planner) {
	p.verdict.refusal = previous.verdict.refusal
	p.verdict.isStable = p.verdict.isStable || previous.verdict.isStable
	if p.verdict.isStable {
		return
	}
	departed := map[string]int{}
	maps.Copy(departed, previous.verdict.departed)
	for _, c := range previous.clusters {
		if c.standing == well || p.cluster(c.Name) != nil {
			continue
		}
		for _, s := range c.participants {
			departed[c.Name] = max(departed[c.Name], s.wave.index)
		}
	}
	maps.DeleteFunc(departed, func(name string, _ int) bool { return p.cluster(name) != nil })
	p.verdict.departed = departed
}

func (p *Planner) isSoaking() bool {
	isRunning := func(w *wave) bool { return w.soak.isRunning() }
	return p.opts.Watched && slices.ContainsFunc(p.rollouts, func(r *rollout) bool { return slices.ContainsFunc(r.waves, isRunning) })
}

// isPassedOver reports whether the revision can do without a cluster that has failed or is down.
func (c *cluster) isPassedOver() bool {
	if len(c.participants) == 0 {
		return c.standing == outOfSight
	}
	for _, s := range c.participants {
		isExcused := c.standing == outOfSight || s.isPassedOver()
		isOvertaken := slices.ContainsFunc(s.rollout.waves[s.wave.index:], func(w *wave) bool { return w.sound.done > 0 })
		if !isExcused || !isOvertaken {
			return false
		}
	}
	return true
}

// blamedWave returns an open wave in which the revision has failed in more clusters than are tolerated, or nil.
func (r *rollout) blamedWave() *wave {
	for _, w := range r.waves[:r.open+1] {
		if _, tolerated := r.limits(w); w.blamed > tolerated {
			return w
		}
	}
	return nil
}

// Failure names the revision's first failure, if it has more than are tolerated. Otherwise it is empty.
// A cluster that is down counts only in a run that rolls back by itself.
func (p *Planner) Failure() (why string, isByGate bool) {
	if p.verdict.refusal != "" || p.verdict.failure != "" {
		return cmp.Or(p.verdict.refusal, p.verdict.failure), p.verdict.refusal != ""
	}
	for _, r := range p.rollouts {
		if w := r.blamedWave(); w != nil {
			i := slices.IndexFunc(w.participants, func(s *participant) bool { return s.summary.marks.has(refuted) })
			return w.participants[i].String(), false
		}
	}
	return "", false
}

// failIfStuck fails a copy that neither becomes healthy nor says that it has failed. A Job has a deadline of its own.
func (p *Planner) failIfStuck(t *task, hasChanged bool, now time.Time) {
	if p.opts.ProgressDeadline == 0 || t.purpose != toPlace || p.verdict.isStable {
		return
	}
	isUnhealthy := t.evidence.isCurrent && t.evidence.why != "" && !decide.RunsOnce(t.Input)
	isRefused := t.result.Fault != nil && !member.IsTransient(t.result.Fault)
	isAmiss := isUnhealthy || isRefused
	if !isAmiss || t.evidence.marks.has(refuted) {
		t.stuckSince = time.Time{}
		return
	}
	if hasChanged || t.stuckSince.IsZero() {
		t.stuckSince = now
	}
	if ends := t.stuckSince.Add(p.opts.ProgressDeadline); now.Before(ends) {
		t.ownRetry().noLaterThan(ends)
		return
	}
	t.evidence.marks |= failed | refuted
	t.evidence.why = fmt.Sprintf("has made no progress for %s, and %s", p.opts.ProgressDeadline, t.evidence.why)
}

// HasPassedOver reports whether a revision that has just become stable is not in every cluster.
func (p *Planner) HasPassedOver() bool {
	return slices.ContainsFunc(p.clusters, func(c *cluster) bool { return c.standing > well })
}
