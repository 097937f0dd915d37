// Package work has the plain values that pass between the planner and the engine:
// what one cluster is to do next, and what came of it.
package work

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/version"
)

// Op is what a step does with each of its tasks.
type Op int

// The operations.
const (
	// Place creates or updates each copy, stage by stage.
	Place Op = iota
	// Look says how each copy stands, and writes nothing.
	Look
	// Check reads again the copies whose health is awaited.
	Check
	// Search lists what may be in the set, and is not in the input. It has no tasks.
	Search
	// Remove takes copies out of the cluster, in a safe order.
	Remove
	// Find says only whether each copy is there, and is ours.
	Find
	// Revert takes updates back, stage by stage.
	Revert
)

// Work is one step in one cluster.
type Work struct {
	Op      Op
	Cluster federate.Cluster
	Tasks   []Task
	// Input has all the resources of the revision.
	Input []*federate.Resource

	// Failed has, for Place, the objects beyond the tasks whose writes have failed here.
	Failed sets.Set[federate.Ref]
	// Staying has, for Remove, the objects of the input that are not to leave this cluster.
	Staying []federate.Ref
	// Recorded has, for Search, the set's records.
	Recorded []version.Record
	// FormerSets has, for each object that other sets have given up, the names of those sets.
	FormerSets map[federate.Ref][]string

	// Reconnects tries the cluster again although an earlier step found it dead, and makes new lists.
	Reconnects bool
	// RollsBack goes by the rules of a rollback, whatever the visit's are.
	RollsBack bool
	// IsUpkeep is set if the tasks are those of earlier revisions.
	IsUpkeep bool
	// KeepsSurroundings judges health by the Namespaces and storage classes that earlier steps have read.
	KeepsSurroundings bool
}

// Object is what clusters share of one object. It is immutable.
type Object struct {
	member.Address
	// Index is its place in the input, if it is there.
	Index int
	// Input has its picks made and its replicas divided. It is nil for an object that has left the input.
	Input *federate.Resource
	Stage kinds.Stage
}

// AtVersion returns the object as a cluster serves it that gets this API version. An empty one changes nothing.
func (o *Object) AtVersion(version string) *Object {
	if version == "" || version == o.Resource.Version {
		return o
	}
	served := *o
	served.Resource.Version = version
	return &served
}

// Source says which readings of a copy will do.
type Source uint8

// The sources.
const (
	// AnyReading may come from a cache, or from a list that an earlier step has made.
	AnyReading Source = iota
	// NewReading may come from a cache that watches.
	NewReading
	// LiveReading comes from the server.
	LiveReading
)

// Task is one object in one step.
type Task struct {
	*Object
	// Target is shared with other tasks, and never nil.
	Target *federate.Target
	// Cause is why the copy goes, for Remove.
	Cause decide.Cause
	// Gate is why the copy may not be changed or removed yet. A repair goes ahead all the same.
	Gate   decide.Wait
	Source Source

	// IsListed is set if the state says that the copy may be there.
	IsListed bool
	// IsOutside has a placement fail, since the member was limited to other namespaces when the state was made.
	IsOutside bool
	// IsAwaited is set if something waits for the copy to be healthy or, in a removal, to go.
	IsAwaited bool
	// FollowsWaves is set if a later step may have to tell a repair from a change.
	FollowsWaves bool
	// WantsHealth, WantsContent and WantsUndo ask for those parts of the observation.
	WantsHealth, WantsContent, WantsUndo bool
	// WasDone makes any write a repair, and HoldsRepair forbids it for now.
	WasDone, HoldsRepair bool
	// HasRun is set for a Job that is not to run again, although its copy has been replaced or removed.
	HasRun bool
	// IsRestored is set for a gated removal whose copy is brought back if it is missing.
	IsRestored bool
	// IsUndone is set for a removal that takes back what a given-up revision has asked for.
	IsUndone bool
	// KeepsRecord leaves the copy's entry as it is.
	KeepsRecord bool
	// RestartsOthers is set for a ConfigMap or Secret whose changes restart a workload.
	// MayHaveUsers is set while such a workload may not be known yet.
	RestartsOthers, MayHaveUsers bool

	// Changes has, for a workload, the latest change to each object that it restarts for.
	Changes map[federate.Ref]string
	// Share is nil unless the object has a replica split.
	Share *decide.Share
	// Capacity is that of the latest observation, or nil.
	Capacity *decide.Capacity
	// Exemption may be nil.
	Exemption *Exemption
	// OuterNamespace, if not nil, is not in the input, and follows waves of its own. The copy waits for its change.
	OuterNamespace *federate.Resource
	// Seen is, for Check, the copy as it was last seen.
	Seen *unstructured.Unstructured
	// Undo is what earlier steps have done to the copy, or nil.
	Undo *Undo
}

// Exemption lets a change pass its gate if it only takes over from a member that has failed.
type Exemption struct {
	// MayCreate allows a new copy.
	MayCreate bool
	// MayScale allows more replicas for a copy that has at least OwnShare.
	MayScale bool
	OwnShare int32
}

// Undo is what it takes to revert a copy. It stays in memory, since it may be a Secret's.
// Before is nil for a new object, and After if the write got no answer.
type Undo struct {
	decide.Undo
	// Past is what was on record before the first write.
	Past decide.History
	// IsNew is set if the cluster has not had the object before, as far as is known.
	IsNew bool
}
