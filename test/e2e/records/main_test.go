// Package records_test tests the CR store on a real hub.
package records_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/version"
)

var (
	hub *fleet.Server

	crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
)

func TestMain(m *testing.M) { fleet.Main(m, prepare, "hub") }

func prepare(ctx context.Context, servers fleet.Fleet) error {
	hub = servers[0]
	return fleet.Apply(ctx, hub, fleet.Namespace("shop"), fleet.Namespace("versiontest-a"), fleet.Namespace("versiontest-b"))
}

// recordGroup is an API group for records, which keeps tests on one hub apart.
type recordGroup string

// groupFor returns a group of the test's own, without CRDs.
func groupFor(t *testing.T) recordGroup {
	return recordGroup(fmt.Sprintf("%s.%d.example.com", strings.ToLower(t.Name()), time.Now().UnixNano()))
}

// installedGroup returns a group of the test's own, with the shipped CRDs.
func installedGroup(t *testing.T) recordGroup {
	group := groupFor(t)
	group.install(t, group.crds())
	return group
}

func (g recordGroup) crds() []*unstructured.Unstructured {
	return version.CRDs(version.CROptions{Group: string(g)})
}

// install applies crds and waits until both kinds are served.
func (g recordGroup) install(t testing.TB, crds []*unstructured.Unstructured) {
	t.Helper()
	for _, crd := range crds {
		_, err := hub.Client.Resource(crdResource).Apply(t.Context(), crd.GetName(), crd, metav1.ApplyOptions{FieldManager: "test", Force: true})
		require.NoError(t, err)
	}
	eventually(t, func() error {
		_, namespacedErr := g.objects("shop").List(t.Context(), metav1.ListOptions{})
		_, clusterErr := g.objects("").List(t.Context(), metav1.ListOptions{})
		return errors.Join(namespacedErr, clusterErr)
	})
}

func (g recordGroup) store(t testing.TB, server *fleet.Server, namespace string) *version.CRStore {
	t.Helper()
	store, err := version.NewCRStore(server.Client, version.CROptions{Group: string(g), Namespace: namespace})
	require.NoError(t, err)
	return store
}

// objects serves the stored records of a namespace, or the cluster-scoped ones.
func (g recordGroup) objects(namespace string) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: string(g), Version: "v1alpha1", Resource: "propagatedversions"}
	if namespace == "" {
		resource.Resource = "clusterpropagatedversions"
	}
	return hub.Client.Resource(resource).Namespace(namespace)
}

// plant stores obj, status included, as another program would.
func (g recordGroup) plant(t *testing.T, obj *unstructured.Unstructured) {
	t.Helper()
	obj = obj.DeepCopy()
	obj.SetAPIVersion(string(g) + "/v1alpha1")
	obj.SetResourceVersion("")
	created, err := g.objects(obj.GetNamespace()).Create(t.Context(), obj, metav1.CreateOptions{})
	require.NoError(t, err)
	if status, ok := obj.Object["status"]; ok {
		created.Object["status"] = status
		_, err = g.objects(obj.GetNamespace()).UpdateStatus(t.Context(), created, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
}

// plantStatus stores the record of configMap(name) with the given status.
func (g recordGroup) plantStatus(t *testing.T, name, status string) {
	t.Helper()
	g.plant(t, parse(t, "{kind: PropagatedVersion, metadata: {namespace: shop, name: configmap-"+name+"}, status: "+status+"}"))
}

func eventually(t testing.TB, try func() error) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, try()) }, time.Minute, 50*time.Millisecond)
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(text), obj))
	return obj
}

func configMap(name string) version.Key {
	return version.Key{Kind: "ConfigMap", Namespace: "shop", Name: name}
}

func setting(key version.Key, cluster, hash string) version.Change {
	return version.Change{Key: key, Set: map[string]version.Entry{cluster: {Version: "rv:1", DesiredHash: hash}}}
}

func get(t *testing.T, tracker version.Tracker, key version.Key) version.Record {
	t.Helper()
	record, err := tracker.Get(t.Context(), key)
	require.NoError(t, err)
	return record
}

func list(t *testing.T, tracker version.Tracker) []version.Record {
	t.Helper()
	records, err := tracker.List(t.Context(), version.ListOptions{})
	require.NoError(t, err)
	return records
}
