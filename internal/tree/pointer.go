package tree

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var (
	escaper   = strings.NewReplacer("~", "~0", "/", "~1")
	unescaper = strings.NewReplacer("~1", "/", "~0", "~")
)

// ParsePointer splits a JSON pointer into its keys. The empty pointer has none.
func ParsePointer(pointer string) ([]string, error) {
	if pointer == "" {
		return nil, nil
	}
	if pointer[0] != '/' {
		return nil, fmt.Errorf("path %q must start with a slash, as in /spec/replicas", pointer)
	}
	path := strings.Split(pointer[1:], "/")
	for i, key := range path {
		path[i] = unescaper.Replace(key)
	}
	return path, nil
}

// ParseFields is ParsePointer for pointers that must each name a field.
func ParseFields(pointers []string) ([][]string, error) {
	paths := make([][]string, len(pointers))
	for i, pointer := range pointers {
		if pointer == "" {
			return nil, fmt.Errorf("path %q names no field", pointer)
		}
		var err error
		paths[i], err = ParsePointer(pointer)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(paths[i], isMistypedSelector) {
			return nil, fmt.Errorf("path %q: write a list item as /[key=value], without quotes, and with ~1 for a slash", pointer)
		}
	}
	return paths, nil
}

// Pointer joins keys into a JSON pointer.
func Pointer(path []string) string {
	var b strings.Builder
	for _, key := range path {
		b.WriteByte('/')
		b.WriteString(escaper.Replace(key))
	}
	return b.String()
}

// Child returns what one key of a pointer selects in a map or list, or nil.
// Negative indices count from the end.
func Child(parent any, key string) any {
	switch p := parent.(type) {
	case map[string]any:
		return p[key]
	case []any:
		i, err := strconv.Atoi(key)
		if i < 0 {
			i += len(p)
		}
		if err == nil && i >= 0 && i < len(p) {
			return p[i]
		}
	}
	return nil
}

// Fill copies the value at path from src to dst, if dst has none there. It
// creates missing maps on the way, but no list items.
func Fill(dst, src any, path ...string) {
	from, to := Child(src, path[0]), Child(dst, path[0])
	parent, isMap := dst.(map[string]any)
	switch {
	case from == nil:
	case to != nil:
		if len(path) > 1 {
			Fill(to, from, path[1:]...)
		}
	case !isMap:
	case len(path) == 1:
		parent[path[0]] = Copy(from)
	default:
		if _, ok := from.(map[string]any); ok {
			child := map[string]any{}
			Fill(child, from, path[1:]...)
			if len(child) > 0 {
				parent[path[0]] = child
			}
		}
	}
}
