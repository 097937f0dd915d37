package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func (s *scene) markHealthy(ref federate.Ref, clusters ...string) {
	for _, name := range clusters {
		require.NoError(s, s.clusters[name].MarkHealthy(ref))
	}
	s.pass(time.Second)
}

func TestMembersTakeTurnsAtOnce(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "web"}, strings.Replace(deployment("v1"), onProd, onProd+", rollout: {maxInFlight: 1}", 1))
		assert.Equal(t, "canary=Created eu=WaveWaiting us=WaveWaiting", s.results("web"))
		s.markHealthy(web, "canary")
		assert.Equal(t, "canary=Created eu=Created us=WaveWaiting", s.results("web"))
		assert.Equal(t, []propagate.Progress{{
			Wave: 1, Waves: 1, Done: 1, Clusters: 3, WaitsFor: "Deployment.apps/shop/web in eu is Progressing: not yet seen by its controller",
		}}, s.status("web").Rollouts)
		s.restart()
		assert.Equal(t, "canary eu", s.holders(web))
	})
}

func TestASoakThatHasEndedOutlivesTheProcessAndTheBundlesRevision(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "app", Waves: canaryFirst, Pacing: federate.Pacing{Soak: time.Hour, StopAfterWave: 1}}
		s.put(b, configMap("settings", "one"))
		s.pass(2 * time.Hour)
		assert.True(t, s.status("app").Rollouts[0].Stopped)
		s.takeSaves()
		s.restart()
		assert.Zero(t, s.takeSaves())
		b.Pacing.StopAfterWave = 0
		s.put(b, configMap("settings", "one"))
		assert.Equal(t, "one", s.value("eu", settings))

		s.put(b, configMap("settings", "two"))
		assert.WithinDuration(t, time.Now().Add(time.Hour), s.status("app").Rollouts[0].Until, time.Minute)
		s.pass(50 * time.Minute)
		s.restart()
		s.pass(50 * time.Minute)
		assert.Equal(t, "one", s.value("eu", settings), "a soak that was under way starts again")
		s.pass(11 * time.Minute)
		assert.Equal(t, "two", s.value("eu", settings))
	})
}

func TestADeadMemberIsPassedOverAndCatchesUp(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "app", Waves: canaryFirst, Pacing: federate.Pacing{MaxInFlight: intstr.FromInt32(1)}}
		s.clusters["eu"].TakeDown()
		s.pass(time.Minute)
		s.put(b, configMap("settings", "one"))
		assert.Equal(t, "canary=Created eu=Unreachable us=WaveWaiting", s.results("app"))
		b.Pacing.MaxFailures = intstr.FromInt32(1)
		s.put(b, configMap("settings", "one"))
		assert.Equal(t, "canary=Unchanged eu=Unreachable us=Created", s.results("app"))
		s.clusters["eu"].Resume()
		s.settle()
		assert.True(t, s.status("app").Healthy)
	})
}

func TestABundlesObjectsFollowTheirOrder(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		afterJob := strings.Replace(deployment("v1"), "template: {", "template: {metadata: {annotations: {fedsync.io/after: Job/migrate}}, ", 1)
		s.put(fleet.Bundle{Key: "app"}, afterJob)
		assert.Equal(t, "waits for Job/migrate, which no bundle has", s.status("app").Results[0].Message)
		s.put(fleet.Bundle{Key: "app"}, job()+afterJob)
		s.pass(time.Hour)
		assert.Empty(t, s.holders(web))
		s.markHealthy(migration, "eu")
		assert.Equal(t, "eu", s.holders(web))
	})
}

func TestLaterRemovalsPassOverADeadMember(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: "web"}, deployment("v1"))
		s.clusters["eu"].TakeDown()
		s.pass(time.Minute)
		s.put(fleet.Bundle{Key: "web"}, strings.Replace(deployment("v1"), onProd, "placement: {clusters: [{name: canary}]}, rollout: {maxFailures: 1, waves: [{clusterSelector: {matchLabels: {ring: canary}}}, {clusterSelector: {matchLabels: {ring: eu}}}]}", 1))
		s.pass(time.Hour)
		assert.Nil(t, s.get("us", web), s.results("web"))
	})
}

func TestASoakEndsThoughASecretIsAnnotated(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		secret := federate.Ref{Kind: "Secret", Namespace: "shop", Name: "key"}
		s.put(fleet.Bundle{Key: "app", Waves: canaryFirst, Pacing: federate.Pacing{Soak: 5 * time.Minute}}, federated(secret, "template: {data: {a: YQ==}}, "+onProd))
		for i := range 15 {
			s.pass(4 * time.Minute)
			s.patch("canary", secret, fmt.Sprintf(`{"metadata":{"annotations":{"example.com/checked":"%d"}}}`, i))
		}
		assert.Equal(t, "canary eu us", s.holders(secret))
	})
}

func TestAnOrderAcrossTwoPacedRolloutsFinishes(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		usFirst := strings.Replace(job(), onProd, onProd+", rollout: {maxInFlight: 1, waves: [{clusterSelector: {matchLabels: {ring: us}}}]}", 1)
		afterJob := strings.Replace(deployment("v1"), "template: {", "template: {metadata: {annotations: {fedsync.io/after: Job/migrate}}, ", 1)
		s.put(fleet.Bundle{Key: "app", Pacing: federate.Pacing{MaxInFlight: intstr.FromInt32(1)}}, usFirst+afterJob)
		for _, name := range []string{"us", "canary", "eu"} {
			s.markHealthy(migration, name)
		}
		assert.Equal(t, "canary", s.holders(web))
		for _, name := range []string{"canary", "eu", "us"} {
			s.markHealthy(web, name)
		}
		assert.True(t, s.status("app").Healthy)
	})
}
