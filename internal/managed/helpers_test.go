package managed_test

import (
	"strings"
	"testing"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

func widget(t *testing.T, spec string, entries ...string) map[string]any {
	obj := fixture.Object(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: it, managedFields: ["+strings.Join(entries, ", ")+"]}, spec: "+spec+"}").Object
	if len(entries) == 0 {
		tree.Delete(obj, "metadata", "managedFields")
	}
	return obj
}

// entry returns an entry of managed fields. The fields are those of the whole object.
func entry(manager, operation, fields string) string {
	return "{manager: " + manager + ", operation: " + operation + ", apiVersion: example.com/v1, fieldsV1: {" + fields + "}}"
}

// wrote returns the entry of an update of these fields of the spec.
func wrote(manager, fields string) string { return entry(manager, "Update", "f:spec: {"+fields+"}") }

// applied returns the entry of an apply of these fields of the spec.
func applied(manager, fields string) string { return entry(manager, "Apply", "f:spec: {"+fields+"}") }

// through moves an entry to a subresource.
func through(subresource, entry string) string {
	return "{subresource: " + subresource + ", " + entry[1:]
}

// items returns the fields of the list "l", whose items are keyed by name.
func items(owned ...string) string { return "f:l: {" + strings.Join(owned, ", ") + "}" }

// item returns the fields of a list item: the item itself, its name, and more.
func item(name, more string) string {
	return `'k:{"name":"` + name + `"}': {.: {}, f:name: {}, ` + more + "}"
}
