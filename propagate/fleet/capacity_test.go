package fleet_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate/fleet"
)

func weighted(total, clusters string) string {
	return strings.Replace(split("clusters: {"+clusters+"}"), "totalReplicas: 12", "totalReplicas: "+total, 1)
}

func TestReplicasMoveOnceTheyAreReadyAndAMoveCanBeUndone(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "web"}
		before := weighted("10", `eu: {weight: 1}, "*": {weight: 0}`)
		after := weighted("10", `canary: {weight: 0}, "*": {weight: 1}`)
		s.install(b, before)
		s.put(b, after)
		s.restart()
		s.takeRequests()
		s.pass(5 * time.Minute)
		assert.Empty(t, s.takeWrites())
		assert.Equal(t, []int64{0, 10, 5}, s.replicas())
		assert.Contains(t, s.status("web").Results[1].Message, "until us has its 5 replicas ready")

		s.put(b, before)
		assert.Equal(t, []int64{0, 10, 0}, s.replicas())
		s.put(b, after)
		s.markHealthy(web, "us")
		assert.Equal(t, []int64{0, 5, 5}, s.replicas())
	})
}

func TestAMemberWithoutItsSecretTakesNoReplicas(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: "web"}, split(""))
		s.takeRequests()
		s.addMember("za")
		s.members["za"].Err = errors.New("its Secret does not exist")
		s.setMembers()
		assert.Empty(t, s.takeWrites())

		s.members["za"].Err = nil
		s.setMembers()
		assert.Equal(t, []int64{4, 4, 4, 3}, s.replicas())
		s.markHealthy(web, "za")
		assert.Equal(t, []int64{3, 3, 3, 3}, s.replicas())
	})
}

func TestAMemberThatIsDownKeepsWhatItHadAcrossARestart(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "web"}
		s.install(b, weighted("6", ""))
		s.stop()
		s.clusters["us"].TakeDown()
		b.Revision = "grown"
		b.Resources = s.resources(weighted("12", ""))
		s.bundles["web"] = b
		for range 2 {
			s.restart()
			assert.Equal(t, []int64{5, 5, 2}, s.replicas())
		}

		s.markHealthy(web, "canary", "eu")
		s.clusters["us"].Resume()
		s.pass(time.Minute)
		assert.Equal(t, []int64{5, 5, 4}, s.replicas())
		s.markHealthy(web, "us")
		assert.Equal(t, []int64{4, 4, 4}, s.replicas())
	})
}

func TestAnAutoscalerHasItsWayBetweenShares(t *testing.T) {
	retained := func(total string) string {
		return strings.Replace(weighted(total, ""), onProd, "retainReplicas: true, "+onProd, 1)
	}
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: "web"}, retained("6"))
		s.scale("eu", 9, 9)
		s.restart()
		assert.Equal(t, []int64{2, 9, 2}, s.replicas())
		s.put(fleet.Bundle{Key: "web"}, retained("12"))
		s.markHealthy(web, "canary", "us")
		assert.Equal(t, []int64{4, 4, 4}, s.replicas())
	})
}

func TestInAFleetTheOlderOfTwoHoldersStays(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: "web"}, picked(1))
		first := s.holders(web)
		s.relabel(first, "typo")
		second := strings.TrimSpace(strings.Replace(s.holders(web), first, "", 1))
		s.markHealthy(web, second)
		require.Equal(t, second, s.holders(web))

		// The first is what the hash prefers, and now the younger.
		s.relabel(first, "prod")
		s.install(fleet.Bundle{Key: "web"}, picked(2))
		s.restart()
		s.install(fleet.Bundle{Key: "web"}, picked(1))
		assert.Equal(t, second, s.holders(web))
	})
}
