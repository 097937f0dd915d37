package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func items(count int) (manifest string) {
	var all strings.Builder
	for i := range count {
		all.WriteString(configMap(itemKey(i), "a"))
	}
	return all.String()
}

// delay makes a member's requests with some verb slow.
func (s *scene) delay(cluster, verb string, by time.Duration) {
	s.clusters[cluster].Intercept(func(ctx context.Context, request fakecluster.Request, serve func() error) error {
		if verb == "" || request.Verb == verb {
			select {
			case <-time.After(by):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return serve()
	})
}

func TestPuttingTheInputBackStopsItsPruning(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		delete(s.members, "canary")
		delete(s.members, "us")
		s.setMembers()
		s.pass(time.Minute)
		s.put(shop, items(100))
		s.delay("eu", "delete", time.Second)
		s.takeRequests()
		require.NoError(t, s.tryPut(shop, items(1)))
		s.pass(3500 * time.Millisecond)
		require.NoError(t, s.tryPut(shop, items(100)))
		s.pass(time.Second)
		assert.Contains(t, s.takeWrites(), "eu delete configmaps", "it had begun")
		s.pass(time.Minute)
		assert.NotContains(t, s.takeWrites(), "eu delete configmaps")
		assert.Equal(t, 100, s.count("eu"))
	})
}

func TestAFixDoesNotWaitForATransformThatHangs(t *testing.T) {
	hangs := func(ctx context.Context, _ federate.Cluster, desired, _ *unstructured.Unstructured) error {
		if tree.String(desired.Object, "data", "value") == "bad" {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	inScene(t, fleet.Options{Dispatch: propagate.Options{Transform: hangs}}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "bad"))
		s.put(shop, configMap("settings", "fixed"))
		assert.Equal(t, "fixed", s.value("eu", settings))
	})
}

func TestATransformThatPanicsFailsOnlyItsObject(t *testing.T) {
	panics := func(_ context.Context, _ federate.Cluster, desired, _ *unstructured.Unstructured) error {
		if desired.GetName() == "settings" {
			panic("a nil map")
		}
		return nil
	}
	inScene(t, fleet.Options{Dispatch: propagate.Options{Transform: panics}}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a")+configMap("other", "a"))
		assert.Equal(t, "canary eu us", s.holders(configMapRef("other")))
		assert.Contains(t, conditions(s.status(shop.Key)), "a nil map")
		_, err := s.dispatcher().Sync(t.Context(), s.resources(configMap("settings", "a")), propagate.SyncOptions{})
		assert.ErrorContains(t, err, "a nil map")
	})
}

func TestOtherContentIsANewRevision(t *testing.T) {
	for _, revision := range []string{"1", ""} {
		inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
			for _, value := range []string{"old", "rotated"} {
				require.NoError(t, s.putAgain(fleet.Bundle{Key: "app", Revision: revision, Resources: s.resources(configMap("settings", value))}))
				s.settle()
				assert.Equal(t, value, s.value("eu", settings))
			}
		})
	}
}

func TestContentThatDiffersAtEveryPutMakesNoLoop(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		rounds := s.putAfterEachStatus(func(round int64) fleet.Bundle {
			return fleet.Bundle{Key: "app", State: s.state("app"), Resources: s.resources(configMap("settings", fmt.Sprint("time-", round)))}
		})
		assert.Less(t, rounds, int64(50))
		assert.Contains(t, strings.Join(s.status("app").Warnings, ""), "differs at every Put")
	})
}

func TestAPlanPrunesDespiteFailuresIfItsBundleDoes(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "app", PruneDespiteFailures: true}
		s.put(b, configMap("settings", "a"))
		s.clusters["eu"].Admit(func(fakecluster.Admission) error { return errors.New("no") })
		b.Revision = "next"
		b.State = s.state(b.Key)
		b.Resources = s.resources(configMap("other", "a"))
		changes, err := s.Plan(t.Context(), []fleet.Bundle{b})
		require.NoError(t, err)
		deleted := 0
		for _, change := range changes {
			if change.Action == propagate.Deleted {
				deleted++
			}
		}
		assert.Equal(t, 3, deleted)
		require.NoError(t, s.putAgain(b))
		s.settle()
		assert.Empty(t, s.holders(settings))
	})
}

func TestOnlyAStepThatMeetsDriftIsARepair(t *testing.T) {
	var repairs atomic.Int64
	count := func(step fleet.Step) {
		if step.Repair {
			repairs.Add(1)
		}
	}
	inScene(t, fleet.Options{Observe: count}, func(t *testing.T, s *scene) {
		s.install(rollout, deployment("a"))
		s.install(rollout, deployment("b"))
		assert.Zero(t, repairs.Load())
		s.remove("eu", web)
		s.settle()
		assert.EqualValues(t, 1, repairs.Load())
	})
}
