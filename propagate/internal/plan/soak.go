package plan

import (
	"fmt"
	"time"

	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// A wave that no watch follows is looked at ten times in a soak, within these bounds for the time between looks.
const (
	looksPerSoak      = 10
	shortestSoakPause = 10 * time.Millisecond
	longestSoakPause  = 5 * time.Second
)

// soak is a wave's soak, and how far the proof of its end has got.
type soak struct {
	state.Soak
	// isBeingProven is set once its time is up, and the copies have been asked for that were last seen before.
	isBeingProven bool
}

func (s soak) isRunning() bool { return s.Soak != state.Soak{} && !s.HasEnded }

// followSoak ties a soak to the wave's content, so that the health of an earlier revision counts for nothing.
func (p *Planner) followSoak(r *rollout, w *wave, now time.Time) {
	if r.Soak == 0 || w.index == len(r.Waves) {
		return
	}
	hadEnded := w.soak.HasEnded
	blocker := r.blocker(w)
	switch {
	case blocker != nil && blocker.summary.urgency == onlyUnseen:
	case blocker != nil, w.sound.placed == 0:
		w.soak = soak{}
	case w.soak.Content != w.sound.content, w.writtenAt.After(w.soak.Since):
		w.soak = soak{Soak: state.Soak{Content: w.sound.content, Since: now}}
	}
	p.news.StateChanged = p.news.StateChanged || hadEnded != w.soak.HasEnded
	if p.opts.Watched {
		p.endSoakIfProven(r, w, now)
	}
}

// endSoakIfProven ends a soak once each copy has been seen to be healthy after its time was up.
// A cluster that has just frozen would otherwise pass for a healthy one.
func (p *Planner) endSoakIfProven(r *rollout, w *wave, now time.Time) {
	ends := w.soak.Since.Add(r.Soak)
	if !w.soak.isRunning() || now.Before(ends) || r.blocker(w) != nil {
		return
	}
	if !w.soak.isBeingProven {
		w.soak.isBeingProven = true
		for _, s := range w.participants {
			if s.cluster != nil && !s.isPassedOver() {
				p.lookAgain(s, dueLive, func(t *task) bool { return t.evidence.provenAt.Before(ends) })
			}
		}
	}
	if w.sound.inDoubt == 0 {
		w.soak.HasEnded = true
		p.news.StateChanged = true
	}
}

// lookAgain renews the evidence of those of a participant's placed copies that match.
func (p *Planner) lookAgain(s *participant, how need, matches func(*task) bool) {
	for _, t := range s.tasks {
		if t.purpose == toPlace && matches(t) {
			t.need = max(t.need, how)
			p.wake(s.cluster)
		}
	}
	p.recount(s.cluster)
}

// soakWatch is the watch that the planner keeps by itself during a soak, if it waits and is not told of changes.
type soakWatch struct {
	isOn bool
	// last is the latest wave that it covers, counted from 1, and failures the number that it has seen passed over.
	last, failures int
	// lastStart is the latest time at which the soak may start again. So a flapping copy cannot keep it for ever.
	lastStart time.Time
	lookAt    time.Time
}

// watchSoak starts the soak watch, has the copies looked at, and ends it.
func (p *Planner) watchSoak(r *rollout, now time.Time) {
	if p.opts.Watched || p.opts.Wait == 0 || r.Soak == 0 {
		return
	}
	v := &r.soakWatch
	open := r.waves[r.open]
	pause := min(max(r.Soak/looksPerSoak, shortestSoakPause), longestSoakPause)
	isWanted := r.waitingAfter(r.open) > 0 && r.obstacle == "" && !r.stopsAfter(open) && !p.willRollBack && p.interruption == nil
	isSoaking := open.soak.isRunning() && r.blocker(open) == nil

	hasNewFailure := r.open == v.last-1 && open.failures() > v.failures
	// A relapse that is passed over starts the soak again. That ends with the tolerance.
	isNewSoak := r.open >= v.last || hasNewFailure
	if isWanted && isSoaking && isNewSoak {
		p.endSoakWatch(r)
		*v = soakWatch{isOn: true, last: r.open + 1, failures: open.failures(), lookAt: now.Add(pause)}
		v.lastStart = open.soak.Since.Add(r.Soak + p.opts.Wait)
	}
	if !v.isOn {
		return
	}

	isInTime := isSoaking && open.soak.Since.Before(v.lastStart.Add(pause))
	isHopeless := !isInTime && !r.mayRecover(open)
	if !isWanted || r.open >= v.last || isHopeless {
		p.endSoakWatch(r)
		return
	}
	if now.Before(v.lookAt) {
		return
	}
	v.lookAt = now.Add(pause)
	for _, w := range r.waves[:v.last] {
		for _, s := range w.participants {
			if s.cluster != nil && !s.isPassedOver() {
				s.cluster.reconnects = true
				p.lookAgain(s, due, func(t *task) bool { return t.phase == settled && !t.isRunning })
			}
		}
	}
}

// mayRecover reports whether a wave is held up by nothing worse than a relapse whose time is not up.
func (r *rollout) mayRecover(w *wave) bool {
	blocker := r.blocker(w)
	if blocker == nil || blocker.summary.cause == nil {
		return false
	}
	return blocker.summary.cause.isRelapsing() || blocker.summary.urgency == onlyUnseen
}

func (t *task) isRelapsing() bool { return t.phase == settled && !t.deadline.IsZero() }

// followRelapse gives a copy that is amiss during a soak watch some time to recover.
func (p *Planner) followRelapse(t *task, now time.Time) {
	if t.participant == nil || !t.rollout.soakWatch.isOn {
		return
	}
	if t.evidence.why == "" {
		t.deadline = time.Time{}
		return
	}
	if t.deadline.IsZero() {
		t.deadline = now.Add(p.opts.Wait)
	}
	if t.evidence.marks.has(failed) || !now.Before(t.deadline) || now.After(t.rollout.soakWatch.lastStart) {
		p.failRelapse(t, t.rollout.soakComplaint())
	}
}

// endSoakWatch fails the copies that have not recovered.
func (p *Planner) endSoakWatch(r *rollout) {
	if !r.soakWatch.isOn {
		return
	}
	r.soakWatch.isOn = false
	if p.interruption != nil {
		return
	}
	for _, w := range r.waves[:r.soakWatch.last] {
		for _, s := range w.participants {
			for _, t := range s.tasks {
				if t.isRelapsing() {
					p.failRelapse(t, t.rollout.soakComplaint())
					p.recount(s.cluster)
				}
			}
		}
	}
}

func (r *rollout) soakComplaint() string { return fmt.Sprintf("did not stay healthy for %s", r.Soak) }

func (p *Planner) failRelapse(t *task, complaint string) {
	reason := outcome.Unhealthy
	if t.evidence.marks.has(unreachable) {
		reason = outcome.Unreachable
	}
	fault := outcome.Faultf(reason, "%s: it %s", complaint, t.evidence.why)
	t.blame = blame{}
	t.result = t.result.WithFault(fault)
	t.evidence.marks = t.evidence.marks&^outdated | marksOfFault(fault)
	t.deadline = time.Time{}
	t.need = noNeed
	p.report(t)
}

// Alarm returns when to call Tick, or zero if only a step can bring news.
func (p *Planner) Alarm() (at time.Time) {
	for _, r := range p.rollouts {
		if r.soakWatch.isOn {
			at = earlier(at, r.soakWatch.lookAt)
		}
		for _, w := range r.waves {
			isLookedAt := r.soakWatch.isOn && w.index == r.open
			isFollowed := p.opts.Watched || isLookedAt
			if isFollowed && w.soak.isRunning() && !w.soak.isBeingProven && r.blocker(w) == nil {
				at = earlier(at, w.soak.Since.Add(r.Soak))
			}
		}
	}
	return at
}

// Tick sees to the soaks.
func (p *Planner) Tick(now time.Time) {
	for _, r := range p.rollouts {
		if r.Soak > 0 {
			p.touch(r)
		}
	}
	p.decideTouched(now)
}

// earlier returns the earlier of two times, where zero stands for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
