package managed

import (
	"slices"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// Loss is what an update took from one other manager.
type Loss struct {
	Manager string
	// Pointers are to the places in the live object.
	Pointers []string
}

// Losses returns the fields and list items that some writers wrote, and that updated lacks.
func (o *Owners) Losses(updated map[string]any, writers Writers) []Loss {
	if !o.Shared() {
		return nil
	}
	search := lossSearch{declared: marker.DeclaredOn(o.live).Keys}
	var losses []Loss
	for _, e := range o.theirs {
		if e.class()&writers == 0 {
			continue
		}
		if lost := search.missing(nil, tree.Without(o.live, "metadata"), updated, e.fields()); len(lost) > 0 {
			losses = append(losses, Loss{Manager: e.manager(), Pointers: lost})
		}
	}
	return losses
}

// lossSearch has the keys that the earlier template declared, which nobody else loses.
type lossSearch struct{ declared map[string][]string }

func (s lossSearch) missing(path []string, live, updated any, theirs Fields) []string {
	if !theirs.Any() || tree.IsEmpty(live) {
		return nil
	}
	if updated == nil && theirs.self {
		return []string{tree.Pointer(path)}
	}
	if members, isMap := live.(map[string]any); isMap && theirs.Whole() {
		return keysBeyond(path, members, updated, s.declared)
	}
	var lost []string
	for _, name := range theirs.Names() {
		lost = append(lost, s.missing(below(path, name), tree.Child(live, name), tree.Child(updated, name), theirs.At(name))...)
	}
	liveItems, _ := live.([]any)
	for i, liveItem := range liveItems {
		item := theirs.counterpart(liveItem, updated)
		lost = append(lost, s.missing(below(path, tree.SegmentFor(liveItem, i)), liveItem, item, theirs.Item(liveItem))...)
	}
	return lost
}

// counterpart returns the item of a list that has the same keys as item, or nil.
func (f Fields) counterpart(item, list any) any {
	items, _ := list.([]any)
	if at := slices.IndexFunc(items, func(other any) bool { return f.SameItem(other, item) }); at >= 0 {
		return items[at]
	}
	return nil
}

func below(path []string, segment string) []string { return append(slices.Clip(path), segment) }
