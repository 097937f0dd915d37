package fleet_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func deleting(key string, how fleet.Deletion) fleet.Bundle {
	return fleet.Bundle{Key: key, Deleting: true, Deletion: how}
}

func TestDeletionWaitsOnlyForMembersThatMayHaveACopy(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.clusters["us"].TakeDown()
		s.pass(time.Minute)
		s.put(shop, configMap("settings", "a"))
		s.clusters["eu"].TakeDown()
		s.bundles[shop.Key] = deleting(shop.Key, fleet.Deletion{})
		s.takeSaves()
		s.restart()
		assert.Equal(t, "canary=Pruned eu=Unreachable", s.results(shop.Key))
		assert.False(t, s.status(shop.Key).Done)

		s.put(deleting(shop.Key, fleet.Deletion{Abandon: []string{"eu"}}), "")
		assert.True(t, s.status(shop.Key).Done)
		assert.Equal(t, "eu", s.holders(settings))
		assert.Zero(t, s.takeSaves())
	})
}

func TestDeletionWaitsForFinalizersAndCanRelease(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.put(fleet.Bundle{Key: "kept"}, configMap("kept", "a"))
		s.patch("eu", settings, `{"metadata":{"finalizers":["example.com/wait"]}}`)
		s.put(deleting(shop.Key, fleet.Deletion{}), "")
		assert.False(t, s.status(shop.Key).Done)
		s.patch("eu", settings, `{"metadata":{"finalizers":null}}`)
		s.pass(time.Millisecond)
		assert.True(t, s.status(shop.Key).Done)

		s.put(deleting("kept", fleet.Deletion{Release: true}), "")
		assert.True(t, s.status("kept").Done)
		assert.Empty(t, s.get("eu", configMapRef("kept")).GetLabels())
	})
}

func TestAKeyCanBeUsedAgainAfterItsDeletion(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.put(deleting(shop.Key, fleet.Deletion{}), "")
		require.NoError(t, s.save(t.Context(), shop.Key, ""))
		s.put(shop, configMap("settings", "b"))
		assert.Equal(t, "b", s.value("eu", settings))
		assert.Contains(t, s.state(shop.Key), "settings")
	})
}

func TestANamespaceSparesAnotherBundlesCopiesEvenAtTheStart(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		guest := federate.Ref{Kind: "ConfigMap", Namespace: team.Name, Name: "guest"}
		s.put(shop, federated(team, onProd))
		s.put(fleet.Bundle{Key: "guest"}, federated(guest, "placement: {clusters: [{name: eu}]}"))
		s.stop()
		s.start()
		require.NoError(t, s.putAgain(deleting(shop.Key, fleet.Deletion{})))
		require.NoError(t, s.SetMembers([]fleet.Member{*s.members["canary"], *s.members["eu"], *s.members["us"]}))
		s.pass(2 * time.Second)
		require.NoError(t, s.putAgain(s.bundles["guest"]))
		s.settle()
		assert.True(t, s.status(shop.Key).Done)
		assert.Equal(t, "eu", s.holders(team))
		assert.Equal(t, "eu", s.holders(guest))
	})
}

func TestANamespaceCanWaitUntilItIsEmpty(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.opts.HubID = s.Members()[0].ID
		s.restart()
		s.put(shop, federated(team, onProd))
		s.create("eu", "{apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: team}}")
		s.create("us", "{apiVersion: v1, kind: ConfigMap, metadata: {name: istio-ca-root-cert, namespace: team}}")
		s.put(deleting(shop.Key, fleet.Deletion{Contents: fleet.ContentsAwaitEmpty}), "")
		assert.Equal(t, "canary eu", s.holders(team), "the hub's stays too")
		assert.Contains(t, s.status(shop.Key).Results[1].Message, "would delete Secret/team/theirs")

		s.put(deleting(shop.Key, fleet.Deletion{Contents: fleet.ContentsDeleteAll}), "")
		assert.Equal(t, "canary", s.holders(team))
		assert.True(t, s.status(shop.Key).Done)
	})
}

func TestANamespaceSparesTheCopiesOfABundleWithAnError(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		guest := federate.Ref{Kind: "ConfigMap", Namespace: team.Name, Name: "guest"}
		s.put(shop, federated(team, onProd))
		s.put(fleet.Bundle{Key: "guest"}, federated(guest, onProd))
		s.put(fleet.Bundle{Key: "guest", Err: errors.New("typo")}, "")
		s.restart()
		s.put(deleting(shop.Key, fleet.Deletion{}), "")
		assert.True(t, s.status(shop.Key).Done)
		assert.Equal(t, "canary eu us", s.holders(guest))
	})
}

func TestADeletionWaitsForAListedMemberThatIsNowADuplicate(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		us := s.members["us"].Client
		s.members["us"].Client = s.clusters["eu"].Client()
		s.restart()
		assert.False(t, s.status(shop.Key).Done)
		s.put(deleting(shop.Key, fleet.Deletion{}), "")
		assert.False(t, s.status(shop.Key).Done)
		s.members["us"].Client = us
		s.setMembers()
		assert.True(t, s.status(shop.Key).Done)
		assert.Empty(t, s.holders(settings))
	})
}

func TestANamespaceSparesTheCopiesOfABundleThatCannotBeSaved(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		guest := federate.Ref{Kind: "ConfigMap", Namespace: team.Name, Name: "guest"}
		s.put(shop, federated(team, onProd))
		s.put(fleet.Bundle{Key: "guest"}, federated(guest, onProd))
		s.setHubDown(true)
		s.put(fleet.Bundle{Key: "guest"}, federated(guest, onProd)+configMap("more", "a"))
		s.bundles[shop.Key] = deleting(shop.Key, fleet.Deletion{})
		s.restart()
		assert.Equal(t, "canary eu us", s.holders(guest))
	})
}

func TestAnInvalidBundleCanBeDeleted(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		twice := append(s.resources(configMap("settings", "a")), s.resources(configMap("settings", "a"))...)
		require.NoError(t, s.putAgain(fleet.Bundle{Key: shop.Key, Deleting: true, Resources: twice}))
		s.settle()
		assert.True(t, s.status(shop.Key).Done)
		assert.Empty(t, s.holders(settings))
	})
}

func (s *scene) rename(name, to string) {
	renamed := *s.members[name]
	renamed.Name = to
	delete(s.members, name)
	s.members[to] = &renamed
}

func TestADeletionFindsAClusterThatWasRenamedMeanwhile(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.rename("us", "us2")
		s.bundles[shop.Key] = deleting(shop.Key, fleet.Deletion{})
		s.restart()
		assert.True(t, s.status(shop.Key).Done)
		assert.Empty(t, s.holders(settings))
	})
}

func TestWhatWasDroppedWhileAClusterWasAwayIsFoundUnderItsNewName(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a")+configMap("other", "a"))
		us := s.members["us"]
		delete(s.members, "us")
		s.setMembers()
		s.put(shop, configMap("other", "a"))
		assert.False(t, s.status(shop.Key).Done)
		us.Name, s.members["us2"] = "us2", us
		s.setMembers()
		assert.Empty(t, s.holders(settings))
		assert.True(t, s.status(shop.Key).Done)
	})
}

func TestAMemberCanBeAbandonedAtTheSameRevision(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.clusters["us"].TakeDown()
		for _, abandoned := range [][]string{nil, {"us"}} {
			require.NoError(t, s.putAgain(deleting(shop.Key, fleet.Deletion{Abandon: abandoned})))
			s.settle()
			assert.Equal(t, abandoned != nil, s.status(shop.Key).Done)
		}
	})
}

func TestANamespaceThatIsSelectedAgainIsTakenBack(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, federated(team, onProd))
		s.put(shop, federated(team, "placement: {clusters: [{name: us}]}"))
		assert.NotContains(t, s.get("eu", team).GetLabels(), "fedsync.io/owner")
		s.put(shop, federated(team, onProd))
		assert.Contains(t, s.get("eu", team).GetLabels(), "fedsync.io/owner")
	})
}
