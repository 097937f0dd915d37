package decide

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// Protects reports whether obj, which the call does not remove, keeps its
// Namespace or CRD from being deleted. It does if someone has said that it should
// stay: it is a copy outside the container's set, or is ignored, kept or released.
// What people, operators and meshes put there unmarked goes with the container.
func (p Policy) Protects(obj, container *unstructured.Unstructured, cause Cause) bool {
	ref := federate.RefOf(obj)
	marked := ignored(obj) != "" || WhyKept(obj, cause) != ""
	owner := marker.Label(obj.Object, marker.Owner)
	switch {
	case terminating(obj) || Shareable(ref):
		return false
	case owner != "" && marker.Annotation(obj.Object, marker.Object) == ref.String():
		set := cmp.Or(p.Set, marker.Label(container.Object, marker.Set))
		return marked || owner != p.Owner || set == "" || marker.Label(obj.Object, marker.Set) != set
	case ref.GroupKind() == kinds.Claim && marked:
		return true
	case len(obj.GetOwnerReferences()) > 0 || ref.GroupKind() == kinds.Endpoints:
		// Controllers pass an object's labels and annotations on to what they make of it.
		return false
	}
	return marked || owner == "" && marker.Label(obj.Object, marker.KubeFed) == "true" || managed.Of(obj.Object).Written()
}

// DeletesClaims reports whether the garbage collector deletes claims together with live.
func DeletesClaims(live *unstructured.Unstructured) bool {
	return live.GroupVersionKind().GroupKind() == kinds.StatefulSet &&
		tree.String(live.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
}

// IsOwnedBy reports whether obj has an owner reference to owner.
func IsOwnedBy(obj, owner *unstructured.Unstructured) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}
