package status

import (
	"github.com/fedsync/fedsync/propagate"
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
	Pending      Code = "Pending"
	Suspended    Code = "Suspended"
	WaveWaiting  Code = "WaveWaiting"
	RemovalHeld  Code = "RemovalHeld"
	DeletionHeld Code = "DeletionHeld"
)

// waits reports whether the code stands for work still to come, rather than a fault.
func (c Code) waits() bool {
	return c == Pending || c == Suspended || c == WaveWaiting || c == WaitingForRemoval || c == RemovalHeld
}

// maxWarnings bounds the size of a status.
const maxWarnings = 3

// Copy is the state of an object in one cluster.
type Copy struct {
	Cluster
	// Selected is set where the object is placed.
	Selected bool
	// Written is set if this process has written the copy, and so knows its Warnings.
	Written bool
	// Summary is of this copy alone.
	Summary health.Summary
}

// Placed describes the result of placing a copy.
func Placed(result propagate.Result, collectStatus bool) Copy {
	failed, timedOut := UpdateFailed, UpdateTimedOut
	if result.Object == nil {
		failed, timedOut = CreationFailed, CreationTimedOut
	}
	placed := Copy{Cluster: describe(result, failed, timedOut), Selected: true}
	placed.Written = result.Action == propagate.Created || result.Action == propagate.Updated || len(result.Warnings()) > 0
	for _, warning := range result.Warnings()[:min(len(result.Warnings()), maxWarnings)] {
		placed.Warnings = append(placed.Warnings, clip(warning))
	}
	switch {
	case result.Reason == propagate.ReasonIgnored:
		placed.Status, placed.Message = ManagedLabelFalse, result.Detail()
	case result.Reason == propagate.ReasonExpired:
		placed.Health, placed.Summary.Healthy = health.Healthy, 1
	case result.Reason == propagate.ReasonJobFailed:
		placed.Health, placed.HealthMessage = health.Failed, result.Detail()
	case result.Reason == propagate.ReasonVanished:
		placed.HealthMessage = result.Detail()
	case result.Object != nil && result.Reason != propagate.ReasonNotOwned:
		verdict := health.Of(result.Object)
		placed.Health, placed.Summary = verdict.Status, health.Checks(nil).Summarize(result.Object)
		if verdict.Status != health.Healthy {
			placed.HealthMessage = clip(verdict.Message)
		}
		if remote, _ := result.Object.Object["status"].(map[string]any); collectStatus && len(remote) > 0 {
			placed.RemoteStatus = remote
		}
	}
	return placed
}

// Removed describes the result of removing a copy.
func Removed(result propagate.Result) Copy {
	return Copy{Cluster: describe(result, DeletionFailed, DeletionTimedOut)}
}

// describe leaves the action out, so that a restart arrives at the same status.
func describe(result propagate.Result, failed, timedOut Code) Cluster {
	cluster := Cluster{Name: result.Cluster}
	if result.Done() {
		return cluster
	}
	cluster.Message = clip(result.Detail())
	switch result.Reason {
	case propagate.ReasonTerminating:
		cluster.Status = WaitingForRemoval
	case propagate.ReasonSuspended:
		cluster.Status = Suspended
	case propagate.ReasonWaveWaiting:
		cluster.Status = WaveWaiting
	case propagate.ReasonNotOwned:
		cluster.Status = AlreadyExists
	case propagate.ReasonRenderFailed:
		cluster.Status = ApplyOverridesFailed
	case propagate.ReasonUnreachable:
		cluster.Status = ClusterNotReady
	case propagate.ReasonTimeout:
		cluster.Status = timedOut
	default:
		cluster.Status = failed
	}
	return cluster
}
