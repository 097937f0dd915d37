package tree

import (
	"maps"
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
		if !ok {
			return false
		}
		for key, value := range x {
			if !Equal(value, y[key]) {
				return false
			}
		}
		for key, value := range y {
			if _, shared := x[key]; !shared && value != nil {
				return false
			}
		}
		return true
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

// Contains reports whether list has an item equal to value.
func Contains(list []any, value any) bool {
	return slices.ContainsFunc(list, func(item any) bool { return Equal(item, value) })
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
	if Equal(from, to) {
		return
	}
	switch x := from.(type) {
	case map[string]any:
		if y, ok := to.(map[string]any); ok {
			keys := slices.AppendSeq(slices.AppendSeq(make([]string, 0, len(x)+len(y)), maps.Keys(x)), maps.Keys(y))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				differences(append(path, key), x[key], y[key], visit)
			}
			return
		}
	case []any:
		if y, ok := to.([]any); ok {
			for i := range max(len(x), len(y)) {
				index := strconv.Itoa(i)
				differences(append(path, index), Child(from, index), Child(to, index), visit)
			}
			return
		}
	}
	visit(path, from, to)
}
