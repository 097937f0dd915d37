package propagate_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/fixture"
)

const shopNamespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n"

func patchIt(t *testing.T, client *dynamicfake.FakeDynamicClient, resource schema.GroupVersionResource, patch string) {
	_, err := client.Resource(resource).Namespace("shop").Patch(t.Context(), "it", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(t, err)
}

func TestUnreadCopiesCountTowardsTheLimit(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	opts := propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "s", Prune: true, AllowEmpty: true}
	f.sync(fixture.ConfigMaps(60, "x"), opts)
	f.eu.ClearActions()
	var reads atomic.Int64
	f.eu.PrependReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return reads.Add(1) <= 10, nil, apierrors.NewTooManyRequests("slow down", 1)
	})
	assert.Contains(t, f.sync("", opts), "eu Skipped/RemovalLimit")
	assert.Empty(t, writes(f.eu))
}

func TestDeletingASetSparesTheNamespaceOfADisownedCopy(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	f.sync(shopNamespace+federatedConfigMap(everywhere), propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "s"})
	patchIt(t, f.eu, configMaps, `{"metadata":{"labels":null}}`)
	report, err := f.Delete(t.Context(), nil, propagate.DeleteOptions{Set: "s", Prune: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"eu Released/Pruned"}, summary(report))
}

type emptyCache struct{}

func (emptyCache) Get(context.Context, schema.GroupVersionResource, string, string) (*unstructured.Unstructured, error) {
	return nil, nil
}

func TestCacheMissDoesNotCondemnANamespace(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	require.NoError(t, f.SetCluster(propagate.Cluster{Name: "eu", Client: f.eu, Cache: emptyCache{}}))
	f.put(configMaps, existing(""))
	opts := propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "s", Prune: true, DeleteNamespacesAndCRDs: true}
	f.sync(shopNamespace, opts)
	assert.Equal(t, []string{"eu Skipped/NotSelected", "eu Released/Pruned"}, f.sync(federatedConfigMap(nowhere), opts))
}

func TestSharingANamespaceLeavesItsOwnersRecord(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	f.sync(shopNamespace, propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "a"})
	assert.Equal(t, []string{"eu Unchanged/Shared"}, f.sync(shopNamespace, propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "b"}))
	assert.Equal(t, []string{"eu Released/Pruned"}, f.sync("", propagate.SyncOptions{Set: "a", Prune: true, AllowEmpty: true}))
}

func TestLostRecordRecreatesNothing(t *testing.T) {
	for _, c := range []struct {
		resource                 schema.GroupVersionResource
		manifest, admitted, want string
	}{
		{
			schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"},
			"{apiVersion: batch/v1, kind: Job, metadata: {name: it, namespace: shop}, spec: {template: {spec: {a: before}}}}",
			`{"spec":{"template":{"spec":{"nodeSelector":{"pool":"batch"}}}}}`, "eu Unchanged",
		},
		{configMaps, "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: shop}, data: {a: before}}", `{"data":{"injected":"x"}}`, "eu Failed/Immutable"},
	} {
		f := newFakes(t, propagate.Options{})
		f.sync(c.manifest, onlyEU)
		patchIt(t, f.eu, c.resource, c.admitted)
		f.eu.PrependReactor("update", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewInvalid(schema.GroupKind{}, "it", nil)
		})
		restarted := newFakes(t, propagate.Options{Recreate: true})
		require.NoError(t, restarted.SetCluster(propagate.Cluster{Name: "eu", Client: f.eu}))
		assert.Equal(t, []string{c.want}, restarted.sync(c.manifest, onlyEU))
		assert.Equal(t, []string{"eu Updated/Recreated"}, restarted.sync(strings.Replace(c.manifest, "before", "after", 1), onlyEU))
	}
}

func TestRevisionAnnotationOfATemplateIsNotFoughtOver(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	manifest := "{apiVersion: apps/v1, kind: Deployment, metadata: {name: it, namespace: shop, annotations: {deployment.kubernetes.io/revision: '7'}}, spec: {a: b}}"
	f.sync(manifest, onlyEU)
	patchIt(t, f.eu, schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}, `{"metadata":{"annotations":{"deployment.kubernetes.io/revision":"1"}}}`)
	assert.Equal(t, []string{"eu Unchanged"}, f.sync(manifest, onlyEU))
}

const wavedDeployment = `---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: web}
spec:
  template: {spec: {replicas: 1}}
  placement: {clusterSelector: {}}
  rollout: {waves: [{clusterSelector: {matchLabels: {tier: canary}}}]}
`

func TestPruningWaitsWithAResourcesOwnWaves(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	opts := propagate.SyncOptions{Set: "s", Prune: true}
	f.sync(fixture.ConfigMaps(1, "x"), opts)
	assert.Equal(t, []string{"eu Created", "us Skipped/WaveWaiting", "eu Deleted/Pruned", "us Skipped/WaveWaiting"}, f.sync(wavedDeployment, opts))
}

func TestFrozenClusterInTheLastWaveDelaysNoWave(t *testing.T) {
	f := newFakes(t, propagate.Options{RequestTimeout: time.Hour})
	frozen := fakecluster.New(fakecluster.Options{})
	frozen.Freeze()
	require.NoError(t, f.SetCluster(propagate.Cluster{Name: "frozen", Client: frozen.Client()}))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	waved := federatedConfigMap(everywhere + "rollout: {waves: [{clusterSelector: {matchLabels: {tier: canary}}}]}")
	report, _ := f.Sync(ctx, fixture.Resources(t, waved+fixture.ConfigMaps(1, "x")), propagate.SyncOptions{Observe: func(r propagate.Result) {
		if r.Cluster == "us" && r.Ref == (federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "it"}) {
			cancel()
		}
	}})
	assert.Equal(t, []string{"us Created", "us Created"}, summary(report)[4:])
}
