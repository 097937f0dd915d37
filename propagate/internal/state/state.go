// Package state has what outlives a process: which clusters may hold which objects, which
// removals are cleared, and how far the rollouts have got. It also has the rules by which
// that changes, and the format in which a bundle stores it. It is pure.
package state

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/version"
)

// Phase says why a cluster may hold a copy. The values are part of the stored format.
type Phase byte

// The phases. The zero value means that the cluster holds no copy.
const (
	// Placed is a copy that was wanted. If it no longer is, the budget has yet to clear it.
	Placed Phase = 'P'
	// Leaving is cleared for removal.
	Leaving Phase = 'L'
	// Held went past the budget, and stays until its removal is confirmed.
	Held Phase = 'H'
	// Found was seen where it had not been placed. That cluster may be another member
	// under a second name, whose copies turn up one by one. So no count can clear it.
	Found Phase = 'F'
)

// Copy is one object in one cluster.
type Copy struct {
	Ref     federate.Ref
	Cluster string
}

// Object says where the copies of one object may be.
type Object struct {
	Resource schema.GroupVersionResource
	// Placement describes the object's own placement when the state was made. It is
	// empty if that is not known.
	Placement string
	Phases    map[string]Phase
	// Shares has the replicas that a split has last given each of those clusters while it answered. It is nil if that is not known.
	Shares map[string]int32
	// Later are those that a pick has added after its first, in their order.
	Later []string
	// IsUnplaced is set if no cluster could take its pick or its replicas over. Removals that were cleared before that have to be cleared again.
	IsUnplaced bool
}

// Clearance is a number of removals that the budget allowed in one cluster.
type Clearance struct {
	Cluster string `json:"cluster"`
	// At is in seconds since 1970.
	At    int64 `json:"at"`
	Count int   `json:"count"`
}

// State is immutable once it is made.
type State struct {
	Objects    map[federate.Ref]Object
	Clearances []Clearance
	// Entries are the parts of the records that no copy can show, such as how a
	// Job with a TTL ended.
	Entries map[Copy]version.Entry
	// Rollouts are by the name of a rollout's object, which is empty for that of the whole.
	Rollouts map[string]Rollout
	// IDs has the identity of each cluster that has answered. FirstNames has the first name of those that were renamed.
	IDs        map[string]ID
	FirstNames map[string]string
	// Away are the members whose picks and replicas have been handed over. Handovers says to whom.
	Away      []string
	Handovers map[federate.Ref]Handover

	// Impersonates is set if the copies were written as another user.
	Impersonates bool
	Revisions    Revisions
	// Newcomers have joined since a rollback began, and so have yet to run its Jobs.
	Newcomers []string

	// unnamed has the phases of a state that names no object, until Bind.
	unnamed map[string]Phase
}

// Bind returns the state with those of its clusters that were stored without any
// object's name applied to each of resources.
func (s State) Bind(resources []*federate.Resource) State {
	if s.unnamed == nil {
		return s
	}
	s.Objects = make(map[federate.Ref]Object, len(resources))
	for _, resource := range resources {
		s.Objects[resource.Ref()] = Object{Resource: resource.Type().GroupVersionResource(), Phases: s.unnamed}
	}
	s.unnamed = nil
	return s
}

// Limit returns the state without the objects that are not among resources.
func (s State) Limit(resources []*federate.Resource) State {
	wanted := 0
	for _, resource := range resources {
		if _, isKnown := s.Objects[resource.Ref()]; isKnown {
			wanted++
		}
	}
	// A map costs over a kilobyte, and the controller asks several times for each object.
	if wanted == len(s.Objects) {
		return s
	}
	limited := make(map[federate.Ref]Object, wanted)
	for _, resource := range resources {
		if object, known := s.Objects[resource.Ref()]; known {
			limited[resource.Ref()] = object
		}
	}
	s.Objects = limited
	return s
}

// IsBound is false while the state has clusters, but no objects that they are about.
func (s State) IsBound() bool { return len(s.unnamed) == 0 }

// WithEntry returns the state with a record's entry, and whether that is a change.
// An entry is kept only while it has a State of its own.
func (s State) WithEntry(at Copy, entry version.Entry) (State, bool) {
	before := s.Entries[at]
	isSame := maps.Equal(before.State, entry.State) && before.UID == entry.UID && before.DesiredHash == entry.DesiredHash && before.StoredHash == entry.StoredHash
	if isSame || len(before.State)+len(entry.State) == 0 {
		return s, false
	}
	entries := map[Copy]version.Entry{}
	maps.Copy(entries, s.Entries)
	entries[at] = entry
	if len(entry.State) == 0 {
		delete(entries, at)
	}
	s.Entries = entries
	return s, true
}

// Clusters returns the sorted names of the clusters that may hold a copy.
func (s State) Clusters() []string {
	all := map[string]Phase{}
	maps.Copy(all, s.unnamed)
	for _, object := range s.Objects {
		maps.Copy(all, object.Phases)
	}
	return slices.Sorted(maps.Keys(all))
}

// NeedsSaving reports whether s has news that must outlive the process. Learning an object's
// placement, its shares or a cluster's identity is none, so taking over a converged fleet writes nothing.
func (s State) NeedsSaving(previous State) bool {
	isSameObject := func(now, before Object) bool {
		isSamePlacement := now.Placement == before.Placement || before.Placement == ""
		hasSameShares := before.Shares == nil || maps.Equal(now.Shares, before.Shares)
		return isSamePlacement && hasSameShares && now.IsUnplaced == before.IsUnplaced && now.Resource == before.Resource && maps.Equal(now.Phases, before.Phases)
	}
	for name, id := range s.IDs {
		if before, isKnown := previous.IDs[name]; isKnown && before != id {
			return true
		}
	}
	return !maps.EqualFunc(s.Objects, previous.Objects, isSameObject) ||
		!StoreAlike(s.Rollouts, previous.Rollouts) ||
		s.Revisions != previous.Revisions ||
		s.Impersonates != previous.Impersonates ||
		!slices.Equal(s.Away, previous.Away) ||
		!maps.EqualFunc(s.Handovers, previous.Handovers, Handover.equal)
}

// Inherit returns the state with an object of another bundle's state, unless it has that object itself.
func (s State) Inherit(ref federate.Ref, from State) State {
	if _, hasOwn := s.Objects[ref]; hasOwn {
		return s
	}
	s.Objects = with(s.Objects, ref, from.Objects[ref])
	if handover, has := from.Handovers[ref]; has {
		s.Handovers = with(s.Handovers, ref, handover)
	}
	if rollout, has := from.Rollouts[ref.String()]; has {
		s.Rollouts = with(s.Rollouts, ref.String(), rollout)
	}
	entries := map[Copy]version.Entry{}
	maps.Copy(entries, s.Entries)
	for at, entry := range from.Entries {
		if at.Ref == ref {
			entries[at] = entry
		}
	}
	s.Entries = entries
	return s
}

// with returns a copy of a map, with one key set.
func with[K comparable, V any](all map[K]V, key K, value V) map[K]V {
	next := make(map[K]V, len(all)+1)
	maps.Copy(next, all)
	next[key] = value
	return next
}
