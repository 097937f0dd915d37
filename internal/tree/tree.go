// Package tree reads, edits and compares unstructured content without the
// copies that apimachinery's accessors make.
package tree

import (
	"maps"
	"math"
	"slices"
)

// Get returns the value at path, or nil. It does not copy.
func Get(m map[string]any, path ...string) any {
	var value any = m
	for _, key := range path {
		parent, _ := value.(map[string]any)
		value = parent[key]
	}
	return value
}

// Map returns the map at path, or nil.
func Map(m map[string]any, path ...string) map[string]any {
	value, _ := Get(m, path...).(map[string]any)
	return value
}

// List returns the list at path, or nil.
func List(m map[string]any, path ...string) []any {
	value, _ := Get(m, path...).([]any)
	return value
}

// Maps returns the items of the list at path that are maps.
func Maps(m map[string]any, path ...string) []map[string]any {
	var items []map[string]any
	for _, item := range List(m, path...) {
		if item, ok := item.(map[string]any); ok {
			items = append(items, item)
		}
	}
	return items
}

// String returns the string at path, or "".
func String(m map[string]any, path ...string) string {
	value, _ := Get(m, path...).(string)
	return value
}

// Bool returns the boolean at path, or false.
func Bool(m map[string]any, path ...string) bool {
	value, _ := Get(m, path...).(bool)
	return value
}

// Int returns the whole number at path, and whether there is one.
func Int(m map[string]any, path ...string) (int64, bool) {
	return wholeNumber(Get(m, path...))
}

func wholeNumber(value any) (int64, bool) {
	switch n := value.(type) {
	case int64:
		return n, true
	case float64:
		if n == math.Trunc(n) && math.Abs(n) <= 1<<53 {
			return int64(n), true
		}
	}
	return 0, false
}

// SortedKeys allocates once, unlike slices.Sorted, for code that runs for each copy. It returns nil for an empty map.
func SortedKeys(m map[string]any) []string {
	if len(m) == 0 {
		return nil
	}
	keys := make([]string, 0, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// Find returns the first of items whose field has the given value, or nil.
func Find(items []map[string]any, field string, value any) map[string]any {
	for _, item := range items {
		if Equal(item[field], value) {
			return item
		}
	}
	return nil
}

// Filter keeps those items of the list at path for which keep is true, and
// removes a list that ends up empty.
func Filter(m map[string]any, keep func(item map[string]any) bool, path ...string) {
	var kept []any
	for _, item := range List(m, path...) {
		if fields, ok := item.(map[string]any); !ok || keep(fields) {
			kept = append(kept, item)
		}
	}
	if len(kept) == 0 {
		Delete(m, path...)
		return
	}
	Set(m, kept, path...)
}

// Set stores value at path and creates missing parent maps. It leaves m alone
// where a parent is something other than a map.
func Set(m map[string]any, value any, path ...string) {
	for _, key := range path[:len(path)-1] {
		if m[key] == nil {
			m[key] = map[string]any{}
		}
		child, ok := m[key].(map[string]any)
		if !ok {
			return
		}
		m = child
	}
	m[path[len(path)-1]] = value
}

// Delete removes the value at path.
func Delete(m map[string]any, path ...string) {
	delete(Map(m, path[:len(path)-1]...), path[len(path)-1])
}

// Without returns m without the value at path. It does not change m, and shares the
// other values with it.
func Without(m map[string]any, path ...string) map[string]any {
	if Get(m, path...) == nil {
		return m
	}
	out := maps.Clone(m)
	if len(path) == 1 {
		delete(out, path[0])
	} else {
		out[path[0]] = Without(Map(m, path[0]), path[1:]...)
	}
	return out
}

// DeleteIfEmpty removes the value at path if it is null, or a map or list with nothing in it.
func DeleteIfEmpty(m map[string]any, path ...string) {
	if IsEmpty(Get(m, path...)) {
		Delete(m, path...)
	}
}

// IsEmpty reports whether value is null, or a map or list with nothing in it.
func IsEmpty(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return value == nil
}

// Copy returns a deep copy of value. Unlike runtime.DeepCopyJSONValue it does
// not panic on foreign types, which it shares.
func Copy(value any) any {
	switch v := value.(type) {
	case map[string]any:
		return CopyMap(v)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = Copy(item)
		}
		return out
	}
	return value
}

// CopyMap returns a deep copy of m, never nil.
func CopyMap(m map[string]any) map[string]any {
	out := make(map[string]any, len(m))
	for key, value := range m {
		out[key] = Copy(value)
	}
	return out
}
