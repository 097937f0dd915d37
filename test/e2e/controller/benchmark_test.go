package controller_test

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/e2e/workload"
)

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// writes returns how many the controller has sent to servers, by its client's own count.
func (p *process) writes(servers ...*fleet.Server) (count int) {
	for _, server := range servers {
		host := `host="` + regexp.MustCompile(`[\d.]+:\d+`).FindString(server.Config.Host) + `"`
		count += p.metric("rest_client_requests_total", host) - p.metric("rest_client_requests_total", host, `method="GET"`)
	}
	return count
}

// awaitActions polls at a steady pace, so that it ends soon after the work does.
func (p *process) awaitActions(action string, want int) {
	deadline := time.Now().Add(10 * patience)
	for ticks := time.Tick(100 * time.Millisecond); p.metric("fedsync_results_total", `action="`+action+`"`) < want; <-ticks {
		require.True(p.scene, time.Now().Before(deadline), "waiting for %d %s", want, action)
	}
}

// settle waits until the hub has every status and record.
func (p *process) settle() {
	p.awaitMetric(0, "fedsync_hub_queue_depth")
	p.scene.awaitStatuses(deployments, map[string]int{allWell: workload.Size})
}

// peakMiB reads the high-water mark of resident memory, which only Linux gives.
func (p *process) peakMiB() float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	match := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(text)
	if match == nil {
		return math.NaN()
	}
	kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
	require.NoError(p.scene, err)
	return kibibytes / 1024
}

func BenchmarkThousandDeployments(b *testing.B) {
	const copies = 3 * workload.Size
	for range b.N {
		s := newScene(b)
		bare := s.namespace + "-bare"
		for _, member := range members {
			s.applyTo(member, fleet.Namespace(bare), fleet.Namespace(s.namespace))
		}
		api := s.api(hub, federated(deployments))
		templates := workload.Deployments(s.namespace, workload.Size, 1)
		patchAll := func(patch func(i int) *unstructured.Unstructured) {
			s.concurrently(workload.Size, func(i int) error {
				body, err := patch(i).MarshalJSON()
				if err == nil {
					_, err = api.Patch(b.Context(), templates[i].GetName(), types.MergePatchType, body, metav1.PatchOptions{})
				}
				return err
			})
		}
		skeleton := s.object("Deployment", "unnamed", everywhere)
		withTemplate := func(i int) *unstructured.Unstructured {
			obj := skeleton.DeepCopy()
			obj.SetName(templates[i].GetName())
			require.NoError(b, unstructured.SetNestedMap(obj.Object, templates[i].Object, "spec", "template"))
			return obj
		}
		s.concurrently(workload.Size, func(i int) error {
			_, err := api.Create(b.Context(), withTemplate(i), metav1.CreateOptions{})
			return err
		})

		var p *process
		var hubWrites, memberWrites int
		report := func(phase string, took, baseline time.Duration) {
			p.settle()
			if baseline > 0 {
				b.ReportMetric(took.Seconds(), phase+"-s")
				b.ReportMetric(took.Seconds()/baseline.Seconds(), phase+"-x-bare")
			}
			b.ReportMetric(float64(p.writes(hub)-hubWrites), phase+"-hub-writes")
			b.ReportMetric(float64(p.writes(members...)-memberWrites), phase+"-member-writes")
			hubWrites, memberWrites = p.writes(hub), p.writes(members...)
		}

		baseline := timed(func() {
			require.NoError(b, workload.Create(b.Context(), members, workload.Deployments(bare, workload.Size, 1)))
		})
		report("cold", timed(func() {
			p = s.start("--probe-interval=5s")
			p.awaitActions("Created", copies)
		}), baseline)

		// The time includes the edits on the hub, which the bare client does not make.
		baseline = timed(func() {
			require.NoError(b, workload.Update(b.Context(), members, workload.Deployments(bare, workload.Size, 2)))
		})
		templates = workload.Deployments(s.namespace, workload.Size, 2)
		report("change", timed(func() {
			b.ReportMetric(timed(func() { patchAll(withTemplate) }).Seconds(), "change-edits-s")
			p.awaitActions("Updated", copies)
		}), baseline)

		skeleton = s.object("Deployment", "unnamed", "overrides: [{clusterName: cluster2, clusterOverrides: [{path: /spec/replicas, value: 7}]}]")
		patchAll(withTemplate)
		p.awaitActions("Updated", copies+workload.Size)
		report("override", 0, 0)
		b.ReportMetric(p.peakMiB(), "peak-MiB")

		p.stop()
		p, hubWrites, memberWrites = s.start("--probe-interval=5s"), 0, 0
		p.awaitActions("Unchanged", copies)
		report("restart", 0, 0)
		b.ReportMetric(p.peakMiB(), "restart-peak-MiB")
		p.stop()
		// The next run's controller would cache these too.
		for _, member := range members {
			require.NoError(b, s.api(member, deployments).DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		}
		require.NoError(b, s.api(hub, records).DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	b.ReportMetric(0, "ns/op")
}

// arrivals watches a member's ConfigMaps. Its function returns once count of them have taken a value.
func (s *scene) arrivals(member *fleet.Server) func(count int, value string) {
	watcher, err := s.api(member, configMaps).Watch(s.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(s, err)
	s.Cleanup(watcher.Stop)
	return func(count int, value string) {
		for timeout := time.After(patience); count > 0; {
			select {
			case event, open := <-watcher.ResultChan():
				require.True(s, open, "the watch has ended")
				if obj, _ := event.Object.(*unstructured.Unstructured); event.Type == watch.Modified && field(obj, "data", "value") == value {
					count--
				}
			case <-timeout:
				require.FailNow(s, "the change did not arrive")
			}
		}
	}
}

func median(durations []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(durations))[len(durations)/2]
}

func BenchmarkDriftRepair(b *testing.B) {
	// Each sample has its own object, since repeated drift gets backoff.
	const samples = 31
	for range b.N {
		s := newScene(b)
		s.federateMany(samples, data("a")+everywhere)
		p := s.start("--probe-interval=5s")
		s.awaitStatuses(configMaps, map[string]int{allWell: samples})
		arrive := s.arrivals(cluster1)
		var changes, repairs []time.Duration
		for i := range samples {
			changes = append(changes, timed(func() {
				s.patch(hub, federated(configMaps), itemName(i), `{"spec":{"template":{"data":{"value":"b"}}}}`)
				arrive(1, "b")
			}))
			s.awaitStatus(configMaps, itemName(i), allWell)
			repairs = append(repairs, timed(func() {
				s.patch(cluster1, configMaps, itemName(i), `{"data":{"value":"drifted"}}`)
				arrive(1, "b")
			}))
		}
		b.ReportMetric(median(changes).Seconds()*1000, "hub-change-ms")
		b.ReportMetric(median(repairs).Seconds()*1000, "drift-repair-ms")
		p.stop()
	}
	b.ReportMetric(0, "ns/op")
}

func BenchmarkFrozenMember(b *testing.B) {
	const count = 100
	for range b.N {
		s := newScene(b)
		relay := s.relay(cluster3)
		s.connect(hub, cluster1, cluster2, relay.Server)
		s.federateMany(count, data("a")+everywhere)
		p := s.start("--probe-interval=5s")
		s.awaitStatuses(configMaps, map[string]int{allWell: count})
		first, second := s.arrivals(cluster1), s.arrivals(cluster2)
		change := func(value string) time.Duration {
			return timed(func() {
				s.federateMany(count, data(value)+everywhere)
				first(count, value)
				second(count, value)
			})
		}
		var healthy, frozen []time.Duration
		for round := range 3 {
			healthy = append(healthy, change(fmt.Sprint("healthy", round)))
			s.awaitStatuses(configMaps, map[string]int{allWell: count})
			relay.Freeze()
			frozen = append(frozen, change(fmt.Sprint("frozen", round)))
			relay.Restore()
			s.awaitStatuses(configMaps, map[string]int{allWell: count})
		}
		b.ReportMetric(median(healthy).Seconds(), "none-frozen-s")
		b.ReportMetric(median(frozen).Seconds(), "one-frozen-s")
		p.stop()
	}
	b.ReportMetric(0, "ns/op")
}
