package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file has someone go first. A workload that runs no Pod in the earlier waves has not been tried by them.

// trial keeps a workload to one cluster beyond the first wave, until it is healthy in any.
// The copies that an override gives other versions of its images have a trial of their own.
type trial struct {
	*object
	// copies are in order of wave, and then of name. The sets have places in it.
	copies []*task
	// waiting have yet to get this revision, as have those in failingWaiting, whose clusters have failed for another cause.
	waiting, failingWaiting bitset
	// trying run Pods of it, and are not known to be healthy. Those in proven are.
	trying, proven bitset

	// pioneer is the copy that may go first, or nil.
	pioneer *task
	// isOpen is set while it is healthy nowhere, and isListed while it is among its rollout's trials.
	isOpen, isListed bool
}

// addTrials gives each workload that follows waves its trial. It comes after the tasks were linked.
func (p *Planner) addTrials() {
	for _, r := range p.rollouts {
		for _, o := range r.objects {
			// The health of a CronJob says nothing about its Pods.
			if len(r.Waves) > 0 && o.Kind != "CronJob" && decide.IsWorkload(o.Input) {
				r.addTrialsOf(o)
			}
		}
	}
}

func (r *rollout) addTrialsOf(o *object) {
	byVariant := map[string]*trial{}
	byVersions := map[string]*trial{}
	for _, w := range r.waves {
		for _, s := range w.participants {
			t := s.cluster.task(o)
			if t == nil || t.purpose != toPlace {
				continue
			}
			if byVariant[t.target.Variant] == nil {
				versions := t.imageVersions()
				byVersions[versions] = cmp.Or(byVersions[versions], &trial{object: o})
				byVariant[t.target.Variant] = byVersions[versions]
			}
			t.trial = byVariant[t.target.Variant]
			t.trialIndex = len(t.trial.copies)
			t.trial.copies = append(t.trial.copies, t)
		}
	}
}

// imageVersions is empty for a copy that cannot be rendered. Its step says why.
func (t *task) imageVersions() string {
	rendered, err := t.Input.Render(t.cluster.Cluster)
	if err != nil {
		return ""
	}
	return decide.ImageVersions(rendered)
}

// lacksCanary reports whether copies wait for each other because none is placed in the first wave.
func (tr *trial) lacksCanary() bool {
	return len(tr.copies) > 1 && tr.copies[0].participant.wave.index > 0
}

// recountTrials brings the trials of a participant's workloads up to date.
func (p *Planner) recountTrials(s *participant) {
	for _, t := range s.tasks {
		if t.trial == nil {
			continue
		}
		tr := t.trial
		wanted := p.setFor(t)
		for _, set := range []*bitset{&tr.waiting, &tr.failingWaiting, &tr.trying, &tr.proven} {
			if set.has(t.trialIndex) != (set == wanted) {
				set.put(t.trialIndex, set == wanted)
				s.rollout.touchTrial(tr)
				p.touch(s.rollout)
			}
		}
	}
}

// setFor returns the set of its trial in which a copy belongs. It is nil for one that can try nothing.
func (p *Planner) setFor(t *task) *bitset {
	tr := t.trial
	shown, why := p.shows(t)
	isOutOfSight := shown.has(notSeen | unreachable)
	switch {
	case isOutOfSight && t.isKnownToFail():
		return &tr.trying
	case t.target.Suspended, shown.has(unreachable), !isOutOfSight && t.evidence.isScaledToZero:
		return nil
	case shown.has(notSeen|outdated) || t.awaitsConfig():
		if t.participant.summary.isFailing() {
			return &tr.failingWaiting
		}
		return &tr.waiting
	case !t.evidence.isCurrent:
		return nil
	case why == "" && !t.isInDoubt():
		return &tr.proven
	}
	return &tr.trying
}

// touchTrial has a trial decided again. Those that are open always are.
func (r *rollout) touchTrial(tr *trial) {
	if !tr.isListed {
		tr.isListed = true
		r.trials = append(r.trials, tr)
	}
}

// decideTrials chooses the pioneers, keeps only the open trials, and reports whether that may let a cluster go on.
func (r *rollout) decideTrials() (isNews bool) {
	r.trials = slices.DeleteFunc(r.trials, func(tr *trial) bool {
		wasOpen := tr.isOpen
		before := tr.pioneer
		tr.isOpen = tr.proven.count == 0 && tr.waiting.count+tr.failingWaiting.count+tr.trying.count > 0
		tr.pioneer = tr.choosePioneer()
		isNews = isNews || tr.isOpen != wasOpen || tr.pioneer != before
		tr.isListed = tr.isOpen
		return !tr.isOpen
	})
	return isNews
}

// choosePioneer returns nil while a cluster has the revision, or has failed with it and gone.
func (tr *trial) choosePioneer() *task {
	switch {
	case !tr.isOpen, tr.trying.count > 0, len(tr.rollout.failures.standIns) > 0:
		return nil
	case tr.pioneer != nil && tr.pioneer.isRunning:
		return tr.pioneer
	case tr.waiting.count > 0:
		return tr.copies[tr.waiting.first()]
	}
	return tr.copies[tr.failingWaiting.first()]
}

// holds reports whether an open trial keeps a copy waiting.
func (tr *trial) holds(t *task) bool {
	if tr.waiting.has(t.trialIndex) || tr.failingWaiting.has(t.trialIndex) {
		return t != tr.pioneer
	}
	// A write that was refused may be tried again, but not beside another cluster's trial.
	wasRefused := t.result.Fault != nil && !t.evidence.isCurrent
	return wasRefused && tr.trying.count > 0
}

// awaitedTrial returns the trial that keeps a cluster waiting, or nil. A turn that was given stands.
func (s *participant) awaitedTrial() *trial {
	if s.wave.index == 0 || s.summary.turn.isHeld() {
		return nil
	}
	for _, tr := range s.rollout.trials {
		if t := s.cluster.task(tr.object); tr.isOpen && t != nil && t.trial == tr && tr.holds(t) {
			return tr
		}
	}
	return nil
}

// noteWrite remembers who went first.
func (tr *trial) noteWrite(t *task, seen *work.Observation) {
	isAlone := t == tr.pioneer && t.participant.wave.index > 0 && len(tr.copies) > 1
	if isAlone && !seen.Repair && !seen.IsScaledToZero {
		tr.wentFirst = t.cluster.Name
	}
}

// whyHeld says what the copies wait for that a trial holds.
func (p *Planner) whyHeld(tr *trial) string {
	first := tr.pioneer
	if tr.trying.count > 0 {
		first = tr.copies[tr.trying.first()]
	}
	if first == nil {
		return fmt.Sprintf("waits, since no earlier wave tries %s, and the cluster that got it first has failed%s", tr.Ref, tr.rollout.failures.advice)
	}
	why := fmt.Sprintf("waits for %s to be healthy in %s, which goes first since no earlier wave tries it", tr.Ref, first.cluster.Name)
	if first.cluster.isPassive && first == tr.pioneer {
		why += ", and is not among the clusters to visit"
	}
	return why
}

// TrialWarnings names the workloads that went to one cluster first. With Options.Retries, it names them only while that lasts.
func (p *Planner) TrialWarnings() (all []string) {
	for _, o := range p.objects {
		if o.wentFirst == "" {
			continue
		}
		isOpen := slices.ContainsFunc(o.rollout.trials, func(tr *trial) bool { return tr.object == o })
		if isOpen || !p.opts.Retries {
			all = append(all, fmt.Sprintf("%s is not tried by an earlier wave, so it goes to %s alone first", o.Ref, o.wentFirst))
		}
	}
	return all
}
