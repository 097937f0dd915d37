package federate_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

const overridden = "{list: [a, b, {k: v}], big: 9007199254740993}"

func withPatches(t *testing.T, patches string) *federate.Resource {
	return last(t, federated("ConfigMap", "spec: {template: {spec: "+overridden+"}, overrides: [{clusterName: eu, clusterOverrides: ["+patches+"]}]}"))
}

func TestOverrides(t *testing.T) {
	const big = ", big: 9007199254740993}"
	for patches, want := range map[string]string{
		"{path: /spec/new, value: 9007199254740995}":                              "{list: [a, b, {k: v}], new: 9007199254740995" + big,
		"{path: /spec/list/-2, value: x}":                                         "{list: [a, x, {k: v}]" + big,
		"{path: /spec/list/-1/k, value: x}":                                       "{list: [a, b, {k: x}]" + big,
		"{op: add, path: /spec/list/-, value: x}":                                 "{list: [a, b, {k: v}, x]" + big,
		"{op: add, path: /spec/list/0, value: x}":                                 "{list: [x, a, b, {k: v}]" + big,
		"{op: remove, path: /spec/list/0}, {op: remove, path: /spec/list/-1}":     "{list: [b]" + big,
		"{path: /spec/list, value: 0}, {path: /spec/list, value: false}":          "{list: false" + big,
		"{path: /spec/a/b~1c/80, value: x}, {op: remove, path: /spec/list}":       "{a: {b/c: {'80': x}}" + big,
		"{op: add, path: /spec/more/-, value: x}, {op: remove, path: /spec/list}": "{more: [x]" + big,
		"{op: merge, path: /spec, value: {list: null, a: {b: 9007199254740995}}}": "{a: {b: 9007199254740995}" + big,
		"{op: merge, path: /spec/list/2, value: {l: w}}":                          "{list: [a, b, {k: v, l: w}]" + big,
		"{op: merge, path: '', value: {spec: {list: [x]}}}":                       "{list: [x]" + big,
	} {
		resource := withPatches(t, patches)
		assert.Equal(t, fixture.Object(t, federated("X", "spec: "+want)).Object["spec"], render(t, resource, eu).Object["spec"], patches)
		assert.NotEqual(t, resource.Target(eu).Variant, resource.Target(us).Variant)
	}
}

func TestBadOverrideFailsOnlyItsCluster(t *testing.T) {
	const identity = "must not change the apiVersion, kind, namespace or name"
	for patches, want := range map[string]string{
		"{op: move, path: /spec/a}":                           `unknown op "move"`,
		"{path: spec.replicas, value: 1}":                     "must start with a slash",
		"{value: {}}":                                         "needs a path",
		"{op: remove, path: /spec/absent}":                    `remove "/spec/absent"`,
		"{path: /spec/list/3, value: x}":                      "no such item in a list of 3",
		"{path: /spec/containers/0/image, value: x}":          `there is no map or list at "/spec/containers"`,
		"{path: /spec/big/a, value: x}":                       `there is no map or list at "/spec/big"`,
		"{path: /metadata/labels/a, value: 1}":                "must be a string",
		"{path: /metadata/name, value: other}":                identity,
		"{op: remove, path: /metadata/namespace}":             identity,
		"{path: /metadata, value: {name: it}}":                identity,
		"{path: /kind, value: Secret}":                        identity,
		"{path: /apiVersion, value: example.com/v1}":          identity,
		"{op: remove, path: /apiVersion}":                     identity,
		"{op: merge, path: '', value: {metadata: {name: x}}}": identity,
	} {
		resource := withPatches(t, patches)
		_, err := resource.Render(eu)
		assert.ErrorContains(t, err, want, patches)
		assert.ErrorContains(t, err, "overrides[0]")
		assert.Equal(t, resource.Ref(), federate.RefOf(render(t, resource, us)))
	}
}

func TestTemplateCannotChangeTheIdentity(t *testing.T) {
	resource := last(t, federated("ConfigMap", "spec: {template: {kind: Secret, metadata: {name: other, namespace: kube-system, uid: x, labels: {fedsync.io/owner: rival}}}}"))
	assert.Equal(t, fixture.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: shop}}"), render(t, resource, eu))
}

func TestOverridesBySelectorApplyInOrder(t *testing.T) {
	resource := last(t, federated("Deployment", `spec: {retainReplicas: true, template: {spec: {replicas: 1}}, overrides: [
  {clusterSelector: {}, clusterOverrides: [{path: /spec/who, value: all}]},
  {clusterSelector: {matchLabels: {tier: prod}}, clusterOverrides: [{op: merge, path: /spec, value: {who: prod, replicas: 5}}]}]}`))
	assert.Equal(t, "prod", tree.Get(render(t, resource, eu).Object, "spec", "who"))
	assert.Equal(t, "all", tree.Get(render(t, resource, us).Object, "spec", "who"))
	assert.False(t, resource.Target(eu).RetainReplicas, "an override on replicas wins")
	assert.True(t, resource.Target(us).RetainReplicas)
}

func FuzzOverrides(f *testing.F) {
	for _, seed := range []string{
		`[{"path":"/spec/list/-1/k","value":{"a":[null]}}]`,
		`[{"op":"add","path":"/spec/list/-","value":null},{"op":"remove","path":"/spec/list/3"}]`,
		`[{"op":"merge","path":"","value":{"metadata":null}}]`,
		`[{"op":"merge","path":"/spec/list/0","value":{"a":[null,{"b":null}]}}]`,
		`[{"op":"add","path":"/spec/list/-9","value":1e400}]`,
		`[{"path":"/~/~01//","value":"x"}]`,
	} {
		f.Add([]byte(seed))
	}
	obj := fixture.Object(f, "{apiVersion: v1, kind: ConfigMap, metadata: {name: it}, spec: "+overridden+"}")
	f.Fuzz(func(t *testing.T, data []byte) {
		var patches []federate.Patch
		if json.Unmarshal(data, &patches) != nil {
			return
		}
		resource, err := federate.New(obj, federate.Spec{Overrides: []federate.Override{{ClusterName: "eu", Patches: patches}}}, federate.Options{})
		require.NoError(t, err)
		if rendered, err := resource.Render(eu); err == nil {
			require.Equal(t, resource.Ref(), federate.RefOf(rendered))
			require.Equal(t, rendered, render(t, resource, eu))
		}
		require.Equal(t, obj.Object["spec"], render(t, resource, us).Object["spec"])
	})
}

func TestOverridesSelectListItems(t *testing.T) {
	service := func(patch string) *federate.Resource {
		return last(t, federated("Service", "spec: {template: {spec: {ports: [{name: a, port: 1}, {name: b, port: 2}]}}, overrides: [{clusterName: eu, clusterOverrides: ["+patch+"]}]}"))
	}
	for patch, want := range map[string]string{
		"{path: '/spec/ports/[name=b]/port', value: 9}": "[map[name:a port:1] map[name:b port:9]]",
		"{path: '/spec/ports/*/port', value: 9}":        "[map[name:a port:9] map[name:b port:9]]",
		"{op: remove, path: '/spec/ports/[port=1]'}":    "[map[name:b port:2]]",
	} {
		assert.Equal(t, want, fmt.Sprint(tree.List(render(t, service(patch), eu).Object, "spec", "ports")), patch)
	}
	_, err := service("{path: '/spec/ports/[name=c]/port', value: 9}").Render(eu)
	require.ErrorContains(t, err, "has no item [name=c]")
}
