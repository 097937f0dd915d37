package fleet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate/fleet"
)

func TestARenamedMemberKeepsItsPickAndItsJobsOutcome(t *testing.T) {
	for _, isRestarted := range []bool{false, true} {
		inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
			// The fake has no managed fields, by which a new process would know the server's defaults.
			s.install(fleet.Bundle{Key: "web"}, strings.Replace(picked(1), "{spec: {", "{spec: {replicas: 1, revisionHistoryLimit: 10, ", 1))
			holder := s.holders(web)
			s.put(fleet.Bundle{Key: "job"}, job())
			s.markHealthy(migration, holder)
			s.remove(holder, migration)
			s.settle()
			s.takeWrites()

			s.rename(holder, "renamed")
			if isRestarted {
				s.restart()
			}
			s.setMembers()
			s.pass(5 * time.Minute)
			assert.Empty(t, s.takeWrites())
			assert.Contains(t, s.results("job"), "renamed=Expired")
			assert.True(t, s.status("web").Healthy)
		})
	}
}

func TestAListThatIsEmptyForASecondMovesNothing(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: "web"}, picked(1))
		s.put(shop, configMap("settings", "a"))
		delete(s.members, s.holders(web))
		s.takeWrites()
		s.setMembers()
		assert.Empty(t, s.takeWrites(), "the pick stays")

		require.NoError(t, s.SetMembers(nil))
		require.NoError(t, s.putAgain(deleting(shop.Key, fleet.Deletion{})))
		s.pass(time.Second)
		assert.False(t, s.status(shop.Key).Done, "the deletion would leave its copies")
	})
}

func TestWhatWasDroppedAfterAMemberLeftIsAnOrphanThere(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a")+configMap("other", "a"))
		us := s.members["us"]
		delete(s.members, "us")
		s.setMembers()
		s.put(shop, configMap("other", "a"))
		s.pass(time.Minute)
		s.members["us"] = us
		s.setMembers()
		assert.Equal(t, []string{"us"}, s.Orphans(t.Context(), settings))
	})
}

func TestTheRemovalLimitIsForTheWholeFleet(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.putItems(30, onProd)
		s.members["eu"].Labels["tier"] = "prdo"
		s.relabel("us", "prdo")
		assert.Equal(t, 30, s.held("eu"))
		assert.Equal(t, 30, s.held("us"))
		assert.Equal(t, 60, s.count("eu")+s.count("us"))
	})
}

func TestADeletionWaitsForADeadClusterWhoseNameWasSwapped(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.clusters["us"].TakeDown()
		s.bundles[shop.Key] = deleting(shop.Key, fleet.Deletion{})
		s.members["eu"].Client, s.members["us"].Client = s.members["us"].Client, s.members["eu"].Client
		s.restart()
		assert.Contains(t, conditions(s.status(shop.Key)), `leads to the cluster that was member "eu"`)
		s.clusters["us"].Resume()
		s.settle()
		assert.True(t, s.status(shop.Key).Done)
		assert.Empty(t, s.holders(settings))
	})
}

func TestAMemberThatIsRenamedWhileItIsDownKeepsItsPick(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: "web"}, picked(1))
		holder := s.holders(web)
		s.clusters[holder].TakeDown()
		s.rename(holder, "renamed")
		s.setMembers()
		s.pass(10 * time.Minute)
		s.clusters[holder].Resume()
		s.settle()
		assert.Equal(t, holder, s.holders(web))
		assert.Equal(t, "renamed=Unchanged", s.results("web"))
	})
}
