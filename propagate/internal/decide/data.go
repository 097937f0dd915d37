package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// An object holds data if it is a claim or a volume, or if deleting it would delete one.
// Pruning, deselection, deletion and Recreate all go by this file.

func isStorage(gk schema.GroupKind) bool { return gk == kinds.Claim || gk == kinds.Volume }

// deletesClaims reports whether live is a StatefulSet whose claims the garbage collector deletes with it.
func deletesClaims(live *unstructured.Unstructured) bool {
	return live.GroupVersionKind().GroupKind() == kinds.StatefulSet &&
		tree.String(live.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
}

// MayOwnStorage reports whether only a list shows what deleting live would take with it.
func MayOwnStorage(live *unstructured.Unstructured) bool {
	// Nothing can refer to an object without a UID, as on client-go's fake.
	isCustom := kinds.IsCustom(live.GroupVersionKind().GroupKind()) && live.GetUID() != ""
	return isCustom || deletesClaims(live)
}

// StorageKinds returns the kinds to list for [OwnedStorage]. An operator's StatefulSet stands for its claims.
func StorageKinds(live *unstructured.Unstructured) []schema.GroupKind {
	switch {
	case deletesClaims(live):
		return []schema.GroupKind{kinds.Claim}
	case live.GetNamespace() == "":
		return []schema.GroupKind{kinds.Claim, kinds.StatefulSet, kinds.Volume}
	}
	return []schema.GroupKind{kinds.Claim, kinds.StatefulSet}
}

// OwnedStorage returns those of some storage that the garbage collector would delete together with live.
// Between are the other objects through which live may own it.
func OwnedStorage(live *unstructured.Unstructured, storage, between []*unstructured.Unstructured) (owned []*unstructured.Unstructured) {
	candidates := slices.Concat(storage, between)
	reached := sets.New(live.GetUID())
	for owners := []*unstructured.Unstructured{live}; len(owners) > 0; owners = owners[1:] {
		for i, obj := range candidates {
			if reached.Has(obj.GetUID()) || !isOwnedBy(obj, owners[0]) {
				continue
			}
			reached.Insert(obj.GetUID())
			owners = append(owners, obj)
			if i < len(storage) {
				owned = append(owned, obj)
			}
		}
	}
	return owned
}

func isOwnedBy(obj, owner *unstructured.Unstructured) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}

// NoteStorage makes one of the objects that would go with a copy its Dependent, if that should stay.
func (p Policy) NoteStorage(r *Removal, owned []*unstructured.Unstructured) {
	for _, obj := range owned {
		// An operator may pass its own annotations on to a StatefulSet, but then the copy has them too.
		if p.whyKept(obj, r.Cause) != "" {
			r.Dependent = federate.RefOf(obj)
			return
		}
	}
	if len(owned) > 0 && !p.MayDeleteData(r.Ref, r.Live) {
		r.Dependent = federate.RefOf(owned[0])
		r.DependentIsData = true
	}
}

// MayDeleteData reports whether there is evidence that the data of a copy is meant to go.
func (p Policy) MayDeleteData(ref federate.Ref, live *unstructured.Unstructured) bool {
	deletesOwn := p.Deleting && p.createdByUs(ref, live)
	return p.DeleteData || deletesOwn
}

// whyDataStays says which data a removal would lose although nobody has asked for that, or nothing.
func (p Policy) whyDataStays(r *Removal) string {
	makesClaims := deletesClaims(r.Live) && len(tree.List(r.Live.Object, "spec", "volumeClaimTemplates")) > 0
	switch {
	case r.Dependent.Name != "":
		return takesAlong(r.Dependent)
	case !isStorage(r.Ref.GroupKind()) && !makesClaims, p.MayDeleteData(r.Ref, r.Live):
		return ""
	case p.Deleting:
		return "it holds data, and was adopted, not created"
	}
	return "it holds data"
}

// ContentKinds returns the built-in kinds that [Policy.IsOthersData] looks for in a Namespace.
func ContentKinds() []schema.GroupKind { return append(kinds.PodRunners(), kinds.Claim) }

// IsOthersData reports whether obj keeps its Namespace or CRD from being deleted, although it has no
// marker. Unless it is a copy, it does so only if it is not owned by something of ours.
func (p Policy) IsOthersData(obj, container *unstructured.Unstructured) bool {
	ref := federate.RefOf(obj)
	gk := ref.GroupKind()
	switch {
	case p.DeleteData || terminating(obj):
		return false
	case p.IsOurs(ref, obj):
		return isStorage(gk) && !p.MayDeleteData(ref, obj)
	case federate.RefOf(container).GroupKind() == kinds.CRD:
		return true
	}
	return gk == kinds.Claim || kinds.RunsPods(gk) || kinds.IsCustom(gk)
}

// TakesItsDependantsAlong reports whether what an object owns is ours to lose, or is about to go anyway.
func (p Policy) TakesItsDependantsAlong(owner *unstructured.Unstructured) bool {
	return terminating(owner) || p.IsOurs(federate.RefOf(owner), owner)
}
