package managed

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// A server treats some maps as one value, such as a Service's selector. Whoever changes one key
// then owns them all. So the note on a copy has our keys, and those that we have kept for others.

// mostNotedKeys bounds the note. A map that does not fit is left out.
const mostNotedKeys = 128

// KeysToNote returns, by pointer, the keys of a template's label selectors, and of its maps
// of strings that are in no list.
func KeysToNote(gk schema.GroupKind, template map[string]any) map[string][]string {
	if gk == kinds.CRD {
		return nil
	}
	n := keyNote{keys: map[string][]string{}, room: mostNotedKeys}
	n.addBelow(make([]string, 0, 8), template, false)
	if gk.Group == "apps" {
		// Nobody can change these.
		delete(n.keys, "/spec/selector")
		delete(n.keys, "/spec/selector/matchLabels")
	}
	return n.keys
}

type keyNote struct {
	keys map[string][]string
	room int
}

func (n *keyNote) addBelow(path []string, members map[string]any, inList bool) {
	for _, name := range tree.SortedKeys(members) {
		switch value := members[name].(type) {
		case map[string]any:
			if name != "metadata" {
				n.add(append(path, name), value, inList)
			}
		case []any:
			for i, item := range value {
				if fields, isMap := item.(map[string]any); isMap && fields["name"] != nil {
					n.addBelow(append(path, name, tree.SegmentFor(item, i)), fields, true)
				}
			}
		}
	}
}

func (n *keyNote) add(path []string, members map[string]any, inList bool) {
	isSelector := members["matchLabels"] != nil || members["matchExpressions"] != nil || path[len(path)-1] == "matchLabels"
	isPlain := !inList && hasOnlyStrings(members)
	if fits := len(members) <= n.room; fits && (isSelector || isPlain) {
		n.keys[tree.Pointer(path)] = tree.SortedKeys(members)
		n.room -= len(members)
	}
	if !isPlain {
		n.addBelow(path, members, inList)
	}
}

func hasOnlyStrings(members map[string]any) bool {
	for _, value := range members {
		if _, isString := value.(string); !isString {
			return false
		}
	}
	return len(members) > 0
}

// AddedInside returns pointers to what programs have added inside a value that the template
// declares as a whole. That is a key of such a map or, in a built-in kind, the items of an empty list.
func (o *Owners) AddedInside(template map[string]any, builtIn bool) []string {
	if !o.Shared() && !strings.Contains(marker.Annotation(o.live, marker.Declaration), `"kept"`) {
		return nil
	}
	note := marker.DeclaredOn(o.live)
	search := insideSearch{declared: note.Keys, builtIn: builtIn}
	added := search.find(nil, tree.Without(o.live, "metadata"), template, o.WrittenBy(Programs), o.everyones())
	for _, pointer := range note.Kept {
		path, err := tree.ParsePointer(pointer)
		if err == nil && tree.At(o.live, path) != nil && tree.IsEmpty(tree.At(template, path)) {
			added = append(added, pointer)
		}
	}
	slices.Sort(added)
	return slices.Compact(added)
}

type insideSearch struct {
	// declared has the keys of the template that we last wrote.
	declared map[string][]string
	builtIn  bool
}

func (s insideSearch) find(path []string, live, template any, programs, everyone Fields) (added []string) {
	if !programs.Any() || tree.IsEmpty(live) {
		return nil
	}
	if programs.self && everyone.Whole() {
		return s.findInWhole(path, live, template)
	}
	for _, name := range programs.Names() {
		added = append(added, s.find(below(path, name), tree.Child(live, name), tree.Child(template, name), programs.At(name), everyone.At(name))...)
	}
	liveItems, _ := live.([]any)
	for i, liveItem := range liveItems {
		if item := programs.counterpart(liveItem, template); item != nil {
			added = append(added, s.find(below(path, tree.SegmentFor(liveItem, i)), liveItem, item, programs.Item(liveItem), everyone.Item(liveItem))...)
		}
	}
	return added
}

func (s insideSearch) findInWhole(path []string, live, template any) []string {
	switch live := live.(type) {
	case map[string]any:
		if template != nil || s.declared[tree.Pointer(path)] != nil {
			return keysBeyond(path, live, template, s.declared)
		}
	case []any:
		// A server stores no empty list of a built-in kind, so that is only a placeholder.
		if s.builtIn && template != nil && tree.IsEmpty(template) {
			return []string{tree.Pointer(path)}
		}
	}
	return nil
}

// keysBeyond returns pointers to the keys of live, at any depth, that neither other nor declared has.
func keysBeyond(path []string, live map[string]any, other any, declared map[string][]string) (beyond []string) {
	for _, key := range tree.SortedKeys(live) {
		members, isMap := live[key].(map[string]any)
		switch {
		case isMap:
			beyond = append(beyond, keysBeyond(below(path, key), members, tree.Child(other, key), declared)...)
		case tree.Child(other, key) == nil && !slices.Contains(declared[tree.Pointer(path)], key):
			beyond = append(beyond, tree.Pointer(below(path, key)))
		}
	}
	return beyond
}
