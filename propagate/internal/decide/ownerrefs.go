package decide

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

// UnprovenOwners returns the template's owner references that live, which may be nil, does not have.
func (d *Desired) UnprovenOwners(live *unstructured.Unstructured) []metav1.OwnerReference {
	if tree.Get(d.Object.Object, "metadata", "ownerReferences") == nil {
		return nil
	}
	return slices.DeleteFunc(d.Object.GetOwnerReferences(), func(declared metav1.OwnerReference) bool {
		isSame := func(ref metav1.OwnerReference) bool { return ref.UID == declared.UID }
		return live != nil && slices.ContainsFunc(live.GetOwnerReferences(), isSame)
	})
}

// WithoutOwner returns desired without a reference to an object that is not in the cluster, such as one
// on the hub. The garbage collector would delete the copy for it. The hash stays that of the template.
func (d *Desired) WithoutOwner(absent metav1.OwnerReference) *Desired {
	next := *d
	next.Object = d.Object.DeepCopy()
	isOther := func(ref map[string]any) bool { return tree.String(ref, "uid") != string(absent.UID) }
	tree.Filter(next.Object.Object, isOther, "metadata", "ownerReferences")
	next.Warnings = append(slices.Clip(d.Warnings), fmt.Sprintf(
		"its owner reference to %s %q is left out, since that object was not found in this cluster; take it out of the template", absent.Kind, absent.Name))
	return &next
}
