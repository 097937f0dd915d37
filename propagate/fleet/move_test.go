package fleet_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func TestAnObjectMovesInPlaceAlthoughAMemberIsDead(t *testing.T) {
	for _, isTakenFirst := range []bool{false, true} {
		inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
			from, to := fleet.Bundle{Key: "from"}, fleet.Bundle{Key: "to"}
			s.put(from, configMap("settings", "old")+configMap("other", "a"))
			uid := s.get("eu", settings).GetUID()
			s.clusters["us"].TakeDown()
			s.settle()
			s.takeRequests()
			if isTakenFirst {
				require.Error(t, s.tryPut(to, configMap("settings", "new")))
			}
			require.NoError(t, s.tryPut(from, configMap("other", "a")))
			s.pass(time.Second)
			s.put(to, configMap("settings", "new"))
			require.Equal(t, "new", s.value("eu", settings))
			assert.Equal(t, uid, s.get("eu", settings).GetUID())

			s.restart()
			s.clusters["us"].Resume()
			s.pass(time.Minute)
			assert.Equal(t, "new", s.value("us", settings))
			assert.NotContains(t, strings.Join(s.takeWrites(), " "), "delete")
			assert.True(t, s.status(from.Key).Done)
			assert.True(t, s.status(to.Key).Done)
		})
	}
}

func TestACopyThatMissedItsMoveIsTakenOverLater(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		from, to := fleet.Bundle{Key: "team/from"}, fleet.Bundle{Key: "to"}
		s.put(from, configMap("settings", "old")+configMap("other", "a"))
		us := s.members["us"]
		delete(s.members, "us")
		s.setMembers()
		s.pass(time.Minute)
		require.NoError(t, s.tryPut(from, configMap("other", "a")))
		s.put(to, configMap("settings", "new"))
		s.members["us"] = us
		s.setMembers()
		assert.Equal(t, "new", s.value("us", settings))
	})
}

func TestAMoveDeletesNothingWhileItsTakerHasAnError(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		from, to := fleet.Bundle{Key: "from"}, fleet.Bundle{Key: "to", Waves: canaryFirst, Pacing: federate.Pacing{StopAfterWave: 1}}
		s.put(from, configMap("settings", "old")+configMap("other", "a"))
		require.NoError(t, s.tryPut(from, configMap("other", "a")))
		s.put(to, configMap("settings", "new"))
		to.Err = errors.New("its Secret cannot be read")
		s.put(to, "")
		assert.Equal(t, "old", s.value("us", settings))
	})
}

func TestAMoveThatIsRevertedMidwayDeletesNothing(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		from, to := fleet.Bundle{Key: "from"}, fleet.Bundle{Key: "to", Waves: canaryFirst, Pacing: federate.Pacing{StopAfterWave: 1}}
		s.put(from, configMap("settings", "old")+configMap("other", "a"))
		require.NoError(t, s.tryPut(from, configMap("other", "a")))
		s.put(to, configMap("settings", "new"))
		s.takeWrites()
		require.NoError(t, s.tryPut(to, ""))
		s.pass(time.Second)
		s.put(from, configMap("settings", "old")+configMap("other", "a"))
		assert.Equal(t, []string{"canary update configmaps"}, s.takeWrites())
	})
}

func TestMergingBundlesDeletesNothing(t *testing.T) {
	for _, isRestarted := range []bool{false, true} {
		inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
			s.put(fleet.Bundle{Key: "first"}, claim())
			s.put(fleet.Bundle{Key: "second"}, configMap("settings", "a"))
			s.takeWrites()
			merged := fleet.Bundle{Key: "merged"}
			if isRestarted {
				s.stop()
				s.start()
				s.setMembers()
				require.NoError(t, s.putAgain(deleting("first", fleet.Deletion{})))
				s.pass(time.Second)
				require.NoError(t, s.putAgain(s.bundles["second"]))
			}
			require.Error(t, s.tryPut(merged, claim()+configMap("settings", "a")))
			require.NoError(t, s.putAgain(deleting("first", fleet.Deletion{})))
			s.settle()
			require.ErrorContains(t, s.status(merged.Key).Err, `"second"`)
			require.NoError(t, s.putAgain(deleting("second", fleet.Deletion{})))
			s.settle()
			assert.NotContains(t, strings.Join(s.takeWrites(), " "), "delete")
			for _, key := range []string{"first", "second", "merged"} {
				assert.True(t, s.status(key).Done, key)
			}
		})
	}
}

func TestAFinishedJobMovesWithItsOutcome(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "from"}, job())
		s.markHealthy(migration, "eu")
		s.remove("eu", migration)
		s.settle()
		require.NoError(t, s.tryPut(fleet.Bundle{Key: "from"}, ""))
		s.put(fleet.Bundle{Key: "to"}, job())
		assert.Contains(t, s.results("to"), "eu=Expired")
		assert.True(t, s.status("from").Done)
	})
}

func TestAPlanShowsAMoveAsItsTakersUpdate(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "from"}, configMap("settings", "a"))
		changes, err := s.Plan(t.Context(), []fleet.Bundle{
			{Key: "from", AllowEmpty: true, State: s.state("from")},
			{Key: "to", Resources: s.resources(configMap("settings", "a"))},
		})
		require.NoError(t, err)
		require.Len(t, changes, 3)
		assert.Equal(t, propagate.Updated, changes[0].Action)
	})
}
