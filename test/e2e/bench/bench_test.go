// Package bench_test measures fedsync on real API servers, beside a bare client and Flux.
package bench_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	fluxutils "github.com/fluxcd/pkg/ssa/utils"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/informercache"
	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/e2e/workload"
	"github.com/fedsync/fedsync/test/fixture"
)

var (
	rounds = flag.Int("rounds", 3, "how often each contender runs")
	only   = flag.String("contenders", "bare,lists,cache,fedctl,flux", "which contenders run")
)

const (
	create   = "create"
	update   = "update"
	noChange = "no change"
)

var (
	phases     = []string{create, update, noChange}
	contenders = map[string]contender{"bare": bare, "lists": withLists, "cache": withCache, "fedctl": fedctl, "flux": flux}
)

func createNamespace(b *testing.B, members fleet.Fleet, name string) {
	for _, member := range members {
		_, err := member.Client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).
			Create(b.Context(), fixture.Object(b, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}"), metav1.CreateOptions{})
		require.NoError(b, err)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func medianRatio(over, under []float64) float64 {
	ratios := make([]float64, len(over))
	for i := range over {
		ratios[i] = over[i] / under[i]
	}
	return median(ratios)
}

// BenchmarkDeployments sends 1,000 Deployments to three servers. Within a round
// the contenders take turns at each phase, in an order that rotates, so that
// the times in a ratio were taken close together and on equally full servers.
func BenchmarkDeployments(b *testing.B) {
	type cell struct{ phase, contender string }
	names := strings.Split(*only, ",")
	seconds, requests := map[cell][]float64{}, map[cell]int{}
	for round := range *rounds {
		b.Run(fmt.Sprint("round", round+1), func(b *testing.B) {
			var traffic fleet.Traffic
			members := fleet.StartFor(b, "m1", "m2", "m3")
			createNamespace(b, members, "warm-up")
			require.NoError(b, workload.Create(b.Context(), members, workload.Deployments("warm-up", workload.Size/2, 1)))
			watched := fleet.Fleet{traffic.Watch(members[0]), traffic.Watch(members[1]), traffic.Watch(members[2])}
			prepare := map[string]preparer{}
			for _, name := range names {
				createNamespace(b, members, name)
				prepare[name] = contenders[name](b, watched, name)
			}
			for i, phase := range phases {
				for turn := range names {
					name := names[(turn+round)%len(names)]
					run := prepare[name](phase, workload.Deployments(name, workload.Size, min(i, 1)))
					runtime.GC()
					traffic.Take()
					began := time.Now()
					require.NoError(b, run(b.Context()), "%s %s", name, phase)
					at := cell{phase, name}
					seconds[at] = append(seconds[at], time.Since(began).Seconds())
					requests[at], _ = traffic.Take()
				}
			}
		})
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "phase\tcontender\tseconds\trequests\ttimes bare\ttimes faster than flux\tseconds by round")
	for _, phase := range phases {
		for _, name := range names {
			own := seconds[cell{phase, name}]
			ratio := func(over, under []float64) string {
				if len(over) == 0 || len(under) == 0 {
					return "-"
				}
				return fmt.Sprintf("%.2f", medianRatio(over, under))
			}
			fmt.Fprintf(table, "%s\t%s\t%.2f\t%d\t%s\t%s\t%.2f\n", phase, name, median(own), requests[cell{phase, name}],
				ratio(own, seconds[cell{phase, "bare"}]), ratio(seconds[cell{phase, "flux"}], own), own)
		}
	}
	require.NoError(b, table.Flush())
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkCacheSize gives the heap that a cached Deployment takes.
func BenchmarkCacheSize(b *testing.B) {
	members := fleet.StartFor(b, "m1")
	for _, mode := range []string{"replace", "apply"} {
		createNamespace(b, members, mode)
		d, err := propagate.New([]propagate.Cluster{{Name: "m1", Client: members[0].Client}}, propagate.Options{ServerSideApply: mode == "apply"})
		require.NoError(b, err)
		require.NoError(b, loadAndSync(d, workload.Deployments(mode, workload.Size, 1))(b.Context()))

		var seen sync.WaitGroup
		seen.Add(workload.Size)
		before := liveHeap()
		cache := informercache.New(members[0].Client, informercache.Options{Namespace: mode, OnChange: func(federate.Ref) { seen.Done() }})
		cache.Watch(workload.Resource)
		seen.Wait()
		b.ReportMetric((liveHeap()-before)/workload.Size, mode+"-B/deployment")
		cache.Close()
	}
}

// BenchmarkFrozenMember creates 1,000 Deployments in two members, with and
// without a third that never answers.
func BenchmarkFrozenMember(b *testing.B) {
	members := fleet.StartFor(b, "m1", "m2")
	relay, err := fleet.NewRelay(members[0])
	require.NoError(b, err)
	defer relay.Close()
	relay.Freeze()
	clusters := []propagate.Cluster{{Name: "m1", Client: members[0].Client}, {Name: "m2", Client: members[1].Client}, {Name: "frozen", Client: relay.Client}}
	run := func(namespace string, clusters []propagate.Cluster) (healthyDone, callDone float64) {
		createNamespace(b, members, namespace)
		d, err := propagate.New(clusters, propagate.Options{RequestTimeout: 8 * time.Second})
		require.NoError(b, err)
		resources, err := federate.Load(workload.Deployments(namespace, workload.Size, 1), federate.Options{Placement: federate.Everywhere()})
		require.NoError(b, err)
		began, created := time.Now(), 0
		// The frozen member's failures are expected.
		_, _ = d.Sync(b.Context(), resources, propagate.SyncOptions{ListReads: true, Observe: func(result propagate.Result) {
			if result.Action == propagate.Created {
				created++
				healthyDone = time.Since(began).Seconds()
			}
		}})
		require.Equal(b, 2*workload.Size, created)
		return healthyDone, time.Since(began).Seconds()
	}
	var alone, beside, call []float64
	for round := range *rounds {
		healthy, _ := run(fmt.Sprint("alone-", round), clusters[:2])
		alone = append(alone, healthy)
		healthy, whole := run(fmt.Sprint("beside-", round), clusters)
		beside, call = append(beside, healthy), append(call, whole/8)
	}
	b.ReportMetric(medianRatio(beside, alone), "healthy-beside/alone")
	b.ReportMetric(median(call), "call/deadline")
}

// BenchmarkRead reads the manifests in FEDSYNC_CORPUS, or else the workload.
func BenchmarkRead(b *testing.B) {
	var text bytes.Buffer
	if corpus := os.Getenv("FEDSYNC_CORPUS"); corpus == "" {
		require.NoError(b, listutil.Write(&text, workload.Deployments("shop", workload.Size, 1)...))
	} else {
		require.NoError(b, filepath.WalkDir(corpus, func(path string, _ os.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(path, ".yaml") {
				var content []byte
				content, err = os.ReadFile(path)
				fmt.Fprintf(&text, "---\n%s\n", content)
			}
			return err
		}))
	}
	timed := func(read func() error) float64 {
		runtime.GC()
		began := time.Now()
		require.NoError(b, read())
		return time.Since(began).Seconds()
	}
	tenfold := bytes.Repeat(text.Bytes(), 10)
	var ours, theirs, larger []float64
	for range 7 {
		ours = append(ours, timed(func() error { _, err := listutil.Read(bytes.NewReader(text.Bytes())); return err }))
		theirs = append(theirs, timed(func() error { _, err := fluxutils.ReadObjects(bytes.NewReader(text.Bytes())); return err }))
		larger = append(larger, timed(func() error { _, err := listutil.Read(bytes.NewReader(tenfold)); return err }))
	}
	b.ReportMetric(median(ours), "s")
	b.ReportMetric(medianRatio(ours, theirs), "ours/flux")
	b.ReportMetric(medianRatio(larger, ours), "tenfold/once")
}
