package fleet_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
)

var shop = fleet.Bundle{Key: "team/shop"}

func TestConvergesAndThenCostsNothing(t *testing.T) {
	var news atomic.Int32
	inScene(t, fleet.Options{OnStatus: func(string) { news.Add(1) }}, func(t *testing.T, s *scene) {
		secret := federated(federate.Ref{Kind: "Secret", Namespace: "shop", Name: "login"}, "template: {stringData: {password: hunter2}}, "+onProd)
		s.put(shop, configMap("settings", "a")+secret)
		assert.True(t, s.status(shop.Key).Healthy)
		assert.Equal(t, "canary=Created canary=Created eu=Created eu=Created us=Created us=Created", s.results(shop.Key))
		assert.Equal(t, 1, s.takeSaves())
		assert.Positive(t, news.Swap(0))

		assert.Empty(t, s.requestsOf(func() { require.NoError(t, s.putAgain(s.bundles[shop.Key])) }))
		s.pass(time.Hour)
		assert.Zero(t, news.Load())
		s.restart()
		assert.True(t, s.status(shop.Key).Done)
		assert.Empty(t, s.takeWrites())
		assert.Zero(t, s.takeSaves())
	})
}

func TestNothingIsWrittenBeforeTheStateIsSaved(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.setHubDown(true)
		s.put(shop, configMap("settings", "a"))
		require.ErrorIs(t, s.status(shop.Key).Err, errHubDown)
		assert.Empty(t, s.takeWrites())

		s.setHubDown(false)
		s.pass(time.Minute)
		assert.True(t, s.status(shop.Key).Done)

		s.setHubDown(true)
		s.addMember("ap")
		s.setMembers()
		s.remove("eu", settings)
		s.settle()
		assert.Equal(t, "canary eu us", s.holders(settings), "listed copies are still repaired")
	})
}

func TestALostStateIsSavedAgain(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		saved := s.state(shop.Key)
		require.NoError(t, s.save(t.Context(), shop.Key, ""))
		require.NoError(t, s.putAgain(s.bundles[shop.Key]))
		s.settle()
		assert.Equal(t, saved, s.state(shop.Key))
	})
}

func TestStatusNeverMixesRevisions(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.clusters["us"].Freeze()
		require.NoError(t, s.tryPut(shop, configMap("settings", "b")))
		assert.False(t, s.status(shop.Key).Done)
		s.pass(time.Millisecond)
		assert.Equal(t, "canary=Updated eu=Updated", s.results(shop.Key), "a frozen member delays nobody")
		assert.True(t, s.status(shop.Key).Pending)

		s.pass(time.Minute)
		assert.Equal(t, "canary=Updated eu=Updated us=Unreachable", s.results(shop.Key))
		assert.False(t, s.status(shop.Key).Pending)
		s.clusters["us"].Resume()
		s.settle()
		assert.True(t, s.status(shop.Key).Done)
	})
}

func TestPruningNeedsOnlyTheStateAndWaitsForTheInput(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("old", "a"))
		s.clusters["eu"].Admit(func(fakecluster.Admission) error { return errors.New("not now") })
		s.stop()
		s.start()
		s.setMembers()
		s.put(shop, configMap("new", "a"))
		assert.Equal(t, "eu", s.holders(configMapRef("old")))
		assert.Contains(t, s.results(shop.Key), "eu=Forbidden eu=RemovalWaiting")

		s.clusters["eu"].Admit(nil)
		s.pass(time.Minute)
		assert.Empty(t, s.holders(configMapRef("old")))
		assert.True(t, s.status(shop.Key).Done)
		assert.NotContains(t, s.state(shop.Key), "old")
	})
}

func TestABundleWithAnErrorKeepsItsCopies(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		broken := errors.New("no template")
		s.put(fleet.Bundle{Key: shop.Key, Err: broken}, "")
		s.restart()
		require.ErrorIs(t, s.status(shop.Key).Err, broken)
		assert.Equal(t, "canary eu us", s.holders(settings))

		s.put(fleet.Bundle{Key: shop.Key, Err: broken, Deleting: true}, "")
		assert.Empty(t, s.holders(settings))
	})
}

func TestTheLaterOfTwoClaimsWaits(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		later := fleet.Bundle{Key: strings.Repeat("a long key/", 30)}
		s.put(shop, configMap("settings", "first"))
		require.ErrorContains(t, s.tryPut(later, configMap("settings", "later")), `ConfigMap/shop/settings belongs to bundle "team/shop"`)
		s.settle()
		require.Error(t, s.status(later.Key).Err)

		// After a restart they may come in the other order.
		s.stop()
		s.start()
		s.setMembers()
		require.NoError(t, s.putAgain(s.bundles[later.Key]))
		s.settle()
		require.NoError(t, s.putAgain(s.bundles[shop.Key]))
		s.settle()
		assert.Equal(t, "first", s.value("eu", settings))
		assert.Equal(t, "canary=NotOwned eu=NotOwned us=NotOwned", s.results(later.Key))
		assert.True(t, s.status(shop.Key).Done)
	})
}

func TestAnObjectMovesBetweenBundles(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "first"))
		require.Error(t, s.tryPut(fleet.Bundle{Key: "later"}, configMap("settings", "later")))
		s.put(shop, "")
		assert.Equal(t, "later", s.value("eu", settings))
		assert.True(t, s.status("later").Done)
	})
}

func TestACopiedStateRemovesNothingOfTheOriginals(t *testing.T) {
	for _, leaveSets := range []bool{false, true} {
		inScene(t, fleet.Options{Dispatch: propagate.Options{LeaveSets: leaveSets}}, func(t *testing.T, s *scene) {
			s.put(shop, configMap("settings", "a"))
			s.put(fleet.Bundle{Key: "clone", State: s.state(shop.Key)}, configMap("other", "a"))
			s.put(fleet.Bundle{Key: "doomed", State: s.state(shop.Key), Deleting: true}, configMap("third", "a"))
			assert.True(t, s.status("doomed").Done)
			assert.NotContains(t, s.takeWrites(), "eu delete configmaps")
		})
	}
}

func TestForgetLeavesOrphans(t *testing.T) {
	orphans := make(chan federate.Ref, 100)
	inScene(t, fleet.Options{OnOrphan: func(ref federate.Ref) { orphans <- ref }}, func(t *testing.T, s *scene) {
		s.WatchTypes(federate.DefaultTypes())
		s.put(shop, configMap("settings", "a"))
		assert.Empty(t, s.Orphans(t.Context(), settings))
		s.Forget(shop.Key)
		s.settle()
		_, known := s.Status(shop.Key)
		assert.False(t, known)
		require.Len(t, orphans, 1)
		assert.Equal(t, []string{"canary", "eu", "us"}, s.Orphans(t.Context(), <-orphans))
	})
}

func TestRequestsToAMemberAreBounded(t *testing.T) {
	inScene(t, fleet.Options{Dispatch: propagate.Options{Concurrency: 3}}, func(t *testing.T, s *scene) {
		var inFlight, most atomic.Int32
		s.clusters["eu"].Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if request.Writes() {
				defer inFlight.Add(-1)
				now := inFlight.Add(1)
				<-time.After(time.Duration(now) * time.Millisecond)
				most.Store(max(most.Load(), now))
			}
			return serve()
		})
		for _, key := range []string{"a", "b", "c"} {
			require.NoError(t, s.tryPut(fleet.Bundle{Key: key}, configMap(key+"1", "a")+configMap(key+"2", "a")+configMap(key+"3", "a")))
		}
		s.settle()
		assert.Equal(t, 9, s.count("eu"))
		assert.EqualValues(t, 3, most.Load())
	})
}

func TestPlanWritesNothingAndNamesWhatIsHeld(t *testing.T) {
	inScene(t, fleet.Options{MaxRemovals: new(int)}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("old", "a")+configMap("settings", "a"))
		s.stop()
		s.start()
		s.members["us"].Err = errors.New("no token")
		s.relabel("eu", "prdo")
		s.takeSaves()
		changes, err := s.Plan(t.Context(), []fleet.Bundle{{Key: shop.Key, State: s.state(shop.Key), Resources: s.resources(configMap("settings", "b"))}})
		require.NoError(t, err)
		seen := map[string]bool{}
		for _, change := range changes {
			seen[strings.Join([]string{change.Cluster, change.Ref.Name, string(change.Action)}, " ")] = change.NeedsConfirmation
		}
		assert.Equal(t, map[string]bool{
			"canary settings Updated": false, "canary old Deleted": false, "eu settings Deleted": true, "eu old Deleted": true, "us settings Failed": false, "us old Failed": false,
		}, seen)
		assert.Equal(t, "a", s.value("canary", settings))
		assert.Zero(t, s.takeSaves())
	})
}

func TestBadInputIsRefused(t *testing.T) {
	_, err := fleet.New(fleet.Options{RemovalWindow: -1})
	require.ErrorContains(t, err, "negative")
	_, err = fleet.New(fleet.Options{Dispatch: propagate.Options{Owner: "not a label"}})
	require.ErrorContains(t, err, "owner")

	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		require.ErrorContains(t, s.Start(t.Context()), "started before")
		for want, members := range map[string][]fleet.Member{"no name": {{}}, "needs a client": {{Name: "a"}}, "twice": {*s.members["eu"], *s.members["eu"]}} {
			require.ErrorContains(t, s.SetMembers(members), want)
		}
		assert.Len(t, s.Members(), 3)

		twice := append(s.resources(configMap("a", "a")), s.resources(configMap("a", "b"))...)
		for want, b := range map[string]fleet.Bundle{
			"needs a key":       {Revision: "1"},
			"has no resources":  {Key: "a"},
			"twice":             {Key: "b", Revision: "1", Resources: twice},
			"selector is nil":   {Key: "c", Revision: "1", Waves: []labels.Selector{nil}},
			"cannot be read":    {Key: "d", Revision: "1", State: "{", Resources: twice[:1]},
			"needs the bundle'": {Key: "e", Deleting: true, State: `{"clusters":["eu"]}`},
		} {
			require.ErrorContains(t, s.Put(b), want)
			s.settle()
			status, known := s.Status(b.Key)
			assert.True(t, !known || status.Err != nil && !status.Done, want)
		}
		assert.Empty(t, s.takeWrites())
	})
}

func TestCopiesThatAreNotCachedAreStillLookedAfter(t *testing.T) {
	inScene(t, fleet.Options{CacheOnly: func(federate.Ref) bool { return false }}, func(t *testing.T, s *scene) {
		s.WatchTypes(federate.DefaultTypes())
		shop := fleet.Bundle{Key: shop.Key, Waves: canaryFirst}
		s.put(shop, configMap("settings", "a"))
		s.put(shop, configMap("settings", "b"))
		assert.True(t, s.status(shop.Key).Healthy)
		s.patch("eu", settings, `{"data": {"value": "drift"}}`)
		s.settle()
		assert.Equal(t, "b", s.value("eu", settings))
		assert.Empty(t, s.requestsOf(func() {}))
		s.Forget(shop.Key)
		assert.Equal(t, []string{"canary", "eu", "us"}, s.Orphans(t.Context(), settings))
	})
}

func TestHungMembersHideNoOrphanAndCostOneTimeout(t *testing.T) {
	opts := fleet.Options{Dispatch: propagate.Options{RequestTimeout: time.Second}, CacheOnly: func(federate.Ref) bool { return false }}
	inScene(t, opts, func(t *testing.T, s *scene) {
		s.WatchTypes(federate.DefaultTypes())
		s.put(shop, configMap("settings", "a"))
		s.Forget(shop.Key)
		for _, cluster := range s.clusters {
			cluster.Intercept(func(ctx context.Context, _ fakecluster.Request, _ func() error) error {
				assert.Nil(t, logr.FromContextOrDiscard(ctx).GetSink(), "client-go would log the body of a Secret")
				<-ctx.Done()
				return ctx.Err()
			})
		}
		began, verbose := time.Now(), logr.NewContext(t.Context(), funcr.New(func(_, _ string) {}, funcr.Options{Verbosity: 9}))
		assert.Equal(t, []string{"canary", "eu", "us"}, s.Orphans(verbose, settings))
		assert.Less(t, time.Since(began), 2*time.Second)
		for _, cluster := range s.clusters {
			cluster.Intercept(nil)
		}
	})
}

func TestARepairCanBeRefused(t *testing.T) {
	var refuses atomic.Bool
	beforeRepair := func(_ context.Context, key string) error {
		if refuses.Load() {
			return errors.New(key + " has moved")
		}
		return nil
	}
	inScene(t, fleet.Options{BeforeRepair: beforeRepair}, func(t *testing.T, s *scene) {
		refuses.Store(true)
		s.put(shop, configMap("settings", "a"))
		s.put(shop, configMap("settings", "b"))
		assert.True(t, s.status(shop.Key).Done, "a new revision is no repair")

		s.takeWrites()
		s.patch("eu", settings, `{"data": {"value": "drift"}}`)
		s.remove("us", settings)
		s.settle()
		assert.Empty(t, s.takeWrites())
		assert.ErrorContains(t, s.status(shop.Key).Results[1].Err, "team/shop has moved")

		refuses.Store(false)
		s.pass(time.Minute)
		assert.Equal(t, []string{"b", "b"}, []string{s.value("eu", settings), s.value("us", settings)})
	})
}

// Copies carry these, so they never change.
func TestTheSetOfABundleIsAStoredFormat(t *testing.T) {
	for key, set := range map[string]string{"shop": "shop", "team/shop": "bundle-9b4be56421a879d5276a108932c7ceb2"} {
		inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
			s.put(fleet.Bundle{Key: key}, configMap("settings", "a"))
			assert.Equal(t, set, s.get("eu", settings).GetLabels()[propagate.LabelSet])
			assert.Equal(t, set, s.status(key).Set)
		})
	}
}
