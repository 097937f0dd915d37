package plan

import (
	"fmt"
	"time"

	"github.com/fedsync/fedsync/federate"
)

// Progress is where a rollout stands. Package propagate documents it.
type Progress struct {
	Object                 federate.Ref
	Wave, Waves            int
	Done, Failed, Clusters int
	WaitsFor               string
	Until                  time.Time
	Stopped                bool
}

// Progress returns where each rollout stands that has anything to do.
func (p *Planner) Progress() (all []Progress) {
	for _, r := range p.rollouts {
		if progress := r.progress(); progress != (Progress{}) {
			all = append(all, progress)
		}
	}
	return all
}

// progress is zero for a rollout that has nothing to do, as when all objects have their own.
func (r *rollout) progress() Progress {
	progress := Progress{Object: r.Object, Waves: max(len(r.Waves), 1)}
	var unfinished *wave
	for _, w := range r.waves {
		involved := w.sound.involved + w.failing.involved
		if involved > 0 {
			progress.Waves = max(progress.Waves, w.index+1)
		}
		progress.Clusters += involved
		progress.Done += w.sound.done
		progress.Failed += w.failures()
		isUnfinished := w.sound.unfinished > 0 || !r.tolerates(w)
		if unfinished == nil && isUnfinished {
			unfinished = w
		}
	}
	switch {
	case progress.Clusters == 0:
		return Progress{}
	case unfinished == nil:
		progress.Wave = progress.Waves
	case unfinished.index > r.open:
		open := r.waves[r.open]
		progress.Wave = r.open + 1
		progress.WaitsFor = r.whyShut()
		progress.Stopped = r.isStopped()
		if open.soak.isRunning() {
			progress.Until = open.soak.Since.Add(r.Soak)
		}
	default:
		progress.Wave = unfinished.index + 1
		progress.WaitsFor = "copies have yet to be removed"
		if blocker := r.blocker(unfinished); blocker != nil {
			progress.WaitsFor = blocker.String()
			progress.Until = blocker.until()
			if deferral := blocker.deferral(); deferral != nil {
				progress.WaitsFor = deferral.why
				progress.Until = deferral.until
			}
		}
	}
	return progress
}

// isStopped reports whether StopAfterWave is what keeps the later waves waiting.
func (r *rollout) isStopped() bool {
	open := r.waves[r.open]
	return r.obstacle == "" && r.blocker(open) == nil && r.stopsAfter(open)
}

// whyShut says what the waves after the open one wait for.
func (r *rollout) whyShut() string {
	open := r.waves[r.open]
	blocker := r.blocker(open)
	switch {
	case r.obstacle != "":
		return r.obstacle
	case blocker != nil:
		return waitsForWave(r.open, blocker.String())
	case r.stopsAfter(open):
		return fmt.Sprintf("the rollout stops after wave %d, until that limit is raised", r.StopAfterWave)
	}
	return fmt.Sprintf("waits for wave %d to stay healthy until %s", r.open+1, open.soak.Since.Add(r.Soak).UTC().Format(time.RFC3339))
}

func waitsForWave(index int, where string) string {
	return fmt.Sprintf("waits for wave %d, where %s", index+1, where)
}

// whyNoChange says why the rollout does not let a cluster be changed.
func (p *Planner) whyNoChange(s *participant) string {
	r := s.rollout
	switch {
	case p.refusal() != "":
		return "the revision has been given up: " + p.refusal()
	case s.wave.index > r.open:
		return r.whyShut()
	case p.willRollBack:
		return "the rollout has failed"
	case p.limits.HoldsChanges:
		return "waits for the new plan"
	case s.wave.index > r.usable && r.hasUnknownUsers():
		return r.unknownUsers
	case s.wave.index > r.usable:
		return fmt.Sprintf("waits for wave %d to be looked at again", r.usable+1)
	}
	if tr := s.awaitedTrial(); tr != nil {
		return p.whyHeld(tr)
	}

	if deferral := s.deferral(); deferral != nil {
		return deferral.why
	}
	if p.isReached(s) {
		return "waits for the gate's answer"
	}
	blocker := r.blocker(s.wave)
	if r.isHalted(s.wave) {
		return "waits, since more clusters have failed than are tolerated: " + blocker.String()
	}
	limit, _ := r.limits(s.wave)
	why := fmt.Sprintf("waits for its turn, since only %d of its wave may be changed and not yet healthy", limit)
	if !r.tolerates(s.wave) {
		why += ", and " + blocker.String()
	}
	if s.wave.passiveTurn != "" {
		why += fmt.Sprintf("; %s comes first, and is not among the clusters to visit", s.wave.passiveTurn)
	}
	return why
}

// String names the copy that keeps the later waves waiting, and says what is wrong with it.
func (s *participant) String() string {
	switch cause := s.summary.cause; {
	case cause == nil:
		return s.name + " has failed with this revision, and has since left the wave or the fleet, or runs no replica" + s.rollout.failures.advice
	case cause.Kind == "":
		return s.name + " " + s.summary.why
	default:
		return fmt.Sprintf("%s in %s %s", cause.Ref, s.name, s.summary.why)
	}
}

// until returns when the wait for a participant's cause ends, or zero.
func (s *participant) until() time.Time {
	if cause := s.summary.cause; cause != nil && cause.phase == awaited {
		return cause.deadline
	}
	return time.Time{}
}
