package bench_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	servers "github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/e2e/workload"
	"github.com/fedsync/fedsync/test/fixture"
)

// requestCounts counts requests at the transport.
type requestCounts struct{ all, writes, openWatches atomic.Int64 }

func (c *requestCounts) count(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	c.all.Add(1)
	if req.Method != http.MethodGet {
		c.writes.Add(1)
	}
	if req.URL.Query().Get("watch") == "true" {
		c.openWatches.Add(1)
		context.AfterFunc(req.Context(), func() { c.openWatches.Add(-1) })
	}
	return next.RoundTrip(req)
}

// liveKiB is the heap that is in use, and the goroutines' stacks.
func liveKiB() float64 {
	heap := liveHeap()
	stacks := []metrics.Sample{{Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(stacks)
	return (heap + float64(stacks[0].Value.Uint64())) / 1024
}

// run runs a Fleet until the benchmark ends.
func run(b *testing.B, opts fleet.Options, members []fleet.Member) *fleet.Fleet {
	f, err := fleet.New(opts)
	require.NoError(b, err)
	require.NoError(b, f.SetMembers(members))
	ended := make(chan error, 1)
	go func() { ended <- f.Start(b.Context()) }()
	b.Cleanup(func() { require.NoError(b, <-ended) })
	return f
}

// BenchmarkIdleMembers gives what each of 20 real members costs a Fleet that has nothing to do.
// Each holds ten bundles of a ConfigMap and a Deployment.
func BenchmarkIdleMembers(b *testing.B) {
	const size, bundles, atOnce = 20, 10, 4
	var counts requestCounts
	var members []fleet.Member
	// Servers that all start together miss their deadline on a small machine.
	for len(members) < size {
		var names []string
		for i := range atOnce {
			names = append(names, fmt.Sprint("m", len(members)+i))
		}
		for _, server := range servers.StartFor(b, names...) {
			client, err := propagate.NewClient(server.Intercept(counts.count).Config)
			require.NoError(b, err)
			members = append(members, fleet.Member{Name: server.Name, Client: client})
		}
	}
	configMaps := fixture.Resources(b, fixture.ConfigMaps(bundles, "value"))
	deployments, err := federate.Load(workload.Deployments("default", bundles, 1), federate.Options{Placement: federate.Everywhere()})
	require.NoError(b, err)
	memory, goroutines := liveKiB(), runtime.NumGoroutine()

	began := time.Now()
	f := run(b, fleet.Options{}, members)
	for i := range bundles {
		require.NoError(b, f.Put(fleet.Bundle{Key: fmt.Sprint("app-", i), Revision: "1", Resources: []*federate.Resource{configMaps[i], deployments[i]}}))
	}
	for i := range bundles {
		require.Eventually(b, func() bool { status, _ := f.Status(fmt.Sprint("app-", i)); return status.Done }, 5*time.Minute, 10*time.Millisecond)
	}
	b.ReportMetric(time.Since(began).Seconds(), "converge-s")
	require.EqualValues(b, 2*bundles*size, counts.writes.Swap(0))

	// The minute starts between two probes, so that it has each periodic request a whole number of times.
	<-time.After(2500 * time.Millisecond)
	counts.all.Store(0)
	<-time.After(time.Minute)
	b.ReportMetric(float64(counts.all.Load())/size, "requests/member/min")
	b.ReportMetric(float64(counts.writes.Load()), "writes")
	b.ReportMetric(float64(counts.openWatches.Load())/size, "watches/member")
	b.ReportMetric(float64(runtime.NumGoroutine()-goroutines)/size, "goroutines/member")
	b.ReportMetric((liveKiB()-memory)/size, "KiB/member")
	b.ReportMetric(0, "ns/op")
}
