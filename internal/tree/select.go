package tree

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// In a pointer, a segment that falls on a list may be an index, everyItem, or [key=value].
const everyItem = "*"

func parseMatch(segment string) (key, value string, ok bool) {
	inner, opens := strings.CutPrefix(segment, "[")
	inner, closes := strings.CutSuffix(inner, "]")
	key, value, assigns := strings.Cut(inner, "=")
	return key, value, opens && closes && assigns && key != ""
}

func isSelector(segment string) bool {
	_, _, matches := parseMatch(segment)
	return matches || segment == everyItem
}

func isMistypedSelector(segment string) bool {
	if _, value, matches := parseMatch(segment); matches {
		return strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'")
	}
	return strings.HasPrefix(segment, "[") || strings.Contains(segment, "[") && strings.Contains(segment, "=")
}

// CheckSegments fails if a segment of path falls on a list in value, and cannot select an item.
func CheckSegments(value any, path []string) error {
	if len(path) == 0 {
		return nil
	}
	list, isList := value.([]any)
	if !isList {
		return CheckSegments(Child(value, path[0]), path[1:])
	}
	if _, notIndex := strconv.Atoi(path[0]); notIndex != nil && !isSelector(path[0]) {
		return fmt.Errorf("%q falls on a list: write an index, * or [key=value]", path[0])
	}
	for _, i := range selectItems(list, path[0]) {
		if err := CheckSegments(list[i], path[1:]); err != nil {
			return err
		}
	}
	return nil
}

// SegmentFor returns the segment that best names a list's item.
func SegmentFor(item any, index int) string {
	if name, ok := Child(item, "name").(string); ok {
		return "[name=" + name + "]"
	}
	return strconv.Itoa(index)
}

// WithItemNames returns a path into value with SegmentFor in place of each index.
func WithItemNames(value any, path []string) []string {
	named := slices.Clone(path)
	for i, key := range path {
		_, inList := value.([]any)
		value = Child(value, key)
		if index, err := strconv.Atoi(key); inList && err == nil {
			named[i] = SegmentFor(value, index)
		}
	}
	return named
}

// selectItems returns the indices of the items that a segment selects.
func selectItems(list []any, segment string) []int {
	key, value, matches := parseMatch(segment)
	index, notIndex := strconv.Atoi(segment)
	var selected []int
	for i, item := range list {
		member := Child(item, key)
		if segment == everyItem || matches && member != nil && fmt.Sprint(member) == value || notIndex == nil && (index == i || index == i-len(list)) {
			selected = append(selected, i)
		}
	}
	return selected
}

// Expand returns the paths, with indices alone, that a path with selectors stands
// for in value. They come last first, so that removing one moves no other. It
// fails if a [key=value] selects nothing.
func Expand(value any, path []string) ([][]string, error) {
	at := slices.IndexFunc(path, isSelector)
	if at < 0 {
		return [][]string{path}, nil
	}
	for _, key := range path[:at] {
		value = Child(value, key)
	}
	list, isList := value.([]any)
	var keys []string
	for _, i := range slices.Backward(selectItems(list, path[at])) {
		keys = append(keys, strconv.Itoa(i))
	}
	switch _, isMap := value.(map[string]any); {
	case isMap, !isList && path[at] == everyItem && at == len(path)-1:
		// On a map it is a key like any other.
		keys = path[at : at+1]
	case len(keys) == 0 && path[at] != everyItem:
		return nil, fmt.Errorf("the list at %q has no item %s", Pointer(path[:at]), path[at])
	}
	var paths [][]string
	for _, key := range keys {
		rests, err := Expand(Child(value, key), path[at+1:])
		if err != nil {
			return nil, err
		}
		for _, rest := range rests {
			paths = append(paths, slices.Concat(path[:at], []string{key}, rest))
		}
	}
	return paths, nil
}

// Retain copies the values at path from src to dst, where dst has none. It adds a
// list item only if path ends in a selector for it.
func Retain(dst, src map[string]any, path []string) { carry(dst, src, path, false) }

// Mirror makes dst the same as src at path, also by removing. Inside a list item
// that only dst has, it changes nothing.
func Mirror(dst, src map[string]any, path []string) { carry(dst, src, path, true) }

// carry does the work of Retain and Mirror. It returns dst, edited in place or newly made.
func carry(dst, src any, path []string, overwrite bool) any {
	if len(path) == 0 {
		if overwrite || dst == nil {
			return Copy(src)
		}
		return dst
	}
	dstItems, dstIsList := dst.([]any)
	srcItems, srcIsList := src.([]any)
	if dstIsList || dst == nil && srcIsList {
		if items := carryItems(dstItems, srcItems, path, overwrite); len(items) > 0 || dstIsList {
			return items
		}
		return nil
	}
	members, isMap := dst.(map[string]any)
	if !isMap && dst != nil {
		return dst
	}
	child := carry(members[path[0]], Child(src, path[0]), path[1:], overwrite)
	switch {
	case child == nil:
		delete(members, path[0])
	case isMap:
		members[path[0]] = child
	default:
		return map[string]any{path[0]: child}
	}
	return dst
}

func carryItems(dst, src []any, path []string, overwrite bool) []any {
	segment, wholeItems := path[0], len(path) == 1 && isSelector(path[0])
	unpaired := selectItems(src, segment)
	var dropped []int
	for _, i := range selectItems(dst, segment) {
		// Under *, items pair by name where they have one, and else by position.
		pair := slices.IndexFunc(unpaired, func(j int) bool { return segment != everyItem || SegmentFor(src[j], j) == SegmentFor(dst[i], i) })
		if pair >= 0 {
			dst[i] = carry(dst[i], src[unpaired[pair]], path[1:], overwrite)
			unpaired = slices.Delete(unpaired, pair, pair+1)
		} else if wholeItems && overwrite {
			dropped = append(dropped, i)
		}
	}
	if !wholeItems {
		return dst
	}
	for _, i := range slices.Backward(dropped) {
		dst = slices.Delete(dst, i, i+1)
	}
	for _, j := range unpaired {
		dst = slices.Insert(dst, min(j, len(dst)), Copy(src[j]))
	}
	return dst
}

// At returns the value at a path that may have [key=value] segments, or nil.
func At(value any, path []string) any {
	for _, segment := range path {
		list, isList := value.([]any)
		if !isList {
			value = Child(value, segment)
			continue
		}
		selected := selectItems(list, segment)
		if len(selected) == 0 {
			return nil
		}
		value = list[selected[0]]
	}
	return value
}
