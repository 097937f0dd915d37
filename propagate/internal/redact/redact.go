// Package redact keeps the values of Secrets out of diffs.
package redact

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// Secrets masks, in place, the secret values in two versions of an object.
// Values that differed still differ afterwards.
func Secrets(before, after map[string]any) {
	if !isSensitive(before) && !isSensitive(after) {
		return
	}
	for _, path := range [][]string{{"data"}, {"stringData"}, {"spec", "template", "data"}, {"spec", "template", "stringData"}} {
		maskValues(before, after, path...)
	}
	for _, path := range [][]string{{"metadata", "annotations"}, {"spec", "template", "metadata", "annotations"}} {
		mask(tree.Map(before, path...), tree.Map(after, path...), marker.LastApplied)
	}
	// An override can hold a value at any depth.
	mask(tree.Map(before, "spec"), tree.Map(after, "spec"), "overrides")
}

func isSensitive(obj map[string]any) bool {
	return digest.IsSecret(&unstructured.Unstructured{Object: obj}) || strings.HasPrefix(tree.String(obj, "kind"), "FederatedSecret")
}

// maskValues masks the values of the map at path, or all of it if it is no map.
func maskValues(before, after map[string]any, path ...string) {
	old, updated := tree.Map(before, path...), tree.Map(after, path...)
	if old == nil && tree.Get(before, path...) != nil || updated == nil && tree.Get(after, path...) != nil {
		parent, key := path[:len(path)-1], path[len(path)-1]
		mask(tree.Map(before, parent...), tree.Map(after, parent...), key)
		return
	}
	for key := range old {
		mask(old, updated, key)
	}
	for key := range updated {
		if old[key] == nil {
			mask(old, updated, key)
		}
	}
}

func mask(before, after map[string]any, key string) {
	old, updated := "(hidden)", "(hidden)"
	if before[key] != nil && after[key] != nil && !tree.Equal(before[key], after[key]) {
		old, updated = "(hidden, before)", "(hidden, after)"
	}
	if before[key] != nil {
		before[key] = old
	}
	if after[key] != nil {
		after[key] = updated
	}
}
