package fields

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/tree"
)

func podTemplatePaths(gk schema.GroupKind) [][]string {
	if _, builtIn := kinds.Lookup(gk); !builtIn {
		return nil
	}
	return [][]string{{"template", "spec"}, {"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}}
}

// PodSpecPaths returns where a built-in kind may have a pod spec.
func PodSpecPaths(gk schema.GroupKind) [][]string {
	if gk == kinds.Pod {
		return [][]string{{"spec"}}
	}
	return podTemplatePaths(gk)
}

// DropMirroredAccount removes a stale ServiceAccount field from merged. A server
// copies serviceAccountName and serviceAccount into each other. If we write one and
// another manager owns the other, keeping theirs would bring the old name back.
func DropMirroredAccount(gk schema.GroupKind, merged, desired map[string]any, owners *managed.Owners) {
	for _, path := range podTemplatePaths(gk) {
		spec, declared := tree.Map(merged, path...), tree.Map(desired, path...)
		switch {
		case spec["serviceAccountName"] == nil && spec["serviceAccount"] == nil, declared["serviceAccountName"] != nil:
		case declared["serviceAccount"] != nil:
			delete(spec, "serviceAccountName")
		case spec["serviceAccountName"] == nil && owners.Ours().At(path...).At("serviceAccountName").Any():
			delete(spec, "serviceAccount")
		}
	}
}

// LeavesOldAccount reports whether applying merged would fail to remove or change
// live's ServiceAccount. A server copies serviceAccountName and serviceAccount into
// each other. Nobody owns the copied field, so an apply leaves it, and it restores
// the old name.
func LeavesOldAccount(gk schema.GroupKind, merged, live map[string]any) bool {
	for _, path := range podTemplatePaths(gk) {
		wanted, had := tree.Map(merged, path...), tree.String(tree.Map(live, path...), "serviceAccountName")
		if had != "" && tree.String(wanted, "serviceAccountName") == "" && tree.String(wanted, "serviceAccount") != had {
			return true
		}
	}
	return false
}

// AsStored returns a Secret as a server stores it, so that two can be compared.
func AsStored(secret map[string]any) map[string]any {
	stored := tree.CopyMap(tree.Without(secret, "metadata", "managedFields"))
	if stored["type"] == nil || stored["type"] == "" {
		stored["type"] = "Opaque"
	}
	for _, values := range []map[string]any{tree.Map(stored, "data"), tree.Map(stored, "metadata", "labels"), tree.Map(stored, "metadata", "annotations")} {
		for key, value := range values {
			if value == nil {
				values[key] = ""
			}
		}
	}
	tree.DeleteIfEmpty(stored, "data")
	return stored
}
