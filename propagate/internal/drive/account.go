package drive

import (
	"reflect"
	"sync"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// account is one object's record, and the change to it so far.
type account struct {
	key version.Key
	// announced are the clusters that got an entry ahead of their first write.
	announced    []string
	announcement sync.Once

	mu     sync.Mutex
	record version.Record
	// unread is set until the record arrives, and for good if it could not be read.
	unread bool
	// source is nil where the record is to go with its last entry, or is shared.
	source *version.Source
	// booked has each cluster's new entry, or nil where it is to be removed.
	booked map[string]*version.Entry
}

func (a *account) arrived(record version.Record, policy decide.Policy) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.record, a.unread = record, false
	// The source of a record that others share must not tie its life to ours.
	for _, entry := range record.Clusters {
		if entry.Owner != "" && !policy.Owns(entry) {
			a.source = nil
		}
	}
}

func (a *account) history(cluster string) decide.History {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry, recorded := a.record.Clusters[cluster]
	return decide.History{Entry: entry, Recorded: recorded, Unread: a.unread}
}

// book notes what an outcome means for a cluster's entry.
func (a *account) book(cluster string, result outcome.Outcome) {
	if result.Entry == nil && (!result.Forget || a.lacks(cluster)) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.booked == nil {
		a.booked = map[string]*version.Entry{}
	}
	a.booked[cluster] = result.Entry
}

// lacks reports whether a cluster is known to have no entry, on record or still to be written.
func (a *account) lacks(cluster string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	_, recorded := a.record.Clusters[cluster]
	return !a.unread && !recorded && a.booked[cluster] == nil
}

// setting returns the change that stores some entries now.
func (a *account) setting(entries map[string]version.Entry) version.Change {
	a.mu.Lock()
	defer a.mu.Unlock()
	return version.Change{Key: a.key, Source: a.source, Set: entries}
}

// finalChange returns the change that ends the call, and whether it is needed.
func (a *account) finalChange() (version.Change, bool) {
	// Set wins over Remove, so this takes back the announcements that no write followed.
	change := version.Change{Key: a.key, Source: a.source, Set: map[string]version.Entry{}, Remove: a.announced}
	for cluster, entry := range a.booked {
		switch recorded, known := a.record.Clusters[cluster]; {
		case entry == nil && (known || a.unread):
			change.Remove = append(change.Remove, cluster)
		case entry != nil && !reflect.DeepEqual(*entry, recorded):
			change.Set[cluster] = *entry
		}
	}
	if onlyAnnounced := len(a.record.Clusters)+len(change.Set) == 0 && len(a.announced) > 0; onlyAnnounced && a.source.Object.Kind == "" {
		change.Source = nil
	}
	return change, len(change.Set)+len(change.Remove) > 0 || a.sourceChanged()
}

func (a *account) sourceChanged() bool {
	exists := a.record.Key != version.Key{}
	switch recorded := a.record.Source; {
	case a.source == nil:
		return exists && len(a.record.Clusters) == 0
	case !exists:
		// As with KubeFed, a federated object has a record even with no copy.
		return !a.unread && a.source.Object.Kind != ""
	default:
		return recorded.TemplateVersion != a.source.TemplateVersion || recorded.OverridesVersion != a.source.OverridesVersion ||
			recorded.Object.UID != "" && a.source.Object.UID != "" && recorded.Object.UID != a.source.Object.UID
	}
}
