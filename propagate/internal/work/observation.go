package work

import (
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Report is what came of one step.
type Report struct {
	// Observations has one for each task, in their order.
	Observations []Observation
	// Found has what a Search has found, and Unlisted the kinds that it could not list.
	Found    []member.Address
	Unlisted []Unlisted
	// HasRecords is set by a Search if any copy of the set is on record in this cluster.
	HasRecords bool
	Warnings   []string
	// IsIncomplete is set if a record could not be written.
	IsIncomplete bool
}

// Unlisted is a kind that could not be listed. It is zero if the cluster's kinds are not known.
type Unlisted struct {
	Kind  federate.Ref
	Fault *outcome.Fault
}

// Observation is how one copy stands after a step.
type Observation struct {
	outcome.Outcome
	// Revision is that of the copy, if there is one.
	Revision member.Revision
	Undo     *Undo
	// Found is set, by Find, for a copy of ours that is not being deleted.
	Found *Found
	// Details is nil unless the health was asked for.
	*Details

	// IsOutdated is set if a change or a removal is still to come: it has met the task's gate, or was only looked at.
	IsOutdated bool
	// IsAbsent is set, by Look, if the change would be to create the copy.
	IsAbsent bool
	// IsFromCache is set if the member's cache has answered, and IsInCache if that has this revision now.
	IsFromCache, IsInCache bool
}

// Found is what picks and splits go by.
type Found struct {
	CreatedAt time.Time
	Share     marker.Share
}

// Details is what a wait or a gate needs to know of a copy.
type Details struct {
	// Health is zero unless a copy of ours was seen.
	Health                         decide.Verdict
	DesiredReplicas, ReadyReplicas int32
	Capacity                       *decide.Capacity
	// Serving counts the ready replicas of a copy with a share. Kept is zero unless it keeps that many, which is more than its share.
	Serving, Kept int32
	// MissedDeadline is the copy's now, and MissedBefore what it was before the step's write.
	MissedDeadline, MissedBefore string
	// Content changes when the copy gets another revision. It is zero unless it was asked for.
	Content uint64
	// Change is the latest to the data of an object that restarts others. It may be empty.
	Change string

	// IsScaledToZero is set if the copy's spec asks for no replica, or will once it is current.
	IsScaledToZero bool
	// IsUnjudged is set if something that the health depends on could not be read.
	IsUnjudged bool
}

// Result is how one object stands in one cluster.
type Result struct {
	Cluster string
	Ref     federate.Ref
	// Index is the object's place in the input, or -1.
	Index int
	outcome.Outcome
	Health health.Result
	// Set is the copy's, in a survey.
	Set string
}

// IsUnasked reports whether a result is about a leftover that has turned out to be gone, or someone else's.
func (r Result) IsUnasked() bool {
	isNoCopy := r.Reason == outcome.Absent || r.Reason == outcome.NotOwned
	return r.Index < 0 && isNoCopy
}
