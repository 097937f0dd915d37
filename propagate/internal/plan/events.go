package plan

import (
	"cmp"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file has what a driver tells the planner, beside the observations of its steps.

// ErrAway is the outage of a member that has dropped out of the list, and may yet come back.
var ErrAway = errors.New("it has dropped out of the list of members, and is given up if it stays away")

// Limits are what a driver does not allow for now. Repairs go on.
type Limits struct {
	// HoldsChanges shuts the gates of all rollouts.
	HoldsChanges  bool
	HoldsRemovals bool
	// HoldsFollowers keeps the changes waiting that come after an object of another bundle.
	HoldsFollowers bool
	// HoldsQuestions puts none to the user's gate.
	HoldsQuestions bool
	// Refusal, if not empty, says why the revision has been given up, and shuts the gates of all rollouts.
	Refusal string
}

// SetLimits replaces the limits.
func (p *Planner) SetLimits(limits Limits, now time.Time) {
	if limits == p.limits {
		return
	}
	p.limits = limits
	for _, r := range p.rollouts {
		p.touch(r)
	}
	p.Review(now)
}

// SetOutage says why a cluster cannot be worked on or, with nil, that it can. What was seen
// before an outage is forgotten, except that a copy has gone. A member that is away keeps its results.
func (p *Planner) SetOutage(name string, outage error, now time.Time) {
	c := p.cluster(name)
	if c == nil || (outage == nil && c.outage == nil) {
		return
	}
	wasAway := c.isAway
	outage = cmp.Or(outage, c.misdirection)
	c.outage = outage
	c.isAway = errors.Is(outage, ErrAway)
	isBack := wasAway && outage == nil
	if c.isAway || isBack {
		p.Doubt(name, now)
	} else {
		p.Forget(name, now)
	}
	p.news.StatusChanged = true
}

// Forget drops all that was seen of a cluster, except that a copy has gone.
func (p *Planner) Forget(name string, now time.Time) {
	p.reset(name, now, func(t *task) {
		t.progress = progress{}
		if t.assessment != nil {
			t.assessment = &assessment{}
		}
		p.news.StatusChanged = true
	})
}

// Doubt has every copy in a cluster seen again. Its results stay meanwhile.
func (p *Planner) Doubt(name string, now time.Time) {
	p.reset(name, now, func(t *task) { t.need = max(t.need, due) })
}

// reset gives up a cluster's step, and changes each task that is still open.
func (p *Planner) reset(name string, now time.Time, change func(*task)) {
	c := p.cluster(name)
	if c == nil {
		return
	}
	c.step = step{}
	c.upkeep.startAgain()
	for _, t := range c.tasks {
		t.isRunning = false
		if t.purpose != toLeaveAlone && !t.hasGone() && !t.isUnwritable {
			change(t)
		}
	}
	for _, s := range c.participants {
		s.wave.soak.isBeingProven = false
	}
	p.changed(c, now)
}

// changed draws the consequences of news about one cluster.
func (p *Planner) changed(c *cluster, now time.Time) {
	p.recount(c)
	p.decideTouched(now)
	p.wake(c)
}

// Saw tells of an event for a copy, which now has a revision or, if that is zero, is not
// in the cache.
func (p *Planner) Saw(name string, ref federate.Ref, revision member.Revision, now time.Time) {
	t := p.task(name, ref)
	switch {
	case t == nil, t.purpose == toLeaveAlone, t.hasGone(), t.isUnwritable:
	case t.isRunning:
		latest := revision
		t.event = &latest
		t.need = max(t.need, due)
	case revision != member.Revision{} && revision == t.revision:
		t.retry.noteWatched()
	default:
		t.need = max(t.need, due)
		p.changed(t.cluster, now)
	}
}

// task returns nil if the planner has none for a copy.
func (p *Planner) task(name string, ref federate.Ref) *task {
	if c := p.cluster(name); c != nil {
		return c.task(p.object(ref))
	}
	return nil
}

// AddressOf returns where the copy of a task is served, or false.
func (p *Planner) AddressOf(name string, ref federate.Ref) (member.Address, bool) {
	if t := p.task(name, ref); t != nil {
		return t.served().Address, true
	}
	return member.Address{}, false
}

// served returns a task's object at the API version that its cluster gets.
func (t *task) served() *work.Object { return t.AtVersion(t.target.Version) }

// LostWatches says which kinds no watch follows at present. Call it every few seconds while that lasts.
// Their copies then open no gate without another look, and get one each minute in any case.
func (p *Planner) LostWatches(name string, unwatched sets.Set[schema.GroupVersionResource], now time.Time) {
	c := p.cluster(name)
	if c == nil {
		return
	}
	for _, t := range c.tasks {
		if t.purpose == toLeaveAlone || t.phase == unseen || t.isRunning || t.hasGone() || t.isUnwritable || !unwatched.Has(t.served().Resource) {
			continue
		}
		switch age := now.Sub(t.evidence.seenAt); {
		case age >= recheckInterval:
			t.need = max(t.need, due)
		case age >= freshFor/2 && t.purpose == toPlace:
			t.need = max(t.need, doubted)
		}
	}
	p.changed(c, now)
}

// SawNamespace gives another try to the copies that have waited for a Namespace that someone else has now written.
func (p *Planner) SawNamespace(name, namespace string, now time.Time) {
	c := p.cluster(name)
	if c == nil {
		return
	}
	for _, t := range c.tasks {
		if t.Namespace == namespace && t.phase == settled && AwaitsNamespace(t.result) {
			t.ownRetry().at = now
		}
	}
	p.wake(c)
}

// AwaitsNamespace reports whether the write of a Namespace may change a result.
func AwaitsNamespace(result outcome.Outcome) bool {
	return result.Reason == outcome.MissingDependency || result.Reason == outcome.WaveWaiting
}
