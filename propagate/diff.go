package propagate

import (
	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/redact"
)

// Difference is how two objects differ. It is empty if they do not.
type Difference struct {
	// Changes has the outermost places that differ, in a stable order.
	Changes []Change `json:"changes,omitempty"`
	// Unified is a unified diff of the two objects as YAML.
	Unified string `json:"unified,omitempty"`
}

// Change is one place where two objects differ.
type Change struct {
	// Path is a JSON pointer.
	Path string `json:"path"`
	// Old and New are unstructured content, and nil where the field is absent.
	Old any `json:"old,omitempty"`
	New any `json:"new,omitempty"`
}

// Diff compares two objects, either of which may be nil. It ignores the metadata
// that a server maintains, such as resourceVersion and managedFields, and our
// note of the last write. The values of a Secret or FederatedSecret are replaced by words that say only whether they changed.
func Diff(from, to *unstructured.Unstructured) Difference {
	before, after := comparableContent(from), comparableContent(to)
	redact.Secrets(before, after)
	var diff Difference
	tree.Differences(before, after, func(path []string, old, updated any) {
		diff.Changes = append(diff.Changes, Change{Path: tree.Pointer(path), Old: old, New: updated})
	})
	if len(diff.Changes) > 0 {
		diff.Unified = udiff.Unified(diffLabel("a/", from), diffLabel("b/", to), asYAML(before), asYAML(after))
	}
	return diff
}

func comparableContent(obj *unstructured.Unstructured) map[string]any {
	if obj == nil {
		return map[string]any{}
	}
	content, err := tree.NormalizeMap(obj.Object)
	if err != nil {
		content = tree.CopyMap(obj.Object)
	}
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		tree.Delete(content, "metadata", field)
	}
	marker.ClearLastWrite(content)
	tree.DeleteIfEmpty(content, "metadata", "labels")
	tree.DeleteIfEmpty(content, "metadata", "annotations")
	return content
}

func diffLabel(prefix string, obj *unstructured.Unstructured) string {
	if obj == nil {
		return "/dev/null"
	}
	return prefix + federate.RefOf(obj).String()
}

func asYAML(content map[string]any) string {
	if len(content) == 0 {
		return ""
	}
	text, err := yaml.Marshal(content)
	if err != nil {
		return "# cannot be shown as YAML\n"
	}
	return string(text)
}
