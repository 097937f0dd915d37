package federate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

var (
	eu = federate.Cluster{Name: "eu", Labels: map[string]string{"tier": "prod"}}
	us = federate.Cluster{Name: "us"}
)

// federated returns the manifest of a Federated<kind> named shop/it, with more fields.
func federated(kind, more string) string {
	return "---\n{apiVersion: types.kubefed.io/v1beta1, kind: Federated" + kind + ", metadata: {name: it, namespace: shop}, " + more + "}\n"
}

func legacy(kind, spec string) string {
	return "---\n{apiVersion: core.federation.k8s.io/v1alpha1, kind: Federated" + kind + ", metadata: {name: it, namespace: shop}, spec: " + spec + "}\n"
}

func last(t *testing.T, manifest string) *federate.Resource {
	t.Helper()
	resources := fixture.Resources(t, manifest)
	return resources[len(resources)-1]
}

func render(t fixture.T, resource *federate.Resource, cluster federate.Cluster) *unstructured.Unstructured {
	t.Helper()
	obj, err := resource.Render(cluster)
	require.NoError(t, err)
	return obj
}

func TestEmptyBodies(t *testing.T) {
	want := fixture.Object(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: it, namespace: shop}}")
	for _, more := range []string{"", "spec: null", "spec: {placement: {clusterSelector: {}}}", "spec: {template: null, placement: {clusterSelector: {}}}", "spec: {template: {}, placement: {clusterSelector: {}}}"} {
		resource := last(t, federated("ServiceAccount", more))
		assert.Equal(t, federate.Place, resource.Target(eu).Decision, more)
		assert.Equal(t, want, render(t, resource, eu), more)

		empty := fixture.Objects(t, federated("Deployment", more))
		template, err := federate.Template(empty[0])
		require.NoError(t, err)
		assert.Equal(t, map[string]any{}, template)
		_, err = federate.Load(empty, federate.Options{})
		assert.ErrorContains(t, err, "a Deployment cannot be valid without one")
	}
}

func TestBadInput(t *testing.T) {
	plain := func(more string) string { return "---\n{apiVersion: v1, " + more + "}\n" }
	preference := "---\n{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: it, namespace: shop}, spec: "
	for manifest, want := range map[string]string{
		federated("ConfigMap", "spec: {templat: {data: {a: b}}}"):                                                `unknown field "spec.templat"`,
		federated("ConfigMap", "spec: {data: {a: b}}"):                                                           `unknown field "spec.data"`,
		federated("ConfigMap", "data: {a: b}"):                                                                   `unknown field "data"`,
		federated("ConfigMap", "spec: {template: text}"):                                                         "spec.template must be a map",
		federated("ConfigMap", "spec: {placement: {clusterSelector: {tier: prod}}}"):                             `unknown field "spec.placement.clusterSelector.tier"`,
		federated("ConfigMap", "spec: {placement: {clusters: [eu]}}"):                                            "spec.placement.clusters has the wrong type: want a map",
		federated("ConfigMap", "spec: {placement: {clusters: [{}]}}"):                                            "clusters[0] has no name",
		federated("ConfigMap", "spec: {placement: {clusterSelector: {matchExpressions: [{operator: Is}]}}}"):     `"Is" is not a valid`,
		federated("ConfigMap", "spec: {overrides: [{clusterOverrides: []}]}"):                                    "needs either clusterName or clusterSelector",
		federated("ConfigMap", "spec: {rollout: {waves: [{}]}}"):                                                 "waves[0] needs a clusterSelector",
		federated("ConfigMap", "spec: {template: {metadata: {labels: {version: 1}}}}"):                           `metadata.labels["version"] must be a string`,
		federated("ConfigMap", "spec: {template: {apiVersion: evil.example.com/v1}}"):                            "unknown kind ConfigMap.evil.example.com",
		federated("Namespace", ""):                                                                               "must live in the namespace that it describes",
		federated("Gadget", ""):                                                                                  "unknown kind Gadget: add its CustomResourceDefinition",
		federated("ConfigMap", "") + plain("kind: ConfigMap, metadata: {name: it, namespace: shop}"):             "ConfigMap/shop/it is in the input twice",
		plain("kind: ConfigMap, metadata: {generateName: it-}"):                                                  "a generated name cannot be found again",
		plain("kind: ConfigMap, metadata: {name: 7}"):                                                            "metadata.name must be a string",
		plain("kind: ConfigMap, metadata: {name: ../secrets/it}"):                                                "cannot be used in a request path",
		plain("kind: ConfigMap, metadata: {name: it, namespace: a/b}"):                                           `namespace "a/b"`,
		plain("kind: Secret, metadata: {name: it}, stringData: {pin: 31337}"):                                    `stringData["pin"] must be a string`,
		plain("kind: Secret, metadata: {name: it}, data: {pin: '31337'}"):                                        `data["pin"] is not base64`,
		legacy("ConfigMapPlacement", "{clusterNames: [eu]}"):                                                     "there is no FederatedConfigMap of that name",
		legacy("ConfigMap", "{}") + legacy("ConfigMapOverride", "{overrides: [{clusterName: eu, replicas: 1}]}"): `unknown field "spec.overrides[0].replicas"`,
		preference + "{targetKind: FederatedDeployment, totalReplicas: 1}}":                                      "there is none of this namespace and name",
		federated("ConfigMap", "") + preference + "{targetKind: FederatedConfigMap}}":                            "has no spec.totalReplicas",
		strings.Replace(federated("Role", ""), "shop", "shop, annotations: {fedsync.io/name: admin}", 1):         `belongs on an object named "admin"`,
	} {
		resources, err := federate.Load(fixture.Objects(t, manifest), federate.Options{})
		if assert.ErrorContains(t, err, want, manifest) {
			assert.NotContains(t, err.Error(), "31337")
		}
		assert.Nil(t, resources)
	}
}

func TestErrorGivesThePosition(t *testing.T) {
	_, err := federate.Load(append(fixture.Objects(t, federated("ConfigMap", "")+federated("Job", "")), nil), federate.Options{})
	var bad *federate.Error
	require.ErrorAs(t, err, &bad)
	assert.Equal(t, 1, bad.Index)
	assert.ErrorContains(t, bad, "FederatedJob.types.kubefed.io/shop/it: ")
	assert.ErrorContains(t, err, "the object is nil")
}

func TestIdentityOnlyReadsInvalidObjects(t *testing.T) {
	invalid := fixture.Objects(t, federated("Job", "spec: {template: {apiVersion: example.com/v1}, typo: 1, suspendClusters: [us]}"))
	_, err := federate.Load(invalid, federate.Options{IdentityOnly: true})
	require.ErrorContains(t, err, "unknown kind Job.example.com", "it must not be taken for a batch Job")

	resources, err := federate.Load(invalid, federate.Options{IdentityOnly: true, Types: federate.DefaultTypes()})
	require.NoError(t, err)
	assert.Equal(t, "Job.batch/shop/it", resources[0].Ref().String())
	assert.Equal(t, federate.Hold, resources[0].Target(eu).Decision)
	assert.False(t, resources[0].Target(eu).Suspended)
	assert.True(t, resources[0].Target(us).Suspended, "a typo must not lift a suspension")
}

func TestPlacement(t *testing.T) {
	namespace := func(name, spec string) string {
		return "---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedNamespace, metadata: {name: " + name + "}, spec: " + spec + "}\n"
	}
	placed := func(placement string) string { return federated("ConfigMap", "spec: {placement: "+placement+"}") }
	const onlyUS, all = "{placement: {clusters: [{name: us}]}}", "{clusterSelector: {}}"
	for manifest, want := range map[string]string{
		federated("ConfigMap", "spec: {}"):            "Hold Hold",
		placed("{}"):                                  "Hold Hold",
		placed("{clusters: [], clusterSelector: {}}"): "Remove Remove",
		placed("{clusters: null, clusterSelector: {matchLabels: {tier: prod}}}"):               "Place Remove",
		namespace("shop", onlyUS) + placed(all):                                                "Remove Place",
		namespace("shop", onlyUS) + placed("{}"):                                               "Hold Hold",
		namespace("shop", "{}") + placed("{clusters: [{name: us}]}"):                           "Remove Hold",
		namespace("default", onlyUS):                                                           "Hold Hold",
		namespace("default", onlyUS) + fixture.ConfigMaps(1, "x"):                              "Remove Place",
		legacy("ConfigMap", "{template: {}}"):                                                  "Place Place",
		legacy("ConfigMapPlacement", "{clusterNames: [us]}") + legacy("ConfigMap", "{}"):       "Remove Place",
		legacy("ConfigMap", "{}") + legacy("ConfigMapPlacement", "{}"):                         "Hold Hold",
		strings.Replace(legacy("NamespacePlacement", "{clusterNames: [eu]}"), "it", "shop", 1): "Place Remove",
	} {
		resource := last(t, manifest)
		assert.Equal(t, want, fmt.Sprint(resource.Target(eu).Decision, resource.Target(us).Decision), manifest)
		assert.Equal(t, strings.HasSuffix(want, "Hold"), resource.Target(us).Why != "", manifest)
	}
}

func TestLegacyOverridesReplaceTheFieldWhole(t *testing.T) {
	resource := last(t, legacy("ConfigMap", "{template: {data: {a: b}}}")+legacy("ConfigMapOverride", "{overrides: [{clusterName: us, data: {c: d}}]}"))
	assert.Equal(t, map[string]any{"a": "b"}, render(t, resource, eu).Object["data"])
	assert.Equal(t, map[string]any{"c": "d"}, render(t, resource, us).Object["data"])

	resource = last(t, legacy("Job", "{template: {spec: {parallelism: 2}}}")+legacy("JobOverride", "{overrides: [{clusterName: us, parallelism: 0}]}"))
	assert.Equal(t, map[string]any{"parallelism": int64(0)}, render(t, resource, us).Object["spec"])
}

func TestRendersWhatKubeFedLeft(t *testing.T) {
	resources, err := federate.Load(fixture.KubeFed(t, "input.yaml"), federate.Options{})
	require.NoError(t, err)
	for _, cluster := range fixture.KubeFedClusters() {
		theirs := map[federate.Ref]*unstructured.Unstructured{}
		for _, obj := range fixture.KubeFed(t, cluster.Name+".yaml") {
			theirs[federate.RefOf(obj)] = obj
		}
		for _, resource := range resources {
			if resource.Target(cluster).Decision != federate.Place {
				continue
			}
			require.Contains(t, theirs, resource.Ref(), cluster.Name)
			// What the server added is compared on a real one.
			tree.Differences(render(t, resource, cluster).Object, theirs[resource.Ref()].Object, func(path []string, ours, _ any) {
				if !strings.Contains(tree.Pointer(path), "/resources/requests/") {
					assert.Nil(t, ours, "%s %s %s", cluster.Name, resource.Ref(), path)
				}
			})
			delete(theirs, resource.Ref())
		}
		assert.Empty(t, theirs, cluster.Name)
	}
}

func TestDefaultNamespaceAndLabels(t *testing.T) {
	resources, err := federate.Load(fixture.Objects(t, `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}}, {metadata: {name: b, namespace: own}}]}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: c, namespace: stray}}
`), federate.Options{Namespace: "shop", Labels: map[string]string{"team": "web"}})
	require.NoError(t, err)
	for i, namespace := range []string{"shop", "own", ""} {
		obj := render(t, resources[i], eu)
		assert.Equal(t, namespace, obj.GetNamespace())
		assert.Equal(t, map[string]string{"team": "web"}, obj.GetLabels())
	}
}

func TestInheritedMetadata(t *testing.T) {
	objs := fixture.Objects(t, `
apiVersion: types.kubefed.io/v1beta1
kind: FederatedSecret
metadata:
  name: it
  labels: {outer: x, both: outer}
  annotations: {note: x, kubefed.io/orphan: "true", kubectl.kubernetes.io/last-applied-configuration: password}
spec: {template: {metadata: {labels: {both: inner}}}}
`)
	resources, err := federate.Load(objs, federate.Options{InheritMetadata: true})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"outer": "x", "both": "inner"}, render(t, resources[0], eu).GetLabels())
	assert.Equal(t, map[string]string{"note": "x"}, render(t, resources[0], eu).GetAnnotations())
	assert.Empty(t, inside.Of(resources[0]).Origin().TemplateVersion+inside.Of(resources[0]).Origin().OverridesVersion, "digests of a Secret")

	resources, err = federate.Load(objs, federate.Options{})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"both": "inner"}, render(t, resources[0], eu).GetLabels())
}

type typedConfigMap struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Data              map[string]string   `json:"data"`
	Status            struct{ Count int } `json:"status"`
}

func (c *typedConfigMap) DeepCopyObject() runtime.Object { return c }

func TestNewFromATypedObject(t *testing.T) {
	obj := &typedConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "it"}, Data: map[string]string{"a": "b"}}
	_, err := federate.New(obj, federate.Spec{}, federate.Options{})
	require.ErrorContains(t, err, "set its TypeMeta, or Options.Scheme")

	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, obj)
	patch := map[string]string{"c": "d"}
	resource, err := federate.New(obj, federate.Spec{
		Overrides: []federate.Override{{ClusterName: "eu", Patches: []federate.Patch{{Op: "merge", Path: "/data", Value: patch}}}},
	}, federate.Options{Scheme: scheme})
	require.NoError(t, err)
	patch["c"] = "changed afterwards"
	assert.Equal(t, fixture.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: default}, data: {a: b, c: d}}"), render(t, resource, eu))
}
