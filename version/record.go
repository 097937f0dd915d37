package version

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func (e Entry) clone() Entry {
	e.State = maps.Clone(e.State)
	return e
}

func (r Record) clone() Record {
	r.Clusters = maps.Clone(r.Clusters)
	for cluster, entry := range r.Clusters {
		if entry.State != nil {
			r.Clusters[cluster] = entry.clone()
		}
	}
	return r
}

// apply edits the record in place, and reports whether it still exists.
func (r *Record) apply(change Change) (exists bool) {
	r.Key = change.Key
	if change.Source != nil {
		r.Source = *change.Source
	}
	for _, cluster := range change.Remove {
		delete(r.Clusters, cluster)
	}
	if r.Clusters == nil && len(change.Set) > 0 {
		r.Clusters = make(map[string]Entry, len(change.Set))
	}
	for cluster, entry := range change.Set {
		r.Clusters[cluster] = entry.clone()
	}
	return len(r.Clusters) > 0 || change.Source != nil
}

func (o ListOptions) matches(record Record) bool {
	if o.Owner == "" && o.Set == "" {
		return true
	}
	for _, entry := range record.Clusters {
		if (o.Owner == "" || o.Owner == entry.Owner) && (o.Set == "" || o.Set == entry.Set) {
			return true
		}
	}
	return false
}

func sortRecords(records []Record) {
	slices.SortFunc(records, func(a, b Record) int { return compareKeys(a.Key, b.Key) })
}

func compareKeys(a, b Key) int {
	return cmp.Or(
		cmp.Compare(a.Group, b.Group),
		cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}

func (k Key) groupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }
