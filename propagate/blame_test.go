package propagate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

var orRollBack = propagate.SyncOptions{Wait: 2 * time.Minute, Rollback: true}

// setStatus plays the Deployment's controller, for its present generation.
func (s *stage) setStatus(cluster, fields string) {
	patch := fmt.Sprintf(`{"status":{"observedGeneration":%d,%s}}`, s.get(cluster, webRef).GetGeneration(), fields)
	_, err := s.api(cluster, webRef).Patch(s.Context(), "web", types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	assert.NoError(s, err)
}

func TestAnOldFailureGetsItsWholeWait(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.sync(app{setting: "fails in a"}.String(), propagate.SyncOptions{Wait: time.Minute})
		started := time.Now()
		assert.Equal(s, "a=Unhealthy a=Unchanged a=Unchanged", s.sync(app{setting: "fails in a"}.String(), orRollBack))
		assert.Less(s, time.Since(started), time.Second, "nothing has changed, so the failure is this revision's")

		assert.Equal(s, "a=Unhealthy a=RolledBack a=Unchanged", s.sync(app{setting: "no cure"}.String(), orRollBack))
		assert.GreaterOrEqual(s, time.Since(started), 2*time.Minute)

		time.AfterFunc(time.Minute, func() { s.settle("a", webRef) })
		assert.Equal(s, "a=Unchanged a=Updated a=Unchanged", s.sync(app{setting: "the cure"}.String(), orRollBack))
		assert.Equal(s, "the cure", s.setting("a"))
	})
}

func TestAnOldFailureWaitsForItsCureToHaveItsTurn(t *testing.T) {
	const noRestart = "fedsync.io/restart: 'false'"
	onStage(t, "ab", func(s *stage) {
		s.sync(app{setting: "fails in ab", annotations: noRestart}.String(), propagate.SyncOptions{Wait: time.Minute})
		time.AfterFunc(90*time.Second, func() { s.settle("a", webRef) })
		time.AfterFunc(180*time.Second, func() { s.settle("b", webRef) })
		opts := orRollBack
		opts.Pacing.MaxInFlight = intstr.FromInt32(1)
		s.sync(app{setting: "the cure", annotations: noRestart}.String(), opts)
		assert.True(s, s.report.Done(), s.report)
		assert.Equal(s, []string{"0s a update config", "90s b update config"}, s.takeLog())
	})
}

func TestAnOldFailureStillSparesTheHealthyClusters(t *testing.T) {
	onStage(t, "abcd", func(s *stage) {
		s.install(app{}.String())
		opts := propagate.SyncOptions{Wait: time.Minute, Pacing: federate.Pacing{MaxInFlight: intstr.FromInt32(2)}}
		s.sync(app{version: "fails in a"}.String(), propagate.SyncOptions{Wait: time.Minute, Clusters: []string{"a"}})
		s.slowDown("b", "c", "d")
		s.sync(app{version: "fails in a", setting: "unrelated"}.String(), opts)
		assert.Equal(s, []string{"0s a update config"}, s.takeLog())
	})
}

// slowDown has some clusters answer after the others.
func (s *stage) slowDown(clusters ...string) {
	for _, name := range clusters {
		s.clusters[name].Freeze()
		time.AfterFunc(100*time.Millisecond, s.clusters[name].Resume)
	}
}

func TestAKnownFailureHoldsItsWaveWhileItsClusterIsSlow(t *testing.T) {
	onStage(t, "abcd", func(s *stage) {
		s.install(app{}.String())
		bad := app{version: "fails in a"}.String()
		s.sync(bad, propagate.SyncOptions{Wait: time.Minute, Pacing: federate.Pacing{MaxInFlight: intstr.FromInt32(1)}})
		s.slowDown("a")
		s.sync(bad, propagate.SyncOptions{Wait: time.Minute, Pacing: federate.Pacing{MaxInFlight: intstr.FromInt32(2)}})
		assert.Empty(s, s.takeLog())
	})
}

func TestADeadlineThatWasMissedBeforeIsNotTheNewTemplates(t *testing.T) {
	missedAt := func(at string) string {
		return `"conditions":[{"type":"Progressing","status":"False","reason":"ProgressDeadlineExceeded","lastUpdateTime":"` + at + `"}]`
	}
	for _, c := range []struct{ reported, want string }{{"1999-01-01T00:00:00Z", "a=Updated"}, {"2000-01-01T00:01:00Z", "a=RolledBack"}} {
		onStage(t, "a", func(s *stage) {
			s.install(webAt("1"))
			s.setStatus("a", missedAt("1999-01-01T00:00:00Z"))
			time.AfterFunc(time.Second, func() { s.setStatus("a", missedAt(c.reported)) })
			assert.Equal(s, c.want, s.sync(webAt("2"), orRollBack))
		})
	}
}

// scale plays an autoscaler and the Deployment's controller.
func (s *stage) scale(cluster string, desired, available int) {
	s.patch(cluster, webRef, fmt.Sprintf(`{"spec":{"replicas":%d}}`, desired))
	s.setStatus(cluster, fmt.Sprintf(`"replicas":%d,"updatedReplicas":%[1]d,"readyReplicas":%d,"availableReplicas":%[2]d`, desired, available))
}

func autoscaled(version string) string {
	return strings.Replace(webAt(version), "replicas: 1, ", "", 1)
}

func TestScalingIsNoIllness(t *testing.T) {
	soaking := propagate.SyncOptions{Waves: firstIsA, Pacing: federate.Pacing{Soak: 5 * time.Minute}, Wait: time.Minute, Rollback: true}
	for name, c := range map[string]struct {
		available func(desired int) int
		want      string
	}{
		"a Pod is always starting": {func(desired int) int { return desired - 1 }, "a=Updated b=Updated"},
		"Pods are lost meanwhile":  {func(desired int) int { return max(min(desired-1, 20-desired), 1) }, "a=RolledBack b=WaveWaiting"},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "ab", func(s *stage) {
				s.install(autoscaled("1"))
				for i := range 200 {
					timer := time.AfterFunc(startup+time.Duration(i+1)*4*time.Second, func() { s.scale("a", i+2, c.available(i+2)) })
					defer timer.Stop()
				}
				started := time.Now()
				assert.Equal(s, c.want, s.sync(autoscaled("2"), soaking))
				assert.Less(s, time.Since(started), 6*time.Minute)
			})
		})
	}
}

func TestAnAutoscalersWishesAreNoProgress(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(autoscaled("1"))
		for i := range 20 {
			timer := time.AfterFunc(time.Minute+time.Duration(i)*4*time.Minute, func() { s.scale("a", 10+i%2, 1) })
			defer timer.Stop()
		}
		opts := propagate.SyncOptions{Waves: firstIsA, Pacing: federate.Pacing{Soak: time.Hour}, Wait: time.Minute}
		assert.Equal(s, "a=Unhealthy b=WaveWaiting", s.sync(autoscaled("2"), opts))
	})
}

func TestScalingRestartsNoSoakBetweenCalls(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(autoscaled("1"))
		opts := propagate.SyncOptions{Waves: firstIsA, Pacing: federate.Pacing{Soak: 5 * time.Minute}}
		s.sync(autoscaled("2"), opts)
		for desired := 2; desired < 8; desired++ {
			require.Equal(s, "1", s.version("b", webRef))
			s.pass(time.Minute)
			s.scale("a", desired, desired-1)
			s.sync(autoscaled("2"), opts)
		}
		assert.Equal(s, "2", s.version("b", webRef))
	})
}

func TestReplicasThatTheTemplateAddsAreWaitedFor(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.install(webAt("1"))
		s.clusters["a"].Intercept(nil)
		time.AfterFunc(time.Second, func() { s.scale("a", 3, 2) })
		assert.Equal(s, "a=Unhealthy", s.sync(strings.Replace(webAt("1"), "replicas: 1", "replicas: 3", 1), propagate.SyncOptions{Wait: time.Minute}))
	})
}
