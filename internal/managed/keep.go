package managed

import (
	"maps"
	"slices"

	"github.com/fedsync/fedsync/internal/tree"
)

// KeepOthers adds to merged the fields and list items that other managers own
// and merged lacks, since an apply would leave them. Metadata has rules of its own.
func (o *Owners) KeepOthers(merged map[string]any) {
	o.KeepOthersIn(merged, slices.Collect(maps.Keys(tree.Without(o.live, "metadata"))))
}

// KeepOthersIn is KeepOthers for some top-level fields.
func (o *Owners) KeepOthersIn(merged map[string]any, names []string) {
	if !o.Shared() {
		return
	}
	live := map[string]any{}
	for _, name := range names {
		live[name] = o.live[name]
	}
	ours := o.Ours()
	for _, theirs := range o.Others() {
		keep(merged, live, ours, theirs)
	}
}

func keep(merged, live map[string]any, ours, theirs Fields) {
	for _, name := range theirs.Names() {
		switch owned := theirs.At(name); {
		case live[name] == nil:
		// A manager that created a map owns it even after all its keys are ours. Such
		// a map is not theirs to keep.
		case owned.Whole() && ours.At(name).below == nil:
			tree.Fill(merged, live, name)
		case tree.Map(live, name) != nil:
			if merged[name] == nil {
				merged[name] = map[string]any{}
			}
			if child := tree.Map(merged, name); child != nil {
				keep(child, tree.Map(live, name), ours.At(name), owned)
			}
		default:
			keepItems(name, merged, live, ours.At(name), owned)
		}
	}
}

func keepItems(name string, merged, live map[string]any, ours, theirs Fields) {
	for i, liveItem := range tree.List(live, name) {
		owned, items := theirs.Item(liveItem), tree.List(merged, name)
		at := slices.IndexFunc(items, func(item any) bool { return theirs.SameItem(item, liveItem) })
		switch liveFields, _ := liveItem.(map[string]any); {
		case !owned.Any():
		case at >= 0:
			if item, isMap := items[at].(map[string]any); isMap {
				keep(item, liveFields, ours.Item(liveItem), owned)
			}
		// A port is keyed by its number, so one of ours that was renumbered looks like theirs.
		case name == "ports" && tree.Find(tree.Maps(merged, name), "name", liveFields["name"]) != nil:
		default:
			merged[name] = slices.Insert(items, min(i, len(items)), tree.Copy(liveItem))
		}
	}
}

// KeepUnowned adds to merged the fields and items that nobody owns, such as those a
// webhook added, because an apply would leave them too. It does so only inside maps
// and lists that merged already has.
func (o *Owners) KeepUnowned(merged map[string]any) {
	keepUnowned(merged, tree.Without(o.live, "metadata"), o.Ours(), o.Theirs())
}

func keepUnowned(merged, live any, ours, theirs Fields) any {
	switch live := live.(type) {
	case map[string]any:
		members, isMap := merged.(map[string]any)
		if !isMap || ours.Whole() || theirs.Whole() {
			break
		}
		for name, value := range live {
			if members[name] != nil {
				members[name] = keepUnowned(members[name], value, ours.At(name), theirs.At(name))
			} else if !ours.At(name).Any() && !theirs.At(name).Any() {
				members[name] = tree.Copy(value)
			}
		}
	case []any:
		items, isList := merged.([]any)
		if !isList || ours.below == nil {
			break
		}
		for i, liveItem := range live {
			at := slices.IndexFunc(items, func(item any) bool { return ours.SameItem(item, liveItem) || theirs.SameItem(item, liveItem) })
			if at >= 0 {
				items[at] = keepUnowned(items[at], liveItem, ours.Item(liveItem), theirs.Item(liveItem))
			} else if !ours.Item(liveItem).Any() && !theirs.Item(liveItem).Any() && !slices.ContainsFunc(items, func(item any) bool { return isNamedAlike(item, liveItem) }) {
				items = slices.Insert(items, min(i, len(items)), tree.Copy(liveItem))
			}
		}
		return items
	}
	return merged
}

// isNamedAlike guesses whether two list items are the same one. SameItem cannot tell
// when nobody owns the live item, because its keys are then unknown.
func isNamedAlike(item, liveItem any) bool {
	name := tree.Child(item, "name")
	return name != nil && tree.Equal(name, tree.Child(liveItem, "name")) || tree.Covers(liveItem, item)
}

// Loss is what an update took from one other manager.
type Loss struct {
	Manager string
	// Pointers are to the places in the live object.
	Pointers []string
}

// Losses returns the fields and list items that others wrote, and that updated lacks.
func (o *Owners) Losses(updated map[string]any) []Loss {
	var losses []Loss
	for manager, theirs := range o.Others() {
		if lost := missing(nil, tree.Without(o.live, "metadata"), updated, theirs); len(lost) > 0 && manager != unknownManager {
			losses = append(losses, Loss{Manager: manager, Pointers: lost})
		}
	}
	return losses
}

func missing(path []string, live, updated any, theirs Fields) []string {
	if !theirs.Any() || tree.IsEmpty(live) {
		return nil
	}
	if updated == nil && theirs.self {
		return []string{tree.Pointer(path)}
	}
	var lost []string
	for _, name := range theirs.Names() {
		lost = append(lost, missing(append(slices.Clip(path), name), tree.Child(live, name), tree.Child(updated, name), theirs.At(name))...)
	}
	liveItems, _ := live.([]any)
	updatedItems, _ := updated.([]any)
	for i, liveItem := range liveItems {
		var item any
		if at := slices.IndexFunc(updatedItems, func(item any) bool { return theirs.SameItem(item, liveItem) }); at >= 0 {
			item = updatedItems[at]
		}
		lost = append(lost, missing(append(slices.Clip(path), tree.SegmentFor(liveItem, i)), liveItem, item, theirs.Item(liveItem))...)
	}
	return lost
}

// WithoutTheirs returns a copy of the live object without what only others wrote, but with all its metadata.
func (o *Owners) WithoutTheirs() map[string]any {
	rest, _ := withoutTheirs(tree.Without(o.live, "metadata"), o.Ours(), o.Theirs()).(map[string]any)
	rest = tree.CopyMap(rest)
	rest["apiVersion"], rest["kind"], rest["metadata"] = o.live["apiVersion"], o.live["kind"], tree.Copy(o.live["metadata"])
	return rest
}

func withoutTheirs(live any, ours, theirs Fields) any {
	switch {
	case theirs.Any() && !ours.Any():
		return nil
	case theirs.below == nil:
		return live
	}
	if members, isMap := live.(map[string]any); isMap {
		rest := map[string]any{}
		for name, member := range members {
			if kept := withoutTheirs(member, ours.At(name), theirs.At(name)); kept != nil {
				rest[name] = kept
			}
		}
		return rest
	}
	items, _ := live.([]any)
	rest := []any{}
	for _, item := range items {
		if kept := withoutTheirs(item, ours.Item(item), theirs.Item(item)); kept != nil {
			rest = append(rest, kept)
		}
	}
	return rest
}
