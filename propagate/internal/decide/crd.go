package decide

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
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

// FaultOfStoredVersion explains the refusal of a CRD that drops a version in which objects may
// still be stored. It is nil for any other. A new CRD would pass, and would have lost them all.
func FaultOfStoredVersion(ref federate.Ref, refusal *outcome.Fault) *outcome.Fault {
	isStored := func(field string) bool { return strings.HasPrefix(field, "status.storedVersions") }
	if ref.GroupKind() != kinds.CRD || !slices.ContainsFunc(refusal.Fields, isStored) {
		return nil
	}
	explained := *refusal
	explained.Err = fmt.Errorf("it drops a version in which objects may still be stored; keep that version for now, "+
		"migrate the stored objects to the new one, and then take it out of status.storedVersions: %w", refusal.Err)
	return &explained
}
