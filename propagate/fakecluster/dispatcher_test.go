package fakecluster_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/informercache"
	"github.com/fedsync/fedsync/test/fixture"
)

const shop = gadgetCRD + `
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {a: b}}
---
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: one}, spec: {size: 1}}
`

func TestWithADispatcherAndAnInformerCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fakecluster.New(fakecluster.Options{})
		cache := informercache.New(cluster.Client(), informercache.Options{})
		defer cache.Close()
		d, err := propagate.New([]propagate.Cluster{{Name: "eu", Client: cluster.Client(), Cache: cache}}, propagate.Options{})
		require.NoError(t, err)
		resources := fixture.Resources(t, shop)
		// sync gives the cache a minute to catch up, and returns the distinct results.
		sync := func() string {
			<-time.After(time.Minute + time.Millisecond)
			synctest.Wait()
			cluster.TakeRequests()
			report, _ := d.Sync(t.Context(), resources, propagate.SyncOptions{})
			var results []string
			for _, result := range report.Results {
				results = append(results, string(result.Action)+string(result.Reason))
			}
			slices.Sort(results)
			return strings.Join(slices.Compact(results), " ")
		}
		assert.Equal(t, "Created", sync())
		assert.Equal(t, "Unchanged", sync())
		assert.Empty(t, cluster.TakeRequests(), "a converged sync reads from the cache")

		require.NoError(t, cluster.DirectClient().Resource(configMaps).Namespace("shop").Delete(t.Context(), "settings", metav1.DeleteOptions{}))
		assert.Equal(t, "Created Unchanged", sync())
		for _, fault := range []func(){cluster.TakeDown, cluster.Freeze} {
			fault()
			assert.Equal(t, "FailedUnreachable", sync())
			cluster.Resume()
			assert.Equal(t, "Unchanged", sync())
		}
		cluster.Rebuild()
		assert.Equal(t, "Created", sync())

		report, err := d.Delete(t.Context(), resources, propagate.DeleteOptions{})
		require.NoError(t, err)
		assert.True(t, report.Done(), "%v", report.Results)
		assert.Equal(t, "Created", sync())
	})
}
