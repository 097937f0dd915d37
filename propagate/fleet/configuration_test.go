package fleet_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
)

var settingsInWaves = fleet.Bundle{Key: "settings", Waves: canaryFirst}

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
	s.installApart(config, workload)
	config.Resources = s.resources(configMap("settings", "bad"))
	s.bundles[config.Key] = config
	s.restartPutting(config.Key)
}

func TestConfigurationWaitsForAWorkloadThatIsPutLater(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.restartWithBadSettings(settingsInWaves, fleet.Bundle{Key: "web"})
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
				s.installApart(settingsInWaves, fleet.Bundle{Key: "web"})
				require.NoError(t, s.putAgain(fleet.Bundle{Key: "web", Err: errors.New("its source is down")}))
				s.put(settingsInWaves, configMap("settings", "second"))
				assert.Equal(t, "second first", s.value("canary", settings)+" "+s.value("eu", settings))
				assert.Contains(t, s.status("settings").Results[1].Message, `the bundle "web", which has an error`)

				mend(s)
				s.settle()
				assert.Equal(t, "second", s.value("eu", settings))
			})
		})
	}
}

// installApart puts a ConfigMap and a workload that reads it, each in a bundle of its own.
func (s *scene) installApart(config, workload fleet.Bundle) {
	s.put(config, configMap("settings", "first"))
	s.put(workload, reading("web"))
	for range 3 {
		s.healWeb()
	}
	require.True(s, s.status(config.Key).Healthy && s.status(workload.Key).Healthy)
}

func TestAWorkloadWithARolloutOfItsOwnTriesConfigurationToo(t *testing.T) {
	for name, workload := range map[string]fleet.Bundle{
		"a rollback": {Key: "web", Rollback: true},
		"turns":      {Key: "web", Pacing: federate.Pacing{MaxInFlight: intstr.FromInt32(2)}},
		"waves":      {Key: "web", Waves: canaryFirst},
	} {
		t.Run(name, func(t *testing.T) {
			withHistory(t, func(s *scene, _ *fakecluster.Cluster) {
				s.installApart(settingsInWaves, workload)
				s.put(settingsInWaves, configMap("settings", "bad"))
				s.fail("canary")
				assert.Equal(s, []int64{2, 1, 1}, s.generations())
				assert.Equal(s, "first", s.value("eu", settings))

				s.put(settingsInWaves, configMap("settings", "good"))
				s.becomeHealthy("canary", "eu", "us")
				assert.Equal(s, []int64{3, 2, 2}, s.generations())
				assert.True(s, s.status("settings").Healthy)
			})
		})
	}
}

func TestConfigurationAndAWorkloadWithOppositeWavesDoNotWaitForEachOther(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		workload := fleet.Bundle{Key: "web", Waves: []labels.Selector{labels.Set{"ring": "us"}.AsSelector()}}
		s.installApart(settingsInWaves, workload)
		require.NoError(t, s.tryPut(workload, reading("next")))
		s.put(settingsInWaves, configMap("settings", "second"))
		for range 3 {
			s.healWeb()
		}
		assert.True(t, s.status("settings").Healthy && s.status("web").Healthy)
	})
}

func TestConfigurationWaitsForAWorkloadThatHasHadAnErrorSinceTheStart(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.installApart(settingsInWaves, fleet.Bundle{Key: "web"})
		s.bundles["web"] = fleet.Bundle{Key: "web", Err: errors.New("its source is down")}
		s.restart()
		s.put(settingsInWaves, configMap("settings", "second"))
		assert.Equal(t, "second first", s.value("canary", settings)+" "+s.value("eu", settings))
		assert.Contains(t, s.status("settings").Results[1].Message, "Deployment.apps/shop/web, which may read")

		s.put(fleet.Bundle{Key: "web"}, reading("web"))
		assert.Equal(t, []int64{2, 1, 1}, s.generations())
		s.becomeHealthy("canary", "eu", "us")
		assert.Equal(t, []int64{2, 2, 2}, s.generations())
	})
}

func TestARestartKeepsTheFailureOfConfiguration(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.installApart(settingsInWaves, fleet.Bundle{Key: "web"})
		s.put(settingsInWaves, configMap("settings", "bad"))
		s.fail("canary")
		s.takeSaves()
		s.restartPutting("settings")
		require.NoError(t, s.putAgain(s.bundles["web"]))
		s.settle()
		assert.Zero(t, s.takeSaves())
	})
}

func TestAWorkloadIsNotDoneBeforeItsConfigurationIsKnown(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.installApart(fleet.Bundle{Key: "settings"}, fleet.Bundle{Key: "web", Waves: canaryFirst})
		s.restartPutting("web")
		assert.True(t, s.status("web").Pending)
		s.settle()
		assert.True(t, s.status("web").Healthy, "no bundle has it")
	})
}

// restartPutting starts a new process, which for a second knows only one bundle.
func (s *scene) restartPutting(key string) {
	s.stop()
	s.start()
	s.setMembers()
	require.NoError(s, s.putAgain(s.bundles[key]))
	s.pass(time.Second)
}
