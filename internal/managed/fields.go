// Package managed reads an object's managed fields, to tell what we wrote from
// what others did.
package managed

import (
	"bytes"
	"encoding/json"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fedsync/fedsync/internal/tree"
)

// Fields is what some managers own at one place in an object, and below it.
// The zero value owns nothing.
type Fields struct {
	// self is set if the place itself is owned.
	self bool
	// below is nil if nothing below it is.
	below *fieldpath.Set
}

func fieldsOf(set *fieldpath.Set) Fields {
	if set == nil || set.Empty() {
		return Fields{}
	}
	return Fields{below: set}
}

// parse reads one entry of metadata.managedFields. A garbled one owns nothing.
func parse(entry map[string]any) *fieldpath.Set {
	set := fieldpath.NewSet()
	encoded, err := json.Marshal(tree.Map(entry, "fieldsV1"))
	if err != nil || set.FromJSON(bytes.NewReader(encoded)) != nil {
		return fieldpath.NewSet()
	}
	return set
}

// parseFor parses an entry, and renames a Secret's stringData to data. A manager
// that applies stringData owns it under that name, although the server stores only
// data.
func parseFor(live, entry map[string]any) *fieldpath.Set {
	set := parse(entry)
	if live["kind"] != "Secret" || live["apiVersion"] != "v1" {
		return set
	}
	for _, key := range fieldsOf(set).At("stringData").Names() {
		set.Insert(fieldpath.MakePathOrDie("data", key))
	}
	return set.RecursiveDifference(fieldpath.NewSet(fieldpath.MakePathOrDie("stringData")))
}

// Any reports whether the place, or anything below it, is owned.
func (f Fields) Any() bool { return f.self || f.below != nil }

// Whole reports whether the place is owned as one value, as a string or an atomic list is.
func (f Fields) Whole() bool { return f.self && f.below == nil }

// Within reports whether other owns all that f does.
func (f Fields) Within(other Fields) bool {
	if f.self && !other.self {
		return false
	}
	return f.below == nil || other.below != nil && f.below.Difference(other.below).Empty()
}

// At descends through maps.
func (f Fields) At(path ...string) Fields {
	for _, name := range path {
		f = f.child(fieldpath.FieldNameElement(name))
	}
	return f
}

// Item descends to an item of a list that is owned item by item.
func (f Fields) Item(item any) Fields {
	var found Fields
	for _, element := range f.elements() {
		if identifies(element, item) {
			found = f.child(element)
			if tree.Covers(item, keysOf(element)) {
				break
			}
		}
	}
	return found
}

// SameItem reports whether two items of a list have the same keys. It is false
// unless the list is owned item by item, since only then are its keys known.
func (f Fields) SameItem(a, b any) bool {
	return slices.ContainsFunc(f.elements(), func(element fieldpath.PathElement) bool {
		return identifies(element, a) && identifies(element, b)
	})
}

// Names returns the fields of a map that are owned, wholly or in part.
func (f Fields) Names() []string {
	var names []string
	for _, element := range f.elements() {
		if element.FieldName != nil {
			names = append(names, *element.FieldName)
		}
	}
	return names
}

// Overlaps reports whether anything that value has is owned.
func (f Fields) Overlaps(value any) bool {
	if f.Whole() {
		return value != nil
	}
	members, _ := value.(map[string]any)
	items, _ := value.([]any)
	return slices.ContainsFunc(f.Names(), func(name string) bool { return f.At(name).Overlaps(members[name]) }) ||
		slices.ContainsFunc(items, func(item any) bool { return f.Item(item).Any() })
}

func (f Fields) child(element fieldpath.PathElement) Fields {
	if f.below == nil {
		return Fields{}
	}
	below, _ := f.below.Children.Get(element)
	child := fieldsOf(below)
	child.self = f.below.Members.Has(element)
	return child
}

func (f Fields) elements() []fieldpath.PathElement {
	if f.below == nil {
		return nil
	}
	elements := slices.Collect(f.below.Members.All())
	f.below.Children.Iterate(func(element fieldpath.PathElement) {
		if !f.below.Members.Has(element) {
			elements = append(elements, element)
		}
	})
	return elements
}

func keysOf(element fieldpath.PathElement) map[string]any {
	keys := map[string]any{}
	if element.Key != nil {
		for _, field := range *element.Key {
			keys[field.Name] = field.Value.Unstructured()
		}
	}
	return keys
}

// identifies reports whether element selects a list item. The item may omit a key
// that the server defaults, such as a port's protocol.
func identifies(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return tree.Equal((*element.Value).Unstructured(), item)
	}
	if element.Key == nil {
		return false
	}
	matched := false
	for _, field := range *element.Key {
		value := tree.Child(item, field.Name)
		if value != nil && !tree.Equal(value, field.Value.Unstructured()) {
			return false
		}
		matched = matched || value != nil
	}
	return matched
}

// along descends through the maps and lists of value.
func (f Fields) along(value any, path []string) Fields {
	for _, segment := range path {
		_, inList := value.([]any)
		value = tree.Child(value, segment)
		if inList {
			f = f.Item(value)
		} else {
			f = f.At(segment)
		}
	}
	return f
}
