package fleet_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
)

const drifted = `{"data":{"value":"drifted"}}`

func TestOneDriftCostsTwoRequests(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		sharedNamespace := federated(federate.Ref{Kind: "Namespace", Name: "shop"}, onProd)
		s.put(rollout, sharedNamespace+configMap("settings", "a")+configMap("other", "a"))
		for _, cluster := range []string{"canary", "eu"} {
			assert.Equal(t, []string{cluster + " get configmaps", cluster + " update configmaps"}, s.requestsOf(func() { s.patch(cluster, settings, drifted) }))
			assert.Equal(t, []string{cluster + " get configmaps", cluster + " create configmaps"}, s.requestsOf(func() { s.remove(cluster, settings) }))
			assert.Equal(t, "a", s.value(cluster, settings))
		}
	})
}

func TestAFightBacksOffAndSaysSo(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.takeWrites()
		for range 600 {
			s.patch("eu", settings, drifted)
			s.pass(100 * time.Millisecond)
		}
		assert.Len(t, s.takeWrites(), 8, "three at once, and then after 1, 2, 4, 8 and 16 seconds")
		assert.Equal(t, propagate.ReasonRepairBackoff, s.status(shop.Key).Results[1].Reason)
		assert.Contains(t, s.status(shop.Key).Results[1].Message, "something keeps changing it")

		s.pass(time.Minute)
		assert.Equal(t, "a", s.value("eu", settings), "no repair is dropped")
		s.patch("eu", settings, drifted)
		assert.NoError(t, s.tryPut(shop, configMap("settings", "b")))
		s.pass(time.Millisecond)
		assert.Equal(t, "b", s.value("eu", settings), "a new revision never waits")
	})
}

func TestDriftJustAfterAnOutageIsRepairedWithinSeconds(t *testing.T) {
	for _, outage := range []time.Duration{time.Second, 7 * time.Second, 40 * time.Second, time.Hour} {
		for _, fault := range []func(*fakecluster.Cluster){(*fakecluster.Cluster).TakeDown, (*fakecluster.Cluster).Freeze} {
			inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
				s.put(shop, configMap("settings", "a"))
				fault(s.clusters["eu"])
				s.pass(outage)
				s.clusters["eu"].Resume()
				s.patch("eu", settings, drifted)
				s.pass(8 * time.Second)
				assert.Equal(t, "a", s.value("eu", settings), "after %s", outage)
			})
		}
	}
}

func TestWhatSendsNoEventIsLookedAtEachMinute(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.create("us", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}}")
		s.clusters["eu"].Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if slices.Contains([]string{"list", "watch"}, request.Verb) {
				return apierrors.NewForbidden(request.Resource.GroupResource(), "", errors.New("no"))
			}
			return serve()
		})
		s.put(shop, configMap("settings", "a"))
		assert.Equal(t, "canary=Created eu=Created us=NotOwned", s.results(shop.Key))
		s.remove("us", settings)
		s.patch("eu", settings, drifted)
		s.pass(time.Minute)
		assert.Equal(t, "canary=Created eu=Updated us=Created", s.results(shop.Key))
	})
}

func TestAnObjectFollowsAnotherBundlesNamespaceAtOnce(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		inTeam := federate.Ref{Kind: "ConfigMap", Namespace: team.Name, Name: "it"}
		s.put(shop, federated(inTeam, onProd))
		s.pass(10 * time.Minute)
		assert.NoError(t, s.tryPut(fleet.Bundle{Key: "namespace"}, federated(team, onProd)))
		s.pass(time.Millisecond)
		assert.Equal(t, "canary eu us", s.holders(inTeam))
	})
}

func refuseWatches(_ context.Context, r fakecluster.Request, serve func() error) error {
	if r.Verb == "list" || r.Verb == "watch" {
		return apierrors.NewTooManyRequests("no lists", 1)
	}
	return serve()
}

func TestDriftIsRepairedWhileWatchesFail(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.clusters["eu"].Intercept(refuseWatches)
		s.pass(2 * time.Minute)
		s.remove("eu", settings)
		s.pass(70 * time.Second)
		assert.Equal(t, "canary eu us", s.holders(settings))
	})
}

func TestARepairWhosePauseEndsDuringItsStepIsStillMade(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.pass(5 * time.Minute)
		for range 3 {
			s.remove("eu", settings)
			s.pass(time.Millisecond)
		}
		// After these repairs, the next pause is 128 seconds.
		for i := range 7 {
			s.remove("eu", settings)
			s.pass(time.Second << i)
		}
		s.clusters["eu"].Intercept(func(ctx context.Context, _ fakecluster.Request, serve func() error) error {
			select {
			case <-ctx.Done():
			case <-time.After(50 * time.Millisecond):
			}
			return serve()
		})
		s.pass(128*time.Second - 20*time.Millisecond)
		s.remove("eu", settings)
		s.settle()
		assert.Equal(t, "canary eu us", s.holders(settings))
	})
}

func TestHealthIsJudgedAgainAfterALookupFailed(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		claim := federate.Ref{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"}
		s.put(shop, federated(claim, "template: {spec: {storageClassName: fast}}, placement: {clusters: [{name: eu}]}"))
		require.NoError(t, s.clusters["eu"].MarkHealthy(claim))
		var hasFailed atomic.Bool
		s.clusters["eu"].Intercept(func(_ context.Context, r fakecluster.Request, serve func() error) error {
			if r.Resource.Resource == "storageclasses" && !hasFailed.Swap(true) {
				return apierrors.NewInternalError(errors.New("no leader"))
			}
			return serve()
		})
		s.stop()
		hasFailed.Store(false)
		s.restart()
		assert.True(t, hasFailed.Load())
		assert.True(t, s.status(shop.Key).Healthy)
	})
}
