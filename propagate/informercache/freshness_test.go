package informercache_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/informercache"
	"github.com/fedsync/fedsync/test/fixture"
)

// These tests run on synctest's clock, so their times are exact and take no time.
const statedBound = 15 * time.Second

// address leads new requests to another cluster at will. Open watches stay where they are, and silent.
type address struct {
	dynamic.NamespaceableResourceInterface
	target    *atomic.Pointer[dynamic.Interface]
	namespace string
}

func addressOf(client dynamic.Interface) address {
	a := address{target: new(atomic.Pointer[dynamic.Interface])}
	a.leadTo(client)
	return a
}

func (a address) leadTo(client dynamic.Interface) { a.target.Store(&client) }

func (a address) Resource(schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return a
}

func (a address) Namespace(namespace string) dynamic.ResourceInterface {
	a.namespace = namespace
	return a
}

func (a address) List(ctx context.Context, opts metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return (*a.target.Load()).Resource(configMaps).Namespace(a.namespace).List(ctx, opts)
}

func (a address) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	return (*a.target.Load()).Resource(configMaps).Namespace(a.namespace).Watch(ctx, opts)
}

func clusterWith(t *testing.T, names ...string) *fakecluster.Cluster {
	cluster := fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}})
	for _, name := range names {
		obj := fixture.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+", labels: {fedsync.io/owner: x}}}")
		_, err := cluster.Client().Resource(configMaps).Namespace("shop").Create(t.Context(), obj, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	return cluster
}

// filledCache returns a cache that has a copy named "it", and a function that reads that.
func filledCache(t *testing.T, client dynamic.Interface) func() (*unstructured.Unstructured, error) {
	cache := informercache.New(client, informercache.Options{})
	t.Cleanup(func() {
		started := time.Now()
		cache.Close()
		assert.Zero(t, time.Since(started), "Close waits for no pause")
	})
	get := func() (*unstructured.Unstructured, error) { return cache.Get(t.Context(), configMaps, "shop", "it") }
	obj, err := get()
	require.NoError(t, err)
	require.NotNil(t, obj)
	return get
}

func advance(by time.Duration) {
	<-time.After(by)
	synctest.Wait()
}

func TestOutage(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"frozen":   func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"refusing": func(context.Context) error { return errors.New("connection refused") },
		"504":      func(context.Context) error { return apierrors.NewTimeoutError("slow", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := clusterWith(t, "it")
				down := clusterWith(t)
				down.Intercept(func(ctx context.Context, _ fakecluster.Request, _ func() error) error { return fail(ctx) })
				client := addressOf(cluster.Client())
				get := filledCache(t, client)

				client.leadTo(down.Client())
				for _, outage := range []time.Duration{statedBound, 5 * time.Minute} {
					advance(outage)
					_, err := get()
					require.Error(t, err)
				}

				require.NoError(t, cluster.Client().Resource(configMaps).Namespace("shop").Delete(t.Context(), "it", metav1.DeleteOptions{}))
				client.leadTo(cluster.Client())
				advance(6 * time.Second)
				obj, err := get()
				require.NoError(t, err)
				assert.Nil(t, obj)

				client.leadTo(down.Client())
				advance(2 * time.Minute)
			})
		})
	}
}

func TestAnotherClusterIsListedAgain(t *testing.T) {
	for name, contents := range map[string][]string{"with an earlier revision": nil, "with a later revision": {"a", "b", "c"}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := addressOf(clusterWith(t, "it").Client())
				get := filledCache(t, client)
				client.leadTo(clusterWith(t, contents...).Client())
				advance(statedBound)
				obj, err := get()
				require.NoError(t, err)
				assert.Nil(t, obj)
			})
		})
	}
}

func TestListWithoutWatchIsNeverCurrent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := clusterWith(t, "it")
		cluster.Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if request.Verb == "watch" {
				return apierrors.NewForbidden(configMaps.GroupResource(), "", errors.New("no watch"))
			}
			return serve()
		})
		cache := informercache.New(cluster.Client(), informercache.Options{})
		defer cache.Close()
		for range 60 {
			_, err := cache.Get(t.Context(), configMaps, "shop", "it")
			require.ErrorContains(t, err, "no watch")
			advance(time.Second)
		}
	})
}

func TestAClientThatCutsEachWatchCausesFewLists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := clusterWith(t, "it")
		get := filledCache(t, cuttingClient{Interface: cluster.Client()})
		advance(time.Minute)
		cluster.TakeRequests()
		advance(10 * time.Minute)
		isFullList := func(r fakecluster.Request) bool { return r.Verb == "list" && r.Namespace == "" }
		assert.False(t, slices.ContainsFunc(cluster.TakeRequests(), isFullList))
		_, err := get()
		assert.NoError(t, err)
	})
}

// cuttingClient ends each watch after ten seconds, as the Timeout of a rest.Config does.
type cuttingClient struct{ dynamic.Interface }

func (c cuttingClient) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return cuttingResource{c.Interface.Resource(resource)}
}

type cuttingResource struct {
	dynamic.NamespaceableResourceInterface
}

func (c cuttingResource) Namespace(name string) dynamic.ResourceInterface {
	return cuttingNamespace{c.NamespaceableResourceInterface.Namespace(name)}
}

type cuttingNamespace struct{ dynamic.ResourceInterface }

func (c cuttingNamespace) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	events, err := c.ResourceInterface.Watch(ctx, opts)
	if err == nil {
		time.AfterFunc(10*time.Second, events.Stop)
	}
	return events, err
}
