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
	if !Equal(from, to) {
		differences(make([]string, 0, 16), from, to, visit)
	}
}

// differences descends into values that are known to differ.
func differences(path []string, from, to any, visit func([]string, any, any)) {
	keys, alike := differingKeys(make([]string, 0, 8), from, to)
	if !alike {
		visit(path, from, to)
	}
	for _, key := range keys {
		differences(append(path, key), Child(from, key), Child(to, key), visit)
	}
}

// differingKeys appends the keys or indices at which two maps, or two lists, differ.
func differingKeys(keys []string, from, to any) (_ []string, alike bool) {
	switch x := from.(type) {
	case map[string]any:
		y, ok := to.(map[string]any)
		if !ok {
			break
		}
		for key, value := range x {
			if !Equal(value, y[key]) {
				keys = append(keys, key)
			}
		}
		for key, value := range y {
			if _, shared := x[key]; !shared && value != nil {
				keys = append(keys, key)
			}
		}
		slices.Sort(keys)
		return keys, true
	case []any:
		y, ok := to.([]any)
		for i := 0; ok && i < max(len(x), len(y)); i++ {
			if i >= min(len(x), len(y)) || !Equal(x[i], y[i]) {
				keys = append(keys, strconv.Itoa(i))
			}
		}
		return keys, ok
	}
	return nil, false
}
