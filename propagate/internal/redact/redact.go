// Package redact keeps the values of Secrets out of diffs.
package redact

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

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
	for key := range sets.KeySet(before).Union(sets.KeySet(after)) {
		old, updated := tree.Map(before, key), tree.Map(after, key)
		areMaps := (old != nil || before[key] == nil) && (updated != nil || after[key] == nil)
		switch {
		case key == "apiVersion" || key == "kind" || key == "placement" || isPlainSetting(key, before[key], after[key]):
		case areMaps && key == "metadata":
			mask(tree.Map(old, "annotations"), tree.Map(updated, "annotations"), marker.LastApplied)
		case areMaps && (key == "spec" || key == "template"):
			maskBody(old, updated)
		case areMaps:
			for name := range sets.KeySet(old).Union(sets.KeySet(updated)) {
				mask(old, updated, name)
			}
		default:
			mask(before, after, key)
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
