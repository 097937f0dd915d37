package managed

import (
	"slices"

	"github.com/fedsync/fedsync/internal/tree"
)

// ApplyContent returns what to apply over the live object, but for its metadata:
// what is declared, with merged's values, plus those retained values of merged
// that the apply would otherwise reset or fail to change.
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

// projectList projects a keyed list item by item. Any other value goes whole.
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
