// Package decide has the engine's rules: whose a copy is, what to write, what may
// be removed and when, what opens a gate, and when a cache is good enough. It is
// pure: it makes no request, reads no clock and changes no argument.
package decide

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Policy is who we are and what we may do.
type Policy struct {
	// TakesBackShared marks a Namespace again that we released, although it could be shared as
	// it is. A driver that watches needs that, since its cache shows only marked copies.
	TakesBackShared bool

	// Impersonate is the user who makes the requests, or empty for the member's own.
	Impersonate string

	Owner string
	// Set is empty for the copies that are in none.
	Set string
	// AnySet makes an empty Set accept all of the owner's copies. It is for reading.
	AnySet bool

	// FormerSets has, for each object that other sets have given up, the names of those sets.
	FormerSets map[federate.Ref][]string

	AdoptUnowned bool
	AdoptAny     bool
	KubeFed      bool
	ServerSide   bool
	// Recreate allows deleting a copy to change an immutable field.
	Recreate bool

	// Release replaces every deletion.
	Release bool
	// Deleting removes the resources, wherever they are placed.
	Deleting bool
	// DeleteData allows deleting what holds data, ours or in a Namespace or CRD of ours.
	DeleteData bool
	// DeleteContents deletes a Namespace without a search.
	DeleteContents bool
	// DeleteContainers allows deleting the Namespaces and CRDs that we created.
	DeleteContainers bool
	// AwaitEmptyNamespaces makes the deletion of a Namespace wait for all that it holds to go.
	AwaitEmptyNamespaces bool
	// PruneDespiteFailures prunes although the input is not in place.
	PruneDespiteFailures bool
	// MaxRemovals is the most copies that one call may take out of one cluster.
	MaxRemovals int
	// HoldsSlips keeps the copies of an object whose placement selects no cluster.
	HoldsSlips bool
	// StrictLabels keeps a copy in a cluster that lacks a label which its selector asks for.
	StrictLabels bool

	// RollingBack is set for a return to an earlier revision. That deletes no copy from before CreatedSince.
	RollingBack  bool
	CreatedSince time.Time

	// OptionNames has what messages call an option, by its name in Go. An empty name means that the user has no such option.
	OptionNames map[string]string
}

// advice returns a format with the name of an option in it, or nothing if the user has no such option.
func (p Policy) advice(format, option string) string {
	name, isRenamed := p.OptionNames[option]
	if !isRenamed {
		name = option
	}
	if name == "" {
		return ""
	}
	return fmt.Sprintf(format, name)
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
	Reason  outcome.Reason
	Message string
	// Merged is the object as it should be, for Create and Update.
	Merged *unstructured.Unstructured
	// Owners says who wrote the live object, for Update.
	Owners *managed.Owners
	// Repair is set where a Create or Update restores a revision that the cluster
	// already had. Such a write waits for no gate.
	Repair bool
	// NeedsReplace is set where an apply would not make the Update.
	NeedsReplace bool
	// Rerun is set where an Update takes a new Job.
	Rerun bool
	// IsUnread is set where an Update only notes a change to data that the copy has already.
	IsUnread bool
	// SparesData is set where DeleteData would turn a Release into a Delete.
	SparesData bool
	// OnRecord is set where a Keep needs no new entry.
	OnRecord bool
}

// Writes reports whether the decision creates or updates a copy.
func (d Decision) Writes() bool { return d.Op == Create || d.Op == Update }

// Removes reports whether the decision deletes or releases a copy.
func (d Decision) Removes() bool { return d.Op == Delete || d.Op == Release }
