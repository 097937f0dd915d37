package version

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

const (
	clusterScope    = "Cluster"
	namespacedScope = "Namespaced"
)

// storableSource drops an object that cannot own a record in this namespace.
// The garbage collector would look for it there in vain, and delete the record.
func storableSource(source Source, namespace string) Source {
	storable := Source{TemplateVersion: source.TemplateVersion, OverridesVersion: source.OverridesVersion}
	ref := source.Object
	complete := ref.UID != "" && ref.APIVersion != "" && ref.Kind != "" && ref.Name != ""
	if complete && (source.Namespace == "" || source.Namespace == namespace) {
		// A record must not delay the deletion of its owner, so the flags are left out.
		storable.Object = metav1.OwnerReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name, UID: ref.UID}
		storable.Namespace = source.Namespace
	}
	return storable
}

func ownerReferences(source Source) []metav1.OwnerReference {
	if source.Object.UID == "" {
		return nil
	}
	return []metav1.OwnerReference{source.Object}
}

// sourceScope says whether the owner has a namespace, which an owner reference does not show.
func sourceScope(source Source) string {
	switch {
	case source.Object.UID == "":
		return ""
	case source.Namespace == "":
		return clusterScope
	}
	return namespacedScope
}

func decodeOwner(obj *unstructured.Unstructured) (owner metav1.OwnerReference, namespace string) {
	refs := obj.GetOwnerReferences()
	switch {
	case len(refs) == 0:
		return metav1.OwnerReference{}, ""
	case tree.String(statusOf(obj), "sourceScope") == clusterScope:
		return refs[0], ""
	}
	return refs[0], obj.GetNamespace()
}
