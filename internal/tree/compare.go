package tree

import (
	"reflect"
	"slices"
	"strconv"
)

// Equal reports whether a and b are the same JSON value: 1 equals 1.0, and a
// null field equals an absent one, as it does to an API server.
func Equal(a, b any) bool {
	switch x := a.(type) {
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && equalMaps(x, y)
	case []any:
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, Equal)
	case nil, string, bool:
		return a == b
	}
	if x, ok := wholeNumber(a); ok {
		y, ok := wholeNumber(b)
		return ok && x == y
	}
	return reflect.DeepEqual(a, b)
}

func equalMaps(a, b map[string]any) bool {
	shared := 0
	for key, value := range a {
		other, isShared := b[key]
		if !Equal(value, other) {
			return false
		}
		if isShared {
			shared++
		}
	}
	if shared == len(b) {
		return true
	}
	for key, value := range b {
		if _, isShared := a[key]; !isShared && value != nil {
			return false
		}
	}
	return true
}

// Covers reports whether have holds every field of want. Lists must be equal.
func Covers(have, want any) bool {
	fields, ok := want.(map[string]any)
	if !ok {
		return want == nil || Equal(have, want)
	}
	for key, value := range fields {
		if !Covers(Child(have, key), value) {
			return false
		}
	}
	return true
}

// Differences calls visit, in a stable order, for each outermost place where
// from and to differ. A nil value is an absent one. The path is only valid
// during the call.
func Differences(from, to any, visit func(path []string, from, to any)) {
	differences(make([]string, 0, 16), from, to, visit)
}

func differences(path []string, from, to any, visit func([]string, any, any)) {
	switch x := from.(type) {
	case map[string]any:
		if y, isMap := to.(map[string]any); isMap {
			differencesOfMaps(path, x, y, visit)
			return
		}
	case []any:
		if y, isList := to.([]any); isList {
			differencesOfLists(path, x, y, visit)
			return
		}
	}
	if !Equal(from, to) {
		visit(path, from, to)
	}
}

// differencesOfMaps sorts only the keys that may differ, and reads each value once.
func differencesOfMaps(path []string, from, to map[string]any, visit func([]string, any, any)) {
	keys := make([]string, 0, 16)
	shared := 0
	for key, value := range from {
		other, isShared := to[key]
		if isShared {
			shared++
		}
		if isContainer(value) || !Equal(value, other) {
			keys = append(keys, key)
		}
	}
	if shared < len(to) {
		for key := range to {
			if _, isShared := from[key]; !isShared {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		differences(append(path, key), from[key], to[key], visit)
	}
}

func differencesOfLists(path []string, from, to []any, visit func([]string, any, any)) {
	at := slices.Grow(path, 1)[:len(path)+1]
	for i := range max(len(from), len(to)) {
		at[len(path)] = strconv.Itoa(i)
		switch {
		case i >= len(from):
			visit(at, nil, to[i])
		case i >= len(to):
			visit(at, from[i], nil)
		default:
			differences(at, from[i], to[i], visit)
		}
	}
}

func isContainer(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}
