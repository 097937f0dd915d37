package listutil

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/tree"
)

var (
	errNilObject  = errors.New("the object is nil")
	errItemsType  = errors.New("items is not a list")
	errNoItems    = errors.New("a List has no items, but has a field besides apiVersion, kind and metadata: is items misspelt?")
	errAPIVersion = errors.New("apiVersion is neither VERSION nor GROUP/VERSION")
)

// Flatten returns deep copies of objs in order, with each list replaced by its
// items; the package overview says what a list is. Lists may nest 32 deep. Go
// values that are not JSON's own, such as an int or a []string, are converted.
//
// A nil object, or one without an apiVersion or kind, is an [*Error] whose
// Document is the argument's number. No objects are returned with an error.
func Flatten(objs ...*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	var flat []*unstructured.Unstructured
	for i, obj := range objs {
		content, err := copyContent(obj)
		if err != nil {
			return nil, &Error{Position: Position{Document: i + 1}, Err: err}
		}
		f := flattener{doc: &document{number: i + 1, line: 1}, maxDepth: defaultMaxListDepth}
		if err := f.add(content, &outline{}, nil); err != nil {
			return nil, err
		}
		for _, found := range f.found {
			flat = append(flat, found.object)
		}
	}
	return flat, nil
}

// copyContent returns a deep copy of an object, made of JSON's types alone.
// Content built in Go may hold an int or a []string, on which DeepCopy panics.
func copyContent(obj *unstructured.Unstructured) (any, error) {
	if obj == nil {
		return nil, errNilObject
	}
	content, err := tree.NormalizeStrictly(obj.Object, func(text []byte) (any, error) {
		value, err := parseJSON(&document{text: text}, nil)
		// A position in this text would mean nothing to the caller.
		return value, errors.Unwrap(err)
	})
	if errors.Is(err, tree.ErrTooDeep) {
		return nil, errNesting
	}
	return content, err
}

type located struct {
	object   *unstructured.Unstructured
	position Position
}

// flattener collects the objects of one document. It edits and keeps the content that it is given.
type flattener struct {
	doc      *document
	maxDepth int
	found    []located
}

func (f *flattener) position(lines *outline, path []int) Position {
	return Position{Document: f.doc.number, Line: f.doc.line + lines.line - 1, Item: slices.Clone(path)}
}

func (f *flattener) add(value any, lines *outline, path []int) error {
	fail := func(err error) error { return &Error{Position: f.position(lines, path), Err: err} }
	fields, ok := value.(map[string]any)
	if !ok {
		return fail(fmt.Errorf("expected an object, found %s", describeType(value)))
	}
	if !isList(fields) {
		if err := checkType(fields); err != nil {
			return fail(err)
		}
		f.found = append(f.found, located{&unstructured.Unstructured{Object: fields}, f.position(lines, path)})
		return nil
	}
	items, ok := fields["items"].([]any)
	switch {
	case !ok && fields["items"] != nil:
		return fail(errItemsType)
	case !ok && !hasOnlyListFields(fields):
		return fail(errNoItems)
	case len(path) >= f.maxDepth:
		return fail(fmt.Errorf("%w: lists are nested more than %d deep (MaxListDepth)", ErrLimit, f.maxDepth))
	}
	inheritType(items, fields)
	return f.addItems(items, lines, path)
}

func (f *flattener) addItems(items []any, lines *outline, path []int) error {
	for i, item := range items {
		if err := f.add(item, lines.item(i), append(path, i+1)); err != nil {
			return err
		}
	}
	return nil
}

func isList(fields map[string]any) bool {
	kind := tree.String(fields, "kind")
	if kind == "List" {
		return true
	}
	if !strings.HasSuffix(kind, "List") || !hasOnlyListFields(fields) {
		return false
	}
	if isUnset(tree.Get(fields, "metadata", "name")) {
		return true
	}
	items := tree.List(fields, "items")
	return len(items) > 0 && !slices.ContainsFunc(items, lacksMetadata)
}

func lacksMetadata(item any) bool {
	fields, _ := item.(map[string]any)
	return tree.Map(fields, "metadata") == nil
}

func hasOnlyListFields(fields map[string]any) bool {
	for key := range fields {
		if key != "apiVersion" && key != "kind" && key != "metadata" && key != "items" {
			return false
		}
	}
	return true
}

// inheritType fills in what API servers leave out of a typed list's items.
func inheritType(items []any, list map[string]any) {
	kind := strings.TrimSuffix(tree.String(list, "kind"), "List")
	if kind == "" {
		return
	}
	for _, item := range items {
		fields, ok := item.(map[string]any)
		if ok && isUnset(fields["kind"]) {
			fields["kind"] = kind
		}
		if ok && isUnset(fields["apiVersion"]) {
			fields["apiVersion"] = list["apiVersion"]
		}
	}
}

func checkType(fields map[string]any) error {
	for _, key := range []string{"kind", "apiVersion"} {
		if isUnset(fields[key]) {
			return fmt.Errorf("the object has no %s", key)
		}
		if _, ok := fields[key].(string); !ok {
			return fmt.Errorf("%s is %s, not a string", key, describeType(fields[key]))
		}
	}
	if gv, err := schema.ParseGroupVersion(tree.String(fields, "apiVersion")); err != nil || gv.Version == "" {
		return errAPIVersion
	}
	return nil
}

func isUnset(value any) bool { return value == nil || value == "" }

func describeType(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case string:
		return "a string"
	case []any:
		return "a list"
	case map[string]any:
		return "a map"
	}
	return "a number"
}
