package engine

import (
	"context"
	"fmt"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// block keeps the waves after a task's from starting, unless why is empty.
func (p *pass) block(t *task, why string) {
	if why != "" && t.rollout.awaitedInCall(t.wave) {
		t.rollout.block(decide.NewBlocker(t.wave, p.member.Name, t.Ref, why))
	}
}

// blockUnlessHealthy blocks the later waves unless an outcome shows the new revision, healthy.
func (p *pass) blockUnlessHealthy(ctx context.Context, t *task, result outcome.Outcome) {
	if !t.rollout.awaitedInCall(t.wave) {
		return
	}
	var state health.Result
	if decide.IsCurrent(result) {
		state = p.healthOf(ctx, t, result, p.surroundings)
	}
	p.block(t, decide.WhyPlacementBlocks(result, state))
}

// blockIfUntried blocks the later waves if they would get an object that is held here.
func (p *pass) blockIfUntried(t *task) {
	if t.rollout.awaitedInCall(t.wave) && t.rollout.layout.Waves.PlacesAfter(t.wave, t.resource, p.fleet.Clusters()) {
		p.block(t, "is held by its placement")
	}
}

// writeBlocker says why a task may not change its copy yet, or nothing.
func (p *pass) writeBlocker(ctx context.Context, t *task) string {
	for _, container := range t.containers {
		if p.waitsForWave(ctx, container) {
			return fmt.Sprintf("waits for %s, whose waves have not reached this cluster", container.Ref)
		}
	}
	return p.waveBlocker(ctx, t.rollout, t.wave)
}

// waveBlocker says what keeps a wave from starting, or nothing. The passes of the
// earlier waves have ended by now. Their clusters outside the scope are read here.
func (b *Batch) waveBlocker(ctx context.Context, r *rollout, wave int) string {
	if r.isOpen(wave) {
		return ""
	}
	for earlier := 0; earlier < wave && r.knownBlocker(earlier+1) == ""; earlier++ {
		r.inspections[earlier].Do(func() {
			var outsiders []*pass
			for _, m := range b.fleet.Members() {
				if !b.inScope(m.Name) && r.waveOf(m) == earlier {
					outsiders = append(outsiders, b.passOf(m))
				}
			}
			parallel.Each(len(outsiders), outsiders, func(p *pass) { p.inspectRollout(ctx, r) })
		})
	}
	return r.knownBlocker(wave)
}

// inspectRollout blocks a rollout unless this cluster, which is not written to, has all of it.
func (p *pass) inspectRollout(ctx context.Context, r *rollout) {
	parallel.Each(p.opts.Concurrency, r.objects, func(o *object) {
		switch t := p.newTask(o); t.target.Decision {
		case federate.Hold:
			p.blockIfUntried(&t)
		case federate.Place:
			p.inspectCopy(ctx, &t)
		case federate.Remove:
			if p.opts.Known != nil && p.opts.Known.Others.AwaitsClearance(p.member.Name, t.Ref) {
				p.block(&t, "is deselected, although nobody has asked for its removal")
			}
		}
	})
}

func (p *pass) inspectCopy(ctx context.Context, t *task) {
	if p.opts.Known != nil {
		p.block(t, p.opts.Known.Others.WhyBlocks(p.member.Name, t.Ref))
		return
	}
	planned := p.inspect(ctx, t)
	if planned.Writes() {
		p.block(t, "is not yet at this version")
		return
	}
	p.blockUnlessHealthy(ctx, t, planned)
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
	if t.target.Decision != federate.Place || t.wave == 0 {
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
	if blocker := p.waveBlocker(ctx, t.rollout, t.wave); blocker != "" || t.wave == 0 {
		return blocker
	}
	for _, m := range p.fleet.Members() {
		if wave := t.rollout.waveOf(m); wave < t.wave {
			if why := p.passOf(m).whyNotGone(ctx, t); why != "" {
				return decide.NewBlocker(wave, m.Name, t.Ref, why).Message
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
	if staysHere || removed {
		return ""
	}
	if p.opts.Known != nil {
		return p.opts.Known.Others.WhyNotGone(p.member.Name, later.Ref)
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
	p.block(t, decide.WhyRemovalBlocks(result))
	if result.Reason != outcome.Terminating && (result.Action == outcome.Deleted || result.Action == outcome.Released) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.removed[t.Ref] = true
	}
}
