package engine

import (
	"slices"
	"sync"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/records"
)

// rollout is what one batch has found out about the waves that some of its objects
// follow. A nil rollout has one wave, and blocks nothing.
type rollout struct {
	layout  decide.Layout
	objects []*object
	// inspections has each wave's clusters outside the scope inspected once, when first needed.
	inspections []parallel.Once

	mu      sync.Mutex
	blocker decide.Blocker
}

// prepareWaves gives each object its rollout, and counts the passes that each wave waits for.
func (b *Batch) prepareWaves() {
	if b.opts.followsWaves() {
		b.rollout = b.addRollout(b.opts.Waves, b.opts.AllowEmptyWaves, "")
		for _, o := range b.objects {
			b.assignRollout(o)
		}
		for _, o := range b.objects {
			b.findContainers(o)
		}
		if b.opts.Known != nil && b.rollout != nil && !b.opts.AllowEmptyWaves {
			b.rollout.blockIfSkipped(b.fleet.Clusters())
		}
	}
	last := 0
	for _, r := range b.rollouts {
		last = max(last, r.layout.LastInScope)
	}
	b.waveEnds = make([]sync.WaitGroup, last+1)
	for wave := range last {
		for _, p := range b.scope {
			if p.isAwaited(wave) {
				b.waveEnds[wave].Add(1)
			}
		}
	}
}

// addRollout returns nil if there are no waves. Its warnings start with prefix.
func (b *Batch) addRollout(waves decide.Waves, allowEmpty bool, prefix string) *rollout {
	if len(waves) == 0 {
		return nil
	}
	layout := waves.LayOut(b.fleet.Clusters(), b.inScope)
	blocker, warnings := layout.CheckEmpty(allowEmpty)
	for _, warning := range warnings {
		b.warnf("%s%s", prefix, warning)
	}
	r := &rollout{layout: layout, inspections: make([]parallel.Once, len(waves)), blocker: blocker}
	b.rollouts = append(b.rollouts, r)
	return r
}

func (b *Batch) assignRollout(o *object) {
	o.rollout = b.rollout
	if own := decide.Waves(o.resource.Waves()); len(own) > 0 {
		o.rollout = b.addRollout(own, b.opts.AllowEmptyWaves || o.resource.AllowsEmptyWaves(), o.String()+": ")
		if own.SkipsFirst(o.resource, b.fleet.Clusters()) {
			b.warnf("%s is placed in no cluster of its first wave (%s)", o.Ref, own[0])
		}
	}
	if o.rollout != nil {
		o.rollout.objects = append(o.rollout.objects, o)
	}
}

func (r *rollout) blockIfSkipped(fleet []federate.Cluster) {
	resources := make([]*federate.Resource, len(r.objects))
	for i, o := range r.objects {
		resources[i] = o.resource
	}
	if blocker := r.layout.Waves.CheckSkipped(resources, fleet); blocker.Message != "" {
		r.block(blocker)
	}
}

// findContainers links an object to the Namespace and CRD whose waves it has to wait for.
func (b *Batch) findContainers(o *object) {
	namespace := b.byRef[federate.Ref{Kind: kinds.Namespace.Kind, Name: o.Namespace}]
	// A controller syncs each object in a call of its own, without its Namespace.
	if outside := o.resource.FederatedNamespace(); namespace == nil && outside != nil && len(outside.Waves()) > 0 {
		namespace = &object{
			Address: addressOf(outside), resource: outside, record: &records.Record{},
			rollout: &rollout{layout: decide.Layout{Waves: outside.Waves()}},
		}
	}
	var crd *object
	if _, builtIn := kinds.Lookup(o.GroupKind()); !builtIn {
		crd = b.byRef[member.BuiltIn(kinds.CRD, "", o.Resource.GroupResource().String()).Ref]
	}
	for _, container := range []*object{namespace, crd} {
		if container != nil && container.rollout != nil && container.rollout != o.rollout {
			o.containers = append(o.containers, container)
		}
	}
}

// isAwaited reports whether another pass waits for this one to end a wave.
func (p *pass) isAwaited(wave int) bool {
	return slices.ContainsFunc(p.rollouts, func(r *rollout) bool { return r.awaitedInCall(wave) && r.waveOf(p.member) == wave })
}

// endWave waits for the passes that decide whether the next wave may start, and for no others.
func (p *pass) endWave(wave int) {
	if p.isAwaited(wave) {
		p.waveEnds[wave].Done()
	}
	p.waveEnds[wave].Wait()
}

func (r *rollout) waveOf(m *member.Member) int {
	if r == nil {
		return 0
	}
	return r.layout.Waves.Of(m.Cluster)
}

func (r *rollout) awaitedInCall(wave int) bool { return r != nil && r.layout.AwaitedInCall(wave) }

func (r *rollout) awaited(wave int) bool { return r != nil && r.layout.Awaited(wave) }

// isOpen reports whether a wave may start, with no need to look at any further cluster.
func (r *rollout) isOpen(wave int) bool {
	return r == nil || !r.layout.NeedsInspection(wave) && r.knownBlocker(wave) == ""
}

// knownBlocker says what has been found so far to keep a wave from starting, or nothing.
func (r *rollout) knownBlocker(wave int) string {
	if r == nil {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.blocker.For(wave)
}

func (r *rollout) block(blocker decide.Blocker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blocker = r.blocker.Or(blocker)
}
