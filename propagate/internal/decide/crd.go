package decide

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// DefinedKind returns the kind that a CRD defines.
func DefinedKind(crd *unstructured.Unstructured) schema.GroupKind {
	return schema.GroupKind{Group: tree.String(crd.Object, "spec", "group"), Kind: tree.String(crd.Object, "spec", "names", "kind")}
}

// IsEstablished reports whether a CRD's kind is served.
func IsEstablished(crd *unstructured.Unstructured) bool {
	return tree.Find(tree.Maps(crd.Object, "status", "conditions"), "type", "Established")["status"] == "True"
}

// FaultOfNames returns the fault of a CRD whose names another one has taken, or nil.
func FaultOfNames(crd *unstructured.Unstructured) *outcome.Fault {
	names := tree.Find(tree.Maps(crd.Object, "status", "conditions"), "type", "NamesAccepted")
	if names["status"] != "False" {
		return nil
	}
	return outcome.Faultf(outcome.NotEstablished, "its names were not accepted: %s", tree.String(names, "message"))
}
