package federate

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

// Template returns a copy of obj's spec.template, for any kind that has one.
// A missing spec, and a missing, null or empty template, give an empty map:
// the result is never nil. It fails if either is something other than a map.
func Template(obj *unstructured.Unstructured) (map[string]any, error) {
	if obj == nil {
		return map[string]any{}, errors.New("the object is nil")
	}
	template, err := templateOf(obj.Object)
	if err == nil {
		template, err = tree.NormalizeMap(template)
	}
	if err != nil {
		return map[string]any{}, fmt.Errorf("%s: %w", RefOf(obj), err)
	}
	return template, nil
}

// templateOf returns spec.template itself, which is nil where there is none.
func templateOf(obj map[string]any) (map[string]any, error) {
	spec, ok := obj["spec"].(map[string]any)
	if !ok && obj["spec"] != nil {
		return nil, errors.New("spec must be a map")
	}
	template, ok := spec["template"].(map[string]any)
	if !ok && spec["template"] != nil {
		return nil, errors.New("spec.template must be a map")
	}
	return template, nil
}
