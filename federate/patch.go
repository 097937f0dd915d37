package federate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/tree"
)

// Patch is one operation of a JSON patch.
type Patch struct {
	// Op is "replace" (the default), "add", "remove", or "merge" for a JSON
	// merge patch at the path. All but "remove" create missing parent maps, and
	// "replace" creates a missing last key.
	Op string `json:"op,omitempty"`
	// Path is a JSON pointer into the object. Negative indices count from the
	// end. A segment that falls on a list may also be * or [key=value].
	Path string `json:"path"`
	// Value is anything that encodes as JSON.
	Value any `json:"value,omitempty"`
}

func (p Patch) setsReplicas() bool {
	value, _ := p.Value.(map[string]any)
	return p.Path == "/spec/replicas" ||
		p.Path == "/spec" && value["replicas"] != nil ||
		p.Path == "" && tree.Get(value, "spec", "replicas") != nil
}

// apiVersion is zero unless the patch sets a valid one.
func (p Patch) apiVersion() schema.GroupVersion {
	var text string
	switch p.Path {
	case "/apiVersion":
		text, _ = p.Value.(string)
	case "":
		text, _ = tree.Child(p.Value, "apiVersion").(string)
	}
	apiVersion, err := schema.ParseGroupVersion(text)
	if err != nil || !isPathSegment(apiVersion.Version) {
		return schema.GroupVersion{}
	}
	return apiVersion
}

// apply returns obj patched, and may edit obj. Its errors quote no value.
func (p Patch) apply(obj map[string]any) (map[string]any, error) {
	op := cmp.Or(p.Op, "replace")
	path, err := tree.ParsePointer(p.Path)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains([]string{"add", "remove", "replace", "merge"}, op):
		return nil, fmt.Errorf("unknown op %q: use add, remove, replace or merge", op)
	case len(path) == 0 && op != "merge":
		return nil, errors.New("needs a path")
	}
	paths, err := tree.Expand(obj, path)
	if err != nil {
		return nil, fmt.Errorf("%s %q: %w", op, p.Path, missing{err})
	}
	for _, path := range paths {
		obj, err = p.applyAt(obj, op, path)
		if err != nil {
			return nil, err
		}
	}
	return obj, nil
}

func (p Patch) applyAt(obj map[string]any, op string, path []string) (map[string]any, error) {
	// The patch library sees only the direct parent, which keeps a patch cheap
	// on a large object.
	root := map[string]any{"": obj}
	path = append([]string{""}, path...)
	if op != "remove" {
		createParents(root, path)
	}
	var grandparent, parent any = nil, root
	for i, key := range path[:len(path)-1] {
		grandparent, parent = parent, tree.Child(parent, key)
		if !isContainer(parent) {
			return nil, fmt.Errorf("%s %q: there is no map or list at %q", op, p.Path, tree.Pointer(path[1:i+1]))
		}
	}
	patched, err := patchChild(parent, op, path[len(path)-1], p.Value)
	if err != nil {
		return nil, fmt.Errorf("%s %q: %w", op, p.Path, err)
	}
	if grandparent == nil {
		root, _ = patched.(map[string]any)
	} else {
		setChild(grandparent, path[len(path)-2], patched)
	}
	obj = tree.Map(root, "")
	if obj == nil {
		return nil, errors.New("a merge at the root needs a map as its value")
	}
	return obj, nil
}

func createParents(parent any, path []string) {
	for i, key := range path[:len(path)-1] {
		if fields, ok := parent.(map[string]any); ok && fields[key] == nil {
			next, last := path[i+1], i+2 == len(path)
			_, notIndex := strconv.Atoi(next)
			switch {
			case next == "-":
				fields[key] = []any{}
			// A number on the way is an index into a list that is not there.
			// At the end it can be a key, as in /data/8080.
			case last || notIndex != nil:
				fields[key] = map[string]any{}
			}
		}
		parent = tree.Child(parent, key)
	}
}

func patchChild(parent any, op, key string, value any) (any, error) {
	if op == "merge" {
		merged, err := mergePatch(tree.Child(parent, key), value)
		if err != nil {
			return nil, err
		}
		op, value = "replace", merged
	}
	if list, ok := parent.([]any); ok && op != "add" {
		index, err := strconv.Atoi(key)
		if err != nil || index >= len(list) || index < -len(list) {
			return nil, fmt.Errorf("no such item in a list of %d", len(list))
		}
		key = strconv.Itoa((index + len(list)) % len(list))
	}
	operations, err := json.Marshal([]map[string]any{{"op": op, "path": tree.Pointer([]string{key}), "value": value}})
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil, err
	}
	return throughJSON(parent, patch.Apply)
}

func mergePatch(target, value any) (any, error) {
	if _, ok := value.(map[string]any); !ok {
		return value, nil
	}
	if _, ok := target.(map[string]any); !ok {
		target = map[string]any{}
	}
	patch, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return throughJSON(target, func(doc []byte) ([]byte, error) { return jsonpatch.MergePatch(doc, patch) })
}

func throughJSON(value any, edit func([]byte) ([]byte, error)) (any, error) {
	doc, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	doc, err = edit(doc)
	if err != nil {
		return nil, err
	}
	return tree.Decode(doc)
}

func isContainer(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

// setChild replaces a child that tree.Child has found.
func setChild(parent any, key string, value any) {
	switch p := parent.(type) {
	case map[string]any:
		p[key] = value
	case []any:
		index, _ := strconv.Atoi(key)
		p[(index+len(p))%len(p)] = value
	}
}
