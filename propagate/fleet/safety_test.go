package fleet_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

var data = federate.Ref{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"}

func claim() string {
	return federated(data, "template: {spec: {accessModes: [ReadWriteOnce]}}, "+onProd)
}

// condition returns the status and the message of one of a bundle's conditions.
func (s *scene) condition(key, conditionType string) string {
	var conditions []metav1.Condition
	s.status(key).SetConditions(&conditions, 1)
	condition := meta.FindStatusCondition(conditions, conditionType)
	return string(condition.Status) + ": " + condition.Message
}

func TestAnEmptyBundleRemovesNothing(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		require.ErrorContains(t, s.putAgain(fleet.Bundle{Key: shop.Key, Revision: "empty"}), "AllowEmpty")
		s.settle()
		assert.Equal(t, "canary eu us", s.holders(settings))
		assert.Contains(t, s.condition(shop.Key, "Stalled"), "True: the bundle has no resources")
	})
}

func TestAResourceWithoutAPlacementIsNotReady(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		forgotten, err := federate.New(fixture.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: forgotten}}"), federate.Spec{}, federate.Options{})
		require.NoError(t, err)
		require.NoError(t, s.putAgain(fleet.Bundle{Key: shop.Key, Revision: "1", Resources: append(s.resources(configMap("settings", "a")), forgotten)}))
		s.settle()
		assert.Equal(t, "False: ConfigMap/default/forgotten: no placement: set Spec.Placement, or Options.Placement", s.condition(shop.Key, "Ready"))
		assert.Equal(t, "canary eu us", s.holders(settings))
	})
}

func TestAMistypedSelectorRemovesNothingUntilConfirmed(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		mistyped := strings.Replace(configMap("settings", "a"), "prod", "prdo", 1)
		s.put(shop, configMap("settings", "a"))
		s.put(shop, mistyped)
		s.restart()
		s.pass(time.Hour)
		assert.Equal(t, "canary eu us", s.holders(settings))
		assert.Contains(t, s.condition(shop.Key, "Stalled"), `True: canary: ConfigMap/shop/settings: the selector "tier=prdo" matches no cluster`)

		s.ConfirmRemovals("us")
		s.settle()
		assert.Equal(t, "canary eu", s.holders(settings))

		s.put(shop, strings.Replace(mistyped, "tier: prdo", "ring: eu", 1))
		assert.Equal(t, "eu", s.holders(settings))
		assert.True(t, s.status(shop.Key).Done)
	})
}

func TestADroppedOrDeselectedClaimStays(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a")+claim())
		s.relabel("us", "lab")
		s.put(shop, configMap("settings", "a"))
		assert.Equal(t, "canary eu us", s.holders(data))
		assert.True(t, s.status(shop.Key).Done)
	})
}

func TestDeletingABundleSparesANamespaceWithOthersData(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, federated(team, onProd))
		// In between it is released, and taken back.
		s.relabel("us", "lab")
		s.relabel("us", "prod")
		s.create("eu", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: theirs, namespace: team}}")
		s.put(fleet.Bundle{Key: shop.Key, Deleting: true}, federated(team, onProd))
		assert.Equal(t, "eu", s.holders(team))
		assert.True(t, s.status(shop.Key).Done)
	})
}

func TestAWorkloadWaitsUntilItsSecretIsWritten(t *testing.T) {
	release := func(version string) string {
		return federated(federate.Ref{Kind: "Secret", Namespace: "shop", Name: "login"}, "template: {stringData: {v: "+version+"}}, "+onProd) +
			deployment(version+", envFrom: [{secretRef: {name: login}}]")
	}
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, release("one"))
		var isMended atomic.Bool
		s.clusters["eu"].Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if request.Writes() && request.Resource.Resource == "secrets" && !isMended.Load() {
				return apierrors.NewInternalError(errHubDown)
			}
			return serve()
		})
		s.put(shop, release("two"))
		s.pass(5 * time.Minute)
		assert.Contains(t, s.results(shop.Key), "eu=RequestFailed eu=DependencyWaiting us=Updated us=Updated")

		isMended.Store(true)
		s.pass(time.Minute)
		assert.Contains(t, s.results(shop.Key), "eu=Updated eu=Updated")
	})
}

func TestABundlesHooksRunInTheirOrder(t *testing.T) {
	hook := func(name, event, image string) string {
		ref := federate.Ref{Kind: "Job", Namespace: "shop", Name: name}
		return federated(ref, "template: {metadata: {annotations: {helm.sh/hook: "+event+"}}, spec: {template: {spec: {containers: [{name: run, image: "+image+"}]}}}}, "+onProd)
	}
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		for _, image := range []string{"one", "two"} {
			s.put(shop, hook("uninstall", "pre-delete", image)+hook("migrate", "pre-upgrade", image)+deployment(image))
			require.NoError(t, s.clusters["eu"].MarkHealthy(migration))
			s.settle()
			assert.Regexp(t, "eu=(Created|Recreated) eu=(Created|Updated) us=(Created|Recreated) us=DependencyWaiting", s.results(shop.Key))
		}
		assert.Empty(t, s.holders(federate.Ref{Group: "batch", Kind: "Job", Namespace: "shop", Name: "uninstall"}))
	})
}

func TestAMistypedSelectorRunsNoFinishedJobAgain(t *testing.T) {
	inScene(t, fleet.Options{Dispatch: propagate.Options{Tracker: version.NewMemory()}}, func(t *testing.T, s *scene) {
		s.put(shop, job())
		for name := range s.clusters {
			s.markHealthy(migration, name)
			s.remove(name, migration)
		}
		mistyped := strings.Replace(job(), "tier: prod", "tier: prdo", 1)
		s.put(shop, mistyped)
		s.put(shop, job())
		assert.Empty(t, s.holders(migration), "Fleet")
		s.stop()
		for _, manifest := range []string{mistyped, job()} {
			_, err := s.dispatcher().Sync(t.Context(), s.resources(manifest), propagate.SyncOptions{Set: s.status(shop.Key).Set})
			require.NoError(t, err)
		}
		assert.Empty(t, s.holders(migration), "Sync")
	})
}
