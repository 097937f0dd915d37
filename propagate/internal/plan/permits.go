package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
)

// This file has the user's own gate. It is asked about a wave, and then about each cluster, when
// nothing else keeps a change waiting. A repair passes every gate, and so raises no question.

const (
	// askAgainAfter is for an answer that names no time.
	askAgainAfter = 5 * time.Second
	// leastPause keeps a time that has passed from making a loop.
	leastPause = time.Second
)

// Question is whether a wave may start or, if it names a cluster, whether that may take the revision.
type Question struct {
	Object federate.Ref
	// Wave counts from 1.
	Wave    int
	Cluster federate.Cluster

	serial int
}

// Answer is the gate's. The zero value waits.
type Answer struct {
	Go, Fail bool
	Why      string
	Until    time.Time
}

type permitState uint8

const (
	unasked permitState = iota
	asked
	deferred
	granted
	// inUse lasts until the cluster has the whole revision.
	inUse
)

// permit is where one question stands.
type permit struct {
	state  permitState
	serial int
	// at is when it was granted or, if it is deferred, when to ask again. Then zero means never.
	at            time.Time
	firstDeferred time.Time
	// why and until are the latest deferral's. They stay while it is asked again.
	why   string
	until time.Time
}

func (t *permit) isGranted() bool { return t.state == granted || t.state == inUse }

func (t *permit) isDue(now time.Time) bool {
	hasRunOut := t.state == deferred && !t.at.IsZero() && !t.at.After(now)
	return t.state == unasked || hasRunOut
}

func (t *permit) use() {
	if t.state == granted {
		t.state = inUse
	}
}

func (p *Planner) isPermitted(s *participant) bool {
	if !p.opts.HasGate {
		return true
	}
	return s.wave.permit.isGranted() && s.permit.isGranted()
}

// nextPermit returns the wave's until that is granted.
func (s *participant) nextPermit() *permit {
	if !s.wave.permit.isGranted() {
		return &s.wave.permit
	}
	return &s.permit
}

// deferral returns the permit that the gate keeps a cluster waiting for, or nil.
func (s *participant) deferral() *permit {
	if next := s.nextPermit(); next.why != "" {
		return next
	}
	return nil
}

// nextQuestion returns when a cluster's gate is asked again, or zero.
func (s *participant) nextQuestion(now time.Time) time.Time {
	if next := s.nextPermit(); next.state == deferred && s.summary.waits && next.at.After(now) {
		return next.at
	}
	return time.Time{}
}

// askGate is for a cluster that has a change to make.
func (p *Planner) askGate(s *participant, now time.Time) {
	mayAsk := p.opts.HasGate && !p.limits.HoldsQuestions && p.interruption == nil
	if !mayAsk || !p.isReached(s) {
		return
	}
	next := s.nextPermit()
	isOwn := next == &s.permit
	switch {
	case next.isDue(now):
		p.questions++
		next.state = asked
		next.serial = p.questions
		question := Question{Object: s.rollout.Object, Wave: s.wave.index + 1, serial: next.serial}
		if isOwn {
			question.Cluster = s.cluster.Cluster
		}
		p.news.Questions = append(p.news.Questions, question)
	case isOwn && next.state == deferred && s.summary.turn == turnGranted:
		// One cluster's closed window must not keep the others waiting.
		s.setTurn(turnDeclined)
		p.touch(s.rollout)
	}
}

// renewPermits takes back those that were not used in time, and puts a cluster back in line that is to be asked about again.
func (p *Planner) renewPermits(c *cluster, now time.Time) {
	for _, s := range c.participants {
		if s.permit.state == granted && now.Sub(s.permit.at) > freshFor {
			s.permit = permit{}
		}
		if s.summary.turn == turnDeclined && s.permit.isDue(now) {
			s.setTurn(noTurn)
			p.touch(s.rollout)
		}
	}
}

// endPermitIfUsedUp has the gate asked again before a later change, and after an outage.
func (s *participant) endPermitIfUsedUp() {
	shown := s.summary.marks
	isUnfinished := shown.has(outdated | notSeen | failed | unwell)
	isOver := shown.has(unreachable) || !isUnfinished
	if s.permit.state == inUse && isOver {
		s.permit = permit{}
	}
}

// Answer takes in the gate's answer to a question about this revision.
func (p *Planner) Answer(q Question, answer Answer, now time.Time) {
	i := slices.IndexFunc(p.rollouts, func(r *rollout) bool { return r.Object == q.Object })
	if i < 0 {
		return
	}
	r := p.rollouts[i]
	w := r.waves[q.Wave-1]
	answered := &w.permit
	concerned := w.participants
	subject := fmt.Sprintf("wave %d", q.Wave)
	if q.Cluster.Name != "" {
		c := p.cluster(q.Cluster.Name)
		if c == nil || c.participantIn(r) == nil {
			return
		}
		concerned = []*participant{c.participantIn(r)}
		answered = &concerned[0].permit
		subject = c.Name
	}
	if answered.state != asked || answered.serial != q.serial {
		return
	}
	wordsBefore := answered.why
	why := cmp.Or(answer.Why, "it gives no reason")
	switch {
	case answer.Fail:
		*answered = permit{state: deferred, why: fmt.Sprintf("the gate has failed it before %s: %s", subject, why)}
		p.refuse(answered.why, now)
	case answer.Go:
		*answered = permit{state: granted, at: now}
	default:
		p.postpone(answered, answer.Until, now)
		answered.why = fmt.Sprintf("the gate holds %s: %s", subject, why)
	}
	isNews := answered.why != wordsBefore
	p.news.StatusChanged = p.news.StatusChanged || isNews
	for _, s := range concerned {
		if s.cluster == nil || !s.summary.waits {
			continue
		}
		if isNews && wordsBefore == "" {
			p.needUpkeep(s.cluster)
		}
		p.wake(s.cluster)
	}
	p.touch(r)
	p.decideTouched(now)
}

// postpone says when to ask again. A run that ends waits for its gate as long as it would for a copy.
func (p *Planner) postpone(t *permit, until, now time.Time) {
	t.state = deferred
	t.until = until
	t.firstDeferred = cmp.Or(t.firstDeferred, now)
	t.at = now.Add(askAgainAfter)
	if !until.IsZero() {
		t.at = now.Add(max(until.Sub(now), leastPause))
	}
	if !p.opts.Retries && t.at.After(t.firstDeferred.Add(p.opts.Wait)) {
		t.at = time.Time{}
	}
}
