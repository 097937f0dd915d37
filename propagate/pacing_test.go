package propagate_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

var one, two = intstr.FromInt32(1), intstr.FromInt32(2)

func TestClustersTakeTurnsInOrderOfName(t *testing.T) {
	onStage(t, "abcde", func(s *stage) {
		s.sync(webAt("1"), propagate.SyncOptions{Pacing: federate.Pacing{MaxInFlight: intstr.FromString("30%")}, Wait: 15 * time.Second})
		assert.Equal(s, []string{"0s a create web", "0s b create web", "10s c create web", "10s d create web", "20s e create web"}, s.takeLog())
		assert.Equal(s, []propagate.Progress{{Wave: 1, Waves: 1, Done: 5, Clusters: 5}}, s.report.Rollouts)

		opts := propagate.SyncOptions{Pacing: federate.Pacing{MaxInFlight: two}}
		assert.Equal(s, "a=Updated b=Updated c=WaveWaiting d=WaveWaiting e=WaveWaiting", s.sync(webAt("2"), opts))
		assert.Equal(s, "a=Unchanged b=Unchanged c=WaveWaiting d=WaveWaiting e=WaveWaiting", s.sync(webAt("2"), opts))
		opts.Clusters = []string{"e"}
		s.pass(startup)
		assert.Equal(s, "e=WaveWaiting", s.sync(webAt("2"), opts))
		assert.Contains(s, s.report.Results[0].Message, "c comes first, and is not among the clusters to visit")
		opts.Clusters = []string{"d"}
		assert.Equal(s, "d=Updated", s.sync(webAt("2"), opts))
	})
}

func TestWhatIsHealthyAtOnceNeedsNoSecondCall(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		assert.Equal(s, "a=Created b=Created c=Created", s.sync(federatedConfigMap(everywhere+"rollout: {maxInFlight: 1}"), propagate.SyncOptions{}))
	})
}

func TestAFailureStopsAPacedWaveAndAFixStillLands(t *testing.T) {
	onStage(t, "abcde", func(s *stage) {
		s.install(webAt("1"))
		opts := propagate.SyncOptions{Pacing: federate.Pacing{MaxInFlight: one}, Wait: time.Minute}
		assert.Equal(s, "a=Updated b=Updated c=Unhealthy d=WaveWaiting e=WaveWaiting", s.sync(webAt("2 hangs in c"), opts))
		assert.Contains(s, s.report.Results[3].Message, "Deployment.apps/shop/web in c is Failed (Unhealthy)")

		opts.Wait = 0
		assert.Equal(s, "a=WaveWaiting b=WaveWaiting c=Updated d=WaveWaiting e=WaveWaiting", s.sync(webAt("3"), opts), "the unhealthy one goes first")

		s.sync(webAt("4 fails in bde"), propagate.SyncOptions{Wait: time.Minute})
		assert.Equal(s, "a=WaveWaiting b=Updated c=WaveWaiting d=Updated e=Updated", s.sync(webAt("5"), opts))
	})
}

func TestAnotherObjectsFailureLiftsNoLimit(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		report := strings.Replace(webAt("fails in abc"), "name: web", "name: report", 1)
		s.sync(report+webAt("1"), propagate.SyncOptions{Wait: time.Minute})
		s.sync(report+webAt("2"), propagate.SyncOptions{Pacing: federate.Pacing{MaxInFlight: one}, Wait: time.Minute})
		assert.Equal(s, []string{"0s a update web"}, s.takeLog())
	})
}

func TestToleratedFailures(t *testing.T) {
	onStage(t, "abcde", func(s *stage) {
		opts := propagate.SyncOptions{Set: "shop", Prune: true, Waves: firstIsA, Pacing: federate.Pacing{MaxInFlight: one, MaxFailures: two}, Wait: time.Minute}
		assert.Equal(s, "a=Unhealthy b=WaveWaiting c=WaveWaiting d=WaveWaiting e=WaveWaiting", s.sync(webAt("1 fails in a"), opts))

		s.clusters["b"].Freeze()
		assert.Equal(s, "a=Updated b=Unreachable c=Unhealthy d=Created e=Created", s.sync(webAt("2 fails in c"), opts))
		assert.Equal(s, []propagate.Progress{{Wave: 2, Waves: 2, Done: 3, Failed: 2, Clusters: 5}}, s.report.Rollouts)
		assert.False(s, s.report.Done())
		assert.Equal(s, "a=Updated b=Unreachable c=Unhealthy d=Unhealthy e=WaveWaiting", s.sync(webAt("3 fails in cd"), opts))
	})
}

func TestASoakStartsAgainAfterARelapse(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		var ends []time.Duration
		started := time.Now()
		opts := propagate.SyncOptions{Waves: firstIsA, Pacing: federate.Pacing{Soak: 100 * time.Second}, Wait: time.Minute, ListReads: true, OnProgress: func(p propagate.Progress) {
			if p.Done == 1 && p.Wave == 1 {
				ends = append(ends, p.Until.Sub(started).Truncate(startup))
			}
		}}
		time.AfterFunc(50*time.Second, func() { s.patch("a", webRef, `{"metadata":{"generation":7},"spec":{"replicas":2}}`) })
		time.AfterFunc(60*time.Second, func() { s.patch("a", webRef, `{"spec":{"replicas":1}}`); s.settle("a", webRef) })
		assert.Equal(s, "a=Created b=Created", s.sync(webAt("1"), opts))
		assert.Equal(s, []string{"0s a create web", "160s b create web"}, s.takeLog())
		assert.Equal(s, []time.Duration{110 * time.Second, 160 * time.Second}, ends)

		started = time.Now()
		s.restart(propagate.Options{})
		assert.Equal(s, "a=Unchanged b=Unchanged", s.sync(webAt("1"), opts))
		assert.Zero(s, time.Since(started), "nothing is waiting for the soak")

		time.AfterFunc(50*time.Second, func() { assert.NoError(s, s.clusters["a"].MarkFailed(webRef, "it leaks")) })
		assert.Equal(s, "a=Unhealthy b=WaveWaiting", s.sync(webAt("2"), opts))
		assert.ErrorContains(s, s.report.Results[0].Err, "did not stay healthy for 1m40s")
	})
}

func TestASoakLastsAcrossCallsAndIsOfOneRevision(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		records := propagate.Options{Tracker: version.NewMemory()}
		opts := propagate.SyncOptions{Waves: firstIsA, Pacing: federate.Pacing{Soak: time.Hour}}
		after := func(length time.Duration, value string) string {
			s.pass(length)
			s.restart(records)
			return s.sync(federatedConfigMap(everywhere+"template: {data: {a: "+value+"}}"), opts)
		}
		assert.Equal(s, "a=Created b=WaveWaiting", after(time.Second, "one"))
		assert.True(s, s.report.Rollouts[0].Until.Equal(time.Now().Add(time.Hour)))
		assert.Equal(s, "a=Updated b=WaveWaiting", after(59*time.Minute, "two"))
		assert.Equal(s, "a=Unchanged b=WaveWaiting", after(59*time.Minute, "two"))
		assert.Equal(s, "a=Unchanged b=Created", after(time.Minute, "two"))

		assert.Equal(s, "a=Updated b=WaveWaiting", after(time.Second, "three"))
		records.Tracker = version.NewMemory()
		assert.Equal(s, "a=Unchanged b=WaveWaiting", after(2*time.Hour, "three"), "without the record it starts again")
	})
}

func TestStopAfterWave(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		opts := propagate.SyncOptions{Waves: firstIsA, Pacing: federate.Pacing{StopAfterWave: 1, Soak: time.Hour}, Wait: time.Minute}
		started := time.Now()
		assert.Equal(s, "a=Created b=WaveWaiting", s.sync(webAt("1"), opts))
		assert.Less(s, time.Since(started), time.Minute)
		assert.Zero(s, s.report.RetryAfter())
		assert.WithinDuration(s, time.Now().Add(time.Hour), s.report.Rollouts[0].Until, time.Second)
		s.report.Rollouts[0].Until = time.Time{}
		encoded, err := json.Marshal(s.report.Rollouts)
		require.NoError(s, err)
		assert.JSONEq(s, `[{"wave":1,"waves":2,"done":1,"failed":0,"clusters":2,"stopped":true,"waitsFor":"the rollout stops after wave 1, until that limit is raised"}]`, string(encoded))

		s.pass(time.Hour)
		opts.Pacing.StopAfterWave = 2
		s.sync(webAt("1"), opts)
		assert.Equal(s, []string{"0s b create web"}, s.takeLog(), "the soak went on meanwhile")
	})
}

func TestRemovalsTakeTurnsToo(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(webAt("1") + federatedConfigMap(everywhere+"template: {metadata: {finalizers: [example.com/slow]}}"))
		opts := propagate.SyncOptions{Set: "shop", Prune: true, Pacing: federate.Pacing{MaxInFlight: one}}
		for range 2 {
			assert.Equal(s, "a=Unchanged b=Unchanged a=Terminating b=WaveWaiting", s.sync(webAt("1"), opts))
		}
	})
}

func TestPacingThatCannotBeMeantIsRefused(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	paced := fixture.Resources(t, federatedConfigMap(everywhere+"rollout: {maxInFlight: 1}"))
	for want, opts := range map[string]propagate.SyncOptions{
		"need waves":                       {Pacing: federate.Pacing{StopAfterWave: 1}},
		"maxInFlight must be":              {Pacing: federate.Pacing{MaxInFlight: intstr.FromString("0%")}},
		"would not follow the common ones": {Waves: canaryWave},
		"a rollback needs a time to wait":  {Rollback: true},
	} {
		_, err := f.Sync(t.Context(), paced, opts)
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, f.eu.Actions())
}

func TestADeadClusterThatIsNotSelectedTakesNoTurn(t *testing.T) {
	onStage(t, "abcd", func(s *stage) {
		manifest := federatedDeployment("web", "placement: {clusters: [{name: a}, {name: b}, {name: c}]}, rollout: {maxInFlight: 1}")
		s.sync(manifest, propagate.SyncOptions{Wait: time.Minute})
		s.clusters["d"].TakeDown()
		got := s.sync(strings.Replace(manifest, `"1"`, `"2"`, 1), propagate.SyncOptions{Wait: time.Minute})
		assert.NotContains(s, got, "WaveWaiting")
	})
}

func TestTwoPacedObjectsFinishInOneCall(t *testing.T) {
	onStage(t, "abcd", func(s *stage) {
		paced := everywhere + "rollout: {maxInFlight: 1}"
		got := s.sync(federatedDeployment("web", paced)+federatedDeployment("api", paced), propagate.SyncOptions{Wait: time.Minute})
		assert.NotContains(s, got, "WaveWaiting", s.takeLog())
	})
}

func TestAToleratedRelapseDoesNotEndTheCall(t *testing.T) {
	onStage(t, "abcd", func(s *stage) {
		s.install(webAt("1"))
		second, err := labels.Parse("name in (b,c)")
		require.NoError(s, err)
		time.AfterFunc(3*time.Minute, func() { s.patch("b", webRef, `{"spec":{"template":{"spec":{"nodeName":"other"}}}}`) })
		got := s.sync(webAt("2"), propagate.SyncOptions{Waves: append(wavesOf("a"), second), Pacing: federate.Pacing{Soak: 2 * time.Minute, MaxFailures: one}, Wait: time.Minute})
		assert.Equal(s, "2", s.version("d", webRef), got)
	})
}

func TestACallForOneClusterPrunesOnceTheEarlierWaveHas(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(webAt("1") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: shop}}\n")
		in := func(cluster string) propagate.SyncOptions {
			configMaps := federate.Type{Version: "v1", Kind: "ConfigMap", Plural: "configmaps", Namespaced: true}
			return propagate.SyncOptions{Clusters: []string{cluster}, Waves: firstIsA, Prune: true, PruneTypes: []federate.Type{configMaps}}
		}
		assert.Equal(s, "b=Unchanged b=WaveWaiting", s.sync(webAt("1"), in("b")))
		assert.Equal(s, "a=Unchanged a=Pruned", s.sync(webAt("1"), in("a")))
		assert.Equal(s, "b=Unchanged b=Pruned", s.sync(webAt("1"), in("b")))
	})
}

func TestRecordsKeepAFailureWhoseCanaryHasGone(t *testing.T) {
	for name, mishap := range map[string]func(*stage){
		"it is left out":        func(s *stage) { s.members = s.members[1:] },
		"its label is mistyped": func(s *stage) { s.members[0].Labels["name"] = "typo" },
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "abc", func(s *stage) {
				withRecords := propagate.Options{Tracker: version.NewMemory()}
				s.restart(withRecords)
				s.install(webAt("1"))
				canaries, err := labels.Parse("name in (a, b)")
				require.NoError(s, err)
				opts := propagate.SyncOptions{Waves: []labels.Selector{canaries}, Wait: time.Minute}
				s.sync(webAt("2 fails in a"), opts)

				mishap(s)
				s.restart(withRecords)
				assert.Contains(s, s.sync(webAt("2 fails in a"), opts), "c=WaveWaiting")
				assert.Contains(s, s.sync(webAt("3"), opts), "c=Updated")
			})
		})
	}
}
