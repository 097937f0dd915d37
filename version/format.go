package version

import (
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// currentFormat is the stored format that docs/compatibility.md describes. All of it
// is under status, so that one write changes any of it.
const currentFormat int64 = 1

var errUnreadable = errors.New("the stored record is unreadable, until the next update replaces it")

func statusOf(obj *unstructured.Unstructured) map[string]any { return tree.Map(obj.Object, "status") }

// storedKey returns the identity that obj states. KubeFed's records state none.
func storedKey(obj *unstructured.Unstructured) (Key, bool) {
	target := tree.Map(statusOf(obj), "target")
	return Key{
		Group:     tree.String(target, "group"),
		Kind:      tree.String(target, "kind"),
		Namespace: tree.String(target, "namespace"),
		Name:      tree.String(target, "name"),
	}, len(target) > 0
}

// decodeRecord reads obj as the record of key. It returns the zero Record if
// obj has no status or describes another object. A field of the wrong type
// reads as empty, as long as the list of entries can be found.
func decodeRecord(key Key, obj *unstructured.Unstructured) (Record, error) {
	if stated, ok := storedKey(obj); tree.IsEmpty(obj.Object["status"]) || ok && stated != key {
		return Record{}, nil
	}
	status := statusOf(obj)
	entries := status["clusterVersions"]
	if _, isList := entries.([]any); status == nil || entries != nil && !isList {
		return Record{}, errUnreadable
	}
	record := Record{Key: key}
	record.Source.Object, record.Source.Namespace = decodeOwner(obj)
	if key.groupKind() != kinds.Secret {
		record.Source.TemplateVersion = tree.String(status, "templateVersion")
		record.Source.OverridesVersion = tree.String(status, "overridesVersion")
	}
	for cluster, fields := range storedEntries(status) {
		if record.Clusters == nil {
			record.Clusters = map[string]Entry{}
		}
		record.Clusters[cluster] = decodeEntry(fields)
	}
	return record, nil
}

func storedEntries(status map[string]any) map[string]map[string]any {
	entries := map[string]map[string]any{}
	for _, fields := range tree.Maps(status, "clusterVersions") {
		if cluster, ok := fields["clusterName"].(string); ok {
			entries[cluster] = fields
		}
	}
	return entries
}

func decodeEntry(fields map[string]any) Entry {
	entry := Entry{
		Resource: schema.GroupVersionResource{
			Group:    tree.String(fields, "resource", "group"),
			Version:  tree.String(fields, "resource", "version"),
			Resource: tree.String(fields, "resource", "resource"),
		},
		Owner:       tree.String(fields, "owner"),
		Set:         tree.String(fields, "set"),
		Version:     tree.String(fields, "version"),
		UID:         types.UID(tree.String(fields, "uid")),
		DesiredHash: tree.String(fields, "desiredHash"),
		StoredHash:  tree.String(fields, "storedHash"),
	}
	for name, value := range tree.Map(fields, "state") {
		if text, ok := value.(string); ok {
			if entry.State == nil {
				entry.State = map[string]string{}
			}
			entry.State[name] = text
		}
	}
	return entry
}

// encodeStatus returns the status that stores record, with the fields of
// previous that this release does not know. An entry that changes loses those,
// since they describe the write before.
func encodeStatus(record Record, previous map[string]any) map[string]any {
	key, source := record.Key, record.Source
	secret := key.groupKind() == kinds.Secret
	if secret {
		// A Secret's values could be guessed from these digests.
		source.TemplateVersion, source.OverridesVersion = "", ""
	}
	status := tree.CopyMap(previous)
	format, _ := tree.Int(previous, "formatVersion")
	status["formatVersion"] = max(format, currentFormat)
	status["templateVersion"] = source.TemplateVersion
	status["overridesVersion"] = source.OverridesVersion
	setNested(status, "target", map[string]string{"group": key.Group, "kind": key.Kind, "namespace": key.Namespace, "name": key.Name})
	setOptional(status, map[string]string{"sourceScope": sourceScope(source)})

	stored := storedEntries(status)
	var entries []any
	for _, cluster := range slices.Sorted(maps.Keys(record.Clusters)) {
		entry := record.Clusters[cluster]
		if secret {
			// With the UID, the hashes would confirm a guess at the values.
			entry.UID = ""
		}
		fields := encodeEntry(cluster, entry, nil)
		if old := stored[cluster]; tree.Equal(fields, encodeEntry(cluster, decodeEntry(old), nil)) {
			fields = encodeEntry(cluster, entry, old)
		}
		entries = append(entries, fields)
	}
	status["clusterVersions"] = entries
	tree.DeleteIfEmpty(status, "clusterVersions")
	return status
}

func encodeEntry(cluster string, entry Entry, previous map[string]any) map[string]any {
	fields := tree.CopyMap(previous)
	fields["clusterName"] = cluster
	fields["version"] = entry.Version
	setOptional(fields, map[string]string{
		"owner":       entry.Owner,
		"set":         entry.Set,
		"uid":         string(entry.UID),
		"desiredHash": entry.DesiredHash,
		"storedHash":  entry.StoredHash,
	})
	resource := entry.Resource
	setNested(fields, "resource", map[string]string{"group": resource.Group, "version": resource.Version, "resource": resource.Resource})
	delete(fields, "state")
	for name, value := range entry.State {
		tree.Set(fields, value, "state", name)
	}
	return fields
}

// setOptional stores the values that are not empty, and removes the others.
func setOptional(fields map[string]any, values map[string]string) {
	for name, value := range values {
		if value == "" {
			delete(fields, name)
		} else {
			fields[name] = value
		}
	}
}

// setNested is setOptional on the map parent[name], which is left out if empty.
func setNested(parent map[string]any, name string, values map[string]string) {
	fields := tree.CopyMap(tree.Map(parent, name))
	setOptional(fields, values)
	parent[name] = fields
	tree.DeleteIfEmpty(parent, name)
}
