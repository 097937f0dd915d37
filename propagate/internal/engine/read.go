package engine

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// reading is the result of reading one object.
type reading struct {
	// live is nil if there is no such object, or if fault is set.
	live  *unstructured.Unstructured
	fault *outcome.Fault
	// cached is set unless the server itself has just said so.
	cached bool
}

// read asks the cache, and the server if the cache's answer will not do.
func (p *pass) read(ctx context.Context, at member.Address, past decide.History, purpose decide.Purpose) reading {
	if p.cache == nil || p.client.Unusable(ctx) != nil {
		return p.readLive(ctx, at)
	}
	live, err := p.cache.Get(ctx, at.Resource, at.Namespace, at.Name)
	switch {
	case purpose == decide.ToInspect && errors.Is(err, member.ErrSilent):
		return reading{fault: &outcome.Fault{Reason: outcome.Unreachable, Err: err}, cached: true}
	case err == nil && p.opts.TrustsCache(decide.CachedRead{Purpose: purpose, Ref: at.Ref, Object: live, History: past}, nil):
		return reading{live: live, cached: true}
	}
	return p.readLive(ctx, at)
}

func (p *pass) readLive(ctx context.Context, at member.Address) reading {
	live, fault := p.client.Get(ctx, at)
	return reading{live: live, fault: fault}
}

// step is a task, and how to converge it this time.
type step struct {
	*task
	decide.History
	mode    Mode
	purpose decide.Purpose
	// repairOnly turns any write but a repair into a WaveWaiting outcome.
	repairOnly bool
	// predecessor is the copy that was just deleted to be recreated, or nil.
	predecessor *unstructured.Unstructured
}

// newStep returns the step that the options ask for.
func (p *pass) newStep(ctx context.Context, t *task) step {
	if t.GroupKind() == kinds.Job {
		p.awaitJobRecord(ctx, t)
	}
	s := step{task: t, History: p.history(t), mode: p.opts.Mode}
	if s.mode != Write {
		s.purpose = decide.ToPlan
	}
	return s
}

// change is a decision, with all that it was made from.
type change struct {
	step
	reading
	desired  *decide.Desired
	decision decide.Decision
}

// decideOn decides what to do about a copy. If that needs better evidence than a
// cache, it reads the copy from the server and decides again. Where nothing can be
// decided, it returns nil and the step's outcome.
func (p *pass) decideOn(ctx context.Context, s step, seen reading) (*change, outcome.Outcome) {
	if seen.fault != nil {
		return nil, outcome.Fail(seen.fault)
	}
	desired, err := p.desired(ctx, s.task, seen.live)
	if err != nil {
		return nil, notRendered(ctx, err, seen.live)
	}
	awaited := p.opts.Wait > 0 || s.rollout.awaited(s.wave)
	desired = desired.UntilOutcomeIsKnown(awaited, seen.live, s.Entry)
	if seen.live == nil && decide.Expires(desired.Object) && (s.mode == Write || decide.NeedsClusterID(s.Entry)) {
		id, fault := p.client.Identity(ctx)
		if fault != nil {
			return nil, outcome.Fail(fault)
		}
		s.ClusterID = id
	}
	decision := p.opts.Place(desired, seen.live, s.History)
	if seen.cached && !p.opts.TrustsCache(decide.CachedRead{Purpose: s.purpose, Ref: s.Ref, Object: seen.live, History: s.History}, &decision) {
		return p.decideOn(ctx, s, p.readLive(ctx, s.Address))
	}
	return &change{step: s, reading: seen, desired: desired, decision: decision}, outcome.Outcome{}
}

// isUntouched is the fast path of a converged fleet. If nobody needs the object
// itself, its version in the cache shows that there is nothing to do.
func (p *pass) isUntouched(ctx context.Context, s *step) bool {
	needsObject := !p.opts.OmitObjects || p.opts.Transform != nil || p.opts.Wait > 0 || s.rollout != nil
	if needsObject || !s.Recorded || ctx.Err() != nil {
		return false
	}
	desired, err := p.desired(ctx, s.task, nil)
	if err != nil {
		return false
	}
	revision, known := member.CachedRevision(p.cache, s.Address)
	return known && p.opts.Untouched(desired, s.Entry, revision.UID, revision.ResourceVersion)
}
