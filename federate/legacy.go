package federate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// legacyGroup is that of the v1alpha1 format, which spreads one federated
// object over three: a template, a Placement and an Override.
const legacyGroup = "core.federation.k8s.io"

const (
	placementSuffix = "Placement"
	overrideSuffix  = "Override"
)

// upgradeLegacy returns inputs with each v1alpha1 trio as one v1beta1 object.
func (l *loader) upgradeLegacy(inputs []input) []input {
	var upgraded, parts []input
	templates := map[Ref]*unstructured.Unstructured{}
	for _, in := range inputs {
		gk := in.GroupVersionKind().GroupKind()
		legacy := gk.Group == legacyGroup && strings.HasPrefix(gk.Kind, federatedPrefix)
		if legacy && (strings.HasSuffix(gk.Kind, placementSuffix) || strings.HasSuffix(gk.Kind, overrideSuffix)) {
			parts = append(parts, in)
			continue
		}
		if legacy {
			l.fail(in, l.upgradeTemplate(in.Unstructured))
		}
		if legacy || gk == kinds.Namespace {
			templates[l.legacyKey(in.Unstructured)] = in.Unstructured
		}
		upgraded = append(upgraded, in)
	}
	seen := map[Ref]bool{}
	for _, part := range parts {
		key := l.legacyKey(part.Unstructured)
		if key.Kind == kinds.Namespace.Kind {
			// The format had no FederatedNamespace: a Namespace was its own template.
			if templates[key] == nil {
				templates[key] = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": key.Kind}}
				templates[key].SetName(key.Name)
				upgraded = append(upgraded, input{templates[key], part.index})
			}
			l.wrapNamespace(templates[key])
		}
		partKey := Ref{Kind: part.GetKind(), Namespace: key.Namespace, Name: key.Name}
		switch {
		case templates[key] == nil:
			l.fail(part, fmt.Errorf("there is no %s%s of that name in the input", federatedPrefix, key.Kind))
		case seen[partKey]:
			l.fail(part, errors.New("is in the input twice"))
		case strings.HasSuffix(part.GetKind(), placementSuffix):
			l.fail(part, upgradePlacement(part.Object, templates[key].Object))
		default:
			l.fail(part, upgradeOverrides(key.Kind, part.Object, templates[key].Object))
		}
		seen[partKey] = true
	}
	return upgraded
}

// legacyKey is what the objects of one trio share.
func (l *loader) legacyKey(obj *unstructured.Unstructured) Ref {
	kind := strings.TrimPrefix(obj.GetKind(), federatedPrefix)
	key := Ref{Kind: strings.TrimSuffix(strings.TrimSuffix(kind, placementSuffix), overrideSuffix), Name: obj.GetName()}
	if key.Kind != kinds.Namespace.Kind {
		key.Namespace = cmp.Or(obj.GetNamespace(), l.opts.Namespace)
	}
	return key
}

func (l *loader) upgradeTemplate(obj *unstructured.Unstructured) error {
	obj.SetAPIVersion(federatedGroup + "/" + federatedVersion)
	// The converted object is not the one that a hub holds under this UID.
	obj.SetUID("")
	for _, key := range slices.Sorted(maps.Keys(tree.Map(obj.Object, "spec"))) {
		if key != "template" {
			return fmt.Errorf("unknown field %q", "spec."+key)
		}
	}
	l.legacy.Insert(obj)
	return nil
}

// wrapNamespace turns a plain Namespace into a FederatedNamespace, in place.
func (l *loader) wrapNamespace(obj *unstructured.Unstructured) {
	if obj.GetKind() != kinds.Namespace.Kind {
		return
	}
	l.stripIfLive(obj)
	obj.Object = map[string]any{
		"apiVersion": federatedGroup + "/" + federatedVersion,
		"kind":       federatedPrefix + kinds.Namespace.Kind,
		"metadata":   map[string]any{"name": obj.GetName()},
		"spec":       map[string]any{"template": obj.Object},
	}
	l.legacy.Insert(obj)
}

func upgradePlacement(placement, federated map[string]any) error {
	var spec struct {
		ClusterNames *[]string `json:"clusterNames"`
	}
	if err := decodeStrictly(tree.Map(placement, "spec"), &spec); err != nil {
		return err
	}
	upgraded := map[string]any{}
	if spec.ClusterNames != nil {
		clusters := []any{}
		for _, name := range *spec.ClusterNames {
			clusters = append(clusters, map[string]any{"name": name})
		}
		upgraded["clusters"] = clusters
	}
	tree.Set(federated, upgraded, "spec", "placement")
	return nil
}

func upgradeOverrides(kind string, override, federated map[string]any) error {
	path, ok := map[string][]string{
		"ConfigMap": {"data"}, "Secret": {"data"},
		"Deployment": {"spec", "replicas"}, "ReplicaSet": {"spec", "replicas"},
		"Job": {"spec", "parallelism"},
	}[kind]
	if !ok {
		return fmt.Errorf("the v1alpha1 format has no overrides for a %s", kind)
	}
	var spec struct {
		Overrides []map[string]any `json:"overrides"`
	}
	if err := decodeStrictly(tree.Map(override, "spec"), &spec); err != nil {
		return err
	}
	field := path[len(path)-1]
	overrides := []any{}
	for i, entry := range spec.Overrides {
		for _, key := range slices.Sorted(maps.Keys(entry)) {
			if key != "clusterName" && key != field {
				return fmt.Errorf("unknown field \"spec.overrides[%d].%s\"", i, key)
			}
		}
		patches := []any{}
		if entry[field] != nil {
			patches = append(patches, map[string]any{"path": tree.Pointer(path), "value": entry[field]})
		}
		overrides = append(overrides, map[string]any{"clusterName": entry["clusterName"], "clusterOverrides": patches})
	}
	tree.Set(federated, overrides, "spec", "overrides")
	return nil
}
