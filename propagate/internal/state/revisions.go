package state

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Revisions is what a bundle's state knows of its revisions. It has digests, and no content. It is part of the stored format.
type Revisions struct {
	// Stable is empty unless the bundle has a history. It shows whether that has missed a revision.
	Stable string `json:"stable,omitempty"`
	// Behind is the one before it, if that may still be in a cluster which was passed over.
	Behind string `json:"behind,omitempty"`
	// HasHistory is set once a revision has been stored.
	HasHistory bool    `json:"hasHistory,omitempty"`
	Setback    Setback `json:"setback,omitzero"`
}

// Setback is a revision that was given up. The zero value is none.
type Setback struct {
	Digest string `json:"digest"`
	Cause  Cause  `json:"cause"`
	// Why names the first failure.
	Why string `json:"why,omitempty"`
	// To is the revision that is planned instead. If it is empty, the clusters stay as they are.
	To string `json:"to,omitempty"`
	// CreatedSince is that of the rollback's policy, in seconds since 1970.
	CreatedSince int64 `json:"createdSince,omitempty"`
	// Retry is the bundle's at the time.
	Retry string `json:"retry,omitempty"`
}

// Cause is why a revision was given up.
type Cause string

// The causes.
const (
	ByFailure Cause = "failure"
	ByGate    Cause = "gate"
	ByRequest Cause = "request"
)

// Joined returns the clusters that s lists and before does not, or under another identity.
func (s State) Joined(before State) []string {
	known := sets.New(before.Clusters()...)
	return slices.DeleteFunc(s.Clusters(), func(name string) bool {
		isRebuilt := before.IDs[name] != "" && before.IDs[name] != s.IDs[name]
		return known.Has(name) && !isRebuilt
	})
}

// WithLeaving returns the state with a copy that may be written, and is then to go.
func (s State) WithLeaving(at Copy, resource schema.GroupVersionResource) State {
	object, isKnown := s.Objects[at.Ref]
	if object.Phases[at.Cluster] != 0 {
		return s
	}
	if !isKnown {
		object.Resource = resource
	}
	object.Phases = with(object.Phases, at.Cluster, Leaving)
	s.Objects = with(s.Objects, at.Ref, object)
	return s
}
