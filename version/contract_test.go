package version_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/fedsync/fedsync/version"
	"github.com/fedsync/fedsync/version/versiontest"
)

var (
	namespacedRecords = schema.GroupVersionResource{Group: "core.kubefed.io", Version: "v1alpha1", Resource: "propagatedversions"}
	clusterRecords    = namespacedRecords.GroupVersion().WithResource("clusterpropagatedversions")
)

// listableHub is the stock fake, told the list kinds.
func listableHub(objs ...runtime.Object) *dynamicfake.FakeDynamicClient {
	return dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
		namespacedRecords: "PropagatedVersionList",
		clusterRecords:    "ClusterPropagatedVersionList",
	}, objs...)
}

func storeOn(t *testing.T, hub *dynamicfake.FakeDynamicClient, namespace string) *version.CRStore {
	t.Helper()
	store, err := version.NewCRStore(hub, version.CROptions{Namespace: namespace})
	require.NoError(t, err)
	return store
}

// eagerBuffer flushes after every write, so that the suite reaches the store.
type eagerBuffer struct{ *version.Buffer }

func (b eagerBuffer) Update(ctx context.Context, change version.Change) error {
	return errors.Join(b.Buffer.Update(ctx, change), b.Flush(ctx))
}

func (b eagerBuffer) Delete(ctx context.Context, key version.Key) error {
	return errors.Join(b.Buffer.Delete(ctx, key), b.Flush(ctx))
}

func TestContract(t *testing.T) {
	for name, newStore := range map[string]func(*testing.T) version.Tracker{
		"Memory":                func(*testing.T) version.Tracker { return version.NewMemory() },
		"CRStore":               func(t *testing.T) version.Tracker { return storeOn(t, listableHub(), "") },
		"CRStoreInOneNamespace": func(t *testing.T) version.Tracker { return storeOn(t, listableHub(), "versiontest-a") },
	} {
		t.Run(name, func(t *testing.T) { versiontest.Run(t, newStore) })
		for mode, cacheFor := range map[string]time.Duration{"Uncached": 0, "Cached": time.Hour, "AlwaysRelisting": time.Nanosecond} {
			newBuffer := func(t *testing.T) *version.Buffer {
				return version.NewBuffer(newStore(t), version.BufferOptions{CacheFor: cacheFor})
			}
			t.Run(mode+"BufferOver"+name, func(t *testing.T) {
				versiontest.Run(t, func(t *testing.T) version.Tracker { return newBuffer(t) })
			})
			t.Run("Flushed"+mode+"BufferOver"+name, func(t *testing.T) {
				versiontest.Run(t, func(t *testing.T) version.Tracker { return eagerBuffer{newBuffer(t)} })
			})
		}
	}
}
