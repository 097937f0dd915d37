package controller_test

import (
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/e2e/workload"
)

var largeSize = flag.Int("large", 10*workload.Size, "how many objects BenchmarkLargeHub has")

const shards = 4

// cost is what one run of the controller took.
type cost struct {
	cpu time.Duration
	// peakMiB is resident memory.
	peakMiB float64
	// liveMiB is the heap that the last collection has left.
	liveMiB float64
}

// liveHeap finds that in a line of GODEBUG=gctrace=1.
var liveHeap = regexp.MustCompile(`->(\d+) MB, \d+ MB goal`)

// newHub returns a scene on servers of its own, with count FederatedDeployments
// that are spread evenly over the values of the label "part".
func newHub(b *testing.B, count int) *scene {
	servers := fleet.StartFor(b, serverNames...)
	shared := fleet.Fleet{hub, cluster1, cluster2, cluster3}
	b.Cleanup(func() { use(shared) })
	require.NoError(b, prepare(b.Context(), servers))
	s := newScene(b)
	for _, member := range members {
		s.applyTo(member, fleet.Namespace(s.namespace))
	}
	skeleton, templates := s.object("Deployment", "unnamed", everywhere), workload.Deployments(s.namespace, count, 1)
	s.concurrently(count, func(i int) error {
		obj := skeleton.DeepCopy()
		obj.SetName(templates[i].GetName())
		obj.SetLabels(map[string]string{shardLabel: s.namespace, "part": fmt.Sprint(i % shards)})
		err := unstructured.SetNestedMap(obj.Object, templates[i].Object, "spec", "template")
		if err == nil {
			_, err = s.api(hub, federated(deployments)).Create(b.Context(), obj, metav1.CreateOptions{})
		}
		return err
	})
	return s
}

// measure runs a controller until count objects have had an action in every member, and
// it has nothing left to write.
func (s *scene) measure(action string, count int, args ...string) cost {
	s.Setenv("GODEBUG", "gctrace=1")
	p := s.start(append([]string{"--probe-interval=5s", "--shard="}, args...)...)
	// Polling is rare, since the controller pays for it.
	p.awaitSlowly(func() bool { return p.metric("fedsync_results_total", `action="`+action+`"`) >= len(members)*count })
	requests := -1
	p.awaitSlowly(func() bool {
		before := requests
		requests = p.writes(hub)
		return requests == before && p.metric("fedsync_hub_queue_depth") == 0
	})
	peak := p.peakMiB()
	p.stop()
	collections := liveHeap.FindAllStringSubmatch(p.log(), -1)
	require.NotEmpty(s, collections)
	live, err := strconv.ParseFloat(collections[len(collections)-1][1], 64)
	require.NoError(s, err)
	return cost{p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime(), peak, live}
}

func (p *process) awaitSlowly(isDone func() bool) {
	deadline := time.Now().Add(10 * patience)
	for ticks := time.Tick(time.Second); !isDone(); <-ticks {
		require.True(p.scene, time.Now().Before(deadline), "the controller is still at work")
	}
}

// coldStart has a controller create the copies of all of a hub's objects.
func (s *scene) coldStart(count int) cost {
	spent := s.measure("Created", count)
	s.awaitStatuses(deployments, map[string]int{allWell: count})
	require.Len(s, s.list(hub, records), count+1, "each object and the Namespace have a record")
	return spent
}

// BenchmarkColdStart compares the controller's CPU time with that of the latest release.
func BenchmarkColdStart(b *testing.B) {
	released := fleet.SecondRelease.Program(b, "controller")
	current := fleet.WorkTree.Program(b, "controller")
	var before cost
	for _, program := range []struct{ name, path string }{{"released", released}, {"current", current}} {
		b.Run(program.name, func(b *testing.B) {
			s := newHub(b, workload.Size)
			s.program = program.path
			spent := s.coldStart(workload.Size)
			spent.report(b, "cold", before)
			before = spent
		})
	}
}

// BenchmarkLargeHub compares a cold start with one of a tenth of the objects. It
// then restarts the controller, once with all objects and once as one of four shards.
func BenchmarkLargeHub(b *testing.B) {
	var small cost
	b.Run("tenth", func(b *testing.B) {
		small = newHub(b, *largeSize/10).coldStart(*largeSize / 10)
		small.report(b, "cold", cost{})
	})
	b.Run("all", func(b *testing.B) {
		s := newHub(b, *largeSize)
		s.coldStart(*largeSize).report(b, "cold", small)
		whole := s.measure("Unchanged", *largeSize)
		whole.report(b, "restart", cost{})
		s.measure("Unchanged", *largeSize/shards, "--shard", s.shard+",part=0").report(b, "shard", whole)
	})
}

// report also gives the cost as a multiple of baseline, unless that is zero.
func (c cost) report(b *testing.B, phase string, baseline cost) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(c.cpu.Seconds(), phase+"-cpu-s")
	b.ReportMetric(c.peakMiB, phase+"-peak-MiB")
	b.ReportMetric(c.liveMiB, phase+"-live-MiB")
	if baseline != (cost{}) {
		b.ReportMetric(c.cpu.Seconds()/baseline.cpu.Seconds(), phase+"-cpu-x")
		b.ReportMetric(c.peakMiB/baseline.peakMiB, phase+"-peak-x")
	}
}
