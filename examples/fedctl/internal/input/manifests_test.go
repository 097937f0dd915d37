package input_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/examples/fedctl/internal/input"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/fixture"
)

func manifestsOf(t *testing.T, text string) input.Manifests {
	manifests, _, err := input.Read(t.Context(), []string{"-"}, strings.NewReader(text))
	require.NoError(t, err)
	return manifests
}

func withMetadata(metadata string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}}\n"
}

func TestLoadErrorsPointAtTheInput(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"every bad object": {withMetadata("") + configMap + withMetadata("name: 1"), "^standard input: document 1, line 2: .*\nstandard input: document 3, line 6: .*$"},
		"both of two twins": {
			configMap + withMetadata("name: it, labels: {a: b}"),
			"^standard input: document 2, line 4: ConfigMap/default/it is in the input twice, and differs from the one at standard input: document 1, line 2$",
		},
		"nothing is left": {withMetadata("name: kube-root-ca.crt, uid: u"), "^no objects to propagate"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := manifestsOf(t, c.text).Load(federate.Options{})
			require.Error(t, err)
			assert.Regexp(t, c.want, err.Error())
		})
	}
}

func TestWithoutNamespace(t *testing.T) {
	const role = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: it}}\n"
	for metadata, want := range map[string]string{"name: it": "ConfigMap/it", "name: it, namespace: default": ""} {
		object, isFound := manifestsOf(t, role+withMetadata(metadata)).WithoutNamespace(nil)
		assert.Equal(t, want, object)
		assert.Equal(t, want != "", isFound)
	}
}

func TestTypeConfigsLoseWhatAHubAdded(t *testing.T) {
	const start = "---\n{apiVersion: core.kubefed.io/v1beta1, kind: FederatedTypeConfig, spec: {a: b}, metadata: {name: a, namespace: hub"
	manifests := manifestsOf(t, configMap+start+", uid: u, finalizers: [a]}, status: {a: b}}")
	assert.Equal(t, fixture.Objects(t, start+"}}"), manifests.TypeConfigs())
}

func TestSetLabels(t *testing.T) {
	for name, c := range map[string]struct{ before, want string }{
		"null labels":                 {"labels: null", "labels: {team: web}"},
		"over the object's own":       {"labels: {team: old, a: b}", "labels: {team: web, a: b}"},
		"beside one that is a number": {"labels: {a: 1}", "labels: {team: web, a: 1}"},
	} {
		t.Run(name, func(t *testing.T) {
			manifests := manifestsOf(t, withMetadata(c.before))
			require.NoError(t, manifests.SetLabels(map[string]string{"team": "web"}))
			assert.Equal(t, fixture.Objects(t, withMetadata(c.want)), manifests.Objects())
		})
	}
	err := manifestsOf(t, withMetadata("labels: [a]")).SetLabels(map[string]string{"team": "web"})
	assert.ErrorContains(t, err, "standard input: document 1, line 2: ")
}

func TestSetDefaultNamespace(t *testing.T) {
	for name, c := range map[string]struct{ apiVersion, kind, namespace, want string }{
		"namespaced":                   {"v1", "ConfigMap", "", "shop"},
		"has its own":                  {"v1", "ConfigMap", "own", "own"},
		"unknown, but has its own":     {"example.com/v1", "Widget", "own", "own"},
		"cluster-scoped":               {"v1", "Namespace", "", ""},
		"federated and namespaced":     {"types.kubefed.io/v1beta1", "FederatedConfigMap", "", "shop"},
		"federated and cluster-scoped": {"types.kubefed.io/v1beta1", "FederatedClusterRole", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			manifests := manifestsOf(t, "{apiVersion: "+c.apiVersion+", kind: "+c.kind+", metadata: {name: it, namespace: '"+c.namespace+"'}}")
			require.NoError(t, manifests.SetDefaultNamespace("shop"))
			assert.Equal(t, c.want, manifests[0].Object.GetNamespace())
		})
	}
	err := manifestsOf(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: it}}").SetDefaultNamespace("shop")
	assert.ErrorContains(t, err, "standard input: document 1, line 1: Widget.example.com/it: unknown kind")
}
