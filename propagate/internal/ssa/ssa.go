// Package ssa reads an object's managed fields, to tell under server-side apply
// what is ours to send and what is others' to keep.
package ssa

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// The prefixes of a field and of a keyed list item in a set of managed fields.
const (
	fieldPrefix = "f:"
	itemPrefix  = "k:"
)

func entries(live *unstructured.Unstructured) []map[string]any {
	return tree.Maps(live.Object, "metadata", "managedFields")
}

func isOurs(entry map[string]any) bool { return entry["manager"] == marker.FieldManager }

// Tracked reports whether live still has its managed fields, which a cache may drop.
func Tracked(live *unstructured.Unstructured) bool { return len(entries(live)) > 0 }

// Written reports whether any of live's fields were written by us.
func Written(live *unstructured.Unstructured) bool { return slices.ContainsFunc(entries(live), isOurs) }

// Applied reports whether we have written live by apply.
func Applied(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(entries(live), func(entry map[string]any) bool { return isOurs(entry) && entry["operation"] == "Apply" })
}

// Upgrade returns live with the fields that we, or KubeFed before us, wrote by
// create or update handed to our applier, or nil if there are none. Otherwise an
// apply could not remove them.
func Upgrade(live *unstructured.Unstructured, fromKubeFed bool) (*unstructured.Unstructured, error) {
	managers := sets.New[string]()
	for _, entry := range entries(live) {
		kubeFeds := fromKubeFed && tree.Get(entry, "fieldsV1", "f:metadata", "f:labels", fieldPrefix+marker.KubeFed) != nil
		if entry["operation"] == "Update" && (isOurs(entry) || kubeFeds) {
			managers.Insert(tree.String(entry, "manager"))
		}
	}
	if len(managers) == 0 {
		return nil, nil
	}
	upgraded := live.DeepCopy()
	return upgraded, csaupgrade.UpgradeManagedFields(upgraded, managers, marker.FieldManager)
}

// Body returns what to apply over live: declared, plus those retained values of
// merged that the apply would otherwise reset or fail to change.
func Body(declared, merged, live *unstructured.Unstructured) *unstructured.Unstructured {
	var ours map[string]any
	for _, entry := range entries(live) {
		if isOurs(entry) && entry["operation"] == "Apply" {
			ours = tree.Map(entry, "fieldsV1")
		}
	}
	content := tree.Without(tree.Without(merged.Object, "metadata"), "status")
	body := &unstructured.Unstructured{Object: projectMap(declared.Object, content, live.Object, ours)}
	body.Object["metadata"] = tree.Copy(declared.Object["metadata"])
	tree.Fill(body.Object, declared.Object, "status")
	body.SetUID(live.GetUID())
	body.SetResourceVersion(live.GetResourceVersion())
	return body
}

func projectMap(declared, merged, live, ours map[string]any) map[string]any {
	body := map[string]any{}
	for key, value := range merged {
		owned := tree.Map(ours, fieldPrefix+key)
		switch value := value.(type) {
		case map[string]any:
			if atomic := owned != nil && len(owned) == 0; atomic {
				body[key] = value
			} else if child := projectMap(tree.Map(declared, key), value, tree.Map(live, key), owned); len(child) > 0 || declared[key] != nil {
				body[key] = child
			}
		default:
			if declared[key] != nil || owned != nil || !tree.Equal(value, live[key]) {
				body[key] = projectList(key, declared, merged, live, owned)
			}
		}
	}
	return body
}

// projectList projects a keyed list item by item. Any other value goes whole.
func projectList(key string, declared, merged, live, ours map[string]any) any {
	items, declaredItems := tree.Maps(merged, key), tree.Maps(declared, key)
	if len(ours) == 0 || len(items) == 0 || len(items) != len(declaredItems) || len(items) != len(tree.List(merged, key)) {
		return merged[key]
	}
	body := make([]any, len(items))
	for i, item := range items {
		body[i] = item
		for member := range ours {
			if keys := itemKeys(member); keys != nil && hasKeys(item, keys) && hasKeys(declaredItems[i], keys) {
				body[i] = projectMap(declaredItems[i], item, findItem(tree.Maps(live, key), keys), tree.Map(ours, member))
			}
		}
	}
	return body
}

// KeepOthers adds to merged the fields and list items of live that other
// managers own and merged lacks, since an apply would leave them.
func KeepOthers(merged, live *unstructured.Unstructured) {
	for _, entry := range entries(live) {
		if !isOurs(entry) {
			// Metadata has rules of its own.
			keep(merged.Object, live.Object, tree.Without(tree.Map(entry, "fieldsV1"), fieldPrefix+"metadata"))
		}
	}
}

func keep(merged, live, theirs map[string]any) {
	for member := range theirs {
		key, isField := strings.CutPrefix(member, fieldPrefix)
		owned := tree.Map(theirs, member)
		switch value := live[key]; {
		case !isField || value == nil:
		case len(owned) == 0:
			tree.Fill(merged, live, key)
		case tree.Map(live, key) != nil:
			if merged[key] == nil {
				merged[key] = map[string]any{}
			}
			if child := tree.Map(merged, key); child != nil {
				keep(child, tree.Map(live, key), owned)
			}
		default:
			keepItems(key, merged, live, owned)
		}
	}
}

func keepItems(key string, merged, live, theirs map[string]any) {
	members := slices.Sorted(maps.Keys(theirs))
	for i, liveItem := range tree.Maps(live, key) {
		for _, member := range members {
			keys := itemKeys(member)
			if keys == nil || !tree.Covers(liveItem, keys) {
				continue
			}
			if item := findItem(tree.Maps(merged, key), keys); item != nil {
				keep(item, liveItem, tree.Map(theirs, member))
			} else {
				list := tree.List(merged, key)
				merged[key] = slices.Insert(list, min(i, len(list)), tree.Copy(liveItem))
			}
		}
	}
}

func itemKeys(member string) map[string]any {
	encoded, isItem := strings.CutPrefix(member, itemPrefix)
	if !isItem {
		return nil
	}
	decoded, _ := tree.Decode([]byte(encoded))
	keys, _ := decoded.(map[string]any)
	return keys
}

// hasKeys lets item omit a key that the server defaults, such as a port's protocol.
func hasKeys(item, keys map[string]any) bool {
	matched := false
	for key, value := range keys {
		if item[key] != nil && !tree.Equal(item[key], value) {
			return false
		}
		matched = matched || item[key] != nil
	}
	return matched
}

func findItem(items []map[string]any, keys map[string]any) map[string]any {
	if i := slices.IndexFunc(items, func(item map[string]any) bool { return hasKeys(item, keys) }); i >= 0 {
		return items[i]
	}
	return nil
}
