package decide

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/version"
)

// The keys that we use in an entry's State. They are a stored format.
const (
	// stateOutcome is how a Job with a TTL ended. Entries of the first release lack it.
	stateOutcome = "fedsync.io/outcome"
	// stateCluster is the identity of the cluster in which that Job ran.
	stateCluster = "fedsync.io/cluster"
	// stateReplicas is the member's replica count while its copy is being recreated.
	stateReplicas = "fedsync.io/replicas"
)

// History is what is known of a copy's past in one cluster.
type History struct {
	// Entry is what is on record, if Recorded.
	Entry    version.Entry
	Recorded bool
	// Unread is set if the record could not be read, so that there may be an entry all the same.
	Unread bool
	// SecretUID is the UID that a Secret's copy last had, if this process saw
	// it. The entry's hashes are keyed with it, and the entry does not hold it.
	SecretUID types.UID
	// ClusterID identifies the cluster that now answers. It may be empty.
	ClusterID types.UID
}

// Owns reports whether an entry is this policy's, and not another owner's or set's.
func (p Policy) Owns(entry version.Entry) bool {
	return entry.Owner == p.Owner && p.acceptsSet(entry.Set)
}

func (p Policy) acceptsSet(set string) bool {
	if p.Set == "" && p.AnySet {
		return true
	}
	return set == p.Set
}

// hadRevision reports whether desired is what we last wrote to the cluster. Live may be nil.
func (p Policy) hadRevision(desired *Desired, live *unstructured.Unstructured, past History) bool {
	recorded := past.Entry.DesiredHash
	switch {
	case live != nil && carriesDigestOf(desired, live):
		return true
	case recorded == "" || past.Entry.Owner != p.Owner:
		return false
	case live != nil && recorded == digest.Seal(desired.hash, live):
		return true
	}
	last := &unstructured.Unstructured{}
	last.SetGroupVersionKind(desired.Object.GroupVersionKind())
	last.SetUID(past.SecretUID)
	return recorded == digest.Seal(desired.hash, last)
}

// WithState returns a copy of state with a key set or, if value is empty, removed.
func WithState(state map[string]string, key, value string) map[string]string {
	if state[key] == value {
		return state
	}
	next := map[string]string{}
	maps.Copy(next, state)
	next[key] = value
	if value == "" {
		delete(next, key)
	}
	if len(next) == 0 {
		return nil
	}
	return next
}
