package drive

import (
	"reflect"
	"sync"

	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// account is one object's record, and the change to it so far.
type account struct {
	record version.Record
	// source is nil where the record is to go with its last entry.
	source *version.Source
	// unread is set where the record could not be read, and so needs mending.
	unread bool
	// announced are the clusters that got an entry ahead of their first write.
	announced    []string
	announcement sync.Once

	mu     sync.Mutex
	change version.Change
}

// book notes what an outcome means for a cluster's entry.
func (a *account) book(cluster string, result outcome.Outcome) {
	if result.Entry == nil && !result.Forget {
		return
	}
	recorded, known := a.record.Clusters[cluster]
	a.mu.Lock()
	defer a.mu.Unlock()
	_, booked := a.change.Set[cluster]
	switch {
	case result.Entry == nil && (known || booked || a.unread):
		delete(a.change.Set, cluster)
		a.change.Remove = append(a.change.Remove, cluster)
	case result.Entry != nil && (booked || !reflect.DeepEqual(*result.Entry, recorded)):
		if a.change.Set == nil {
			a.change.Set = map[string]version.Entry{}
		}
		a.change.Set[cluster] = *result.Entry
	}
}

// has reports whether a cluster has an entry, on record or still to be written.
func (a *account) has(cluster string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	_, recorded := a.record.Clusters[cluster]
	_, booked := a.change.Set[cluster]
	return recorded || booked
}

// finalChange returns the change that ends the call, and whether it is needed.
func (a *account) finalChange() (version.Change, bool) {
	// Set wins over Remove, so this takes back the announcements that no write followed.
	a.change.Remove = append(a.change.Remove, a.announced...)
	a.change.Source = a.source
	if onlyAnnounced := len(a.record.Clusters)+len(a.change.Set) == 0 && len(a.announced) > 0; onlyAnnounced && a.source.Object.Kind == "" {
		a.change.Source = nil
	}
	return a.change, a.changed()
}

func (a *account) changed() bool {
	exists := a.record.Key != version.Key{}
	switch recorded := a.record.Source; {
	case len(a.change.Set)+len(a.change.Remove) > 0:
		return true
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
