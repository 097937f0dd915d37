package fields_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

var (
	deployment = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	webhooks   = schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}
	widget     = schema.GroupKind{Group: "example.com", Kind: "Widget"}
)

// unchanged, as a wanted result, stands for the case's input.
const unchanged = "unchanged"

// content parses the fields of an object, written as YAML without the outer braces.
func content(t *testing.T, fields string) map[string]any {
	t.Helper()
	return tree.Map(fixture.Object(t, "{apiVersion: v1, kind: It, content: {"+fields+"}}").Object, "content")
}

func wanted(t *testing.T, want, input string) map[string]any {
	t.Helper()
	if want == unchanged {
		want = input
	}
	return content(t, want)
}

// writtenBy returns managed fields with one entry, to go into metadata.
func writtenBy(manager, fields string) string {
	return "managedFields: [{manager: " + manager + ", operation: Update, fieldsV1: {" + fields + "}}]"
}

// noted returns the annotation in which we note what a template declared, to go into metadata.
func noted(json string) string { return "annotations: {fedsync.io/declared: '" + json + "'}" }
