package input

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
)

const legacyGroup = "core.federation.k8s.io"

// SetLabels sets labels on every object, over its own.
func (m Manifests) SetLabels(labels map[string]string) error {
	for _, manifest := range m {
		for key, value := range labels {
			if err := setLabel(manifest.Object, key, value); err != nil {
				return manifest.wrap(err)
			}
		}
	}
	return nil
}

// setLabel avoids Unstructured.SetLabels, which would drop all other labels if one
// is not a string.
func setLabel(obj *unstructured.Unstructured, key, value string) error {
	if labels, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "labels"); labels == nil {
		unstructured.RemoveNestedField(obj.Object, "metadata", "labels")
	}
	return unstructured.SetNestedField(obj.Object, value, "metadata", "labels", key)
}

// SetDefaultNamespace gives a namespace to the namespaced objects that have none.
// It fails for one whose scope is unknown.
func (m Manifests) SetDefaultNamespace(namespace string) error {
	// A plain object that has a namespace may be of any kind, known or not.
	undecided := slices.DeleteFunc(slices.Clone(m), func(manifest Manifest) bool {
		group := manifest.Object.GroupVersionKind().Group
		return manifest.Object.GetNamespace() != "" && group != legacyGroup && !strings.HasSuffix(group, ".kubefed.io")
	})
	types, err := undecided.Types(federate.Options{Namespace: namespace})
	if err != nil {
		return err
	}
	clusterScoped := clusterScopedKinds(types)
	for _, obj := range undecided.Objects() {
		if obj.GetNamespace() == "" && !clusterScoped.Has(obj.GroupVersionKind().GroupKind()) {
			obj.SetNamespace(namespace)
		}
	}
	return nil
}

// clusterScopedKinds returns the cluster-scoped types' kinds, and the federated kinds that describe them.
func clusterScopedKinds(types []federate.Type) sets.Set[schema.GroupKind] {
	kinds := sets.New(policyKind)
	for _, typ := range types {
		if typ.Namespaced {
			continue
		}
		kinds.Insert(typ.GroupKind(), typ.Federated)
		for _, suffix := range []string{"", "Placement", "Override"} {
			kinds.Insert(schema.GroupKind{Group: legacyGroup, Kind: typ.Federated.Kind + suffix})
		}
	}
	return kinds
}
