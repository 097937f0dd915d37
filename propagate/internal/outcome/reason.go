package outcome

import "time"

// Action is what happened to a copy.
type Action string

// Reason qualifies an Action.
type Reason string

// The actions.
const (
	Created   Action = "Created"
	Updated   Action = "Updated"
	Unchanged Action = "Unchanged"
	Deleted   Action = "Deleted"
	Released  Action = "Released"
	Skipped   Action = "Skipped"
	Failed    Action = "Failed"
)

// The reasons.
const (
	Adopted    Reason = "Adopted"
	Recreated  Reason = "Recreated"
	Restarted  Reason = "Restarted"
	Shared     Reason = "Shared"
	Deselected Reason = "Deselected"
	Pruned     Reason = "Pruned"

	NotSelected    Reason = "NotSelected"
	Absent         Reason = "Absent"
	Held           Reason = "Held"
	Ignored        Reason = "Ignored"
	Expired        Reason = "Expired"
	JobFailed      Reason = "JobFailed"
	Vanished       Reason = "Vanished"
	UnknownCluster Reason = "UnknownCluster"

	Terminating       Reason = "Terminating"
	Suspended         Reason = "Suspended"
	RepairBackoff     Reason = "RepairBackoff"
	RemovalLimit      Reason = "RemovalLimit"
	RemovalWaiting    Reason = "RemovalWaiting"
	ReplicasWaiting   Reason = "ReplicasWaiting"
	WaveWaiting       Reason = "WaveWaiting"
	DependencyWaiting Reason = "DependencyWaiting"

	RolledBack    Reason = "RolledBack"
	NotRolledBack Reason = "NotRolledBack"

	NotOwned          Reason = "NotOwned"
	RenderFailed      Reason = "RenderFailed"
	UnknownField      Reason = "UnknownField"
	Invalid           Reason = "Invalid"
	Immutable         Reason = "Immutable"
	MissingDependency Reason = "MissingDependency"
	KindNotServed     Reason = "KindNotServed"
	NotEstablished    Reason = "NotEstablished"
	Forbidden         Reason = "Forbidden"
	Conflict          Reason = "Conflict"
	Throttled         Reason = "Throttled"
	Timeout           Reason = "Timeout"
	Unreachable       Reason = "Unreachable"
	Unhealthy         Reason = "Unhealthy"
	Cancelled         Reason = "Cancelled"
	RequestFailed     Reason = "RequestFailed"
)

// The delays before a retry.
const (
	RetrySoon   = time.Second
	RetryLater  = 5 * time.Second
	RetryRarely = 30 * time.Second
)

// RetryAfter returns when a retry is worth it, or zero if it never is.
func (r Reason) RetryAfter() time.Duration {
	switch r {
	case Conflict, Terminating, MissingDependency, Cancelled:
		return RetrySoon
	case Throttled, Timeout, Unreachable, RequestFailed, WaveWaiting, DependencyWaiting, RemovalWaiting, ReplicasWaiting, Unhealthy:
		return RetryLater
	case KindNotServed, NotEstablished, Forbidden:
		// Someone has to install or grant something first.
		return RetryRarely
	default:
		return 0
	}
}

// LeavesWork reports whether a result with this reason is unfinished, although it need not be a failure.
func (r Reason) LeavesWork() bool {
	switch r {
	case Terminating, Suspended, RepairBackoff, RemovalLimit, RemovalWaiting, ReplicasWaiting, WaveWaiting, DependencyWaiting, RolledBack, NotRolledBack:
		return true
	default:
		return false
	}
}
