package version

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Tracker stores records. Implementations are safe for concurrent use, and
// share no map with their callers. Package versiontest checks the contract.
//
// A Memory or a Buffer that propagate is given reads only the clusters that a step
// needs. Any other Tracker, such as a wrapper of those, is asked for whole records.
type Tracker interface {
	// Get returns the record of a key. An absent one is the zero Record, and no error.
	Get(context.Context, Key) (Record, error)
	// List returns the records that match, whole and sorted by key.
	List(context.Context, ListOptions) ([]Record, error)
	// Update sets and removes per-cluster entries, atomically. Entries that the
	// change does not name stay as they are.
	Update(context.Context, Change) error
	// Delete removes a record. It is idempotent.
	Delete(context.Context, Key) error
}

// Key identifies the propagated object, not the federated one. It has the
// fields of federate.Ref, so version.Key(ref) converts.
type Key struct {
	// Group is empty for the core group.
	Group string
	Kind  string
	// Namespace is empty for a cluster-scoped object.
	Namespace string
	Name      string
}

// Record is what was last propagated of one object.
type Record struct {
	Key Key
	// Source is that of the latest change that had one.
	Source Source
	// Clusters holds the entries by cluster name.
	Clusters map[string]Entry
}

// Source describes the input that the copies were made from. It informs people
// and tools; whether a copy is current follows from its Entry alone.
type Source struct {
	// TemplateVersion and OverridesVersion are KubeFed's digests of the
	// federated object. They must be empty for a Secret.
	TemplateVersion  string
	OverridesVersion string
	// Object is the federated object on the hub, and Namespace is where it
	// lives. Without a UID there is no such object. A store may use them to
	// have the record garbage-collected, and need not return them.
	Object    metav1.OwnerReference
	Namespace string
}

// Entry describes the copy in one cluster. An entry without hashes says only
// that the cluster may hold a copy.
type Entry struct {
	// Resource is where the copy is served.
	Resource schema.GroupVersionResource
	// Owner and Set are the copy's markers.
	Owner string
	Set   string
	// Version is the copy's version when it was last written: "gen:" and its
	// generation where it has one, else "rv:" and its resourceVersion.
	Version string
	// UID is the copy's. It is empty for a Secret, whose UID keys the hashes.
	UID types.UID
	// DesiredHash covers what was rendered for the cluster, and StoredHash what
	// the server made of it. Both are opaque.
	DesiredHash string
	StoredHash  string
	// State is further data, which every store round-trips. Keys that start
	// with "fedsync.io/" are reserved.
	State map[string]string
}

// Change is an edit of one record, which it creates if need be.
type Change struct {
	Key Key
	// Source, if not nil, replaces the record's. A change without a Source that
	// leaves the record with no entries deletes it.
	Source *Source
	// Set replaces the entries of these clusters.
	Set map[string]Entry
	// Remove drops the entries of these clusters. Set wins over Remove.
	Remove []string
	// Urgent asks that the change be stored before Update returns, since no copy could show it after a restart.
	Urgent bool

	// isLikelyNew spares a CRStore the read of a record that a Buffer's listing did not have.
	isLikelyNew bool
}

// ListOptions selects records. The zero value selects all.
type ListOptions struct {
	// Owner and Set, where not empty, must both match one entry of the record.
	Owner string
	Set   string
}
