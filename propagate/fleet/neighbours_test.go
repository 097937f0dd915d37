package fleet_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func inGroup(manifest string) string {
	return strings.Replace(manifest, "placement: {", "placement: {pick: {count: 1, group: shop}, ", 1)
}

func comingAfter(name, manifest string) string {
	return strings.Replace(manifest, "template: {", "template: {metadata: {annotations: {fedsync.io/after: "+name+"}}, ", 1)
}

func reading(image string) string {
	return deployment(image + ", envFrom: [{configMapRef: {name: settings}}]")
}

func (s *scene) isStalled(key string) bool {
	var conditions []metav1.Condition
	s.status(key).SetConditions(&conditions, 1)
	return meta.IsStatusConditionTrue(conditions, "Stalled")
}

func TestAGroupInSeveralBundlesMovesWhole(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "settings"}, inGroup(configMap("settings", "x")))
		s.install(fleet.Bundle{Key: "web"}, inGroup(deployment("v1")))
		first := s.holders(web)
		s.relabel(first, "qa")
		s.restart()
		require.Len(t, strings.Fields(s.holders(web)), 2)
		assert.Equal(t, s.holders(web), s.holders(settings))
		assert.Contains(t, s.results("settings"), first+"=RemovalWaiting")

		second := strings.TrimSpace(strings.Replace(s.holders(web), first, "", 1))
		require.NoError(t, s.putAgain(fleet.Bundle{Key: "web", Err: errors.New("its source is down")}))
		s.markHealthy(web, second)
		assert.Contains(t, s.holders(settings), first, "the workload is still there")
		s.put(fleet.Bundle{Key: "web"}, inGroup(deployment("v1")))
		assert.Equal(t, []string{second, second}, []string{s.holders(web), s.holders(settings)})

		s.relabel(first, "prod")
		s.put(fleet.Bundle{Key: "late"}, inGroup(configMap("late", "x")))
		assert.Equal(t, second, s.holders(configMapRef("late")), "it joins its group, although the hash prefers the first")
	})
}

func TestAnObjectComesAfterOneOfAnotherBundle(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "web"}, comingAfter("Job/migrate", deployment("v1")))
		assert.Equal(t, "waits for Job/migrate, which no bundle has", s.status("web").Results[0].Message)
		assert.False(t, s.isStalled("web"))

		s.put(fleet.Bundle{Key: "job"}, job())
		assert.Contains(t, s.status("web").Results[0].Message, "waits for Job.batch/shop/migrate, which is Progressing")
		s.markHealthy(migration, "eu")
		assert.Equal(t, "eu", s.holders(web))

		s.remove("eu", migration)
		s.restart()
		require.NoError(t, s.tryPut(fleet.Bundle{Key: "web"}, comingAfter("Job/migrate", deployment("v2"))))
		s.pass(time.Second)
		s.put(fleet.Bundle{Key: "job"}, strings.Replace(job(), "image: run", "image: next", 1))
		assert.EqualValues(t, 1, s.get("eu", web).GetGeneration(), "the Job of the same release was put a moment later")
		s.markHealthy(migration, "eu")
		assert.EqualValues(t, 2, s.get("eu", web).GetGeneration())
	})
}

func TestACycleAcrossBundlesIsStalled(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		for _, link := range [][2]string{{"a", "b"}, {"b", "c"}, {"c", "a"}} {
			s.put(fleet.Bundle{Key: link[0]}, comingAfter("ConfigMap/"+link[1], configMap(link[0], "x")))
		}
		assert.True(t, s.isStalled("a") && s.isStalled("b") && s.isStalled("c"))
		assert.ErrorContains(t, s.status("a").Err, "ConfigMap/shop/a after ConfigMap/shop/b after ConfigMap/shop/c after ConfigMap/shop/a")

		s.put(fleet.Bundle{Key: "c"}, configMap("c", "x"))
		assert.True(t, s.status("a").Healthy)
	})
}

func TestAWorkloadRestartsForAnotherBundlesConfiguration(t *testing.T) {
	for name, c := range map[string]struct {
		settings, web fleet.Bundle
		inEU          string
	}{
		"the workload has waves":      {fleet.Bundle{Key: "settings"}, fleet.Bundle{Key: "web", Waves: canaryFirst}, "bad"},
		"the configuration has waves": {fleet.Bundle{Key: "settings", Waves: canaryFirst}, fleet.Bundle{Key: "web"}, "first"},
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
				s.put(c.settings, configMap("settings", "first"))
				s.put(c.web, reading("web"))
				s.becomeHealthy("canary", "eu", "us")
				require.Equal(t, []int64{1, 1, 1}, s.generations())

				// The first change comes while the process is down.
				s.stop()
				s.start()
				s.setMembers()
				require.NoError(t, s.tryPut(c.settings, configMap("settings", "bad")))
				require.NoError(t, s.putAgain(s.bundles["web"]))
				s.settle()
				require.NoError(t, s.clusters["canary"].MarkFailed(web, "it crashes"))
				s.settle()
				assert.Equal(t, []int64{2, 1, 1}, s.generations())
				assert.Equal(t, c.inEU, s.value("eu", settings))

				s.put(c.settings, configMap("settings", "good"))
				assert.Equal(t, []int64{3, 1, 1}, s.generations())
				s.becomeHealthy("canary", "eu", "us")
				s.restart()
				assert.Equal(t, []int64{3, 2, 2}, s.generations())
				assert.True(t, s.status("settings").Healthy && s.status("web").Healthy)
			})
		})
	}
}

func TestWithoutWavesAnotherBundlesConfigurationRestartsNothing(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "settings"}, configMap("settings", "first"))
		s.put(fleet.Bundle{Key: "web"}, reading("web"))
		s.put(fleet.Bundle{Key: "settings"}, configMap("settings", "second"))
		assert.Equal(t, []int64{1, 1, 1}, s.generations())
	})
}

// restartWithBadSettings changes the configuration while the process is down, and puts the workload a second after it.
func (s *scene) restartWithBadSettings(config, workload fleet.Bundle) {
	s.put(config, configMap("settings", "first"))
	s.put(workload, reading("web"))
	s.becomeHealthy("canary", "eu", "us")
	s.stop()
	s.start()
	s.setMembers()
	require.NoError(s, s.tryPut(config, configMap("settings", "bad")))
	s.pass(time.Second)
}

func TestConfigurationWaitsForAWorkloadThatIsPutLater(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.restartWithBadSettings(fleet.Bundle{Key: "settings", Waves: canaryFirst}, fleet.Bundle{Key: "web"})
		assert.Equal(t, "bad first", s.value("canary", settings)+" "+s.value("eu", settings))
		assert.True(t, s.status("settings").Pending)

		require.NoError(t, s.putAgain(s.bundles["web"]))
		s.settle()
		assert.Equal(t, []int64{2, 1, 1}, s.generations())
		assert.False(t, s.status("settings").Pending)
		s.becomeHealthy("canary", "eu", "us")
		assert.Equal(t, []int64{2, 2, 2}, s.generations())
	})
}

func TestAWorkloadThatIsPutLaterRestartsInItsCanaryFirst(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.restartWithBadSettings(fleet.Bundle{Key: "settings"}, fleet.Bundle{Key: "web", Waves: canaryFirst})
		s.clusters["canary"].Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if request.Writes() && request.Name == settings.Name {
				<-time.After(time.Second)
			}
			return serve()
		})
		require.NoError(t, s.putAgain(s.bundles["web"]))
		s.settle()
		assert.Equal(t, []int64{2, 1, 1}, s.generations())
	})
}

func TestConfigurationWaitsForAWorkloadWhoseBundleHasAnError(t *testing.T) {
	for name, mend := range map[string]func(*scene){
		"it is mended": func(s *scene) {
			s.put(fleet.Bundle{Key: "web"}, reading("web"))
			assert.Equal(s, "first", s.value("eu", settings))
			s.becomeHealthy("canary")
		},
		"it is forgotten":       func(s *scene) { s.Forget("web") },
		"it reads nothing more": func(s *scene) { s.put(fleet.Bundle{Key: "web"}, deployment("web")) },
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
				config := fleet.Bundle{Key: "settings", Waves: canaryFirst}
				s.put(config, configMap("settings", "first"))
				s.put(fleet.Bundle{Key: "web"}, reading("web"))
				s.becomeHealthy("canary", "eu", "us")
				require.NoError(t, s.putAgain(fleet.Bundle{Key: "web", Err: errors.New("its source is down")}))
				s.put(config, configMap("settings", "second"))
				assert.Equal(t, "second first", s.value("canary", settings)+" "+s.value("eu", settings))
				assert.Contains(t, s.status("settings").Results[1].Message, `the bundle "web", which has an error`)

				mend(s)
				s.settle()
				assert.Equal(t, "second", s.value("eu", settings))
			})
		})
	}
}
