package federate

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// CRDs returns the CustomResourceDefinitions that a hub needs to hold what
// [Load] reads: FederatedTypeConfig, KubeFedCluster, ReplicaSchedulingPreference,
// and the federated kind of each type. They upgrade KubeFed's in place.
//
// They accept a missing spec, and prune nothing: a server that dropped a
// misspelt "template" would leave an empty body, where Load now gives an error.
func CRDs(types ...Type) []*unstructured.Unstructured {
	crds := []*unstructured.Unstructured{
		newCRD(
			Type{Group: coreGroup, Version: federatedVersion, Kind: typeConfigKind.Kind, Plural: "federatedtypeconfigs", Namespaced: true},
			[]any{"ftc"},
			column("Target", ".spec.targetType.kind"),
			column("Propagation", ".spec.propagation"),
		),
		newCRD(
			Type{Group: coreGroup, Version: federatedVersion, Kind: "KubeFedCluster", Plural: "kubefedclusters", Namespaced: true},
			nil,
			column("Ready", `.status.conditions[?(@.type=="Ready")].status`),
			column("Reason", `.status.conditions[?(@.type=="Ready")].reason`),
		),
		newCRD(
			Type{Group: preferenceKind.Group, Version: preferenceVersion, Kind: preferenceKind.Kind, Plural: "replicaschedulingpreferences", Namespaced: true},
			[]any{"rsp"},
			column("Target", ".spec.targetKind"),
			map[string]any{"name": "Total", "type": "integer", "jsonPath": ".spec.totalReplicas"},
		),
	}
	for _, typ := range types {
		crd := newCRD(typ.federatedType(), shortNames(typ),
			column("Propagated", `.status.conditions[?(@.type=="Propagation")].status`),
			column("Reason", `.status.conditions[?(@.type=="Propagation")].reason`),
			column("Healthy", ".status.summary.healthy"),
			column("Replicas", ".status.summary.replicas"),
		)
		tree.Set(crd.Object, []any{"federated"}, "spec", "names", "categories")
		crds = append(crds, crd)
	}
	return crds
}

func newCRD(typ Type, shortNames []any, columns ...any) *unstructured.Unstructured {
	open := func() map[string]any {
		return map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true}
	}
	root := open()
	root["properties"] = map[string]any{"spec": open(), "status": open()}
	names := map[string]any{"kind": typ.Kind, "plural": typ.Plural, "singular": strings.ToLower(typ.Kind)}
	if shortNames != nil {
		names["shortNames"] = shortNames
	}
	crd := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"group": typ.Group,
		"names": names,
		"scope": typ.scope(),
		"versions": []any{map[string]any{
			"name":         typ.Version,
			"served":       true,
			"storage":      true,
			"schema":       map[string]any{"openAPIV3Schema": root},
			"subresources": map[string]any{"status": map[string]any{}},
			"additionalPrinterColumns": append(columns,
				map[string]any{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
		}},
	}}}
	crd.SetGroupVersionKind(kinds.CRD.WithVersion("v1"))
	crd.SetName(typ.Plural + "." + typ.Group)
	return crd
}

func column(name, jsonPath string) map[string]any {
	return map[string]any{"name": name, "type": "string", "jsonPath": jsonPath}
}

// shortNames returns those that KubeFed's users type.
func shortNames(typ Type) []any {
	short := map[string]string{
		"Namespace": "fns", "ConfigMap": "fcm", "ServiceAccount": "fsa", "Service": "fsvc",
		"Deployment.apps": "fdeploy", "ReplicaSet.apps": "frs", "Ingress.networking.k8s.io": "fing",
	}[typ.GroupKind().String()]
	if short == "" {
		return nil
	}
	return []any{short}
}
