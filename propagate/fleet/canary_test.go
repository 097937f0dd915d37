package fleet_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func (s *scene) image(cluster string) string {
	return tree.String(tree.Maps(s.get(cluster, web).Object, "spec", "template", "spec", "containers")[0], "image")
}

func TestAFailedRevisionStaysFailedWhateverBecomesOfItsCanary(t *testing.T) {
	twoCanaries := []labels.Selector{labels.Set{"wave": "first"}.AsSelector()}
	for name, mishap := range map[string]func(*scene){
		"it leaves the list":                func(s *scene) { delete(s.members, "canary") },
		"its wave's label is mistyped":      func(s *scene) { s.members["canary"].Labels["wave"] = "frist" },
		"its placement's label is mistyped": func(s *scene) { s.members["canary"].Labels["tier"] = "prdo" },
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
				s.members["canary"].Labels["wave"] = "first"
				s.members["eu"].Labels["wave"] = "first"
				s.setMembers()
				b := fleet.Bundle{Key: "web", Waves: twoCanaries}
				s.install(b, deployment("good"))
				s.put(b, deployment("bad"))
				require.NoError(t, s.clusters["canary"].MarkFailed(web, "it crashes"))
				s.markHealthy(web, "eu")

				mishap(s)
				s.setMembers()
				s.pass(10 * time.Minute)
				s.restart()
				s.pass(10 * time.Minute)
				assert.Equal(t, "good", s.image("us"))
				assert.Regexp(t, "^Stalled RevisionFailed canary has failed", conditions(s.status(b.Key)))

				s.ConfirmRemovals("canary")
				s.settle()
				assert.Equal(t, "bad", s.image("us"), "someone has confirmed")
			})
		})
	}
}

func TestAFixEndsAFailureWhoseCanaryHasGone(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.members["eu"].Labels["ring"] = "canary"
		s.setMembers()
		s.install(rollout, deployment("good"))
		s.put(rollout, deployment("bad"))
		require.NoError(t, s.clusters["canary"].MarkFailed(web, "it crashes"))
		s.settle()
		delete(s.members, "canary")
		s.setMembers()
		s.pass(2 * time.Minute)
		s.put(rollout, deployment("fixed"))
		s.markHealthy(web, "eu")
		assert.Equal(t, "fixed", s.image("us"))
	})
}

func TestARolloutWaitsIfItsPlacementSkipsTheOnlyCanary(t *testing.T) {
	ownWaves := strings.Replace(configMap("settings", "a"), onProd, onProd+", rollout: {waves: [{clusterSelector: {matchLabels: {ring: canary}}}]}", 1)
	for name, c := range map[string]struct {
		waves    []labels.Selector
		manifest string
	}{
		"waves of the whole":    {canaryFirst, configMap("settings", "a")},
		"an object's own waves": {nil, ownWaves},
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
				s.relabel("canary", "prdo")
				report, err := s.dispatcher().Sync(t.Context(), s.resources(c.manifest), propagate.SyncOptions{Waves: c.waves})
				require.NoError(t, err)
				assert.False(t, report.Done())
				assert.Empty(t, s.holders(settings), "Sync")
				s.put(fleet.Bundle{Key: "app", Waves: c.waves}, c.manifest)
				assert.Empty(t, s.holders(settings), "Fleet")
				s.relabel("canary", "prod")
				assert.Equal(t, "canary eu us", s.holders(settings))
			})
		})
	}
}

func (s *scene) dispatcher() *propagate.Dispatcher {
	var all []propagate.Cluster
	for _, m := range s.members {
		all = append(all, propagate.Cluster{Name: m.Name, Labels: m.Labels, Client: m.Client})
	}
	d, err := propagate.New(all, s.opts.Dispatch)
	require.NoError(s, err)
	return d
}

var soaking = fleet.Bundle{Key: "web", Waves: canaryFirst, Pacing: federate.Pacing{Soak: 10 * time.Minute}}

func TestASoakThatNobodyWatchedStartsAgain(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(soaking, deployment("a"))
		s.markHealthy(web, "canary")
		working := s.bundles[soaking.Key]
		broken := working
		broken.Err = errors.New("its Secret cannot be read")
		require.NoError(t, s.putAgain(broken))
		s.settle()
		require.NoError(t, s.clusters["canary"].MarkFailed(web, "it crashes"))
		s.pass(time.Hour)
		s.markHealthy(web, "canary")
		require.NoError(t, s.putAgain(working))
		s.pass(9 * time.Minute)
		assert.Equal(t, "canary", s.holders(web))
		s.pass(2 * time.Minute)
		assert.Equal(t, "canary eu us", s.holders(web))
	})
}

func TestACanaryThatFreezesJustBeforeItsSoakEndsOpensNoGate(t *testing.T) {
	for _, before := range []time.Duration{10 * time.Second, 2 * time.Second} {
		inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
			s.put(soaking, deployment("a"))
			s.markHealthy(web, "canary")
			s.pass(time.Until(s.status(soaking.Key).Rollouts[0].Until) - before)
			s.clusters["canary"].Freeze()
			s.pass(time.Hour)
			assert.Equal(t, "canary", s.holders(web), before)
		})
	}
}

func TestAStoppedRolloutSaysWhenItsSoakEnds(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := soaking
		b.Pacing.StopAfterWave = 1
		s.put(b, configMap("settings", "a"))
		assert.WithinDuration(t, time.Now().Add(b.Pacing.Soak), s.status(b.Key).Rollouts[0].Until, time.Minute)
	})
}

func TestARemovalThatWaitsForAFinalizerSpinsNothing(t *testing.T) {
	var steps atomic.Int64
	count := func(fleet.Step) {
		steps.Add(1)
		// A loop must let the clock move.
		<-time.After(time.Millisecond)
	}
	inScene(t, fleet.Options{Observe: count}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "app", Waves: canaryFirst, Pacing: federate.Pacing{MaxInFlight: intstr.FromInt32(1)}}
		s.put(b, configMap("settings", "a")+configMap("other", "a"))
		s.patch("canary", settings, `{"metadata":{"finalizers":["example.com/slow"]}}`)
		s.put(b, configMap("other", "a"))
		steps.Store(0)
		s.settle()
		assert.Less(t, steps.Load(), int64(10))
		assert.Equal(t, "canary eu us", s.holders(settings))
		s.patch("canary", settings, `{"metadata":{"finalizers":null}}`)
		s.settle()
		assert.Empty(t, s.holders(settings))
	})
}

// failInCanary installs a good revision, and has a bad one fail in the canary.
func (s *scene) failInCanary(b fleet.Bundle, manifest func(image string) string) {
	s.install(b, manifest("good"))
	s.put(b, manifest("bad"))
	require.NoError(s, s.clusters["canary"].MarkFailed(web, "it crashes"))
	s.settle()
}

func TestACanaryThatIsScaledToZeroHasNotRecovered(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.failInCanary(rollout, deployment)
		s.patch("canary", web, `{"spec":{"replicas":0}}`)
		s.markHealthy(web, "canary")
		s.settle()
		assert.Equal(t, "good", s.image("eu"))
		assert.Regexp(t, "^Stalled RevisionFailed", conditions(s.status(rollout.Key)))
		s.patch("canary", web, `{"spec":{"replicas":1}}`)
		s.markHealthy(web, "canary")
		assert.Equal(t, "bad", s.image("eu"), "it runs there after all")
	})
}

func TestAFailureFollowsItsObjectsOwnRollout(t *testing.T) {
	withOwnWaves := func(image string) string {
		return strings.Replace(deployment(image), onProd, onProd+", rollout: {waves: [{clusterSelector: {matchLabels: {ring: canary}}}]}", 1)
	}
	for name, c := range map[string]struct {
		first    fleet.Bundle
		manifest func(string) string
		nextKey  string
	}{
		"to another bundle":       {fleet.Bundle{Key: "a"}, withOwnWaves, "b"},
		"from its bundle's waves": {fleet.Bundle{Key: "a", Waves: canaryFirst}, deployment, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
				s.members["eu"].Labels["ring"] = "canary"
				s.setMembers()
				s.failInCanary(c.first, c.manifest)
				s.markHealthy(web, "eu")
				delete(s.members, "canary")
				s.setMembers()
				s.pass(2 * time.Minute)
				if c.nextKey != c.first.Key {
					require.NoError(t, s.tryPut(c.first, ""))
					s.pass(time.Second)
				}
				s.put(fleet.Bundle{Key: c.nextKey}, withOwnWaves("bad"))
				s.markHealthy(web, "eu")
				s.restart()
				s.pass(2 * time.Minute)
				assert.Equal(t, "good", s.image("us"))
			})
		})
	}
}

func TestAFailoverTakesNoFailedRevisionToALaterWave(t *testing.T) {
	inScene(t, withFailover, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: rollout.Key}, picked(1))
		holder := s.holders(web)
		b := fleet.Bundle{Key: rollout.Key, Waves: []labels.Selector{labels.Set{"ring": holder}.AsSelector()}}
		s.put(b, strings.Replace(picked(1), "image: v1", "image: bad", 1))
		require.NoError(t, s.clusters[holder].MarkFailed(web, "it crashes"))
		s.settle()
		s.clusters[holder].TakeDown()
		s.pass(2 * grace)
		standIn := strings.TrimSpace(strings.Replace(s.holders(web), holder, "", 1))
		assert.Equal(t, "v1", s.image(standIn))
	})
}
