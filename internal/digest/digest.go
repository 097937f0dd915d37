// Package digest computes the hashes that records hold.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// Of hashes unstructured content. It is a stored format, as copies carry such digests.
func Of(values ...any) string {
	// Unstructured content always encodes.
	content, _ := json.Marshal(values)
	return sum(append(content, '\n'))
}

// Gap hashes how a stored object differs from what a write would send.
//
// Right after a write, the gap is what the server defaulted and normalised. Fields
// retained from the member are in both objects, so they are never part of it. While
// the gap stays the same, writing again would change nothing.
func Gap(sent, stored map[string]any) string {
	gap := make([]byte, 0, 1024)
	tree.Differences(stored, sent, func(path []string, value, _ any) {
		if !isNoise(path) {
			gap = append(appendValue(appendPath(gap, stored, path), value), '\n')
		}
	})
	return sum(gap)
}

// appendPath gives list items by name where they have one, so that a container's
// defaults hash the same after another manager has put a sidecar before it.
func appendPath(gap []byte, value any, path []string) []byte {
	for _, key := range path {
		_, inList := value.([]any)
		value = tree.Child(value, key)
		if item, ok := value.(map[string]any); ok && inList && item["name"] != nil {
			gap = appendValue(append(gap, '='), item["name"])
		} else {
			gap = appendValue(append(gap, '/'), key)
		}
	}
	return gap
}

func appendValue(gap []byte, value any) []byte {
	if text, ok := value.(string); ok {
		return append(append(strconv.AppendInt(append(gap, '\''), int64(len(text)), 10), ':'), text...)
	}
	content, _ := json.Marshal(value)
	return append(gap, content...)
}

func isNoise(path []string) bool {
	isInMetadata := path[0] == "metadata" && len(path) > 1
	return path[0] == "status" || isInMetadata && path[1] == "managedFields"
}

// Seal returns the form of a digest that is safe to store in a record. For a Secret,
// the digest is hashed with the Secret's UID, which the record omits, so that values
// cannot be guessed from the record. A Secret without a UID gives "".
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

func sum(content []byte) string {
	hash := sha256.Sum256(content)
	return hex.EncodeToString(hash[:16])
}
