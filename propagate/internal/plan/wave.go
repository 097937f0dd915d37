package plan

import "time"

// participant is one cluster's part in one rollout.
type participant struct {
	name string
	// cluster is nil if the participant only keeps a failure in the wave that its cluster has left.
	cluster *cluster
	rollout *rollout
	wave    *wave
	// index is its place in the wave, which is in order of name.
	index int
	tasks []*task
	// summary is what the wave has counted of it.
	summary summary
	permit  permit
}

// turn is a cluster's permission to be changed, in a wave whose clusters take turns.
type turn uint8

const (
	noTurn turn = iota
	turnGranted
	turnStarted
	// turnDeclined is out of line until the user's gate is asked again.
	turnDeclined
)

func (t turn) isHeld() bool { return t == turnGranted || t == turnStarted }

// summary is what all of a participant's tasks show together.
type summary struct {
	marks marks
	turn  turn
	// cause is the task that keeps the later waves waiting most urgently, if one does.
	cause   *task
	why     string
	urgency urgency
	content uint64

	isInDoubt, needsAsking bool
	// waits is set if it has a change that needs only the rollout's permission.
	waits bool
}

func (s summary) isFailing() bool { return s.marks.has(failed | unreachable) }

// isInvolved is false for a cluster that is not known to have anything to do with the rollout.
func (s summary) isInvolved() bool { return s.marks&^notSeen != 0 }

// wantsTurn reports whether it is next in line.
func (s summary) wantsTurn() bool {
	return s.turn == noTurn && s.marks.has(outdated) && !s.marks.has(broken|unreachable|notSeen)
}

// mayBeInFlight reports whether it takes up room in its wave, unless it is passed over.
func (s summary) mayBeInFlight() bool {
	hasCopy := s.marks.has(placed | leaving)
	switch {
	case s.wantsTurn():
		return false
	case s.marks.has(unreachable):
		// Where nothing was to be written, nothing is in flight.
		return hasCopy
	case s.marks.has(notSeen) && hasCopy:
		return true
	}
	if s.turn == turnDeclined {
		return false
	}
	return s.turn.isHeld() || s.marks.has(broken|failed|unwell)
}

// wave has the counts of one wave's participants.
type wave struct {
	index        int
	participants []*participant

	// causes has, by urgency, the participants that keep the later waves waiting.
	causes [urgencies]bitset
	// inLine want a turn. Those in unwellInLine go first: changing them risks least, and may be their fix.
	inLine, unwellInLine bitset
	// permitted wait for nothing but the wave itself, and toAsk have evidence that nobody is renewing.
	permitted, toAsk bitset
	// sound has the counts of the participants that are not failing, and failing those of the others.
	sound, failing counts
	// refuted counts the participants that are seen to fail with what the others would get.
	refuted int
	// blamed counts those of them whose failure is likely the revision's fault.
	blamed  int
	waiting int
	permit  permit

	soak soak
	// writtenAt is when a copy was last written that no watch follows.
	writtenAt time.Time
	// wasUsable, wasHalted and hadFailures are as they were at the last decision.
	wasUsable, wasHalted bool
	hadFailures          int
	// passiveTurn names a cluster outside the scope that has a turn.
	passiveTurn string
}

type counts struct {
	involved, placed, done, unfinished, inFlight, inDoubt int
	content                                               uint64
}

// replace counts a participant's new summary in place of its old one.
func (w *wave) replace(s *participant, next summary) {
	w.count(s, -1)
	s.summary = next
	w.count(s, +1)
}

// count adds a participant's summary to the wave's, or with -1 takes it out.
func (w *wave) count(s *participant, sign int) {
	sum := s.summary
	tally := func(counter *int, holds bool) {
		if holds {
			*counter += sign
		}
	}
	note := func(set *bitset, holds bool) {
		if holds {
			set.put(s.index, sign > 0)
		}
	}

	c := &w.sound
	if sum.isFailing() {
		c = &w.failing
	}
	isUnfinished := sum.urgency != noCause || sum.marks.has(outdated|unwell|leaving)
	tally(&c.involved, sum.isInvolved())
	tally(&c.placed, sum.marks.has(placed))
	tally(&c.done, sum.isInvolved() && !isUnfinished)
	tally(&c.unfinished, isUnfinished)
	tally(&c.inFlight, sum.mayBeInFlight())
	tally(&c.inDoubt, sum.isInDoubt && sum.urgency == noCause)
	c.content += uint64(sign) * sum.content
	tally(&w.refuted, sum.marks.has(failed|unmended))
	tally(&w.blamed, sum.marks.has(refuted))
	tally(&w.waiting, sum.waits)

	hasTurn := !s.rollout.IsPaced() || sum.turn.isHeld() || sum.marks.has(broken)
	note(&w.causes[sum.urgency], sum.urgency != noCause)
	note(&w.inLine, sum.wantsTurn() && !sum.marks.has(unwell))
	note(&w.unwellInLine, sum.wantsTurn() && sum.marks.has(unwell))
	note(&w.permitted, sum.waits && hasTurn)
	note(&w.toAsk, sum.needsAsking)
}

// failures counts the failed and the unreachable clusters.
func (w *wave) failures() int { return w.failing.involved }

// limits returns how many of a wave's clusters may be in flight, and how many may fail.
func (r *rollout) limits(w *wave) (inFlight, tolerated int) {
	return r.Limits(w.index, w.sound.placed+w.failing.placed)
}

// tolerates reports whether a wave's failures are few enough to be passed over.
func (r *rollout) tolerates(w *wave) bool {
	if w.failures() == 0 {
		return true
	}
	_, tolerated := r.limits(w)
	return w.failures() <= tolerated
}

// isHalted reports whether so many of a wave's clusters have failed that no healthy one is changed any more.
func (r *rollout) isHalted(w *wave) bool {
	if w.refuted == 0 {
		return false
	}
	_, tolerated := r.limits(w)
	return w.refuted > tolerated
}

func (s *participant) isPassedOver() bool {
	return s.summary.isFailing() && s.rollout.tolerates(s.wave)
}

// blocker returns the participant that keeps the later waves waiting most urgently, or nil.
func (r *rollout) blocker(w *wave) *participant {
	highest := hasFailed
	if r.tolerates(w) {
		highest = unhealthy
	}
	for u := highest; u > noCause; u-- {
		if i := w.causes[u].first(); i >= 0 {
			return w.participants[i]
		}
	}
	return nil
}

// recount brings a cluster's participants up to date with its tasks.
func (p *Planner) recount(c *cluster) {
	p.reviewPruning(c)
	p.recountShares(c)
	for _, s := range c.participants {
		next, isHealthy := p.summarize(s)
		hasAllWitnesses := !s.rollout.hasUnknownUsers()
		p.noteFailure(s, next.marks.has(refuted), isHealthy && hasAllWitnesses)
		if next != s.summary {
			s.wave.replace(s, next)
			p.touch(s.rollout)
		}
		p.recountTrials(s)
		s.endPermitIfUsedUp()
	}
	p.recountStanding(c)
}

// summarize also reports whether the participant has placed copies, and all of them are current and healthy.
func (p *Planner) summarize(s *participant) (sum summary, isHealthy bool) {
	isHealthy = true
	for _, t := range s.tasks {
		if t.rollout != s.rollout && t.awaitsOwnWave() {
			continue
		}
		shown, why := p.shows(t)
		if why == "" && t.purpose == toPlace && t.rollout == s.rollout {
			var witnessed marks
			witnessed, why = p.outsideWitness(t)
			shown |= witnessed
		}
		// Otherwise the clusters that answer first would get their turns before the failure is seen again.
		if t.purpose == toPlace && t.phase == unseen && shown.has(notSeen) && t.isKnownToFail() {
			shown |= unmended
		}
		sum.marks |= shown
		if why != "" && urgencyOf(shown) > sum.urgency {
			sum.cause = t
			sum.why = why
			sum.urgency = urgencyOf(shown)
		}
		if t.phase == gated && shown.has(outdated) && !s.cluster.isPassive {
			sum.waits = true
		}
		if t.purpose == toPlace {
			isHealthy = isHealthy && why == ""
			sum.content += t.evidence.content
			sum.isInDoubt = sum.isInDoubt || t.isInDoubt()
			sum.needsAsking = sum.needsAsking || t.needsAsking()
		}
	}
	// A turn lasts until the cluster is healthy. One that was never used is lost with an outage.
	isUnfinished := sum.marks.has(outdated | notSeen | unwell | failed | unreachable)
	isLost := s.summary.turn == turnGranted && sum.marks.has(unreachable)
	if isUnfinished && !isLost {
		sum.turn = s.summary.turn
	}
	return sum, isHealthy && sum.marks.has(placed)
}
