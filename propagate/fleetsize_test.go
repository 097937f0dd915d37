package propagate_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
)

// bytesPerCall returns what a converged Sync of one object in one cluster allocates.
func bytesPerCall(t *testing.T, fleetSize int) float64 {
	clusters, client := make([]propagate.Cluster, fleetSize), newFake()
	for i := range clusters {
		clusters[i] = propagate.Cluster{Name: fmt.Sprint("c", i), Client: client}
	}
	d, err := propagate.New(clusters, propagate.Options{})
	require.NoError(t, err)
	resources := fixture.Resources(t, fixture.ConfigMaps(1, "x"))
	const calls = 200
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range calls {
		_, err := d.Sync(t.Context(), resources, propagate.SyncOptions{Clusters: []string{"c1"}})
		require.NoError(t, err)
	}
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc-before.TotalAlloc) / calls
}

func TestCallForOneClusterCopiesNothingOfTheFleet(t *testing.T) {
	small, large := bytesPerCall(t, 3), bytesPerCall(t, 1000)
	t.Logf("%.1f KiB among 3 clusters, %.1f KiB among 1,000", small/1024, large/1024)
	assert.Less(t, large, 1.2*small)
}
