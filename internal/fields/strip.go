package fields

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// IsLive reports whether obj was read from a cluster rather than written by an author.
func IsLive(obj map[string]any) bool {
	return tree.String(obj, "metadata", "uid") != "" || tree.String(obj, "metadata", "resourceVersion") != ""
}

// StripSystem removes the metadata that no client may declare, fedsync's own
// markers, and a status that says nothing, as typed objects carry.
func StripSystem(obj map[string]any) {
	stripServerMetadata(obj)
	marker.Clear(obj)
	tree.Delete(obj, "metadata", "annotations", marker.LastApplied)
	tree.DeleteIfEmpty(obj, "metadata", "labels")
	tree.DeleteIfEmpty(obj, "metadata", "annotations")
	if isZero(obj["status"]) {
		delete(obj, "status")
	}
}

func stripServerMetadata(obj map[string]any) {
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields",
		"selfLink", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		tree.Delete(obj, "metadata", field)
	}
}

// StripInstance removes what holds for one object alone, and not for a new one
// that takes its place. It leaves what the template declares.
func StripInstance(gk schema.GroupKind, obj, template map[string]any) {
	stripServerMetadata(obj)
	delete(obj, "status")
	tree.Fill(obj, template, "status")
	if gk == kinds.Job || gk == kinds.Pod {
		stripByTable(gk, obj, template)
	}
}

func stripByTable(gk schema.GroupKind, obj, authored map[string]any) {
	for _, rule := range table[gk] {
		if rule.strip != nil {
			rule.strip(obj, authored)
		}
	}
}

// StripAssigned removes what the source cluster assigned to a live object. It
// leaves the values that the object shows an author to have written.
func StripAssigned(gk schema.GroupKind, obj map[string]any) {
	stripByTable(gk, obj, authoredPart(gk, obj))
	delete(obj, "status")
	for _, field := range []string{"ownerReferences", "finalizers", "generateName"} {
		tree.Delete(obj, "metadata", field)
	}
	tree.Delete(obj, "metadata", "labels", marker.KubeFed)
	tree.Delete(obj, "metadata", "labels", marker.Ignore)
	tree.Delete(obj, "metadata", "annotations", marker.Ignore)
}

// authoredPart returns an object that has the fields an author wrote.
func authoredPart(gk schema.GroupKind, obj map[string]any) map[string]any {
	lastApplied, _ := tree.Decode([]byte(marker.Annotation(obj, marker.LastApplied)))
	if authored, ok := lastApplied.(map[string]any); ok {
		return authored
	}
	// Managed fields tell only for Services: the server allocates IPs and ports
	// without a manager, while other kinds are filled in by named controllers.
	authored := map[string]any{}
	if gk == kinds.Service {
		for _, entry := range tree.Maps(obj, "metadata", "managedFields") {
			addManaged(authored, tree.Map(entry, "fieldsV1"))
		}
	}
	return authored
}

func addManaged(obj, managed map[string]any) {
	for key := range managed {
		name, isField := strings.CutPrefix(key, "f:")
		if !isField {
			continue
		}
		children := tree.Map(managed, key)
		for childKey := range children {
			if keys, isItem := strings.CutPrefix(childKey, "k:"); isItem {
				decoded, _ := tree.Decode([]byte(keys))
				if item, ok := decoded.(map[string]any); ok {
					addManaged(item, tree.Map(children, childKey))
					obj[name] = append(tree.List(obj, name), item)
				}
			}
		}
		if obj[name] == nil {
			obj[name] = map[string]any{}
		}
		if child := tree.Map(obj, name); child != nil {
			addManaged(child, children)
		}
	}
}

func isZero(value any) bool {
	if fields, ok := value.(map[string]any); ok {
		for _, field := range fields {
			if !isZero(field) {
				return false
			}
		}
		return true
	}
	return tree.IsEmpty(value) || value == "" || tree.Equal(value, int64(0))
}
