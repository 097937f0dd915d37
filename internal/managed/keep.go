package managed

import (
	"slices"

	"github.com/fedsync/fedsync/internal/tree"
)

// Keep adds to merged the fields and list items that some writers own, and that merged lacks.
// Metadata has rules of its own.
func (o *Owners) Keep(merged map[string]any, writers Writers) {
	if o.Shared() {
		o.sidesOf(writers).keep(merged, tree.Without(o.live, "metadata"))
	}
}

// KeepIn is Keep for some top-level fields.
func (o *Owners) KeepIn(merged map[string]any, writers Writers, names ...string) {
	if !o.Shared() {
		return
	}
	live := map[string]any{}
	for _, name := range names {
		live[name] = o.live[name]
	}
	o.sidesOf(writers).keep(merged, live)
}

// sides are the owners of one place: we, the writers whose values stay, and those whose values go.
type sides struct{ ours, staying, going Fields }

func (o *Owners) sidesOf(staying Writers) sides {
	return sides{ours: o.Ours(), staying: o.WrittenBy(staying), going: o.WrittenBy(Everyone &^ staying)}
}

func (s sides) at(name string) sides {
	return sides{ours: s.ours.At(name), staying: s.staying.At(name), going: s.going.At(name)}
}

func (s sides) item(item any) sides {
	return sides{ours: s.ours.Item(item), staying: s.staying.Item(item), going: s.going.Item(item)}
}

// staysWhole is false for a map that its creator still owns, although all its keys are others'.
func (s sides) staysWhole() bool {
	return s.staying.Whole() && s.ours.below == nil && s.going.below == nil
}

func (s sides) keep(merged, live map[string]any) {
	for _, name := range s.staying.Names() {
		switch below := s.at(name); {
		case live[name] == nil:
		case below.staysWhole():
			tree.Fill(merged, live, name)
		case tree.Map(live, name) != nil:
			below.keepMap(name, merged, live)
		default:
			below.keepItems(name, merged, live)
		}
	}
}

func (s sides) keepMap(name string, merged, live map[string]any) {
	if merged[name] != nil {
		if declared := tree.Map(merged, name); declared != nil {
			s.keep(declared, tree.Map(live, name))
		}
		return
	}
	kept := map[string]any{}
	s.keep(kept, tree.Map(live, name))
	// A server keeps an empty map for as long as someone owns it.
	if len(kept) > 0 || s.staying.self {
		merged[name] = kept
	}
}

func (s sides) keepItems(name string, merged, live map[string]any) {
	for i, liveItem := range tree.List(live, name) {
		owners := s.item(liveItem)
		if !owners.staying.Any() {
			continue
		}
		items := tree.List(merged, name)
		at := slices.IndexFunc(items, func(item any) bool { return s.staying.SameItem(item, liveItem) })
		liveFields, _ := liveItem.(map[string]any)
		switch {
		case at >= 0:
			if item, isMap := items[at].(map[string]any); isMap {
				owners.keep(item, liveFields)
			}
		case owners.itemGoes(liveFields):
		// A port is keyed by its number, so one of ours that was renumbered looks like theirs.
		case name == "ports" && tree.Find(tree.Maps(merged, name), "name", liveFields["name"]) != nil:
		default:
			merged[name] = slices.Insert(items, min(i, len(items)), owners.stayingPartOf(liveItem))
		}
	}
}

// itemGoes reports whether an item that the template lacks goes. To have changed something in it is no reason to keep it.
func (s sides) itemGoes(fields map[string]any) bool {
	isOurs := s.ours.self
	for name, value := range fields {
		// We did not add it, but a template has since declared it.
		isOurs = isOurs || isScalar(value) && s.ours.At(name).Any()
	}
	if isOurs {
		return !s.ours.Within(s.staying)
	}
	return s.going.self && !s.staying.self
}

func isScalar(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return false
	}
	return true
}

// stayingPartOf returns a copy of an item, less what the other writers have added below it.
// Its own scalars stay. Those, like a container's image, were more likely changed than added.
func (s sides) stayingPartOf(item any) any {
	fields, isMap := item.(map[string]any)
	if !isMap {
		return item
	}
	rest, _ := tree.Copy(withoutTheirs(fields, s.staying, s.going)).(map[string]any)
	for name, value := range fields {
		if isScalar(value) {
			rest[name] = value
		}
	}
	return rest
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
