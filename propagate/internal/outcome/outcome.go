// Package outcome is the vocabulary that the engine's layers share. Package
// propagate documents each action and reason.
package outcome

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/version"
)

// Actions.
const (
	Created   = "Created"
	Updated   = "Updated"
	Unchanged = "Unchanged"
	Deleted   = "Deleted"
	Released  = "Released"
	Skipped   = "Skipped"
	Failed    = "Failed"
)

// Reasons.
const (
	Adopted    = "Adopted"
	Recreated  = "Recreated"
	Shared     = "Shared"
	Deselected = "Deselected"
	Pruned     = "Pruned"

	NotSelected    = "NotSelected"
	Absent         = "Absent"
	Held           = "Held"
	Ignored        = "Ignored"
	Expired        = "Expired"
	JobFailed      = "JobFailed"
	Vanished       = "Vanished"
	UnknownCluster = "UnknownCluster"

	Terminating    = "Terminating"
	Suspended      = "Suspended"
	RemovalLimit   = "RemovalLimit"
	RemovalWaiting = "RemovalWaiting"
	WaveWaiting    = "WaveWaiting"

	NotOwned          = "NotOwned"
	RenderFailed      = "RenderFailed"
	UnknownField      = "UnknownField"
	Invalid           = "Invalid"
	Immutable         = "Immutable"
	MissingDependency = "MissingDependency"
	KindNotServed     = "KindNotServed"
	NotEstablished    = "NotEstablished"
	Forbidden         = "Forbidden"
	Conflict          = "Conflict"
	Throttled         = "Throttled"
	Timeout           = "Timeout"
	Unreachable       = "Unreachable"
	Unhealthy         = "Unhealthy"
	Cancelled         = "Cancelled"
	RequestFailed     = "RequestFailed"
)

// Fault is a classified failure.
type Fault struct {
	Reason  string
	Fields  []string
	Missing federate.Ref
	Err     error
}

// Is reports whether f is a fault for the given reason. A nil f is none.
func (f *Fault) Is(reason string) bool { return f != nil && f.Reason == reason }

// Outcome is what one step did, or would do.
type Outcome struct {
	Action   string
	Reason   string
	Message  string
	Fault    *Fault
	Warnings []string
	// Object is the member's object afterwards. Before is set in a plan, and
	// for a copy that was deleted to be recreated.
	Object, Before *unstructured.Unstructured
	Unverified     bool
	// Repair is set if the step was to restore a revision that the cluster already had.
	Repair bool
	// Entry, if not nil, replaces the record's entry. Forget removes it.
	Entry  *version.Entry
	Forget bool
}

// Fail returns the outcome of a fault.
func Fail(fault *Fault) Outcome { return Outcome{Action: Failed, Reason: fault.Reason, Fault: fault} }

// Skip returns the outcome of doing nothing on purpose.
func Skip(reason, message string) Outcome {
	return Outcome{Action: Skipped, Reason: reason, Message: message}
}
