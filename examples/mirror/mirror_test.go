package main

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

const production = `
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: shop, uid: a}}
- {apiVersion: v1, kind: Node, metadata: {name: big, uid: b}, status: {capacity: {cpu: '64'}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: robot, uid: c}}
- {apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: password, uid: d}}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high, uid: e}}
- apiVersion: v1
  kind: Pod
  metadata: {namespace: shop, name: web, uid: f}
  spec: {containers: [{name: web}], nodeName: big, serviceAccountName: robot, priorityClassName: high, volumes: [{name: v, secret: {secretName: password}}]}
`

func core(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Version: "v1", Resource: resource}
}

func clusterWith(t *testing.T, manifest string) *dynamicfake.FakeDynamicClient {
	var objs []runtime.Object
	for _, obj := range fixture.Objects(t, manifest) {
		objs = append(objs, obj)
	}
	return dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
		core("namespaces"): "NamespaceList", core("nodes"): "NodeList", core("pods"): "PodList", core("serviceaccounts"): "ServiceAccountList",
		{Group: "scheduling.k8s.io", Version: "v1", Resource: "priorityclasses"}: "PriorityClassList",
	}, objs...)
}

func TestMirrorCopiesWhatASchedulerNeedsAndNoSecret(t *testing.T) {
	for name, c := range map[string]struct {
		clearAccounts             bool
		copiedAccount, podAccount string
	}{
		"with the Pods' accounts":  {false, "robot", "robot"},
		"with the default account": {true, "default", ""},
	} {
		t.Run(name, func(t *testing.T) {
			source, target := clusterWith(t, production), clusterWith(t, "")
			report, err := mirror(t.Context(), source, "simulator", target, c.clearAccounts)
			require.NoError(t, err)
			var copied []string
			for _, result := range report.Results {
				copied = append(copied, result.Ref.String())
			}
			assert.ElementsMatch(t, []string{"Namespace/shop", "Node/big", "Pod/shop/web", "PriorityClass.scheduling.k8s.io/high", "ServiceAccount/shop/" + c.copiedAccount}, copied)

			pod, err := target.Resource(core("pods")).Namespace("shop").Get(t.Context(), "web", metav1.GetOptions{})
			require.NoError(t, err)
			assert.Equal(t, "big", tree.String(pod.Object, "spec", "nodeName"))
			assert.Equal(t, c.podAccount, tree.String(pod.Object, "spec", "serviceAccountName"))
			node, err := target.Resource(core("nodes")).Get(t.Context(), "big", metav1.GetOptions{})
			require.NoError(t, err)
			assert.Equal(t, "64", tree.String(node.Object, "status", "capacity", "cpu"))

			for _, action := range source.Actions() {
				assert.Contains(t, []string{"get", "list"}, action.GetVerb(), "the source is only read")
			}
		})
	}
}

func TestMirrorWritesNothingIfTheSourceCannotBeRead(t *testing.T) {
	refused := errors.New("refused")
	for _, resource := range []string{"pods", "serviceaccounts"} {
		t.Run(resource, func(t *testing.T) {
			source, target := clusterWith(t, production), clusterWith(t, "")
			source.PrependReactor("*", resource, func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, refused })
			_, err := mirror(t.Context(), source, "simulator", target, false)
			require.ErrorIs(t, err, refused)
			assert.Empty(t, target.Actions())
		})
	}
}

func TestBadCommandLines(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, []byte("{apiVersion: v1, kind: Config}"), 0o600))
	args, flags := os.Args, flag.CommandLine
	t.Cleanup(func() { os.Args, flag.CommandLine = args, flags })
	for name, c := range map[string]struct{ args, want string }{
		"no target":             {"--from a", "usage:"},
		"a cluster onto itself": {"--from a --to a", "usage:"},
		"an argument":           {"--from a --to b c", "usage:"},
		"an unknown context":    {"--from a --to b", `context "a" does not exist`},
	} {
		t.Run(name, func(t *testing.T) {
			os.Args = append([]string{"mirror", "--kubeconfig", kubeconfig}, strings.Fields(c.args)...)
			flag.CommandLine = flag.NewFlagSet("mirror", flag.ContinueOnError)
			assert.ErrorContains(t, run(t.Context()), c.want)
		})
	}
}
