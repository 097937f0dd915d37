// Package redact keeps the values of Secrets out of diffs.
package redact

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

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
	maskBody(before, after)
}

// maskBody masks all but what is known to be harmless, since a value under a
// misspelt key is just as secret.
func maskBody(before, after map[string]any) {
	maskInvalidKeys(before, after)
	for key := range sets.KeySet(before).Union(sets.KeySet(after)) {
		old, updated := tree.Map(before, key), tree.Map(after, key)
		areMaps := (old != nil || before[key] == nil) && (updated != nil || after[key] == nil)
		switch {
		case key == "apiVersion" || key == "kind" || key == "placement" || isPlainSetting(key, before[key], after[key]):
		case areMaps && key == "metadata":
			maskAnnotations(before, after)
		case areMaps && (key == "spec" || key == "template"):
			maskBody(old, updated)
		case areMaps:
			maskInvalidKeys(old, updated)
			for name := range sets.KeySet(old).Union(sets.KeySet(updated)) {
				mask(old, updated, name)
			}
		default:
			mask(before, after, key)
		}
	}
}

// maskAnnotations masks all but ours and the template's, since tools keep whole manifests in theirs.
func maskAnnotations(before, after map[string]any) {
	old, updated := tree.Map(before, "metadata", "annotations"), tree.Map(after, "metadata", "annotations")
	declared := slices.Concat(marker.Annotations(), marker.DeclaredOn(before).Annotations)
	for key := range sets.KeySet(old).Union(sets.KeySet(updated)) {
		isNew := old[key] == nil && slices.Contains(marker.DeclaredOn(after).Annotations, key)
		if !isNew && !slices.Contains(declared, key) || holdsAManifest(old[key]) || holdsAManifest(updated[key]) {
			mask(old, updated, key)
		}
	}
}

// holdsAManifest catches such an annotation in a template that was made from a live object.
func holdsAManifest(value any) bool {
	text, _ := value.(string)
	return strings.Contains(text, `"data"`) || strings.Contains(text, `"stringData"`)
}

// maskInvalidKeys renames the keys that no Secret can have. "password:hunter2", typed without its space, is one.
func maskInvalidKeys(before, after map[string]any) {
	for i, key := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		if len(validation.IsConfigMapKey(key)) == 0 {
			continue
		}
		for _, values := range []map[string]any{before, after} {
			if value, has := values[key]; has {
				values[fmt.Sprintf("(hidden key %d)", i+1)] = value
				delete(values, key)
			}
		}
	}
}

func isPlainSetting(key string, values ...any) bool {
	return !slices.ContainsFunc(values, func(value any) bool {
		_, isString := value.(string)
		_, isBool := value.(bool)
		return value != nil && (key != "type" || !isString) && (key != "immutable" || !isBool)
	})
}

func isSensitive(obj map[string]any) bool {
	return digest.IsSecret(&unstructured.Unstructured{Object: obj}) || strings.HasPrefix(tree.String(obj, "kind"), "FederatedSecret")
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
