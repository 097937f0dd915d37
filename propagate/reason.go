package propagate

import "github.com/fedsync/fedsync/propagate/internal/outcome"

// Action is what happened to a copy or, in a plan, what would. Each constant's
// value is its name.
type Action string

// The actions.
const (
	Created   Action = Action(outcome.Created)
	Updated   Action = Action(outcome.Updated)
	Unchanged Action = Action(outcome.Unchanged)
	Deleted   Action = Action(outcome.Deleted)
	// Released means that the copy lost our markers, and stays.
	Released Action = Action(outcome.Released)
	// Skipped means that nothing was done, on purpose.
	Skipped Action = Action(outcome.Skipped)
	Failed  Action = Action(outcome.Failed)
)

// Reason qualifies an Action, and is empty where there is nothing to add. Each
// constant's value is its name without "Reason". Later releases may add more.
type Reason string

// Reasons for a result that needs nothing further.
const (
	// ReasonAdopted: an existing object became our copy.
	ReasonAdopted Reason = Reason(outcome.Adopted)
	// ReasonRecreated: the copy was deleted and created, to change an immutable field.
	ReasonRecreated Reason = Reason(outcome.Recreated)
	// ReasonRestarted: the workload was written only because a ConfigMap or Secret that it uses has changed.
	ReasonRestarted Reason = Reason(outcome.Restarted)
	// ReasonShared: a Namespace or default ServiceAccount that is not ours has
	// what the template declares, and is used as it is.
	ReasonShared Reason = Reason(outcome.Shared)
	// ReasonDeselected: the copy was removed because it is no longer placed there.
	ReasonDeselected Reason = Reason(outcome.Deselected)
	// ReasonPruned: the copy was removed because it has left its set.
	ReasonPruned Reason = Reason(outcome.Pruned)
	// ReasonNotSelected: the object is not placed there, and has no copy there.
	ReasonNotSelected Reason = Reason(outcome.NotSelected)
	// ReasonAbsent: there was nothing to delete.
	ReasonAbsent Reason = Reason(outcome.Absent)
	// ReasonHeld: the placement or the Transform holds the object.
	ReasonHeld Reason = Reason(outcome.Held)
	// ReasonIgnored: the copy is marked fedsync.io/ignore=true or kubefed.io/managed=false.
	ReasonIgnored Reason = Reason(outcome.Ignored)
	// ReasonExpired: a Job with a TTL has succeeded and gone.
	ReasonExpired Reason = Reason(outcome.Expired)
	// ReasonJobFailed: a Job with a TTL has failed and gone, or a hook has failed. Later waves wait.
	ReasonJobFailed Reason = Reason(outcome.JobFailed)
	// ReasonVanished: a Job with a TTL has gone, and nobody saw how it ended. Later waves wait.
	ReasonVanished Reason = Reason(outcome.Vanished)
	// ReasonUnknownCluster: the resource, the call or a record names a cluster that
	// the Dispatcher does not have. See [Dispatcher.Delete] for when that leaves work to do.
	ReasonUnknownCluster Reason = Reason(outcome.UnknownCluster)
)

// Reasons for a result that is no failure, but leaves work to do.
const (
	// ReasonTerminating: a deletion was accepted, and the object has not yet gone.
	ReasonTerminating Reason = Reason(outcome.Terminating)
	// ReasonSuspended: the resource is suspended in this cluster.
	ReasonSuspended Reason = Reason(outcome.Suspended)
	// ReasonRepairBackoff: something keeps changing the copy, so a Fleet waits before it repairs it again.
	ReasonRepairBackoff Reason = Reason(outcome.RepairBackoff)
	// ReasonRemovalLimit: the call would remove more copies from the cluster than allowed,
	// or the removal looks like a slip.
	ReasonRemovalLimit Reason = Reason(outcome.RemovalLimit)
	// ReasonRemovalWaiting: the copy stays until another in its cluster is
	// written, healthy or gone. The message names it.
	ReasonRemovalWaiting Reason = Reason(outcome.RemovalWaiting)
	// ReasonReplicasWaiting: the copy keeps more replicas than its share until other clusters have theirs ready.
	ReasonReplicasWaiting Reason = Reason(outcome.ReplicasWaiting)
	// ReasonWaveWaiting: the rollout has not reached the cluster. An earlier wave is not yet
	// current and healthy, or is soaking, or is the last to go, or it is not this cluster's turn.
	ReasonWaveWaiting Reason = Reason(outcome.WaveWaiting)
	// ReasonDependencyWaiting: a hook, or an object that fedsync.io/after names, is not yet current and
	// healthy in the cluster. Or something that this workload needs has failed there.
	ReasonDependencyWaiting Reason = Reason(outcome.DependencyWaiting)
)

// Reasons after a rollback. A copy that has failed in the rollout stays Failed.
const (
	// ReasonRolledBack: the copy has its earlier content again, or was new and is removed. As a failure, it may also not have recovered.
	ReasonRolledBack Reason = Reason(outcome.RolledBack)
	// ReasonNotRolledBack: the copy still has the revision that has failed. The message or the error says why.
	ReasonNotRolledBack Reason = Reason(outcome.NotRolledBack)
)

// Reasons for a failure.
const (
	// ReasonNotOwned: someone else's object has this name. Delete skips such an
	// object with this reason, and does not fail.
	ReasonNotOwned Reason = Reason(outcome.NotOwned)
	// ReasonRenderFailed: an override or the Transform failed for this cluster.
	ReasonRenderFailed Reason = Reason(outcome.RenderFailed)
	// ReasonUnknownField: the server does not know the fields in Error.Fields.
	ReasonUnknownField Reason = Reason(outcome.UnknownField)
	// ReasonInvalid: the server finds the object invalid.
	ReasonInvalid Reason = Reason(outcome.Invalid)
	// ReasonImmutable: the object is valid, but the copy cannot be changed into it.
	ReasonImmutable Reason = Reason(outcome.Immutable)
	// ReasonMissingDependency: the cluster lacks the object in Error.Missing.
	ReasonMissingDependency Reason = Reason(outcome.MissingDependency)
	// ReasonKindNotServed: the cluster does not serve the kind at this version.
	ReasonKindNotServed Reason = Reason(outcome.KindNotServed)
	// ReasonNotEstablished: a CRD was stored, but its kind is not served.
	ReasonNotEstablished Reason = Reason(outcome.NotEstablished)
	// ReasonForbidden: credentials, permissions, a quota, a policy or a webhook refuse the request.
	ReasonForbidden Reason = Reason(outcome.Forbidden)
	// ReasonConflict: others kept changing the object.
	ReasonConflict Reason = Reason(outcome.Conflict)
	// ReasonThrottled: the server, or the client's own rate limiter, asks for fewer requests.
	ReasonThrottled Reason = Reason(outcome.Throttled)
	// ReasonTimeout: one request timed out in a cluster that answers others. It may have landed.
	ReasonTimeout Reason = Reason(outcome.Timeout)
	// ReasonUnreachable: the cluster does not answer, and may hold a copy.
	ReasonUnreachable Reason = Reason(outcome.Unreachable)
	// ReasonUnhealthy: the copy is current, but did not become healthy within SyncOptions.Wait.
	ReasonUnhealthy Reason = Reason(outcome.Unhealthy)
	// ReasonCancelled: the call's context ended first.
	ReasonCancelled Reason = Reason(outcome.Cancelled)
	// ReasonRequestFailed: any other error, such as a 500.
	ReasonRequestFailed Reason = Reason(outcome.RequestFailed)
)

// Retryable reports whether the same call could do better later, with no change
// to its input or options.
func (r Reason) Retryable() bool { return outcome.Reason(r).RetryAfter() > 0 }
