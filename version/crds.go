package version

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	defaultGroup   = "core.kubefed.io"
	servedVersion  = "v1alpha1"
	namespacedKind = "PropagatedVersion"
	clusterKind    = "ClusterPropagatedVersion"
)

func pluralOf(kind string) string { return strings.ToLower(kind) + "s" }

// CRDs returns the definitions of PropagatedVersion and
// ClusterPropagatedVersion, which a [CRStore] needs on its hub. They add
// optional fields to KubeFed's, and upgrade those in place when applied over
// them. Of the options only Group matters, and it is not validated here.
func CRDs(opts CROptions) []*unstructured.Unstructured {
	group := cmp.Or(opts.Group, defaultGroup)
	return []*unstructured.Unstructured{
		recordCRD(group, namespacedKind, namespacedScope),
		recordCRD(group, clusterKind, clusterScope),
	}
}

func recordCRD(group, kind, scope string) *unstructured.Unstructured {
	crd := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apiextensions.k8s.io/v1",
		"kind":       "CustomResourceDefinition",
		"metadata":   map[string]any{"name": pluralOf(kind) + "." + group},
		"spec": map[string]any{
			"group": group,
			"scope": scope,
			"names": map[string]any{"kind": kind, "listKind": kind + "List", "plural": pluralOf(kind), "singular": strings.ToLower(kind)},
			"versions": []any{map[string]any{
				"name":                     servedVersion,
				"served":                   true,
				"storage":                  true,
				"subresources":             map[string]any{"status": map[string]any{}},
				"additionalPrinterColumns": printerColumns(),
				"schema":                   map[string]any{"openAPIV3Schema": recordSchema()},
			}},
		},
	}}
	if strings.HasSuffix("."+group, ".k8s.io") || strings.HasSuffix("."+group, ".kubernetes.io") {
		// Servers demand this in Kubernetes' own groups, such as the older core.federation.k8s.io.
		crd.SetAnnotations(map[string]string{"api-approved.kubernetes.io": "unapproved, kept for existing records"})
	}
	return crd
}

func printerColumns() []any {
	return []any{
		map[string]any{"name": "Kind", "type": "string", "jsonPath": ".status.target.kind"},
		map[string]any{"name": "Object-Namespace", "type": "string", "jsonPath": ".status.target.namespace"},
		map[string]any{"name": "Object", "type": "string", "jsonPath": ".status.target.name"},
		map[string]any{"name": "Template", "type": "string", "jsonPath": ".status.templateVersion", "priority": int64(1)},
		map[string]any{"name": "Overrides", "type": "string", "jsonPath": ".status.overridesVersion", "priority": int64(1)},
		map[string]any{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
	}
}

func recordSchema() map[string]any {
	return map[string]any{
		"type":        "object",
		"description": "What was last propagated of one object. It is a cache: deleting it deletes nothing else.",
		"properties": map[string]any{
			"apiVersion": map[string]any{"type": "string"},
			"kind":       map[string]any{"type": "string"},
			"metadata":   map[string]any{"type": "object"},
			"spec":       map[string]any{"type": "object"},
			"status":     statusSchema(),
		},
	}
}

func statusSchema() map[string]any {
	return objectSchema("The record.", map[string]any{
		"formatVersion":    map[string]any{"type": "integer", "description": "The stored format. KubeFed's records have none."},
		"templateVersion":  stringSchema("KubeFed's digest of the template. Empty for a Secret."),
		"overridesVersion": stringSchema("KubeFed's digest of the overrides. Empty for a Secret."),
		"sourceScope":      stringSchema("The scope of the record's owner: Cluster or Namespaced."),
		"target": objectSchema("The propagated object.", map[string]any{
			"group":     stringSchema("Absent for the core group."),
			"kind":      stringSchema("The object's kind."),
			"namespace": stringSchema("Absent for a cluster-scoped object."),
			"name":      stringSchema("The object's name."),
		}),
		"clusterVersions": map[string]any{"type": "array", "description": "The copies, sorted by cluster.", "items": entrySchema()},
	}, "overridesVersion", "templateVersion")
}

func entrySchema() map[string]any {
	return objectSchema("The copy in one cluster.", map[string]any{
		"clusterName": stringSchema("The cluster."),
		"version":     stringSchema("gen:<generation> or rv:<resourceVersion> of the copy when it was last written."),
		"owner":       stringSchema("The copy's owner marker."),
		"set":         stringSchema("The copy's set marker."),
		"uid":         stringSchema("The copy's UID. Absent for a Secret."),
		"desiredHash": stringSchema("An opaque digest of what was rendered."),
		"storedHash":  stringSchema("An opaque digest of what the server made of it."),
		"resource": objectSchema("Where the copy is served.", map[string]any{
			"group":    stringSchema("Absent for the core group."),
			"version":  stringSchema("The API version."),
			"resource": stringSchema("The plural name."),
		}),
		"state": map[string]any{"type": "object", "description": "Further data.", "additionalProperties": map[string]any{"type": "string"}},
	}, "clusterName", "version")
}

// objectSchema keeps unknown fields, so that these CRDs prune no later format.
func objectSchema(description string, properties map[string]any, required ...any) map[string]any {
	schema := map[string]any{
		"type":                                 "object",
		"description":                          description,
		"properties":                           properties,
		"x-kubernetes-preserve-unknown-fields": true,
	}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

func stringSchema(description string) map[string]any {
	return map[string]any{"type": "string", "description": description}
}
