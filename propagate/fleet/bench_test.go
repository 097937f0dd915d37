package fleet_test

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/test/fixture"
)

// wide is many fake members on the real clock, and the states that outlive a Fleet.
type wide struct {
	testing.TB
	*fleet.Fleet
	clusters []*fakecluster.Cluster
	members  []fleet.Member
	states   sync.Map
	stop     func()
	// writes counts the members', and saves the states'. steps gets the end of each step, if it has room.
	writes, saves atomic.Int64
	steps         chan fleet.Step
}

func newWide(tb testing.TB, size int, latency time.Duration) *wide {
	w := &wide{TB: tb, stop: func() {}, steps: make(chan fleet.Step, size)}
	for i := range size {
		cluster := fakecluster.New(fakecluster.Options{MaxRequests: -1})
		cluster.Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			time.Sleep(latency)
			err := serve()
			if request.Writes() {
				w.writes.Add(1)
			}
			return err
		})
		name := fmt.Sprintf("c%04d", i)
		w.clusters, w.members = append(w.clusters, cluster), append(w.members, fleet.Member{Name: name, Labels: map[string]string{"ring": name}, Client: cluster.Client()})
	}
	tb.Cleanup(func() { w.stop() })
	return w
}

func (w *wide) start(bundles ...fleet.Bundle) {
	var err error
	w.Fleet, err = fleet.New(fleet.Options{
		Save: func(_ context.Context, key, state string) error {
			w.states.Store(key, state)
			w.saves.Add(1)
			return nil
		},
		Observe: func(step fleet.Step) {
			select {
			case w.steps <- step:
			default:
			}
		},
	})
	require.NoError(w, err)
	require.NoError(w, w.SetMembers(w.members))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func(f *fleet.Fleet) { ended <- f.Start(ctx) }(w.Fleet)
	w.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(w, <-ended)
		w.Fleet = nil
	})
	for _, b := range bundles {
		w.put(b)
	}
	for _, b := range bundles {
		w.await(func() bool { status, _ := w.Status(b.Key); return status.Done })
	}
}

func (w *wide) put(b fleet.Bundle) {
	if state, isSaved := w.states.Load(b.Key); isSaved {
		b.State, _ = state.(string)
	}
	require.NoError(w, w.Put(b))
}

func (w *wide) await(condition func() bool) {
	if !condition() {
		require.Eventually(w, condition, 10*time.Minute, 10*time.Millisecond)
	}
}

func configMapBundle(tb testing.TB, name, value string, placement federate.Placement) fleet.Bundle {
	resource, err := federate.New(fixture.Object(tb, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %s}}", name, value)),
		federate.Spec{Placement: placement}, federate.Options{})
	require.NoError(tb, err)
	return fleet.Bundle{Key: name, Revision: value, Resources: []*federate.Resource{resource}}
}

func seconds(do func()) float64 {
	start := time.Now()
	do()
	return time.Since(start).Seconds()
}

// liveMiB is the heap that is in use, and the goroutines' stacks.
func liveMiB() float64 {
	runtime.GC()
	runtime.GC()
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return float64(samples[0].Value.Uint64()+samples[1].Value.Uint64()) / (1 << 20)
}

// BenchmarkWideFleet has 1,000 bundles that each pick 100 of 1,000 clusters, which answer in 20 ms.
func BenchmarkWideFleet(b *testing.B) {
	const size, picks = 1000, 100
	someClusters := federate.Everywhere().Picking(federate.Pick{Count: picks})
	for b.Loop() {
		w := newWide(b, size, 20*time.Millisecond)
		var bundles []fleet.Bundle
		for i := range size {
			bundles = append(bundles, configMapBundle(b, fmt.Sprint("cm-", i), "one", someClusters))
		}
		b.ReportMetric(seconds(func() { w.start(bundles...) }), "converge-s")
		require.EqualValues(b, size*picks, w.writes.Swap(0))
		b.ReportMetric(float64(w.saves.Swap(0))/size, "saves/bundle")
		withFleet, goroutines := liveMiB(), runtime.NumGoroutine()
		w.stop()
		b.ReportMetric(withFleet-liveMiB(), "MiB-beyond-fakes")
		b.ReportMetric(float64(goroutines)/size, "goroutines/member")

		b.ReportMetric(seconds(func() { w.start(bundles...) }), "restart-s")
		b.ReportMetric(float64(w.writes.Load()+w.saves.Load()), "restart-writes")

		status, _ := w.Status("cm-0")
		reachable := int64(picks)
		for i := range size / 10 {
			w.clusters[i].Freeze()
			if slices.ContainsFunc(status.Clusters, func(c fleet.ClusterStatus) bool { return c.Name == w.members[i].Name }) {
				reachable--
			}
		}
		b.ReportMetric(seconds(func() {
			w.put(configMapBundle(b, "cm-0", "two", someClusters))
			w.await(func() bool { return w.writes.Load() >= reachable })
		}), "change-beside-frozen-s")
		w.stop()
	}
}

// repairing returns a function that makes one member's copy drift, and waits for its repair. It also
// waits for the steps that follow, by taking the Fleet's lock. Each call takes another member, to avoid the backoff.
func repairing(tb testing.TB, size int, hasWaves bool) (repair func()) {
	w := newWide(tb, size, 0)
	b := configMapBundle(tb, "settings", "one", federate.Everywhere())
	if hasWaves {
		b.Waves = []labels.Selector{labels.Set{"ring": "c0000"}.AsSelector()}
	}
	w.start(b)
	at, next := member.BuiltIn(settings.GroupKind(), "default", "settings"), 0
	return func() {
		for len(w.steps) > 0 {
			<-w.steps
		}
		next = next%(size-1) + 1
		_, err := w.clusters[next].DirectClient().Resource(at.Resource).Namespace(at.Namespace).
			Patch(tb.Context(), at.Name, types.MergePatchType, []byte(`{"data":{"value":"drifted"}}`), metav1.PatchOptions{})
		require.NoError(tb, err)
		for step := range w.steps {
			if step.Cluster == w.members[next].Name && step.Results[0].Action == propagate.Updated {
				break
			}
		}
		w.Status("")
	}
}

func BenchmarkStep(b *testing.B) {
	for _, hasWaves := range []bool{false, true} {
		b.Run(fmt.Sprint("waves=", hasWaves), func(b *testing.B) {
			few, many := repairing(b, 30, hasWaves), repairing(b, 1000, hasWaves)
			for b.Loop() {
				var small, large []float64
				for range 81 {
					small, large = append(small, seconds(few)), append(large, seconds(many))
				}
				slices.Sort(small)
				slices.Sort(large)
				b.ReportMetric(large[40]/small[40], "1000/30")
			}
		})
	}
}

// rolloutCost has the memory that the Fleet and the copies hold at the end.
type rolloutCost struct {
	cpuSeconds, mib float64
	steps           int
}

// rollOut takes one ConfigMap through a canary, and then through the other members, ten at a time.
func rollOut(tb testing.TB, size int) (cost rolloutCost) {
	w := newWide(tb, size, 0)
	w.steps = make(chan fleet.Step, 10*size)
	idle := liveMiB()
	b := configMapBundle(tb, "settings", "one", federate.Everywhere())
	w.start(b)
	defer w.stop()
	for len(w.steps) > 0 {
		<-w.steps
	}
	b = configMapBundle(tb, "settings", "two", federate.Everywhere())
	b.Waves = []labels.Selector{labels.Set{"ring": "c0000"}.AsSelector()}
	b.Pacing.MaxInFlight = intstr.FromInt32(10)
	before := cpuSeconds()
	w.put(b)
	for updated := 0; updated < size; cost.steps++ {
		if step := <-w.steps; step.Results[0].Action == propagate.Updated {
			updated++
		}
	}
	cost.cpuSeconds = cpuSeconds() - before
	cost.mib = liveMiB() - idle
	return cost
}

// cpuSeconds is what the process has used. The runtime counts that at each collection.
func cpuSeconds() float64 {
	runtime.GC()
	samples := []metrics.Sample{{Name: "/cpu/classes/user:cpu-seconds"}}
	metrics.Read(samples)
	return samples[0].Value.Float64()
}

// BenchmarkRollout compares a paced rollout with one in a tenth of the members.
func BenchmarkRollout(b *testing.B) {
	for _, size := range []int{2000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var cpu, memory []float64
			for range 5 {
				few := rollOut(b, size/10)
				many := rollOut(b, size)
				cpu = append(cpu, many.cpuSeconds/few.cpuSeconds)
				memory = append(memory, many.mib/few.mib)
			}
			slices.Sort(cpu)
			slices.Sort(memory)
			b.ReportMetric(cpu[2], "cpu-x")
			b.ReportMetric(memory[2], "memory-x")
		})
	}
}
