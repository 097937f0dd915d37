package records

import (
	"maps"
	"reflect"
	"sync"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// Record is one object's record, and the changes to it that are not yet written.
// It is safe for concurrent use. The zero value is a record with no entries.
type Record struct {
	key     version.Key
	isInput bool

	mu     sync.Mutex
	stored version.Record
	// unread is set until the record has been read, and stays set if that fails.
	unread bool
	// source is nil if the record is to go with its last entry, or others share it.
	source *version.Source
	// announced are the clusters that got an entry before their first write.
	announced []string
	// pending has each cluster's new entry, or nil if its entry is to be removed.
	pending map[string]*version.Entry
	// beforeUnsaved has the entries that still count, since a Job's outcome could not be saved.
	beforeUnsaved map[string]version.Entry

	announcement parallel.Once
}

func (r *Record) setStored(stored version.Record, policy decide.Policy) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stored, r.unread = stored, false
	// With our source as its owner, a shared record would be deleted together with that source.
	for _, entry := range stored.Clusters {
		if entry.Owner != "" && !policy.Owns(entry) {
			r.source = nil
		}
	}
}

// History returns what is on record for a cluster, as the call has left it so far.
func (r *Record) History(cluster string) decide.History {
	r.mu.Lock()
	defer r.mu.Unlock()
	if entry, isUnsaved := r.beforeUnsaved[cluster]; isUnsaved {
		return decide.History{Entry: entry, Recorded: true}
	}
	entry, isPending := r.pending[cluster]
	switch {
	case entry != nil:
		return decide.History{Entry: *entry, Recorded: true}
	case isPending:
		return decide.History{Unread: r.unread}
	}
	stored, recorded := r.stored.Clusters[cluster]
	return decide.History{Entry: stored, Recorded: recorded, Unread: r.unread}
}

// Entries returns each cluster's entry as the call has left it so far.
func (r *Record) Entries() map[string]version.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := map[string]version.Entry{}
	maps.Copy(entries, r.stored.Clusters)
	for cluster, entry := range r.pending {
		delete(entries, cluster)
		if entry != nil {
			entries[cluster] = *entry
		}
	}
	return entries
}

// Note keeps what an outcome means for a cluster's entry, until Flush.
func (r *Record) Note(cluster string, result outcome.Outcome) {
	if result.Entry == nil && (!result.Forget || r.Lacks(cluster)) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == nil {
		r.pending = map[string]*version.Entry{}
	}
	r.pending[cluster] = result.Entry
}

// Lacks reports whether a cluster is known to have no entry, stored or pending.
func (r *Record) Lacks(cluster string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, recorded := r.stored.Clusters[cluster]
	return !r.unread && !recorded && r.pending[cluster] == nil
}

func (r *Record) changeTo(entries map[string]version.Entry) version.Change {
	r.mu.Lock()
	defer r.mu.Unlock()
	return version.Change{Key: r.key, Source: r.source, Set: entries}
}

// finalChange returns the change that ends the call, and whether it is needed.
func (r *Record) finalChange() (version.Change, bool) {
	// Set wins over Remove, so this takes back the announcements that no write followed.
	change := version.Change{Key: r.key, Source: r.source, Set: map[string]version.Entry{}, Remove: r.announced}
	for cluster, entry := range r.pending {
		switch stored, known := r.stored.Clusters[cluster]; {
		case entry == nil && (known || r.unread):
			change.Remove = append(change.Remove, cluster)
		case entry != nil && !reflect.DeepEqual(*entry, stored):
			change.Set[cluster] = *entry
		}
	}
	onlyAnnounced := len(r.stored.Clusters)+len(change.Set) == 0 && len(r.announced) > 0
	if onlyAnnounced && r.source.Object.Kind == "" {
		change.Source = nil
	}
	return change, len(change.Set)+len(change.Remove) > 0 || r.sourceChanged()
}

func (r *Record) sourceChanged() bool {
	exists := r.stored.Key != version.Key{}
	switch stored := r.stored.Source; {
	case r.source == nil:
		return exists && len(r.stored.Clusters) == 0
	case !exists:
		// As with KubeFed, a federated object has a record even with no copy.
		return !r.unread && r.source.Object.Kind != ""
	default:
		return stored.TemplateVersion != r.source.TemplateVersion || stored.OverridesVersion != r.source.OverridesVersion ||
			stored.Object.UID != "" && r.source.Object.UID != "" && stored.Object.UID != r.source.Object.UID
	}
}

// noteSave keeps a Job's outcome from counting until it is saved, since the Job is then cleaned up.
// That the Job was created counts in any case, or it could run again at once.
func (r *Record) noteSave(cluster string, before, entry version.Entry, isSaved bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.beforeUnsaved, cluster)
	if isSaved || entry.DesiredHash != before.DesiredHash {
		return
	}
	if r.beforeUnsaved == nil {
		r.beforeUnsaved = map[string]version.Entry{}
	}
	r.beforeUnsaved[cluster] = before
}

// SourceOf returns what a resource's record says of its origin. It is nil in a deletion, whose record goes with its last entry.
func SourceOf(resource *federate.Resource, isDeleting bool) *version.Source {
	if resource == nil || isDeleting {
		return nil
	}
	source := version.Source(inside.Of(resource).Origin())
	return &source
}
