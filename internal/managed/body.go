package managed

import (
	"slices"

	"github.com/fedsync/fedsync/internal/tree"
)

// ApplyContent returns the body of an apply, without metadata. It has the declared
// fields, with merged's values. It also has any other field of merged that we own,
// which the apply would otherwise remove, or that differs from the live object.
func (o *Owners) ApplyContent(declared, merged map[string]any) map[string]any {
	content := tree.Without(tree.Without(merged, "metadata"), "status")
	body := projectMap(declared, content, o.live, o.Ours())
	tree.Fill(body, declared, "status")
	return body
}

func projectMap(declared, merged, live map[string]any, ours Fields) map[string]any {
	body := map[string]any{}
	for key, value := range merged {
		owned := ours.At(key)
		switch value := value.(type) {
		case map[string]any:
			if owned.Whole() {
				body[key] = value
			} else if child := projectMap(tree.Map(declared, key), value, tree.Map(live, key), owned); len(child) > 0 || declared[key] != nil {
				body[key] = child
			}
		default:
			if declared[key] != nil || owned.Any() || !tree.Equal(value, live[key]) {
				body[key] = projectList(key, declared, merged, live, owned)
			}
		}
	}
	return body
}

// projectList filters each item of a keyed list as projectMap does. It returns any
// other value whole.
func projectList(key string, declared, merged, live map[string]any, ours Fields) any {
	items, declaredItems, liveItems := tree.Maps(merged, key), tree.Maps(declared, key), tree.Maps(live, key)
	if ours.below == nil || len(items) == 0 || len(items) != len(declaredItems) || len(items) != len(tree.List(merged, key)) {
		return merged[key]
	}
	body := make([]any, len(items))
	for i, item := range items {
		body[i] = item
		at := slices.IndexFunc(liveItems, func(liveItem map[string]any) bool { return ours.SameItem(item, liveItem) })
		if at >= 0 && ours.SameItem(item, declaredItems[i]) {
			body[i] = projectMap(declaredItems[i], item, liveItems[at], ours.Item(item))
		}
	}
	return body
}
