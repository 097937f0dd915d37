// Package outcome is the engine's vocabulary: actions, reasons and faults.
// Package propagate documents each action and reason.
package outcome

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/version"
)

// Fault is a classified failure.
type Fault struct {
	Reason Reason
	// Fields are the paths that the server objected to.
	Fields []string
	// Missing is the absent object, for MissingDependency.
	Missing federate.Ref
	Err     error
}

// Faultf returns a fault whose error is formatted as by fmt.Errorf.
func Faultf(reason Reason, format string, args ...any) *Fault {
	return &Fault{Reason: reason, Err: fmt.Errorf(format, args...)}
}

// Is reports whether f has one of the given reasons. A nil f has none.
func (f *Fault) Is(reasons ...Reason) bool { return f != nil && slices.Contains(reasons, f.Reason) }

// Outcome is what happened to one object in one cluster or, in a plan, what would.
type Outcome struct {
	Action   Action
	Reason   Reason
	Message  string
	Fault    *Fault
	Warnings []string
	// Object is the member's object afterwards. Before is set in a plan.
	Object, Before *unstructured.Unstructured
	// Edit is set for a write, if that was asked for.
	Edit *Edit
	// Unverified is set for a planned change that could not be dry-run.
	Unverified bool
	// Repair is set if the write was to restore a revision that the cluster already had.
	Repair bool
	// Forget removes the cluster's entry from the record. Entry, if not nil, replaces it.
	Forget bool
	Entry  *version.Entry
}

// Fail returns the outcome of a fault.
func Fail(fault *Fault) Outcome { return Outcome{Action: Failed, Reason: fault.Reason, Fault: fault} }

// Skip returns the outcome of doing nothing on purpose.
func Skip(reason Reason, message string) Outcome {
	return Outcome{Action: Skipped, Reason: reason, Message: message}
}

// WithFault returns o as a failure. It keeps the object and the entry, since a
// write that was made stays made.
func (o Outcome) WithFault(fault *Fault) Outcome {
	o.Action, o.Reason, o.Message, o.Fault = Failed, fault.Reason, "", fault
	return o
}

// Edit is a copy before a write, and as the server has answered. Either may be nil.
type Edit struct{ Before, After *unstructured.Unstructured }

// Then returns the effect of two edits, either of which may be nil.
func (e *Edit) Then(next *Edit) *Edit {
	if e == nil || next == nil {
		return cmp.Or(e, next)
	}
	both := &Edit{Before: e.Before, After: next.After}
	if e.After != nil && next.After != nil {
		// What a controller has reported between the two is no change of ours.
		both.After = next.After.DeepCopy()
		delete(both.After.Object, "status")
		if status, hasStatus := e.After.Object["status"]; hasStatus {
			both.After.Object["status"] = status
		}
	}
	return both
}

// Writes reports whether the copy was created or updated or, in a plan, would be.
func (o Outcome) Writes() bool { return o.Action == Created || o.Action == Updated }

// IsDone reports whether nothing is left to do for the copy.
func (o Outcome) IsDone() bool { return o.Action != Failed && !o.Reason.LeavesWork() }

// AfterRollback returns what is said of a copy after a rollback. A failure stays one, since it may be its cause.
func (o Outcome) AfterRollback(reason Reason, message string) Outcome {
	if o.Fault != nil {
		return o.WithFault(&Fault{Reason: reason, Fields: o.Fault.Fields, Err: fmt.Errorf("%s; in the rollout: %w", message, o.Fault.Err)})
	}
	o.Reason = reason
	o.Message = message
	return o
}
