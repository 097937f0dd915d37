package plan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// This file moves replicas. No cluster gives any up while the others have too few ready.

// split is the copies of an object whose replicas are divided.
type split struct {
	// noted is what each copy's note has of the whole.
	noted marker.Share
	// placed and deselected are in order of cluster. The sets have places in placed.
	placed, deselected []*task
	// short can be seen, and have less than their share ready. keeping have more than their share.
	short, unreachable, keeping bitset
	// inReach adds up the shares of the copies that are not unreachable.
	inReach int32
}

// share is a task's place in its split.
type share struct {
	*task
	index int
}

func newSplit(total int32, schedule map[string]int32, down sets.Set[string]) *split {
	s := &split{noted: marker.Share{Total: total}}
	for name := range down {
		if replicas, isScheduled := schedule[name]; isScheduled {
			s.noted.Absent += replicas
			s.noted.HasAbsent = true
		}
	}
	return s
}

func (s *split) add(t *task) {
	switch t.purpose {
	case toPlace:
		t.cluster.shares = append(t.cluster.shares, share{t, len(s.placed)})
		s.short.put(len(s.placed), t.target.Share > 0)
		s.placed = append(s.placed, t)
		s.inReach += t.target.Share
	case toRemove:
		s.deselected = append(s.deselected, t)
	}
}

// recountShares brings a cluster's splits up to date, and has those copies go on that may now give replicas up.
func (p *Planner) recountShares(c *cluster) {
	for _, t := range c.shares {
		s := t.split
		// The others may have become ready during its step.
		p.shrinkIfFree(t.task)
		if t.isGated() && s.short.has(t.index) {
			p.shrinkAllIfFree(s)
		}
		shown, _ := p.shows(t.task)
		isUnreachable := shown.has(unreachable) && t.target.Share > 0
		isShort := !isUnreachable && !t.servesShare()
		isKeeping := t.isKeeping()
		isSame := isUnreachable == s.unreachable.has(t.index) && isShort == s.short.has(t.index) && isKeeping == s.keeping.has(t.index)
		if isSame {
			continue
		}
		if s.unreachable.has(t.index) {
			s.inReach += t.target.Share
		}
		if isUnreachable {
			s.inReach -= t.target.Share
		}
		s.unreachable.put(t.index, isUnreachable)
		s.short.put(t.index, isShort)
		s.keeping.put(t.index, isKeeping)
		p.news.StatusChanged = p.news.StatusChanged || s.keeping.count > 0
		p.release(s)
	}
}

// servesShare reports whether a copy has its share ready or, if it is retained, as much of it as its autoscaler wants.
func (t *task) servesShare() bool {
	wanted := t.target.Share
	if inside.Of(t.Input).RetainsShare() && t.evidence.isCurrent && t.replicas.desired > 0 {
		wanted = min(wanted, t.replicas.desired)
	}
	isServed := t.serving >= wanted && t.need != doubted
	return wanted == 0 || isServed
}

// release has the copies placed again that keep more than they need to, and wakes those that may leave.
func (p *Planner) release(s *split) {
	if s.short.count > 1 {
		return
	}
	p.shrinkAllIfFree(s)
	for _, t := range s.deselected {
		if t.phase == gated {
			p.wake(t.cluster)
		}
	}
}

func (p *Planner) shrinkAllIfFree(s *split) {
	for i := range s.keeping.all() {
		p.shrinkIfFree(s.placed[i])
	}
}

func (p *Planner) shrinkIfFree(t *task) {
	if t.isKeeping() && !t.isRunning && p.mayShrink(t) {
		t.reopen()
		p.wake(t.cluster)
	}
}

// isKeeping reports whether a current copy has replicas beyond its share.
func (t *task) isKeeping() bool {
	return t.phase != unseen && t.result.Reason == outcome.ReplicasWaiting
}

// mayShrink reports whether a copy keeps more replicas than it has to. One that is retained gets its share or nothing.
func (p *Planner) mayShrink(t *task) bool {
	if inside.Of(t.Input).RetainsShare() {
		return p.keepOf(t) <= t.target.Share
	}
	return p.keepOf(t) < t.kept
}

// shortBeside returns another copy that has less than its share ready, or nil.
func (s *split) shortBeside(t *task) *task {
	for i := range s.short.all() {
		if s.placed[i] != t {
			return s.placed[i]
		}
	}
	return nil
}

// keepOf returns how many of its replicas a copy has to keep. It stands in for those that are out of reach.
func (p *Planner) keepOf(t *task) int32 {
	s := t.split
	// A rollback could not wait for the replicas that it brings back.
	mayBeRolledBack := p.stage != removing || p.willRollBack
	switch {
	case p.opts.ShowsEnd:
		return 0
	case t.holdsUpGainer():
		return max(t.serving, t.target.Share)
	case mayBeRolledBack, s.shortBeside(t) != nil:
		return s.noted.Total
	}
	return t.target.Share + max(s.noted.Total-s.inReach, 0)
}

// holdsUpGainer reports whether replicas that are not ready keep a rollout from the cluster that is to take them over.
func (t *task) holdsUpGainer() bool {
	if t.purpose != toPlace || t.kept == 0 || t.serving >= t.kept || t.evidence.why == "" {
		return false
	}
	for i := range t.split.short.all() {
		if gainer := t.split.placed[i]; gainer != t && gainer.isGated() && gainer.result.Reason == outcome.WaveWaiting {
			return true
		}
	}
	return false
}

func (p *Planner) shareOf(t *task) *decide.Share {
	if t.split == nil {
		return nil
	}
	asked := &decide.Share{Share: t.split.noted, Keep: p.keepOf(t), Kept: t.kept, IsRetained: inside.Of(t.Input).RetainsShare()}
	asked.Replicas = t.target.Share
	return asked
}

// whyKept says what a copy's surplus waits for.
func (p *Planner) whyKept(t *task) string {
	s := t.split
	if short := s.shortBeside(t); short != nil {
		return fmt.Sprintf("until %s has its %d replicas ready", short.cluster.Name, short.target.Share)
	}
	if i := s.unreachable.first(); i >= 0 && s.inReach < s.noted.Total {
		return fmt.Sprintf("until %s can be seen to run its %d replicas", s.placed[i].cluster.Name, s.placed[i].target.Share)
	}
	return "until the rollout has succeeded"
}

// releaseAll is release for every split.
func (p *Planner) releaseAll() {
	for _, o := range p.objects {
		if o.split != nil {
			p.release(o.split)
		}
	}
}
