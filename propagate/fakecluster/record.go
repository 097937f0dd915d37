package fakecluster

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

// record is one state of one object, and never changes. The object is held as JSON,
// which takes a fraction of the memory of its maps.
type record struct {
	key         string
	labels      labelPairs
	terminating bool
	content     []byte
}

// keyOf puts the objects of a namespace side by side, in the order of a real list.
func keyOf(namespace, name string) string { return namespace + "/" + name }

func newRecord(obj *unstructured.Unstructured) *record {
	// This cannot fail: every object has been through tree.Normalize or tree.Decode.
	content, _ := json.Marshal(obj.Object)
	r := &record{key: keyOf(obj.GetNamespace(), obj.GetName()), terminating: isTerminating(obj), content: content}
	for key, value := range obj.GetLabels() {
		r.labels = append(r.labels, labelPair{key, value})
	}
	return r
}

func (r *record) namespaceAndName() (namespace, name string) {
	namespace, name, _ = strings.Cut(r.key, "/")
	return namespace, name
}

// decode returns an object that the caller may edit.
func (r *record) decode() *unstructured.Unstructured {
	// This cannot fail: newRecord wrote the content.
	decoded, _ := tree.Decode(r.content)
	content, _ := decoded.(map[string]any)
	return &unstructured.Unstructured{Object: content}
}

// decodeAs is decode for a client, which may ask for any version of a custom kind.
func (r *record) decodeAs(k kind) *unstructured.Unstructured {
	obj := r.decode()
	if k.custom {
		obj.SetGroupVersionKind(k.GroupVersionKind)
	}
	return obj
}

func isTerminating(obj *unstructured.Unstructured) bool {
	return tree.Get(obj.Object, "metadata", "deletionTimestamp") != nil
}

type labelPair struct{ key, value string }

// labelPairs implements labels.Labels in less memory than a map.
type labelPairs []labelPair

func (l labelPairs) Lookup(key string) (string, bool) {
	for _, pair := range l {
		if pair.key == key {
			return pair.value, true
		}
	}
	return "", false
}

func (l labelPairs) Has(key string) bool {
	_, found := l.Lookup(key)
	return found
}

func (l labelPairs) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
