package fleet_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fleet"
)

const grace = 5 * time.Minute

var withFailover = fleet.Options{FailoverAfter: grace}

func split(spec string) string {
	return deployment("v1") + `---
{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: web, namespace: shop},
 spec: {targetKind: FederatedDeployment, totalReplicas: 12, intersectWithClusterSelector: true, ` + spec + "}}\n"
}

func picked(count int) string {
	return strings.Replace(deployment("v1"), "placement: {", fmt.Sprintf("placement: {pick: {count: %d}, ", count), 1)
}

// replicas returns those of canary, eu and us.
func (s *scene) replicas() (all []int64) {
	for _, name := range slices.Sorted(maps.Keys(s.clusters)) {
		replicas, _ := tree.Int(s.get(name, web).Object, "spec", "replicas")
		all = append(all, replicas)
	}
	return all
}

// runOnly is one write, so that no watch sees all replicas ready meanwhile.
func (s *scene) runOnly(cluster string, ready int) {
	live := s.get(cluster, web)
	replicas, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	status := fmt.Appendf(nil, `{"status":{"observedGeneration":%d,"replicas":%d,"updatedReplicas":%[2]d,"readyReplicas":%d,"availableReplicas":%[3]d}}`,
		live.GetGeneration(), replicas, ready)
	_, err := s.api(cluster, web).Patch(s.Context(), web.Name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	require.NoError(s, err)
}

func (s *scene) install(b fleet.Bundle, manifest string) {
	s.put(b, manifest)
	for range 2 {
		s.markHealthy(web, strings.Fields(s.holders(web))...)
	}
	require.True(s, s.status(b.Key).Healthy)
}

func TestReplicasGoToTheOthersAndComeBack(t *testing.T) {
	inScene(t, withFailover, func(t *testing.T, s *scene) {
		// The member that dies is also what keeps the others' gate shut.
		s.install(fleet.Bundle{Key: "web", Waves: canaryFirst}, split(`clusters: {"*": {weight: 1}, us: {weight: 1, maxReplicas: 5}}`))
		s.clusters["canary"].TakeDown()
		s.pass(grace - time.Second)
		assert.Equal(t, []int64{4, 4, 4}, s.replicas())
		s.pass(time.Minute)
		assert.Equal(t, []int64{4, 7, 5}, s.replicas())
		assert.Contains(t, s.status("web").Warnings[0], "canary")

		s.restart()
		s.clusters["canary"].Resume()
		s.pass(grace - time.Minute)
		assert.Equal(t, []int64{4, 7, 5}, s.replicas(), "neither a restart nor an early return moves anything")
		require.NoError(t, s.clusters["canary"].MarkFailed(web, "no nodes"))
		s.pass(time.Hour)
		assert.Equal(t, []int64{4, 7, 5}, s.replicas(), "its copy is not healthy")
		s.markHealthy(web, "canary")
		s.settle()
		assert.Equal(t, []int64{4, 4, 4}, s.replicas())
		assert.NotContains(t, s.state("web"), "handovers")
	})
}

func TestAFailoverBringsNoRevisionPastItsGate(t *testing.T) {
	inScene(t, withFailover, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "web", Waves: canaryFirst}
		s.install(b, split(""))
		s.clusters["canary"].TakeDown()
		s.pass(time.Minute)
		s.put(b, strings.Replace(split(""), "image: v1", "image: v2", 1))
		s.pass(2 * grace)
		assert.Equal(t, "canary=Unreachable eu=WaveWaiting us=WaveWaiting", s.results("web"))
	})
}

func TestAPickGoesToAStandInAndComesBack(t *testing.T) {
	for _, lost := range []int{0, 1} {
		inScene(t, withFailover, func(t *testing.T, s *scene) {
			s.install(fleet.Bundle{Key: "web", Waves: canaryFirst}, picked(2))
			home := s.holders(web)
			dead := strings.Fields(home)[lost]
			s.clusters[dead].TakeDown()
			s.pass(grace + time.Minute)
			assert.Equal(t, "canary eu us", s.holders(web))
			s.markHealthy(web, "canary", "eu", "us")
			s.restart()
			s.clusters[dead].Resume()
			s.pass(grace - time.Minute)
			assert.Equal(t, "canary eu us", s.holders(web))
			s.pass(2 * time.Minute)
			assert.Equal(t, home, s.holders(web))
			assert.Contains(t, s.state("web"), `"cleared"`, "the budget has counted it")
			assert.True(t, s.status("web").Healthy)
		})
	}
}

func TestAnObjectThatIsAddedDuringAnOutageJoinsItsGroup(t *testing.T) {
	inScene(t, withFailover, func(t *testing.T, s *scene) {
		const together = "placement: {pick: {count: 1, group: shop}, "
		s.put(fleet.Bundle{Key: "early"}, strings.Replace(configMap("settings", "a"), "placement: {", together, 1))
		home := s.holders(settings)
		s.clusters[home].TakeDown()
		s.pass(grace + time.Minute)
		s.put(fleet.Bundle{Key: "late"}, strings.Replace(configMap("late", "a"), "placement: {", together, 1))
		s.clusters[home].Resume()
		s.pass(grace + time.Minute)
		assert.Equal(t, []string{home, home}, []string{s.holders(settings), s.holders(configMapRef("late"))})
	})
}

func TestWhatMovesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		opts   fleet.Options
		strike func(*scene)
	}{
		"no option": {fleet.Options{}, func(s *scene) {
			s.clusters["eu"].TakeDown()
			s.runOnly("us", 1)
			s.pass(time.Hour)
		}},
		"a flapping member": {withFailover, func(s *scene) {
			for range 5 {
				s.clusters["eu"].TakeDown()
				s.pass(grace - time.Minute)
				s.clusters["eu"].Resume()
				s.pass(20 * time.Second)
			}
		}},
		"half the fleet, which returns one by one": {withFailover, func(s *scene) {
			s.clusters["eu"].TakeDown()
			s.clusters["us"].Freeze()
			s.pass(time.Hour)
			s.clusters["eu"].Resume()
			s.pass(grace - time.Minute)
		}},
		"replicas that run nowhere": {withFailover, func(s *scene) {
			for name := range s.clusters {
				s.runOnly(name, 0)
			}
			s.pass(time.Hour)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, c.opts, func(t *testing.T, s *scene) {
				s.install(fleet.Bundle{Key: "web"}, split("rebalance: true"))
				s.takeRequests()
				s.takeSaves()
				c.strike(s)
				assert.Empty(t, s.takeWrites())
				assert.Zero(t, s.takeSaves())
			})
		})
	}
}

func TestRebalance(t *testing.T) {
	inScene(t, withFailover, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: "web"}, split("rebalance: false"))
		s.runOnly("eu", 2)
		s.pass(time.Hour)
		assert.Equal(t, []int64{4, 4, 4}, s.replicas())

		s.put(fleet.Bundle{Key: "web"}, split("rebalance: true"))
		s.pass(grace + time.Minute)
		assert.Equal(t, []int64{5, 4, 5}, s.replicas(), "the others come first")
		s.markHealthy(web, "canary", "us")
		for _, wait := range []time.Duration{grace, 2 * grace} {
			s.settle()
			assert.Equal(t, []int64{5, 2, 5}, s.replicas())
			s.markHealthy(web, "eu")
			s.pass(wait - time.Minute)
			assert.Equal(t, []int64{5, 2, 5}, s.replicas())
			s.pass(2 * time.Minute)
			assert.Equal(t, []int64{5, 4, 5}, s.replicas(), "it is tried again, later each time")
			s.runOnly("eu", 2)
			s.pass(grace)
		}
		s.settle()
		s.markHealthy(web, "eu")
		s.pass(4*grace + time.Minute)
		s.markHealthy(web, "eu")
		s.settle()
		assert.Equal(t, []int64{4, 4, 4}, s.replicas())
	})
}

func TestReplicasThatNobodyHasRoomForStay(t *testing.T) {
	inScene(t, withFailover, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: "web"}, split(`rebalance: true, clusters: {"*": {weight: 1, maxReplicas: 4}, us: {weight: 1, maxReplicas: 5}}`))
		s.runOnly("eu", 1)
		s.pass(grace + time.Minute)
		s.markHealthy(web, "us")
		s.settle()
		assert.Equal(t, []int64{4, 3, 5}, s.replicas())
	})
}

func TestAPickStaysUntilItsReplacementIsHealthyAndTheBudgetAllows(t *testing.T) {
	none := 0
	inScene(t, fleet.Options{MaxRemovals: &none}, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: "web"}, picked(1))
		home := s.holders(web)
		for _, name := range []string{"a", "b", "c", "d"} {
			s.addMember(name)
		}
		s.members[home].Labels["fedsync.io/cordon"] = "true"
		s.restart()
		assert.Equal(t, home, s.holders(web), "neither a join nor a cordon moves it")

		s.relabel(home, "qa")
		assert.Contains(t, s.results("web"), home+"=RemovalLimit")
		s.ConfirmRemovals(home)
		s.pass(time.Hour)
		assert.Contains(t, s.results("web"), home+"=RemovalWaiting")
		next := strings.TrimSpace(strings.Replace(s.holders(web), home, "", 1))
		s.markHealthy(web, next)
		assert.Equal(t, next, s.holders(web))
	})
}
