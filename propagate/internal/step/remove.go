package step

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Removal is a decision to remove a copy, or not to. It is made apart from
// being carried out, so that a caller can count first.
type Removal struct {
	decide.Decision
	Live  *unstructured.Unstructured
	Fault *outcome.Fault

	subject Subject
	cause   decide.Cause
}

// Removes reports whether carrying the removal out would write.
func (m *Removal) Removes() bool { return m.Op == decide.Delete || m.Op == decide.Release }

// Consider reads a copy and decides on its removal.
func (r *Runner) Consider(ctx context.Context, subject Subject, cause decide.Cause) *Removal {
	// A miss may hide a foreign object, which deleting its Namespace would take along.
	seen, fault := r.read(ctx, subject, Write, cause == decide.Deselection && !r.Policy.DeleteContainers)
	removal := r.consider(ctx, subject, cause, seen.live, fault)
	// Leaving a copy for good, or waiting for it, takes the server's own word. So
	// does one that is not on record, which we may just have removed.
	if !seen.fresh && seen.live != nil && (!removal.Removes() || !subject.Recorded) {
		seen, fault = r.readLive(ctx, subject)
		removal = r.consider(ctx, subject, cause, seen.live, fault)
	}
	return removal
}

func (r *Runner) consider(ctx context.Context, subject Subject, cause decide.Cause, live *unstructured.Unstructured, fault *outcome.Fault) *Removal {
	if fault.Is(outcome.KindNotServed) {
		subject.Address, live, fault = r.findAtOtherVersion(ctx, subject, fault)
		neverPlaced := cause == decide.Deselection && !subject.Recorded
		if neverPlaced && (fault.Is(outcome.KindNotServed) || fault.Is(outcome.Forbidden)) {
			fault = nil
		}
	}
	removal := &Removal{Live: live, Fault: fault, subject: subject, cause: cause}
	if fault == nil {
		removal.Decision = r.Policy.Remove(subject.Ref, live, cause)
	}
	return removal
}

// findAtOtherVersion reads a copy whose own API version is not served. It gives
// neither a copy nor a fault if the cluster has no such kind at all.
func (r *Runner) findAtOtherVersion(ctx context.Context, subject Subject, unserved *outcome.Fault) (member.Address, *unstructured.Unstructured, *outcome.Fault) {
	definition, fault := r.Client.Definition(ctx, subject.Address)
	for _, resource := range append([]schema.GroupVersionResource{subject.Entry.Resource}, definition.Resources...) {
		if resource.Resource == "" || resource == subject.Resource {
			continue
		}
		at := member.Address{Ref: subject.Ref, Resource: resource}
		if live, fault := r.Client.Get(ctx, at); !fault.Is(outcome.KindNotServed) {
			return at, live, fault
		}
	}
	if fault == nil && subject.Recorded {
		fault = definition.Unsure
	}
	switch {
	case fault.Is(outcome.Forbidden):
		fault = &outcome.Fault{Reason: outcome.KindNotServed, Err: fmt.Errorf("%w; looking for its other versions: %w", unserved.Err, fault.Err)}
	case fault == nil && definition.Known:
		fault = unserved
	}
	return subject.Address, nil, fault
}

// Remove carries a removal out.
func (r *Runner) Remove(ctx context.Context, removal *Removal, mode Mode) outcome.Outcome {
	for attempt := 1; ; attempt++ {
		result := r.removeOnce(ctx, removal, mode)
		if !result.Fault.Is(outcome.Conflict) || attempt >= attempts {
			return result
		}
		seen, fault := r.readLive(ctx, removal.subject)
		next := r.consider(ctx, removal.subject, removal.cause, seen.live, fault)
		if next.Removes() && next.Live.GetUID() != removal.Live.GetUID() {
			return outcome.Fail(&outcome.Fault{Reason: outcome.Conflict, Err: errors.New("was replaced after it was read, and is left alone")})
		}
		// What the caller softened to a release must not turn into a deletion.
		if next.Removes() && removal.Op == decide.Release {
			next.Decision = removal.Decision
		}
		removal = next
	}
}

func (r *Runner) removeOnce(ctx context.Context, removal *Removal, mode Mode) outcome.Outcome {
	subject := removal.subject
	result := outcome.Outcome{Message: removal.Message, Forget: true, Reason: reasonOf(removal.cause)}
	fault := removal.Fault
	switch {
	case fault != nil:
	case removal.Op == decide.Skip:
		return r.left(removal)
	case removal.Op == decide.Release && mode != Write:
		result.Action, result.Before, result.Object = outcome.Released, removal.Live, r.Policy.Released(removal.Live)
	case removal.Op == decide.Release:
		result.Action = outcome.Released
		result.Object, fault = r.Client.MergePatch(ctx, subject.Address, r.Policy.ReleasePatch(removal.Live))
	case mode != Write:
		result.Action, result.Before = outcome.Deleted, removal.Live
	default:
		result.Action = outcome.Deleted
		if fault = r.Client.Delete(ctx, subject.Address, removal.Live, r.Deletion); fault == nil {
			r.confirmGone(ctx, removal, &result)
		}
	}
	if fault != nil {
		return outcome.Fail(fault)
	}
	return result
}

// confirmGone marks a deletion as Terminating unless the copy is seen to have gone.
func (r *Runner) confirmGone(ctx context.Context, removal *Removal, result *outcome.Outcome) {
	if rest, gone := r.hasGone(ctx, removal); !gone {
		result.Reason, result.Object = outcome.Terminating, rest
		result.Entry, result.Forget = r.uncertain(removal.subject), false
	}
}

func (r *Runner) hasGone(ctx context.Context, removal *Removal) (rest *unstructured.Unstructured, gone bool) {
	rest, fault := r.Client.Get(ctx, removal.subject.Address)
	return rest, fault == nil && (rest == nil || rest.GetUID() != removal.Live.GetUID())
}

// Recheck looks again at a copy that was Terminating, and returns its outcome by now.
func (r *Runner) Recheck(ctx context.Context, removal *Removal, terminating outcome.Outcome) outcome.Outcome {
	if _, gone := r.hasGone(ctx, removal); !gone {
		return terminating
	}
	return outcome.Outcome{Action: outcome.Deleted, Reason: reasonOf(removal.cause), Forget: true}
}

func reasonOf(cause decide.Cause) string {
	return map[decide.Cause]string{decide.Deselection: outcome.Deselected, decide.Pruning: outcome.Pruned}[cause]
}

// left is the outcome of a removal that has nothing to write.
func (r *Runner) left(removal *Removal) outcome.Outcome {
	result := outcome.Skip(removal.Reason, removal.Message)
	result.Object = removal.Live
	givenUp := removal.Reason == outcome.NotOwned || removal.Reason == outcome.Ignored && removal.cause == decide.Deletion
	result.Forget = removal.Reason == outcome.Absent || givenUp && r.Policy.Owns(removal.subject.Entry)
	if removal.cause == decide.Deselection && (removal.Reason == outcome.Absent || removal.Reason == outcome.NotOwned) {
		result.Reason, result.Message, result.Object = outcome.NotSelected, "", nil
	}
	return result
}
