package fleet_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func itemKey(i int) string { return fmt.Sprint("item-", i) }

// putItems puts bundles of one ConfigMap each.
func (s *scene) putItems(count int, spec string) {
	for i := range count {
		require.NoError(s, s.tryPut(fleet.Bundle{Key: itemKey(i)}, federated(configMapRef(itemKey(i)), spec)))
	}
	s.settle()
}

func (s *scene) held(cluster string) int {
	for _, member := range s.Members() {
		if member.Name == cluster {
			return member.UnconfirmedRemovals
		}
	}
	return 0
}

func TestMistypedLabelRemovesNothingUntilConfirmed(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.putItems(60, onProd)
		s.relabel("eu", "prdo")
		assert.Equal(t, 60, s.held("eu"))
		assert.Equal(t, "canary=Created eu=RemovalLimit us=Created", s.results(itemKey(0)))

		// Neither time, nor a restart whose bundles come slowly, nor a wider selector lifts the hold.
		s.pass(time.Hour)
		s.stop()
		s.start()
		s.setMembers()
		for i := range 60 {
			s.put(fleet.Bundle{Key: itemKey(i)}, federated(configMapRef(itemKey(i)), "placement: {clusterSelector: {matchExpressions: [{key: tier, operator: In, values: [prod, qa]}]}}"))
		}
		assert.Equal(t, 60, s.count("eu"))

		assert.False(t, s.ConfirmRemovals("eu"))
		s.settle()
		assert.True(t, s.ConfirmRemovals("eu"))
		assert.Zero(t, s.count("eu"))
		assert.True(t, s.status(itemKey(0)).Done)

		s.relabel("eu", "prod")
		s.relabel("eu", "prdo")
		assert.Equal(t, 60, s.held("eu"), "a confirmation covers no later removal")
		s.relabel("eu", "prod")
		assert.Zero(t, s.held("eu"))
		assert.True(t, s.status(itemKey(0)).Done)
	})
}

func TestLabelMistypedWhileTheProcessWasDown(t *testing.T) {
	var isSynced atomic.Bool
	for name, c := range map[string]struct {
		opts fleet.Options
		gap  time.Duration
	}{
		"the bundles come steadily": {gap: time.Second},
		"the user says when":        {opts: fleet.Options{Synced: isSynced.Load}, gap: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, c.opts, func(t *testing.T, s *scene) {
				s.putItems(60, onProd)
				s.stop()
				s.start()
				s.members["eu"].Labels["tier"] = "prdo"
				s.setMembers()
				for _, b := range s.bundles {
					require.NoError(t, s.putAgain(b))
					s.pass(c.gap)
				}
				isSynced.Store(c.opts.Synced != nil)
				s.settle()
				assert.Equal(t, 60, s.count("eu"))
				assert.Equal(t, 60, s.held("eu"))
			})
		})
	}
}

func TestRemovalsAreCountedWhileTheirStatesCannotBeSaved(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.putItems(60, onProd)
		s.setHubDown(true)
		s.relabel("eu", "prdo")
		s.setHubDown(false)
		s.pass(time.Minute)
		assert.Equal(t, 60, s.held("eu"))
	})
}

func TestSmallChangesAddUpWithinTheWindow(t *testing.T) {
	limit := 5
	inScene(t, fleet.Options{MaxRemovals: &limit}, func(t *testing.T, s *scene) {
		for i := range 10 {
			s.members["eu"].Labels[itemKey(i)] = "wanted"
			s.members["us"].Labels[itemKey(i)] = "wanted"
			s.put(fleet.Bundle{Key: itemKey(i)}, federated(configMapRef(itemKey(i)), fmt.Sprintf("placement: {clusterSelector: {matchLabels: {%s: wanted}}}", itemKey(i))))
		}
		s.setMembers()
		drop := func(items ...int) {
			for _, i := range items {
				delete(s.members["eu"].Labels, itemKey(i))
				s.setMembers()
			}
		}
		drop(0, 1, 2)
		s.pass(11 * time.Minute)
		drop(3, 4, 5)
		s.restart()
		drop(6, 7)
		assert.Equal(t, 2, s.count("eu"))
		drop(8, 9)
		assert.Equal(t, 2, s.count("eu"))
		assert.Equal(t, 2, s.held("eu"))
	})
}

func TestAuthorsRemoveAtOnceHoweverMany(t *testing.T) {
	inScene(t, fleet.Options{MaxRemovals: new(int)}, func(t *testing.T, s *scene) {
		s.putItems(60, onProd)
		s.stop()
		s.start()
		s.setMembers()
		s.putItems(60, "placement: {clusterSelector: {matchLabels: {ring: us}}}")
		assert.Zero(t, s.count("eu"))
		assert.Equal(t, 60, s.count("us"))
	})
}

func TestAHeldCopyKeepsWhatItMayNeed(t *testing.T) {
	inScene(t, fleet.Options{MaxRemovals: new(int)}, func(t *testing.T, s *scene) {
		everywhere := federated(configMapRef("old"), "placement: {clusterSelector: {}}")
		s.put(shop, deployment("a")+everywhere)
		s.relabel("eu", "prdo")
		s.put(shop, deployment("a"))
		assert.Equal(t, "eu", s.holders(configMapRef("old")))
	})
}

func TestACopyThatWasNeverPlacedIsHeld(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.WatchTypes(federate.DefaultTypes())
		s.put(fleet.Bundle{Key: "shop"}, federated(settings, "placement: {clusters: [{name: us}]}"))
		s.create("eu", `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop,
			labels: {fedsync.io/owner: fedsync, fedsync.io/set: shop}, annotations: {fedsync.io/object: ConfigMap/shop/settings}}}`)
		s.settle()
		assert.Equal(t, "eu=RemovalLimit us=Created", s.results("shop"))
		s.ConfirmRemovals("eu")
		s.settle()
		assert.Equal(t, "us", s.holders(settings))
		assert.True(t, s.status("shop").Done)
	})
}

func TestAConfirmationEndsAlthoughAStateCannotBeSaved(t *testing.T) {
	limit := 2
	inScene(t, fleet.Options{MaxRemovals: &limit}, func(t *testing.T, s *scene) {
		s.putItems(5, onProd)
		s.relabel("eu", "qa")
		s.setHubDown(true)
		assert.False(t, s.ConfirmRemovals("eu"))
		s.settle()
		assert.True(t, s.ConfirmRemovals("eu"))
		assert.Equal(t, 5, s.count("eu"))
		s.setHubDown(false)
		s.pass(time.Minute)
		assert.Zero(t, s.count("eu"))
	})
}

func TestDeleteDataPrunesAClaim(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a")+claim())
		s.put(fleet.Bundle{Key: shop.Key, DeleteData: true}, configMap("settings", "a"))
		assert.Empty(t, s.holders(data))
	})
}
