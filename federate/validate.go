package federate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/internal/tree"
)

func checkOptions(opts Options) error {
	if opts.Placement.err != nil {
		return fmt.Errorf("default %w", opts.Placement.err)
	}
	if err := checkNamespace(opts.Namespace); err != nil {
		return fmt.Errorf("default %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(opts.Labels)) {
		if err := checkLabel(key, opts.Labels[key]); err != nil {
			return fmt.Errorf("common %w", err)
		}
	}
	for gk, pointers := range opts.Keep {
		if _, err := tree.ParseFields(pointers); err != nil {
			return fmt.Errorf("fields to keep of %s: %w", gk, err)
		}
	}
	return nil
}

func checkIdentity(obj map[string]any, ref Ref) error {
	for _, field := range []string{"name", "namespace"} {
		if value := tree.Get(obj, "metadata", field); value != nil && !isString(value) {
			return fmt.Errorf("metadata.%s must be a string: put it in quotes", field)
		}
	}
	switch {
	case ref.Name == "" && tree.String(obj, "metadata", "generateName") != "":
		return errors.New("has no metadata.name: a generated name cannot be found again")
	case ref.Name == "":
		return errors.New("has no metadata.name")
	case !isPathSegment(ref.Name):
		return fmt.Errorf("name %q cannot be used in a request path", ref.Name)
	case ref.Namespace != "":
		return checkNamespace(ref.Namespace)
	}
	return nil
}

func isPathSegment(s string) bool {
	return s != "" && s != "." && s != ".." && !strings.ContainsAny(s, "/%") && !strings.ContainsFunc(s, unicode.IsControl)
}

func checkNamespace(namespace string) error {
	if faults := validation.IsDNS1123Label(namespace); len(faults) > 0 {
		return fmt.Errorf("namespace %q: %s", namespace, faults[0])
	}
	return nil
}

func checkLabel(key, value string) error {
	if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(faults) > 0 {
		return fmt.Errorf("label %q: %s", key, faults[0])
	}
	return nil
}

// checkMetadata refuses what apimachinery's accessors would silently read as
// no labels or no annotations at all.
func checkMetadata(obj map[string]any) error {
	metadata, ok := obj["metadata"].(map[string]any)
	if !ok && obj["metadata"] != nil {
		return errors.New("metadata must be a map")
	}
	for _, field := range []string{"labels", "annotations"} {
		values, ok := metadata[field].(map[string]any)
		if !ok && metadata[field] != nil {
			return fmt.Errorf("metadata.%s must be a map", field)
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if values[key] != nil && !isString(values[key]) {
				return fmt.Errorf("metadata.%s[%q] must be a string: put it in quotes", field, key)
			}
		}
	}
	return nil
}

func isString(value any) bool {
	_, ok := value.(string)
	return ok
}
