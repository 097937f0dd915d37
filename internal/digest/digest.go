// Package digest computes the hashes that records hold.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// Of hashes unstructured content.
func Of(values ...any) string {
	h := sha256.New()
	write(h, values)
	return sum(h)
}

// Gap hashes how a stored object differs from what a write would send.
//
// Right after a write, the gap is what the server defaulted and normalised.
// Whatever the merge takes from the member is on both sides, and so never part
// of it. While the gap stays the same, writing again would change nothing.
func Gap(sent, stored map[string]any) string {
	h := sha256.New()
	tree.Differences(withoutNoise(stored), withoutNoise(sent), func(path []string, value, _ any) {
		write(h, []any{byName(stored, path), value})
	})
	return sum(h)
}

// byName gives list items by name where they have one, so that a container's
// defaults hash the same after another manager has put a sidecar before it.
func byName(value any, path []string) []string {
	named := make([]string, len(path))
	for i, key := range path {
		_, inList := value.([]any)
		value, named[i] = tree.Child(value, key), key
		if name, ok := tree.Child(value, "name").(string); ok && inList {
			named[i] = "name=" + name
		}
	}
	return named
}

func withoutNoise(obj map[string]any) map[string]any {
	return tree.Without(tree.Without(obj, "status"), "metadata", "managedFields")
}

// Seal returns what a record may hold of a digest that covers obj. For a Secret
// that is the digest keyed with its UID, which the record then omits, so that
// values cannot be guessed from the record. Without a UID it is nothing.
func Seal(digest string, obj *unstructured.Unstructured) string {
	switch {
	case !IsSecret(obj):
		return digest
	case obj.GetUID() == "":
		return ""
	}
	return Of(obj.GetUID(), digest)
}

// IsSecret reports whether obj is a core Secret.
func IsSecret(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == kinds.Secret.Kind && obj.GroupVersionKind().Group == ""
}

// Version returns obj's version in KubeFed's notation.
func Version(obj *unstructured.Unstructured) string {
	if generation := obj.GetGeneration(); generation != 0 {
		return "gen:" + strconv.FormatInt(generation, 10)
	}
	return "rv:" + obj.GetResourceVersion()
}

func write(h hash.Hash, values []any) {
	// Unstructured content always encodes, and a hash never fails to write.
	_ = json.NewEncoder(h).Encode(values)
}

func sum(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)[:16]) }
