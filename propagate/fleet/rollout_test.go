package fleet_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/version"
)

var rollout = fleet.Bundle{Key: "team/shop", Waves: canaryFirst}

// conditions returns the types that are True, the reason and the message.
func conditions(status fleet.Status) string {
	var all []metav1.Condition
	status.SetConditions(&all, 1)
	var words []string
	for _, c := range all {
		if c.Status == metav1.ConditionTrue {
			words = append(words, c.Type)
		}
	}
	ready := meta.FindStatusCondition(all, "Ready")
	return strings.Join(append(words, ready.Reason, ready.Message), " ")
}

func TestAWaveStartsOnceTheCanaryIsHealthyAtThisRevision(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(rollout, deployment("a")+configMap("settings", "a"))
		assert.Equal(t, "canary", s.holders(settings), "the bundle is gated as a whole")
		assert.Regexp(t, "^Reconciling Progressing canary: Progressing: Deployment.apps/shop/web: .*; eu: .*waits for wave 1", conditions(s.status(rollout.Key)))

		require.NoError(t, s.clusters["canary"].MarkHealthy(web))
		s.pass(time.Millisecond)
		assert.Equal(t, "canary eu us", s.holders(settings))
		assert.True(t, s.status(rollout.Key).Done)
		assert.False(t, s.status(rollout.Key).Healthy)
		require.NoError(t, s.clusters["eu"].MarkHealthy(web))
		require.NoError(t, s.clusters["us"].MarkHealthy(web))
		s.settle()
		assert.Regexp(t, "^Ready Ready", conditions(s.status(rollout.Key)))
		assert.EqualValues(t, 1, s.status(rollout.Key).Clusters[0].Summary.ReadyReplicas)

		s.put(rollout, deployment("b")+configMap("settings", "b"))
		require.NoError(t, s.clusters["canary"].MarkFailed(web, "it crashes"))
		s.restart()
		assert.Equal(t, "a", s.value("eu", settings))
		assert.Regexp(t, "^Stalled Unhealthy canary: Failed", conditions(s.status(rollout.Key)))
	})
}

func TestRemovalsPassThroughTheWaves(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(rollout, configMap("old", "a")+configMap("settings", "a"))
		s.patch("canary", configMapRef("old"), `{"metadata":{"finalizers":["example.com/wait"]}}`)
		s.put(rollout, configMap("settings", "a"))
		assert.Equal(t, "canary eu us", s.holders(configMapRef("old")))

		s.patch("canary", configMapRef("old"), `{"metadata":{"finalizers":null}}`)
		s.pass(time.Millisecond)
		assert.Empty(t, s.holders(configMapRef("old")))
	})
}

func TestAJobWithATTLRunsOnceAcrossRestarts(t *testing.T) {
	for name, tracker := range map[string]func(version.Tracker) version.Tracker{
		"in the state": func(version.Tracker) version.Tracker { return nil },
		"in a wrapped buffer": func(store version.Tracker) version.Tracker {
			return struct{ version.Tracker }{version.NewBuffer(store, version.BufferOptions{})}
		},
		"in two buffers": func(store version.Tracker) version.Tracker {
			return version.NewBuffer(version.NewBuffer(store, version.BufferOptions{}), version.BufferOptions{})
		},
		"in a buffer": func(store version.Tracker) version.Tracker { return version.NewBuffer(store, version.BufferOptions{}) },
	} {
		t.Run(name, func(t *testing.T) {
			store := version.NewMemory()
			inScene(t, fleet.Options{Dispatch: propagate.Options{Tracker: tracker(store)}}, func(t *testing.T, s *scene) {
				restart := func() {
					s.opts.Dispatch.Tracker = tracker(store)
					s.takeWrites()
					s.restart()
					assert.Empty(t, s.takeWrites())
				}
				s.put(rollout, job())
				restart()
				require.NoError(t, s.clusters["canary"].MarkHealthy(migration))
				s.settle()
				require.EqualValues(t, 0, tree.Get(s.get("canary", migration).Object, "spec", "ttlSecondsAfterFinished"))
				s.remove("canary", migration)
				s.settle()
				restart()
				assert.Equal(t, "canary=Expired eu=Unchanged us=Unchanged", s.results(rollout.Key))
			})
		})
	}
}

func TestAJobKeepsItsLongTTLUntilItsOutcomeIsSaved(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		ttl := func() any { return tree.Get(s.get("canary", migration).Object, "spec", "ttlSecondsAfterFinished") }
		s.put(rollout, job())
		s.setHubDown(true)
		require.NoError(t, s.clusters["canary"].MarkHealthy(migration))
		s.pass(time.Minute)
		assert.Positive(t, ttl())
		s.setHubDown(false)
		s.pass(time.Minute)
		assert.Zero(t, ttl())
		assert.NoError(t, s.status(rollout.Key).Err)
	})
}

func TestConditionsStaySmallAndStable(t *testing.T) {
	status := fleet.Status{}
	for i := range 1000 {
		name := fmt.Sprint("cluster-", i)
		status.Clusters = append(status.Clusters, fleet.ClusterStatus{Name: name})
		status.Results = append(status.Results, propagate.Result{Cluster: name, Action: propagate.Skipped, Reason: propagate.ReasonWaveWaiting, Message: strings.Repeat("ü", 5000)})
	}
	status.Results[999].Reason = propagate.ReasonRemovalLimit
	assert.Regexp(t, "^Stalled RemovalLimit cluster-999: .*and 997 more clusters$", conditions(status))
	assert.Less(t, len(conditions(status)), 2000)

	all := []metav1.Condition{{Type: "Mine"}}
	assert.True(t, status.SetConditions(&all, 1))
	assert.False(t, status.SetConditions(&all, 1))
	assert.Len(t, all, 4)
}

func TestAGateLooksAgainWhileTheCanarysWatchFails(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.clusters["eu"].TakeDown()
		s.pass(time.Minute)
		s.put(rollout, deployment("a"))
		require.NoError(t, s.clusters["canary"].MarkHealthy(web))
		s.settle()
		s.clusters["canary"].Intercept(refuseWatches)
		s.pass(2 * time.Minute)
		require.NoError(t, s.clusters["canary"].MarkFailed(web, "it crashes"))
		s.settle()
		s.clusters["eu"].Resume()
		s.pass(time.Minute)
		assert.Equal(t, "canary us", s.holders(web))
	})
}

func TestAGateWaitsForAnEventThatBusyWorkersHaveNotReached(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.clusters["eu"].TakeDown()
		s.pass(time.Minute)
		s.put(rollout, deployment("a"))
		require.NoError(t, s.clusters["canary"].MarkHealthy(web))
		s.settle()
		s.clusters["canary"].Intercept(func(ctx context.Context, r fakecluster.Request, serve func() error) error {
			if r.Verb == "create" {
				select {
				case <-ctx.Done():
				case <-time.After(8 * time.Second):
				}
			}
			return serve()
		})
		for i := range 64 {
			require.NoError(t, s.tryPut(fleet.Bundle{Key: itemKey(i)}, federated(configMapRef(itemKey(i)), "placement: {clusters: [{name: canary}]}")))
		}
		s.pass(time.Second)
		require.NoError(t, s.clusters["canary"].MarkFailed(web, "it crashes"))
		s.pass(time.Second)
		s.clusters["eu"].Resume()
		s.pass(6 * time.Second)
		assert.Equal(t, "canary us", s.holders(web))
	})
}

func TestAHealthyCanaryWhoseWatchFailsStillOpensItsGate(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.clusters["eu"].TakeDown()
		s.pass(time.Minute)
		s.put(rollout, deployment("a"))
		require.NoError(t, s.clusters["canary"].MarkHealthy(web))
		s.settle()
		s.clusters["canary"].Intercept(refuseWatches)
		s.pass(2 * time.Minute)
		s.clusters["eu"].Resume()
		s.settle()
		assert.Equal(t, "canary eu us", s.holders(web))
	})
}

func TestAMistypedLabelOnAFailedCanaryOpensNoGate(t *testing.T) {
	// With a second canary, only the held removal keeps the gate shut.
	for _, hasSecond := range []bool{false, true} {
		limit := map[bool]int{false: 50, true: 0}[hasSecond]
		inScene(t, fleet.Options{MaxRemovals: &limit}, func(t *testing.T, s *scene) {
			if hasSecond {
				s.members["eu"].Labels["ring"] = "canary"
				s.setMembers()
			}
			s.put(rollout, deployment("bad"))
			require.NoError(t, s.clusters["canary"].MarkFailed(web, "it crashes"))
			if hasSecond {
				require.NoError(t, s.clusters["eu"].MarkHealthy(web))
			}
			s.relabel("canary", "prdo")
			s.pass(time.Minute)
			assert.Nil(t, s.get("us", web))
		})
	}
}
