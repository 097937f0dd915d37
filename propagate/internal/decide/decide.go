// Package decide is the engine's heart: from what is desired, what is live, what
// is on record and a policy, to one operation. It is pure.
package decide

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/managed"
)

// Policy is who we are and what we may do.
type Policy struct {
	Owner string
	// Set, if empty, accepts and keeps the set of any copy of the owner's.
	Set string
	// LeaveSets makes an empty Set accept only the copies that are in none.
	LeaveSets bool

	AdoptUnowned bool
	AdoptAny     bool
	KubeFed      bool
	ServerSide   bool

	// Release replaces every deletion.
	Release bool
	// DeleteContainers allows deleting the Namespaces and CRDs that we created.
	DeleteContainers bool
	// PruneDespiteFailures prunes although the input is not in place.
	PruneDespiteFailures bool
}

// Op is an operation on one object in one cluster.
type Op int

// The operations.
const (
	// Skip does nothing, on purpose.
	Skip Op = iota
	// Keep does nothing, because the copy is as it should be.
	Keep
	// Refuse does nothing, and is a failure.
	Refuse
	Create
	Update
	Delete
	Release
)

// Decision is an operation, and why.
type Decision struct {
	Op      Op
	Reason  string
	Message string
	// Merged is the object as it should be, for Create and Update.
	Merged *unstructured.Unstructured
	// Owners says who wrote the live object, for Update.
	Owners *managed.Owners
	// Drifted is set where an Update is due to the copy, not to the input.
	Drifted bool
	// Repair is set where a Create or Update restores a revision that the cluster
	// already had. No gate holds such a write back.
	Repair bool
	// Rerun is set where an Update takes a new Job.
	Rerun bool
	// OnRecord is set where a Keep needs no new entry.
	OnRecord bool
}
