package federate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

const (
	knativeCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: services.serving.knative.dev}
spec:
  group: serving.knative.dev
  scope: Namespaced
  names: {kind: Service, plural: services}
  versions: [{name: v1alpha1, served: true}, {name: v1, served: true, storage: true}]
`
	twoServices = `---
{apiVersion: v1, kind: Service, metadata: {name: it, namespace: shop, uid: a}, spec: {clusterIP: 10.0.0.1, ports: [{port: 80}]}}
---
{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: it, namespace: shop, uid: b}, spec: {clusterIP: kept}}
`
)

// roundTrip writes resources as federated objects, and loads those.
func roundTrip(t fixture.T, resources ...*federate.Resource) ([]*unstructured.Unstructured, []*federate.Resource) {
	var objs []*unstructured.Unstructured
	for _, resource := range resources {
		written, err := resource.Federated()
		require.NoError(t, err)
		objs = append(objs, written...)
	}
	loaded, err := federate.Load(objs, federate.Options{})
	require.NoError(t, err)
	return objs, loaded
}

func TestTwoGroupsWithOneKind(t *testing.T) {
	objs, resources := roundTrip(t, fixture.Resources(t, twoServices+knativeCRD)...)
	assert.Equal(t, "FederatedService.types.kubefed.io/shop/it", federate.RefOf(objs[0]).String())
	assert.Equal(t, "FederatedService.serving.knative.dev.types.kubefed.io/shop/it", federate.RefOf(objs[1]).String())
	assert.Nil(t, tree.Get(render(t, resources[0], eu).Object, "spec", "clusterIP"))
	assert.Equal(t, "kept", tree.Get(render(t, resources[1], eu).Object, "spec", "clusterIP"))

	_, err := federate.Load(fixture.Objects(t, federated("Service", "spec: {template: {spec: {a: b}}}")+knativeCRD), federate.Options{})
	assert.ErrorContains(t, err, "ambiguous (Service, Service.serving.knative.dev)")
}

func TestTypeConfigsTieKinds(t *testing.T) {
	types, err := federate.Types(fixture.Objects(t, twoServices+knativeCRD), federate.Options{})
	require.NoError(t, err)
	require.Len(t, types, 3)
	configs := federate.TypeConfigs("", types...)
	assert.Equal(t, "FederatedTypeConfig.core.kubefed.io/kube-federation-system/services.serving.knative.dev", federate.RefOf(configs[2]).String())
	assert.Equal(t, "federatedservices.serving.knative.dev.types.kubefed.io", federate.CRDs(types[2])[3].GetName())

	load := func(manifest string) ([]*federate.Resource, error) {
		return federate.Load(append(fixture.Objects(t, manifest), configs...), federate.Options{Placement: federate.Everywhere()})
	}
	core := federated("Service", "spec: {template: {spec: {a: b}}}")
	resources, err := load(core + strings.Replace(core, "types.kubefed.io", "serving.knative.dev.types.kubefed.io", 1))
	require.NoError(t, err)
	assert.Equal(t, []federate.Type{types[0], types[2]}, []federate.Type{resources[0].Type(), resources[1].Type()})

	_, err = load(federated("Service", "spec: {template: {apiVersion: serving.knative.dev/v1}}"))
	assert.ErrorContains(t, err, "but a FederatedService describes a Service")

	tree.Set(configs[0].Object, "Disabled", "spec", "propagation")
	resources, err = load(core)
	require.NoError(t, err)
	assert.Contains(t, resources[0].Target(eu).Why, "Disabled")
}

func TestTypesFromAMapper(t *testing.T) {
	gv := schema.GroupVersion{Group: "zoo.example.com", Version: "v2"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{gv})
	mapper.AddSpecific(gv.WithKind("Goose"), gv.WithResource("geese"), gv.WithResource("goose"), meta.RESTScopeRoot)
	resources, err := federate.Load(fixture.Objects(t, federated("Goose", "")), federate.Options{Mapper: mapper})
	require.NoError(t, err)
	assert.Equal(t, gv.WithResource("geese"), resources[0].Type().GroupVersionResource())
	assert.Equal(t, "Goose.zoo.example.com/it", resources[0].Ref().String())
}

func TestEncodedNamesAreAStoredFormat(t *testing.T) {
	objs, _ := roundTrip(t, last(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'system:auth-delegator'}}"))
	assert.Equal(t, "system-auth-delegator-39ed873ece7a05e9", objs[0].GetName())
	assert.Equal(t, map[string]string{"fedsync.io/name": "system:auth-delegator"}, objs[0].GetAnnotations())
}

func TestSpecSurvivesARoundTrip(t *testing.T) {
	want := fixture.Object(t, federated("ConfigMap", `spec: {template: {apiVersion: v1}, retainReplicas: true, suspend: true, suspendClusters: [eu],
  placement: {clusters: [], clusterSelector: {}}, rollout: {waves: [{clusterSelector: {}}]},
  overrides: [{clusterSelector: {}, clusterOverrides: [{op: add, path: /a, value: 0}]}]}`))
	resources, err := federate.Load([]*unstructured.Unstructured{want}, federate.Options{})
	require.NoError(t, err)
	objs, _ := roundTrip(t, resources...)
	assert.Equal(t, want, objs[0])
}

func content(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Bool().AsAny(), rapid.Just(0.5).AsAny()}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(content(depth-1), 0, 3).AsAny(), rapid.MapOfN(rapid.String(), content(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func TestFederatingIsLosslessAndMutatesNothing(t *testing.T) {
	fixture.Check(t, 1, func(t *rapid.T) {
		typ := rapid.SampledFrom(federate.DefaultTypes()[1:]).Draw(t, "type")
		obj := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"value": content(3).Draw(t, "value")}}}
		obj.SetGroupVersionKind(typ.GroupKind().WithVersion(typ.Version))
		obj.SetName(rapid.StringMatching(`[a-zA-Z:é][a-zA-Z0-9:._ -]{0,300}`).Draw(t, "name"))
		obj.SetAnnotations(rapid.MapOfN(rapid.StringMatching(`[a-z]+`), rapid.String(), 1, 3).Draw(t, "annotations"))
		if typ.Namespaced {
			obj.SetNamespace("shop")
		}
		original := obj.DeepCopy()
		resources, err := federate.Load([]*unstructured.Unstructured{obj}, federate.Options{Placement: federate.Everywhere()})
		require.NoError(t, err)
		objs, loaded := roundTrip(t, resources...)
		require.Regexp(t, `^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`, objs[0].GetName())

		clear(tree.Map(objs[0].Object, "spec", "template", "spec"))
		clear(tree.Map(render(t, loaded[0], eu).Object, "spec"))
		require.Equal(t, original, obj)
		require.Equal(t, original, render(t, resources[0], eu))
		require.Equal(t, original, render(t, loaded[0], eu))
	})
}
