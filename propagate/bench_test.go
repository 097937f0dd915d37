package propagate_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/informercache"
	"github.com/fedsync/fedsync/test/fixture"
)

// slowCluster returns the client of a new cluster that answers after delay, and counts its requests.
func slowCluster(delay time.Duration, requests *atomic.Int64) dynamic.Interface {
	cluster := fakecluster.New(fakecluster.Options{MaxRequests: -1})
	cluster.Intercept(func(_ context.Context, _ fakecluster.Request, serve func() error) error {
		requests.Add(1)
		time.Sleep(delay)
		return serve()
	})
	return cluster.Client()
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func timeSync(b *testing.B, d *propagate.Dispatcher, resources []*federate.Resource, want propagate.Action) time.Duration {
	start := time.Now()
	report, err := d.Sync(b.Context(), resources, propagate.SyncOptions{OmitObjects: true})
	elapsed := time.Since(start)
	require.NoError(b, err)
	require.False(b, slices.ContainsFunc(report.Results, func(r propagate.Result) bool { return r.Action != want }))
	return elapsed
}

// BenchmarkScale sends ConfigMaps to 100 clusters that answer in a millisecond.
// Time and memory include the clusters themselves, which share the process.
func BenchmarkScale(b *testing.B) {
	for _, objects := range []int{1000, 10000} {
		b.Run(fmt.Sprint(objects, "x100"), func(b *testing.B) {
			for b.Loop() {
				measureScale(b, fixture.Resources(b, fixture.ConfigMaps(objects, "value")))
			}
		})
	}
}

func measureScale(b *testing.B, resources []*federate.Resource) {
	var requests, seen atomic.Int64
	var clusters []propagate.Cluster
	before := liveHeap()
	for i := range 100 {
		client := slowCluster(time.Millisecond, &requests)
		cache := informercache.New(client, informercache.Options{OnChange: func(federate.Ref) { seen.Add(1) }})
		defer cache.Close()
		clusters = append(clusters, propagate.Cluster{Name: fmt.Sprint("c", i), Client: client, Cache: cache})
	}
	d, err := propagate.New(clusters, propagate.Options{RequestTimeout: time.Minute})
	require.NoError(b, err)
	copies := float64(len(resources) * len(clusters))

	b.ReportMetric(float64(timeSync(b, d, resources, propagate.Created).Microseconds())/copies, "create-µs/copy")
	require.Eventually(b, func() bool { return seen.Load() >= int64(copies) }, 10*time.Minute, 10*time.Millisecond)
	b.ReportMetric((liveHeap()-before)/copies, "heap-B/copy")

	requests.Store(0)
	var passes []time.Duration
	for range 5 {
		passes = append(passes, timeSync(b, d, resources, propagate.Unchanged))
	}
	slices.Sort(passes)
	b.ReportMetric(float64(passes[2].Microseconds())/copies, "converged-µs/copy")
	b.ReportMetric(float64(requests.Load()), "converged-requests")
}

// BenchmarkLatency creates 80 ConfigMaps in clusters that answer in 50 ms.
func BenchmarkLatency(b *testing.B) {
	resources := fixture.Resources(b, fixture.ConfigMaps(80, "value"))
	elapsed := func(count int) float64 {
		var clusters []propagate.Cluster
		for i := range count {
			clusters = append(clusters, propagate.Cluster{Name: fmt.Sprint("c", i), Client: slowCluster(50*time.Millisecond, new(atomic.Int64))})
		}
		d, err := propagate.New(clusters, propagate.Options{})
		require.NoError(b, err)
		return timeSync(b, d, resources, propagate.Created).Seconds()
	}
	for b.Loop() {
		one, hundred := elapsed(1), elapsed(100)
		b.ReportMetric(one, "one-cluster-s")
		b.ReportMetric(hundred/one, "hundred/one")
	}
}
