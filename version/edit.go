package version

import (
	"cmp"
	"maps"
	"slices"
)

// edit is any run of updates and deletions of one record, coalesced. The zero
// edit does nothing. An edit and its maps never change once made.
type edit struct {
	// deleted says that the run starts by deleting the record, and updated that
	// the fields below then apply.
	deleted, updated bool
	source           *Source
	set              map[string]Entry
	// named holds the clusters that were set or removed.
	named map[string]bool
	// A change without a Source deletes a record if it leaves no entries. emptying,
	// if not nil, holds the clusters that had been removed at the last such change.
	// If the stored record has no other clusters, that change deleted it, and its
	// Source with it.
	emptying map[string]bool
}

func editOf(change Change) edit {
	e := edit{updated: true, set: map[string]Entry{}, named: map[string]bool{}}
	for _, cluster := range change.Remove {
		e.named[cluster] = true
	}
	for cluster, entry := range change.Set {
		e.named[cluster] = true
		e.set[cluster] = entry.clone()
	}
	if change.Source != nil {
		source := *change.Source
		e.source = &source
	} else if len(change.Set) == 0 {
		e.emptying = e.named
	}
	return e
}

// then returns the edit that has the effect of e followed by next.
func (e edit) then(next edit) edit {
	if next.deleted || !e.deleted && !e.updated {
		return next
	}
	if !next.updated {
		return e
	}
	both := edit{
		deleted: e.deleted,
		updated: true,
		source:  cmp.Or(next.source, e.source),
		set:     maps.Clone(next.set),
		named:   union(e.named, next.named),
	}
	for cluster, entry := range e.set {
		if !next.named[cluster] {
			both.set[cluster] = entry
		}
	}
	if next.empties(e.set) {
		both.emptying = union(e.named, next.emptying)
	} else if next.source == nil {
		both.emptying = e.emptying
	}
	return both
}

func union(a, b map[string]bool) map[string]bool {
	both := make(map[string]bool, max(len(a), len(b)))
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}

// empties reports whether the edit deletes a record with these entries at some point.
func (e edit) empties(entries map[string]Entry) bool {
	for cluster := range entries {
		if !e.emptying[cluster] {
			return false
		}
	}
	return e.emptying != nil
}

// dependsOnStored reports whether change needs the stored entries.
func (e edit) dependsOnStored() bool {
	return !e.deleted && e.emptying != nil && (e.source != nil || len(e.set) > 0)
}

// change returns the updates as one Change to a record with the stored entries.
func (e edit) change(key Key, stored map[string]Entry) Change {
	change := Change{Key: key, Source: e.source, Set: e.set}
	for _, cluster := range slices.Sorted(maps.Keys(e.named)) {
		if _, set := e.set[cluster]; !set {
			change.Remove = append(change.Remove, cluster)
		}
	}
	if e.empties(stored) {
		change.Source = nil
		if len(e.set) > 0 {
			change.Source = &Source{}
		}
	}
	return change
}

// applyTo returns a copy of stored with the edit made, or the zero Record if none is left.
func (e edit) applyTo(key Key, stored Record) Record {
	var record Record
	if !e.deleted {
		record = stored.clone()
	}
	if e.updated && !record.apply(e.change(key, record.Clusters)) {
		return Record{}
	}
	return record
}

// applyEdits makes the edits in records, without changing any Record in place.
func applyEdits(records map[Key]Record, edits map[Key]edit) {
	for key, e := range edits {
		if record := e.applyTo(key, records[key]); record.Key == key {
			records[key] = record
		} else {
			delete(records, key)
		}
	}
}
