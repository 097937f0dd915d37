package cli_test

import (
	"strings"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

var (
	namespaces  = core("namespaces")
	nodes       = core("nodes")
	pods        = core("pods")
	accounts    = core("serviceaccounts")
	configs     = core("configmaps")
	secrets     = core("secrets")
	services    = core("services")
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
)

func core(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Version: "v1", Resource: resource}
}

func (sh *shell) client(server *fleet.Server, resource schema.GroupVersionResource) dynamic.ResourceInterface {
	if resource == namespaces || resource == nodes {
		return server.Client.Resource(resource)
	}
	return server.Client.Resource(resource).Namespace(sh.namespace)
}

func (sh *shell) parse(manifest string) []*unstructured.Unstructured {
	objs, err := listutil.Read(strings.NewReader(sh.expand(manifest)))
	require.NoError(sh, err)
	return objs
}

func (sh *shell) create(server *fleet.Server, resource schema.GroupVersionResource, manifest string) {
	sh.Helper()
	for _, obj := range sh.parse(manifest) {
		_, err := sh.client(server, resource).Create(sh.Context(), obj, metav1.CreateOptions{})
		require.NoError(sh, err)
	}
}

func (sh *shell) patch(server *fleet.Server, resource schema.GroupVersionResource, name, patch string, subresource ...string) {
	sh.Helper()
	_, err := sh.client(server, resource).Patch(sh.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	require.NoError(sh, err)
}

// get returns nil for an absent object.
func (sh *shell) get(server *fleet.Server, resource schema.GroupVersionResource, name string) *unstructured.Unstructured {
	sh.Helper()
	obj, err := sh.client(server, resource).Get(sh.Context(), sh.expand(name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(sh, err)
	return obj
}

// field returns a string of an object that must exist.
func (sh *shell) field(server *fleet.Server, resource schema.GroupVersionResource, name string, path ...string) string {
	sh.Helper()
	obj := sh.get(server, resource, name)
	require.NotNil(sh, obj, "%s has no %s %s", server.Name, resource.Resource, name)
	value, _, err := unstructured.NestedString(obj.Object, path...)
	require.NoError(sh, err)
	return value
}

func (sh *shell) names(server *fleet.Server, resource schema.GroupVersionResource) []string {
	sh.Helper()
	list, err := sh.client(server, resource).List(sh.Context(), metav1.ListOptions{})
	require.NoError(sh, err)
	var names []string
	for _, obj := range list.Items {
		names = append(names, obj.GetName())
	}
	return names
}
