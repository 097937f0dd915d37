package status

import (
	"cmp"
	"slices"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/health"
)

// Code says what is wrong in a cluster, or with an object. It is empty if nothing is.
type Code string

// KubeFed's codes.
const (
	CheckClusters          Code = "CheckClusters"
	ComputePlacementFailed Code = "ComputePlacementFailed"
	NamespaceNotFederated  Code = "NamespaceNotFederated"

	ClusterNotReady      Code = "ClusterNotReady"
	AlreadyExists        Code = "AlreadyExists"
	ManagedLabelFalse    Code = "ManagedLabelFalse"
	ApplyOverridesFailed Code = "ApplyOverridesFailed"
	CreationFailed       Code = "CreationFailed"
	CreationTimedOut     Code = "CreationTimedOut"
	UpdateFailed         Code = "UpdateFailed"
	UpdateTimedOut       Code = "UpdateTimedOut"
	DeletionFailed       Code = "DeletionFailed"
	DeletionTimedOut     Code = "DeletionTimedOut"
	WaitingForRemoval    Code = "WaitingForRemoval"
)

// Codes that KubeFed did not have.
const (
	Pending           Code = "Pending"
	RolledBack        Code = "RolledBack"
	Suspended         Code = "Suspended"
	WaveWaiting       Code = "WaveWaiting"
	DependencyWaiting Code = "DependencyWaiting"
	ReplicasWaiting   Code = "ReplicasWaiting"
	RemovalHeld       Code = "RemovalHeld"
	DeletionHeld      Code = "DeletionHeld"
)

// waits reports whether the code stands for work still to come, rather than a fault.
func (c Code) waits() bool {
	return slices.Contains([]Code{Pending, Suspended, WaveWaiting, DependencyWaiting, ReplicasWaiting, WaitingForRemoval, RemovalHeld}, c)
}

// maxWarnings bounds the size of a status.
const maxWarnings = 3

// Copy is the state of an object in one cluster.
type Copy struct {
	Cluster
	// Written is set if this process has written the copy, and so knows its Warnings.
	Written bool
	// Summary is of this copy alone. It is zero where the object is not placed.
	Summary health.Summary
}

// Placed describes the result of placing a copy.
func Placed(result propagate.Result, seen fleet.ClusterStatus) Copy {
	failed, timedOut := UpdateFailed, UpdateTimedOut
	if seen.Health.Status == "" {
		failed, timedOut = CreationFailed, CreationTimedOut
	}
	placed := Copy{Cluster: describe(result, failed, timedOut), Summary: seen.Summary}
	placed.Written = result.Action == propagate.Created || result.Action == propagate.Updated || len(result.Warnings()) > 0
	for _, warning := range result.Warnings()[:min(len(result.Warnings()), maxWarnings)] {
		placed.Warnings = append(placed.Warnings, clip(warning))
	}
	switch {
	case result.Reason == propagate.ReasonIgnored:
		placed.Status, placed.Message = ManagedLabelFalse, result.Detail()
	case result.Reason == propagate.ReasonJobFailed:
		placed.Health, placed.HealthMessage = health.Failed, result.Detail()
	case result.Reason == propagate.ReasonVanished:
		placed.HealthMessage = result.Detail()
	case seen.Health.Status == health.Healthy:
		placed.Health = health.Healthy
	default:
		placed.Health, placed.HealthMessage = seen.Health.Status, clip(seen.Health.Message)
	}
	// A result has its object only where status is collected.
	if result.Object != nil && placed.Health != "" {
		placed.RemoteStatus, _ = result.Object.Object["status"].(map[string]any)
	}
	return placed
}

// Removed describes the result of removing a copy.
func Removed(result propagate.Result) Copy {
	return Copy{Cluster: describe(result, DeletionFailed, DeletionTimedOut)}
}

// describe leaves the action out, so that a restart arrives at the same status.
func describe(result propagate.Result, failed, timedOut Code) Cluster {
	if result.Done() {
		return Cluster{Name: result.Cluster}
	}
	if result.Reason == propagate.ReasonUnreachable {
		return Cluster{Name: result.Cluster, Status: ClusterNotReady, Message: "the cluster is not ready"}
	}
	code := map[propagate.Reason]Code{
		propagate.ReasonTerminating:       WaitingForRemoval,
		propagate.ReasonSuspended:         Suspended,
		propagate.ReasonRepairBackoff:     Suspended,
		propagate.ReasonWaveWaiting:       WaveWaiting,
		propagate.ReasonDependencyWaiting: DependencyWaiting,
		propagate.ReasonReplicasWaiting:   ReplicasWaiting,
		propagate.ReasonNotOwned:          AlreadyExists,
		propagate.ReasonRenderFailed:      ApplyOverridesFailed,
		propagate.ReasonRemovalLimit:      RemovalHeld,
		propagate.ReasonRemovalWaiting:    DeletionHeld,
		propagate.ReasonTimeout:           timedOut,
	}[result.Reason]
	return Cluster{Name: result.Cluster, Status: cmp.Or(code, failed), Message: clip(result.Detail())}
}
