package fleet_test

import (
	"context"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func (s *scene) healWeb() {
	for range 2 {
		s.markHealthy(web, strings.Fields(s.holders(web))...)
	}
}

func TestASlipDoesNotBecomeStable(t *testing.T) {
	for _, slip := range []*strings.Replacer{strings.NewReplacer("tier: prod", "tier: prdo"), strings.NewReplacer(", "+onProd, "")} {
		withHistory(t, func(s *scene, _ *fakecluster.Cluster) {
			bundle := fleet.Bundle{Key: "shop", Rollback: true}
			s.install(bundle, deployment("v1")+configMap("other", "x"))
			s.put(bundle, slip.Replace(deployment("v1"))+configMap("other", "x"))
			s.put(bundle, deployment("bad")+configMap("other", "x"))
			s.fail("canary")
			s.pass(time.Minute)
			assert.Equal(s, "v1 v1 v1", s.images())
		})
	}
}

func TestARollbackDeletesNoCopyThatIsOlderThanTheRevision(t *testing.T) {
	withHistory(t, func(s *scene, _ *fakecluster.Cluster) {
		s.install(rollingBack, deployment("v1"))
		s.pass(10 * time.Minute)
		s.put(rollingBack, strings.Replace(deployment("bad"), "{matchLabels: {tier: prod}}", "{matchExpressions: [{key: tier, operator: In, values: [prod, production]}]}", 1))
		s.relabel("eu", "production")
		s.fail("canary")
		s.healWeb()
		s.pass(time.Minute)
		assert.Equal(s, "v1 v1 v1", s.images())
	})
}

func TestARollbackOnRequestOutlivesARestart(t *testing.T) {
	for _, images := range [][]string{{"v1", "v2"}, {"v1", "v2", "v3"}} {
		withHistory(t, func(s *scene, _ *fakecluster.Cluster) {
			for _, image := range images {
				s.install(rollingBack, deployment(image))
			}
			s.clusters["us"].TakeDown()
			require.NoError(s, s.RollBack(s.Context(), "shop", 1))
			s.settle()
			s.restart()
			s.clusters["us"].Resume()
			s.remove("eu", web)
			s.pass(time.Minute)
			assert.Equal(s, "v1 v1 v1", s.images())
			assert.Contains(s, s.outcomes(), "RolledBack Succeeded")
		})
	}
}

func TestARevisionThatFailsDuringARollbackIsRolledBackToo(t *testing.T) {
	withHistory(t, func(s *scene, _ *fakecluster.Cluster) {
		s.install(rollingBack, deployment("v1"))
		s.install(rollingBack, deployment("v2"))
		require.NoError(s, s.RollBack(s.Context(), "shop", 1))
		s.settle()
		s.put(rollingBack, deployment("v3"))
		s.fail("canary")
		assert.Equal(s, "v1 v1 v1", s.images())
	})
}

func TestTheCanariesAloneMakeNoRevisionStable(t *testing.T) {
	for name, hold := range map[string]func(*scene) fleet.Bundle{
		"a stop": func(*scene) fleet.Bundle { return awaitingApproval },
		"a gate": func(s *scene) fleet.Bundle {
			s.opts.Gate = func(_ context.Context, request propagate.GateRequest) (propagate.GateAnswer, error) {
				return propagate.GateAnswer{Go: request.Wave == 1}, nil
			}
			s.restart()
			return rollingBack
		},
	} {
		t.Run(name, func(t *testing.T) {
			withHistory(t, func(s *scene, _ *fakecluster.Cluster) {
				s.install(rollingBack, deployment("v1"))
				s.put(hold(s), deployment("v2"))
				s.healWeb()
				all := maps.Clone(s.members)
				delete(s.members, "eu")
				delete(s.members, "us")
				s.setMembers()
				s.pass(2 * time.Minute)
				s.members = all
				s.remove("eu", web)
				s.setMembers()
				assert.Equal(s, "v2 v1 v1", s.images())
			})
		})
	}
}

func TestShuttingDownIsNoFailure(t *testing.T) {
	withHistory(t, func(s *scene, hub *fakecluster.Cluster) {
		hub.Freeze()
		s.put(rollingBack, deployment("v1"))
		s.stop()
		assert.Empty(s, s.status("shop").Warnings)
		s.start()
	})
}

// restartWith starts a new process, whose input is another.
func (s *scene) restartWith(b fleet.Bundle, manifest string) {
	b.Resources = s.resources(manifest)
	s.bundles[b.Key] = b
	s.restart()
}

// Until the history is read, a revision with a Secret has a digest that the history does not know.
func TestARestartKeepsTheStableRevisionWhileTheHistoryIsOut(t *testing.T) {
	for name, putOut := range map[string]func(*fakecluster.Cluster){"frozen": (*fakecluster.Cluster).Freeze, "down": (*fakecluster.Cluster).TakeDown} {
		t.Run(name, func(t *testing.T) {
			withHistory(t, func(s *scene, hub *fakecluster.Cluster) {
				s.install(rollingBack, deployment("v1")+password("one"))
				s.takeSaves()
				putOut(hub)
				s.restart()
				require.True(s, s.status("shop").Healthy)
				assert.Zero(s, s.takeSaves())

				s.stop()
				hub.Resume()
				s.restartWith(rollingBack, deployment("bad")+password("one"))
				s.fail("canary")
				assert.Equal(s, "v1 v1 v1", s.images())
			})
		})
	}
}

func TestASecretThatChangedDuringARestartIsNotRolledBackByAGuess(t *testing.T) {
	withHistory(t, func(s *scene, hub *fakecluster.Cluster) {
		s.install(rollingBack, deployment("v1")+password("one"))
		hub.Freeze()
		s.restartWith(rollingBack, deployment("v1")+password("two"))
		s.healWeb()
		s.pass(time.Minute)
		require.True(s, s.status("shop").Healthy)

		s.stop()
		hub.Resume()
		s.restartWith(rollingBack, deployment("bad")+password("two"))
		s.fail("canary")
		assert.Equal(s, "bad v1 v1", s.images())
	})
}

func TestAHistoryLearnsOfARollbackThatItHasMissed(t *testing.T) {
	withHistory(t, func(s *scene, hub *fakecluster.Cluster) {
		s.install(rollingBack, deployment("v1"))
		hub.TakeDown()
		s.put(rollingBack, deployment("bad"))
		s.fail("canary")
		s.stop()
		hub.Resume()
		s.restart()
		assert.Equal(s, "Succeeded RolledBack", s.outcomes())
	})
}
