package decide

import (
	"cmp"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// NotWritten returns the outcome of a decision of [Policy.Place] that writes nothing.
// Our entry is forgotten where the object has turned out not to be ours.
func (p Policy) NotWritten(decision Decision, live *unstructured.Unstructured, entry version.Entry) outcome.Outcome {
	result := outcome.Skip(decision.Reason, decision.Message)
	switch decision.Op {
	case Keep:
		result.Action = outcome.Unchanged
		result.Forget = decision.Reason == outcome.Shared && p.Owns(entry)
	case Refuse:
		result = outcome.Fail(&outcome.Fault{Reason: decision.Reason, Err: errors.New(decision.Message)})
		result.Forget = p.Owns(entry)
	}
	result.Object = live
	return result
}

// NotRemoved returns the outcome of a decision of [Policy.Remove] that removes nothing.
func (p Policy) NotRemoved(r *Removal) outcome.Outcome {
	if r.ReadFault != nil {
		return outcome.Fail(r.ReadFault)
	}
	reason := r.Decision.Reason
	isLeftAlone := reason == outcome.Ignored && r.Cause == Deletion
	givenUp := reason == outcome.NotOwned || isLeftAlone
	result := outcome.Skip(reason, r.Decision.Message)
	result.Object = r.Live
	isNoCopy := reason == outcome.Absent || reason == outcome.NotOwned
	if r.Cause == Deselection && isNoCopy {
		result = outcome.Skip(outcome.NotSelected, "")
	}
	endsOwnEntry := givenUp && p.Owns(r.Entry)
	result.Forget = reason == outcome.Absent || endsOwnEntry
	return result
}

// NeedsUncertainEntry reports whether a failed write may have made a copy that is not on record.
func (p Policy) NeedsUncertainEntry(fault *outcome.Fault, entry version.Entry) bool {
	return fault.Is(outcome.Timeout, outcome.Unreachable, outcome.Cancelled, outcome.RequestFailed) && !p.Owns(entry)
}

// UncertainEntry returns an entry that says only that the cluster may have a copy.
func (p Policy) UncertainEntry(resource schema.GroupVersionResource, previous version.Entry) *version.Entry {
	return &version.Entry{Resource: resource, Owner: p.Owner, Set: cmp.Or(p.Set, previous.Set), State: previous.State}
}
