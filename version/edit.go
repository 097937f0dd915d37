package version

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fedsync/fedsync/internal/narrow"
)

// edit is any run of updates and deletions of one record, coalesced. The zero
// edit does nothing.
type edit struct {
	// deleted says that the run starts by deleting the record, and updated that
	// the fields below then apply.
	deleted, updated bool
	// urgent is set if any of its changes is.
	urgent bool
	source *Source
	set    map[string]Entry
	// named holds the clusters that were set or removed.
	named map[string]bool
	// A change without a Source deletes a record if it leaves no entries. emptying,
	// if not nil, holds the clusters that had been removed at the last such change.
	// If the stored record has no other clusters, that change deleted it, and its
	// Source with it.
	emptying map[string]bool
	// markers has those of every entry that the run has set, even one that it has since replaced.
	markers []markers
}

func editOf(change Change) edit {
	e := edit{updated: true, urgent: change.Urgent, set: map[string]Entry{}, named: map[string]bool{}}
	for _, cluster := range change.Remove {
		e.named[cluster] = true
	}
	for cluster, entry := range change.Set {
		e.named[cluster] = true
		e.set[cluster] = entry.clone()
		e.noteMarkers(entry.markers())
	}
	if change.Source != nil {
		source := *change.Source
		e.source = &source
	} else if len(change.Set) == 0 {
		e.emptying = maps.Clone(e.named)
	}
	return e
}

// then returns the edit that has the effect of e followed by next. It shares no map that add would change.
func (e edit) then(next edit) edit {
	var both edit
	both.add(e)
	both.add(next)
	return both
}

// add makes e have the effect of next too. It costs what next changes, whatever e holds.
func (e *edit) add(next edit) {
	e.noteMarkers(next.markers...)
	e.urgent = e.urgent || next.urgent
	if next.deleted {
		*e = edit{deleted: true, markers: e.markers}
	}
	if !next.updated {
		return
	}
	if !e.updated {
		e.updated, e.set, e.named = true, map[string]Entry{}, map[string]bool{}
	}
	if next.empties(e.set) {
		e.emptying = union(e.named, next.emptying)
	} else if next.source != nil {
		e.emptying = nil
	}
	e.source = cmp.Or(next.source, e.source)
	for cluster := range next.named {
		e.named[cluster] = true
		delete(e.set, cluster)
	}
	maps.Copy(e.set, next.set)
}

func (e *edit) noteMarkers(all ...markers) {
	for _, m := range all {
		if !slices.Contains(e.markers, m) {
			e.markers = append(e.markers, m)
		}
	}
}

// narrowed returns the part of e that a query asks for, and whether that is enough for an answer.
func (e edit) narrowed(query narrow.Query) (part edit, isEnough bool) {
	mayEmpty := e.deleted || e.emptying != nil || e.updated && e.source == nil && len(e.set) == 0
	if mayEmpty || slices.ContainsFunc(e.markers, func(m markers) bool { return !query.Accepts(m.owner, m.set) }) {
		return edit{}, false
	}
	if !e.updated {
		return edit{}, true
	}
	part = edit{updated: true, source: e.source, set: map[string]Entry{}, named: map[string]bool{}}
	for _, cluster := range query.Clusters {
		if e.named[cluster] {
			part.named[cluster] = true
		}
		if entry, isSet := e.set[cluster]; isSet {
			part.set[cluster] = entry
		}
	}
	return part, true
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

// applyTo makes the edit in stored, and returns it, or the zero Record if none is left.
func (e edit) applyTo(key Key, stored Record) Record {
	if e.deleted {
		stored = Record{}
	}
	if e.updated && !stored.apply(e.change(key, stored.Clusters)) {
		return Record{}
	}
	return stored
}
