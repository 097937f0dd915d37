package engine

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// readRemoval reads a task's copy, and decides on its removal.
func (a *applier) readRemoval(ctx context.Context, r *removal) {
	r.at = r.Address
	r.Ref = r.Address.Ref
	r.Cause = r.task.Cause
	r.UndoesRevision = r.IsUndone
	r.Suspended = r.Target.Suspended
	r.History = a.history(r.task)
	purpose := decide.ToRemove
	if r.Cause == decide.Deselection {
		purpose = decide.ToDeselect
	}
	seen := a.read(ctx, r.task, r.at, r.History, purpose)
	a.setLive(ctx, r, seen)
	r.Decision = a.rules.Remove(&r.Removal)
	if seen.cached && !a.rules.TrustsCache(decide.CachedRead{Purpose: purpose, Ref: r.Ref, Object: seen.live, History: r.History}, &r.Decision) {
		a.setLive(ctx, r, a.readLive(ctx, r.at))
		r.Decision = a.rules.Remove(&r.Removal)
	}
}

// hasNoCopy is for a removal that may not read. Otherwise an object that could never be written could never be dropped.
func (a *applier) hasNoCopy(ctx context.Context, r *removal) bool {
	if !a.Member.Covers(r.at.Namespace) {
		isNamed := a.Options.Deleting && r.Input != nil && r.Input.Target(a.work.Cluster).Decision == federate.Place
		return !r.Recorded && !isNamed
	}
	if a.Options.Impersonate == "" || a.Member.Cache == nil {
		return false
	}
	cached, err := a.Member.Cache.Get(ctx, r.at.Resource, r.at.Namespace, r.at.Name)
	isCached := cached != nil && marker.Label(cached.Object, marker.Set) == a.rules.Set
	if err != nil || isCached {
		return false
	}
	// The cache may not have seen a copy that was written just now.
	return r.Entry.UID == "" || a.isUnlistedForCache(ctx, r.at)
}

// isUnlistedForCache asks the server what the cache will come to show, with the rights that the cache has.
func (a *applier) isUnlistedForCache(ctx context.Context, at member.Address) bool {
	copies, fault := a.Member.NewClient(a.Options.RequestTimeout, false).List(ctx, at, a.Options.Selector().String())
	return fault == nil && !slices.ContainsFunc(copies, func(obj *unstructured.Unstructured) bool { return obj.GetName() == at.Name })
}

// setLive puts a reading among a removal's facts.
func (a *applier) setLive(ctx context.Context, r *removal, seen reading) {
	if seen.fault.Is(outcome.KindNotServed) {
		r.at, seen = a.findAtOtherVersion(ctx, r, seen.fault)
		if decide.CountsAsAbsent(&r.Removal, seen.fault) {
			seen.fault = nil
		}
	}
	if seen.fault.Is(outcome.Forbidden) && a.hasNoCopy(ctx, r) {
		seen.fault = nil
	}
	r.Live = seen.live
	r.ReadFault = seen.fault
	if r.Live != nil && r.Input != nil && r.Rendered == nil {
		r.Rendered = a.renderForRemoval(r.Input)
	}
}

// renderForRemoval returns an object only for its keep marker, or nil.
func (a *applier) renderForRemoval(resource *federate.Resource) *unstructured.Unstructured {
	// A broken override must not hide the template's marker.
	for _, cluster := range []federate.Cluster{a.work.Cluster, {}} {
		if rendered, err := resource.Render(cluster); err == nil {
			return rendered
		}
	}
	return nil
}

// findAtOtherVersion reads a copy whose own API version is not served. It gives
// neither a copy nor a fault if the cluster has no such kind at all.
func (a *applier) findAtOtherVersion(ctx context.Context, r *removal, unserved *outcome.Fault) (member.Address, reading) {
	definition, fault := a.client.Definition(ctx, r.at)
	for _, resource := range append([]schema.GroupVersionResource{r.Entry.Resource}, definition.Resources...) {
		if resource.Resource == "" || resource == r.at.Resource {
			continue
		}
		at := member.Address{Ref: r.Ref, Resource: resource}
		if seen := a.readLive(ctx, at); !seen.fault.Is(outcome.KindNotServed) {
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
func (a *applier) remove(ctx context.Context, r removal) outcome.Outcome {
	for tries := 1; ; tries++ {
		result := a.sendRemoval(ctx, &r)
		if !result.Fault.Is(outcome.Conflict) || tries >= maxAttempts {
			return result
		}
		before := r.Removal
		a.setLive(ctx, &r, a.readLive(ctx, r.at))
		decision, fault := a.rules.RemoveAgain(&before, &r.Removal)
		if fault != nil {
			return outcome.Fail(fault)
		}
		r.Decision = decision
	}
}

func (a *applier) sendRemoval(ctx context.Context, r *removal) outcome.Outcome {
	result := outcome.Outcome{Action: outcome.Deleted, Reason: r.Cause.Reason(), Message: r.Decision.Message, Forget: true}
	var fault *outcome.Fault
	switch release := r.Decision.Op == decide.Release; {
	case !r.Decision.Removes():
		return a.rules.NotRemoved(&r.Removal)
	case release && a.Options.Mode != Write:
		result.Action = outcome.Released
		result.Before = r.Live
		result.Object = a.rules.Released(r.Live)
	case release:
		result.Action = outcome.Released
		result.Object, fault = a.client.MergePatch(ctx, r.at, a.rules.ReleasePatch(r.Live))
		result.Edit = a.editOf(r.Live, result.Object)
	case a.Options.Mode != Write:
		result.Before = r.Live
	default:
		fault = a.client.Delete(ctx, r.at, r.Live, a.Options.Deletion)
		if fault == nil {
			result.Edit = a.editOf(r.Live, nil)
			return a.confirmGone(ctx, r, result)
		}
	}
	if fault != nil {
		return outcome.Fail(fault)
	}
	return result
}

// confirmGone marks a deletion as Terminating unless the copy is seen to have gone.
func (a *applier) confirmGone(ctx context.Context, r *removal, deleted outcome.Outcome) outcome.Outcome {
	if rest, gone := a.hasGone(ctx, r); !gone {
		deleted.Reason = outcome.Terminating
		deleted.Object = rest
		deleted.Entry = a.rules.UncertainEntry(r.at.Resource, r.Entry)
		deleted.Forget = false
	}
	return deleted
}

func (a *applier) hasGone(ctx context.Context, r *removal) (rest *unstructured.Unstructured, gone bool) {
	rest, fault := a.client.Get(ctx, r.at)
	isOtherOrNone := rest == nil || rest.GetUID() != r.Live.GetUID()
	return rest, fault == nil && isOtherOrNone
}
