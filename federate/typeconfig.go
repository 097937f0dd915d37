package federate

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

const (
	coreGroup       = "core.kubefed.io"
	clusterScope    = "Cluster"
	namespacedScope = "Namespaced"
)

var typeConfigKind = schema.GroupKind{Group: coreGroup, Kind: "FederatedTypeConfig"}

// TypeConfigs returns a FederatedTypeConfig for each type, with propagation
// enabled. The namespace defaults to "kube-federation-system".
func TypeConfigs(namespace string, types ...Type) []*unstructured.Unstructured {
	var configs []*unstructured.Unstructured
	for _, typ := range types {
		config := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
			"targetType":    typ.apiResource(),
			"federatedType": typ.federatedType().apiResource(),
			"propagation":   "Enabled",
		}}}
		config.SetGroupVersionKind(typeConfigKind.WithVersion(federatedVersion))
		config.SetNamespace(cmp.Or(namespace, defaultSystemNamespace))
		config.SetName(typ.GroupVersionResource().GroupResource().String())
		configs = append(configs, config)
	}
	return configs
}

func typeOfConfig(config map[string]any) Type {
	target, federated := tree.Map(config, "spec", "targetType"), tree.Map(config, "spec", "federatedType")
	typ := Type{
		Group:      tree.String(target, "group"),
		Version:    tree.String(target, "version"),
		Kind:       tree.String(target, "kind"),
		Plural:     tree.String(target, "pluralName"),
		Namespaced: tree.String(target, "scope") != clusterScope,
		Federated:  schema.GroupKind{Group: tree.String(federated, "group"), Kind: tree.String(federated, "kind")},
	}
	if version := tree.String(federated, "version"); version != federatedVersion {
		typ.FederatedVersion = version
	}
	return typ
}

// federatedType returns the type of t's federated objects.
func (t Type) federatedType() Type {
	t = new(registry).withFederated(t)
	return Type{
		Group:      t.Federated.Group,
		Version:    cmp.Or(t.FederatedVersion, federatedVersion),
		Kind:       t.Federated.Kind,
		Plural:     "federated" + t.Plural,
		Namespaced: t.Namespaced || t.GroupKind() == kinds.Namespace,
	}
}

func (t Type) apiResource() map[string]any {
	resource := map[string]any{"version": t.Version, "kind": t.Kind, "pluralName": t.Plural, "scope": t.scope()}
	if t.Group != "" {
		resource["group"] = t.Group
	}
	return resource
}

func (t Type) scope() string {
	if t.Namespaced {
		return namespacedScope
	}
	return clusterScope
}
