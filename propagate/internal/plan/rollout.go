package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// freshFor is how long an observation counts as fresh while no watch would show a change.
const freshFor = 10 * time.Second

// rollout is some objects that go through the same waves together.
type rollout struct {
	decide.Rollout
	objects []*object
	// content changes with what is written, and not with where or when.
	content string
	// obstacle keeps the rollout in its first wave, whatever the clusters show.
	obstacle string
	// unknownUsers says why a workload of another bundle cannot try its configuration. Only the first wave is usable then.
	unknownUsers string
	// waves ends with that of the clusters that no selector matches. lastOccupied is the latest with any cluster.
	waves        []*wave
	lastOccupied int

	// open is the latest wave that the evidence lets start, and usable the latest for which that evidence is fresh.
	open, usable int
	// reached is the latest wave that has ever been open.
	reached int
	// hasFailed is set if a wave that is open has more failures than it tolerates.
	hasFailed bool
	// awaitsAll has copies awaited in the waves that are not open too.
	awaitsAll bool

	// trials are those that are open, or have yet to be decided.
	trials []*trial

	failures     failures
	departures   map[*object][]departure
	soakWatch    soakWatch
	confirmation confirmation

	isTouched, hasMoved bool
	// told is the progress of the latest news.
	told Progress
}

// addRollouts sorts the objects into rollouts.
func (p *Planner) addRollouts(s Situation) {
	if !p.followsWaves() || s.Revision.Policy.RollingBack {
		return
	}
	common := s.Revision.Rollout
	if common.HasRules() || p.opts.NeedsVerdict || p.opts.Rollback || p.opts.HasGate {
		p.rollouts = append(p.rollouts, &rollout{Rollout: common})
	}
	for _, o := range p.objects {
		o.rollout = p.commonRollout()
		if o.Input == nil {
			continue
		}
		if own, hasOwn := common.For(o.Input); hasOwn {
			o.rollout = &rollout{Rollout: own}
			p.rollouts = append(p.rollouts, o.rollout)
		}
		if o.rollout != nil {
			o.rollout.objects = append(o.rollout.objects, o)
		}
	}
	for _, r := range p.rollouts {
		p.layOutWaves(r, s.Members)
	}
	for _, o := range p.objects[:len(p.Resources)] {
		p.findContainers(o)
	}
}

// commonRollout returns that of the whole revision, or nil.
func (p *Planner) commonRollout() *rollout {
	if len(p.rollouts) > 0 && p.rollouts[0].Object == (federate.Ref{}) {
		return p.rollouts[0]
	}
	return nil
}

func (p *Planner) layOutWaves(r *rollout, members []federate.Cluster) {
	for i := range len(r.Waves) + 1 {
		r.waves = append(r.waves, &wave{index: i})
	}
	for _, m := range members {
		r.lastOccupied = max(r.lastOccupied, r.Waves.Of(m))
	}
	r.content = contentOf(r.objects)
	if len(r.Waves) == 0 {
		return
	}

	var warnings []string
	r.obstacle, warnings = r.Waves.CheckEmpty(members, r.AllowEmptyWaves)
	p.warn(r.Object, warnings...)
	// A pick that happens to skip the first wave is no mistake, so these have none made.
	unpicked := make([]*federate.Resource, len(r.objects))
	for i, o := range r.objects {
		unpicked[i] = p.Revision.Resources[o.Index]
	}
	if r.obstacle == "" && !r.AllowEmptyWaves {
		r.obstacle = r.Waves.CheckSkipped(unpicked, members)
	}
	if r != p.commonRollout() && r.Waves.SkipsFirst(r.objects[0].Input, members) {
		p.warn(federate.Ref{}, fmt.Sprintf("%s is placed in no cluster of its first wave (%s)", r.Object, r.Waves[0]))
	}
	if len(p.Missing) > 0 {
		r.obstacle = fmt.Sprintf("waits for %s, which may be in an earlier wave: %v", p.Missing[0], ErrAway)
	}
}

// findContainers links an object to the Namespace and CRD whose rollouts it has to wait for.
func (p *Planner) findContainers(o *object) {
	namespace := p.object(federate.Ref{Kind: kinds.Namespace.Kind, Name: o.Namespace})
	// A controller has each object in a bundle of its own, without its Namespace.
	if outer := inside.Of(o.Input).FederatedNamespace(); namespace == nil && outer != nil {
		if rules, hasOwn := (decide.Rollout{}).For(outer); hasOwn {
			o.outerNamespace = outer
			o.outerRules = &rules
		}
	}
	var crd *object
	if kinds.IsCustom(o.GroupKind()) {
		crd = p.object(member.BuiltIn(kinds.CRD, "", o.Resource.GroupResource().String()).Ref)
	}
	for _, container := range []*object{namespace, crd} {
		if container != nil && container.Input != nil && container.rollout != nil && container.rollout != o.rollout {
			o.containers = append(o.containers, container)
		}
	}
}

// participantOf returns a cluster's participant, and adds it if need be. Clusters come in order of name.
func (r *rollout) participantOf(c *cluster) *participant {
	if s := c.participantIn(r); s != nil {
		return s
	}
	s := r.addParticipant(c.Name, r.Waves.Of(c.Cluster))
	s.cluster = c
	c.participants = append(c.participants, s)
	return s
}

func (r *rollout) addParticipant(name string, waveIndex int) *participant {
	w := r.waves[waveIndex]
	s := &participant{name: name, rollout: r, wave: w, index: len(w.participants)}
	w.participants = append(w.participants, s)
	return s
}

// participantIn returns nil if the cluster has no part in a rollout.
func (c *cluster) participantIn(r *rollout) *participant {
	if i := slices.IndexFunc(c.participants, func(s *participant) bool { return s.rollout == r }); i >= 0 {
		return c.participants[i]
	}
	return nil
}

// placesAfter reports whether an object goes to a cluster of a later wave.
func (r *rollout) placesAfter(waveIndex int, o *object, clusters []*cluster) bool {
	return slices.ContainsFunc(clusters, func(c *cluster) bool {
		t := c.task(o)
		return t != nil && t.purpose == toPlace && r.Waves.Of(c.Cluster) > waveIndex
	})
}

// touch has a rollout decided again.
func (p *Planner) touch(r *rollout) {
	if !r.isTouched {
		r.isTouched = true
		p.touched = append(p.touched, r)
	}
}

// decideTouched renews the verdicts that may have changed. One decision can lead to another.
func (p *Planner) decideTouched(now time.Time) {
	for len(p.touched) > 0 {
		r := p.touched[0]
		p.touched = p.touched[1:]
		r.isTouched = false
		p.decide(r, now)
		if !r.hasMoved {
			r.hasMoved = true
			p.moved = append(p.moved, r)
		}
	}
}

// decide says which clusters may be changed now, and wakes those for which that is news. Nothing else paces a rollout.
func (p *Planner) decide(r *rollout, now time.Time) {
	for _, w := range r.waves {
		p.followSoak(r, w, now)
	}

	wasOpen := r.open
	hasLaterChanges := r.waitingAfter(wasOpen) > 0
	r.hasFailed = false
	for _, w := range r.waves {
		r.open = w.index
		if w.index > r.reached {
			r.reached = w.index
			p.reach(w, now)
		}
		r.hasFailed = r.hasFailed || !r.tolerates(w)
		p.endSoakIfProven(r, w, now)
		if r.shutsGate(w) {
			break
		}
	}
	p.confirmIfAdvancing(r, r.open > wasOpen && hasLaterChanges, now)
	r.usable = 0
	for r.usable < r.open && !r.hasUnknownUsers() && r.waves[r.usable].sound.inDoubt == 0 {
		r.usable++
	}

	hasTrialNews := r.decideTrials()
	for _, w := range r.waves {
		if hasTrialNews && w.index > 0 {
			w.wasUsable = false
		}
		isUsable := w.index <= r.usable && !p.limits.HoldsChanges
		if isUsable && r.IsPaced() && w.sound.inDoubt == 0 {
			p.giveTurns(r, w)
		}
		p.wakePermitted(r, w, isUsable)
	}
	p.askForEvidence(r)
	p.watchSoak(r, now)
}

// shutsGate reports whether the waves after w have to wait.
func (r *rollout) shutsGate(w *wave) bool {
	if w.index == len(r.Waves) {
		return false
	}
	return r.obstacle != "" || r.blocker(w) != nil || r.stopsAfter(w) || w.soak.isRunning()
}

func (r *rollout) stopsAfter(w *wave) bool { return r.StopAfterWave == w.index+1 }

// reach starts a wave. What was seen of it before a long wait says little about now, unless a watch has followed it.
func (p *Planner) reach(w *wave, now time.Time) {
	if p.opts.Watched {
		return
	}
	for _, s := range w.participants {
		if s.cluster == nil || s.cluster.isPassive {
			continue
		}
		for _, t := range s.tasks {
			isOld := t.phase != unseen && now.Sub(t.evidence.seenAt) > freshFor
			if t.purpose == toPlace && isOld && !t.isRunning && t.phase != awaited && !t.isReported {
				t.phase = unseen
				s.cluster.reconnects = true
			}
		}
		p.recount(s.cluster)
		p.wake(s.cluster)
	}
}

// giveTurns lets as many of a wave's clusters go on as there is room for.
func (p *Planner) giveTurns(r *rollout, w *wave) {
	if w.inLine.count+w.unwellInLine.count == 0 {
		return
	}
	for r.hasRoom(w) {
		s := w.firstToGo(&w.unwellInLine)
		if s == nil && !r.isHalted(w) {
			s = w.firstToGo(&w.inLine)
		}
		if s == nil {
			return
		}
		s.setTurn(turnGranted)
		p.wake(s.cluster)
		comesFirst := w.passiveTurn == "" || s.name < w.passiveTurn
		if s.cluster.isPassive && comesFirst {
			w.passiveTurn = s.name
		}
	}
}

// hasRoom reports whether one more of a wave's clusters may be in flight.
func (r *rollout) hasRoom(w *wave) bool {
	limit, tolerated := r.limits(w)
	return w.sound.inFlight+max(0, w.failing.inFlight-tolerated) < limit
}

// firstToGo returns the first in a line that waits for no trial, or nil.
func (w *wave) firstToGo(line *bitset) *participant {
	for i := range line.all() {
		if s := w.participants[i]; s.awaitedTrial() == nil {
			return s
		}
	}
	return nil
}

func (s *participant) setTurn(t turn) {
	next := s.summary
	next.turn = t
	s.wave.replace(s, next)
}

// wakePermitted wakes the clusters for which a change in their wave may mean work.
func (p *Planner) wakePermitted(r *rollout, w *wave, isUsable bool) {
	isHalted := r.isHalted(w)
	isNews := !w.wasUsable || isHalted != w.wasHalted
	w.wasUsable = isUsable
	w.wasHalted = isHalted
	if isUsable && isNews {
		for i := range w.permitted.all() {
			p.wake(w.participants[i].cluster)
		}
	}
	// A removal waits for no cluster that is passed over.
	if w.failures() != w.hadFailures {
		w.hadFailures = w.failures()
		for o := range r.departures {
			p.wakeDepartures(o, w.index)
		}
	}
}

// askForEvidence has those copies looked at whose evidence is all that some cluster waits for.
func (p *Planner) askForEvidence(r *rollout) {
	for _, w := range r.waves[:r.open+1] {
		if w.toAsk.count == 0 {
			continue
		}
		blocker := r.blocker(w)
		lacksOnlyEvidence := blocker == nil || blocker.summary.urgency == onlyUnseen
		mayOpen := r.obstacle == "" && lacksOnlyEvidence
		isAwaitedByLater := mayOpen && r.waitingAfter(w.index) > 0
		waitsForEachOther := r.IsPaced() || len(r.trials) > 0
		isAwaitedByOwn := waitsForEachOther && w.waiting > 0
		if !isAwaitedByLater && !isAwaitedByOwn {
			continue
		}
		for i := range w.toAsk.all() {
			p.ask(w.participants[i].tasks)
		}
	}
}

// waitingAfter counts the clusters of the later waves that have a change to make.
func (r *rollout) waitingAfter(waveIndex int) (count int) {
	for _, w := range r.waves[waveIndex+1:] {
		count += w.waiting
	}
	return count
}

// ask makes those of some tasks due that would otherwise get no step.
func (p *Planner) ask(tasks []*task) {
	var asked []*cluster
	for _, t := range tasks {
		if t.purpose != toLeaveAlone && t.needsAsking() {
			t.need = due
			asked = append(asked, t.cluster)
		}
	}
	for _, c := range slices.Compact(asked) {
		p.recount(c)
		p.wake(c)
	}
}

// mayChange reports whether the rollout, and the user's gate, let a cluster be changed now.
func (p *Planner) mayChange(s *participant) bool { return p.isPermitted(s) && p.isReached(s) }

// isReached is mayChange but for the user's gate.
func (p *Planner) isReached(s *participant) bool {
	r := s.rollout
	switch {
	case p.willRollBack, p.limits.HoldsChanges, p.refusal() != "", s.wave.index > r.usable, s.awaitedTrial() != nil:
		return false
	case !r.IsPaced(), s.summary.turn == turnStarted, s.summary.marks.has(broken):
		return true
	case r.failures.standIns[s.name] != nil:
		// Its change may be what lets it show how it fares.
		return true
	}
	isSpared := r.isHalted(s.wave) && !s.summary.marks.has(unwell)
	return s.summary.turn == turnGranted && !isSpared
}
