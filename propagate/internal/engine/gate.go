package engine

import (
	"context"
	"fmt"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// writeWait says why a task may not change its copy yet. Tried is the outcome of a try that allowed only repairs.
func (p *pass) writeWait(ctx context.Context, t *task, tried outcome.Outcome) decide.Wait {
	for _, container := range t.containers {
		if p.waitsForWave(ctx, container) {
			return decide.Wait{Reason: outcome.WaveWaiting, Message: fmt.Sprintf("waits for %s, whose waves have not reached this cluster", container.Ref)}
		}
	}
	if !p.takesOver(ctx, t, tried) {
		if blocker := p.rolloutBlocker(ctx, t); blocker != "" {
			return decide.Wait{Reason: outcome.WaveWaiting, Message: blocker}
		}
	}
	for _, ref := range p.order.After[t.Ref] {
		if why := p.whyNotReady(ctx, ref, p.mayHaveWaited(t)); why != "" {
			return decide.WaitForPrerequisite(t.input, p.byRef[ref].input, why)
		}
	}
	return decide.Wait{}
}

// mayHaveWaited reports whether a task's rollout can have kept it for so long that earlier readings are old.
func (p *pass) mayHaveWaited(t *task) bool {
	return p.opts.Wait > 0 && t.rollout != nil && (t.rollout.IsPaced() || t.rollout.Soak > 0)
}

// whyNotReady says why a prerequisite is not current and healthy in this cluster, or nothing.
func (p *pass) whyNotReady(ctx context.Context, ref federate.Ref, looksAgain bool) string {
	t := p.newTask(p.byRef[ref])
	switch own := p.prerequisites[ref]; {
	case t.target.Decision != federate.Place:
		return "is not placed in this cluster; place it here, or take it out of the annotation by an override"
	case own != nil && own.isFinished && (own.sight.Why != "" || !looksAgain):
		return own.sight.Why
	case p.opts.Known != nil:
		return p.opts.Known.Others.WhyBlocks(p.member.Name, ref)
	}
	p.rereading().look(ctx, &t)
	return t.sight.Why
}

// rolloutBlocker says what keeps a task's rollout from changing this cluster, or nothing. The passes
// of the earlier waves have ended by now. It may wait for their soaks, and for this cluster's turn.
func (p *pass) rolloutBlocker(ctx context.Context, t *task) string {
	r := t.rollout
	switch {
	case r.isOpen(t.wave):
		return ""
	case r.board == nil:
		return p.opts.Known.Others.WhyWait(r.Object, p.member.Name)
	}
	p.awaitEarlierWaves(ctx, r, t.wave)
	switch v := r.board.verdict.Load(); {
	case v.Open < t.wave:
		return v.Why
	case p.isDoomed.Load():
		return "the rollout has failed"
	case !r.IsPaced():
		return ""
	}
	p.lookAtOutsiders(ctx, r, t.wave)
	return r.board.awaitTurn(p.member.Name)
}

// awaitEarlierWaves looks at their clusters outside the scope, and waits out their soaks, as far as they are open.
func (b *Batch) awaitEarlierWaves(ctx context.Context, r *rollout, wave int) {
	for earlier := 0; earlier < wave && r.board.verdict.Load().Open >= earlier; earlier++ {
		if v := r.board.verdict.Load(); v.Open == earlier && v.Blocker.IsOnlyUnseen() {
			b.lookAtOutsiders(ctx, r, earlier)
		}
		if r.Soak > 0 && b.opts.Wait > 0 {
			r.board.soaks[earlier].Do(func() { b.awaitSoak(ctx, r, earlier) })
		}
	}
}

// whyHeldBack says why it is already clear that a task's rollout will not change this cluster, or nothing.
func (p *pass) whyHeldBack(t *task) string {
	why := t.rollout.knownBlocker(t.wave)
	if why == "" && t.rollout.isPaced() && t.rollout.board != nil {
		return t.rollout.board.refusal(p.member.Name)
	}
	return why
}

// rememberContainer remembers how a Namespace or CRD was placed, for the objects in it.
func (p *pass) rememberContainer(t *task, result outcome.Outcome) {
	if t.stage == kinds.Containers {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.placedContainers[t.object] = result.Reason
	}
}

// waitsForWave reports whether a Namespace or CRD has a change that is still to come to this cluster.
func (p *pass) waitsForWave(ctx context.Context, container *object) bool {
	t := p.newTask(container)
	if t.target.Decision != federate.Place || t.wave == 0 && !t.rollout.isPaced() {
		return false
	}
	p.mu.Lock()
	reason, placed := p.placedContainers[container]
	p.mu.Unlock()
	if placed {
		return reason == outcome.WaveWaiting
	}
	planned := p.inspect(ctx, &t)
	return planned.Writes() && !planned.Repair
}

// removalBlocker says why a copy may not leave this cluster yet, or nothing. It
// must first have left the clusters of the earlier waves.
func (p *pass) removalBlocker(ctx context.Context, t *task) string {
	if blocker := p.rolloutBlocker(ctx, t); blocker != "" || t.wave == 0 {
		return blocker
	}
	for _, m := range p.fleet.Members() {
		if wave := t.rollout.waveOf(m); wave < t.wave {
			if why := p.passOf(m).whyNotGone(ctx, t); why != "" {
				return decide.WaitsForWave(wave, decide.Sight{Why: why}.Of(m.Name, t.Ref))
			}
		}
	}
	return ""
}

// whyNotGone says that this cluster has yet to remove what a later one's task is to remove, or nothing.
func (p *pass) whyNotGone(ctx context.Context, later *task) string {
	staysHere := later.cause == decide.Deselection && later.resource.Target(p.member.Cluster).Decision != federate.Remove
	p.mu.Lock()
	removed := p.removed[later.Ref]
	p.mu.Unlock()
	switch {
	case staysHere || removed:
		return ""
	case p.opts.Known != nil:
		return p.opts.Known.Others.WhyNotGone(later.rollout.Object, p.member.Name, later.Ref)
	case later.rollout.board.verdict.Load().PassedOver.Has(p.member.Name):
		return ""
	}
	why, _ := p.notGone.Get(later.Ref, func() (string, *outcome.Fault) {
		r := &removal{task: &task{object: later.object, Address: later.Address, cause: later.cause}}
		p.readRemoval(ctx, r)
		return decide.WhyNotGone(&r.Removal), nil
	})
	return why
}

// noteRemoval tells the later waves how a removal ended.
func (p *pass) noteRemoval(t *task, result outcome.Outcome) {
	t.sight = decide.SightOfRemoval(result).Of(p.member.Name, t.Ref)
	if result.Reason != outcome.Terminating && (result.Action == outcome.Deleted || result.Action == outcome.Released) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.removed[t.Ref] = true
	}
}
