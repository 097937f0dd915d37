package fakecluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

var (
	configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	widgetType = federate.Type{Group: "example.com", Version: "v1", Kind: "Widget", Plural: "widgets", Namespaced: true}
)

func configMapsOf(client dynamic.Interface) dynamic.ResourceInterface {
	return client.Resource(configMaps).Namespace("default")
}

// named returns an object that fits any kind, since the cluster fills in apiVersion and kind.
func named(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": name}}}
}

func create(t testing.TB, api dynamic.ResourceInterface, name string) *unstructured.Unstructured {
	t.Helper()
	obj, err := api.Create(t.Context(), named(name), metav1.CreateOptions{})
	require.NoError(t, err)
	return obj
}

// stored returns the names of the ConfigMaps in a cluster.
func stored(t *testing.T, cluster *fakecluster.Cluster) []string {
	t.Helper()
	list, err := configMapsOf(cluster.DirectClient()).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	var names []string
	for _, item := range list.Items {
		names = append(names, item.GetName())
	}
	return names
}
