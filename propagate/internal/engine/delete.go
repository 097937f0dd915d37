package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// readRemoval reads a task's copy, and decides on its removal.
func (p *pass) readRemoval(ctx context.Context, r *removal) {
	r.at, r.Ref, r.Cause, r.Suspended, r.History = r.Address, r.Address.Ref, r.cause, r.target.Suspended, p.history(r.task)
	purpose := decide.ToRemove
	if r.Cause == decide.Deselection {
		purpose = decide.ToDeselect
	}
	seen := p.read(ctx, r.at, r.History, purpose)
	p.setLive(ctx, r, seen)
	r.Decision = p.rules.Remove(&r.Removal)
	if seen.cached && !p.rules.TrustsCache(decide.CachedRead{Purpose: purpose, Ref: r.Ref, Object: seen.live, History: r.History}, &r.Decision) {
		p.setLive(ctx, r, p.readLive(ctx, r.at))
		r.Decision = p.rules.Remove(&r.Removal)
	}
}

// setLive puts a reading among a removal's facts.
func (p *pass) setLive(ctx context.Context, r *removal, seen reading) {
	if seen.fault.Is(outcome.KindNotServed) {
		r.at, seen = p.findAtOtherVersion(ctx, r, seen.fault)
		if decide.CountsAsAbsent(&r.Removal, seen.fault) {
			seen.fault = nil
		}
	}
	r.Live, r.ReadFault = seen.live, seen.fault
	if r.Live != nil && r.resource != nil && r.Rendered == nil {
		r.Rendered = p.renderForRemoval(r.resource)
	}
}

// renderForRemoval returns an object only for its keep marker, or nil.
func (p *pass) renderForRemoval(resource *federate.Resource) *unstructured.Unstructured {
	// A broken override must not hide the template's marker.
	for _, cluster := range []federate.Cluster{p.member.Cluster, {}} {
		if rendered, err := resource.Render(cluster); err == nil {
			return rendered
		}
	}
	return nil
}

// findAtOtherVersion reads a copy whose own API version is not served. It gives
// neither a copy nor a fault if the cluster has no such kind at all.
func (p *pass) findAtOtherVersion(ctx context.Context, r *removal, unserved *outcome.Fault) (member.Address, reading) {
	definition, fault := p.client.Definition(ctx, r.at)
	for _, resource := range append([]schema.GroupVersionResource{r.Entry.Resource}, definition.Resources...) {
		if resource.Resource == "" || resource == r.at.Resource {
			continue
		}
		at := member.Address{Ref: r.Ref, Resource: resource}
		if seen := p.readLive(ctx, at); !seen.fault.Is(outcome.KindNotServed) {
			return at, seen
		}
	}
	if fault == nil && r.Recorded {
		fault = definition.Unsure
	}
	switch {
	case fault.Is(outcome.Forbidden):
		fault = outcome.Faultf(outcome.KindNotServed, "%w; looking for its other versions: %w", unserved.Err, fault.Err)
	case fault == nil && definition.Known:
		fault = unserved
	}
	return r.at, reading{fault: fault}
}

// remove carries a removal out. After a conflict it reads and decides again.
func (p *pass) remove(ctx context.Context, r removal) outcome.Outcome {
	for attempt := 1; ; attempt++ {
		result := p.sendRemoval(ctx, &r)
		if !result.Fault.Is(outcome.Conflict) || attempt >= maxAttempts {
			return result
		}
		before := r.Removal
		p.setLive(ctx, &r, p.readLive(ctx, r.at))
		decision, fault := p.rules.RemoveAgain(&before, &r.Removal)
		if fault != nil {
			return outcome.Fail(fault)
		}
		r.Decision = decision
	}
}

func (p *pass) sendRemoval(ctx context.Context, r *removal) outcome.Outcome {
	result := outcome.Outcome{Action: outcome.Deleted, Reason: r.Cause.Reason(), Message: r.Decision.Message, Forget: true}
	var fault *outcome.Fault
	switch release := r.Decision.Op == decide.Release; {
	case !r.Decision.Removes():
		return p.rules.NotRemoved(&r.Removal)
	case release && p.opts.Mode != Write:
		result.Action, result.Before, result.Object = outcome.Released, r.Live, p.rules.Released(r.Live)
	case release:
		result.Action = outcome.Released
		result.Object, fault = p.client.MergePatch(ctx, r.at, p.rules.ReleasePatch(r.Live))
	case p.opts.Mode != Write:
		result.Before = r.Live
	default:
		fault = p.client.Delete(ctx, r.at, r.Live, p.opts.Deletion)
		if fault == nil {
			return p.confirmGone(ctx, r, result)
		}
	}
	if fault != nil {
		return outcome.Fail(fault)
	}
	return result
}

// confirmGone marks a deletion as Terminating unless the copy is seen to have gone.
func (p *pass) confirmGone(ctx context.Context, r *removal, deleted outcome.Outcome) outcome.Outcome {
	if rest, gone := p.hasGone(ctx, r); !gone {
		deleted.Reason, deleted.Object = outcome.Terminating, rest
		deleted.Entry, deleted.Forget = p.rules.UncertainEntry(r.at.Resource, r.Entry), false
	}
	return deleted
}

func (p *pass) hasGone(ctx context.Context, r *removal) (rest *unstructured.Unstructured, gone bool) {
	rest, fault := p.client.Get(ctx, r.at)
	return rest, fault == nil && (rest == nil || rest.GetUID() != r.Live.GetUID())
}
