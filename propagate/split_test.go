package propagate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
)

var patiently = propagate.SyncOptions{Wait: time.Minute}

// divided returns a Deployment with a split. The weights are those of a, b and so on.
func divided(version string, total int, weights ...int) string {
	var shares []string
	for i, weight := range weights {
		shares = append(shares, fmt.Sprintf("%c: {weight: %d}", 'a'+i, weight))
	}
	return strings.Replace(federatedDeployment("web", "placement: {clusterSelector: {}}"), "'1'", "'"+version+"'", 1) + fmt.Sprintf(`---
{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: web, namespace: shop},
  spec: {targetKind: FederatedDeployment, totalReplicas: %d, clusters: {%s}}}
`, total, strings.Join(shares, ", "))
}

func (s *stage) replicas() (all []int64) {
	for _, m := range s.members {
		replicas, _ := tree.Int(s.get(m.Name, webRef).Object, "spec", "replicas")
		all = append(all, replicas)
	}
	return all
}

func TestGainersAreReadyBeforeLosersShrink(t *testing.T) {
	for name, opts := range map[string]propagate.SyncOptions{
		"with a wait": patiently, "with a rollback": orRollBack, "the loser is the canary": behindA,
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "ab", func(s *stage) {
				s.install(divided("1", 10, 1, 0))
				assert.Equal(s, "a=Updated b=Updated", s.sync(divided("1", 10, 1, 1), opts))
				assert.Equal(s, []string{"0s b update web", "10s a update web"}, s.takeLog())
				assert.Equal(s, []int64{5, 5}, s.replicas())
			})
		})
	}
}

func TestACallWithoutAWaitMovesReplicasAsFarAsItCan(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(divided("1", 10, 1, 0))
		assert.Equal(s, "a=ReplicasWaiting b=Updated", s.sync(divided("2", 10, 1, 1), propagate.SyncOptions{}))
		assert.Equal(s, "it keeps more replicas than its share of 5 until b has its 5 replicas ready", s.report.Results[0].Message)
		assert.Positive(s, s.report.RetryAfter())
		assert.Equal(s, []int64{10, 5}, s.replicas())
		assert.Equal(s, "2", s.version("a", webRef), "the rest of its template does not wait")

		s.restart(propagate.Options{})
		assert.Equal(s, "a=ReplicasWaiting", s.sync(divided("2", 10, 1, 1), propagate.SyncOptions{Clusters: []string{"a"}}))
		s.pass(time.Minute)
		assert.Equal(s, "a=Updated", s.sync(divided("2", 10, 1, 1), propagate.SyncOptions{Clusters: []string{"a"}}))
		assert.Equal(s, []int64{5, 5}, s.replicas())
	})
}

func TestAMoveThatFailsKeepsTheOldClusterServingAndCanBeUndone(t *testing.T) {
	for name, c := range map[string]struct {
		moved, waits string
	}{
		"by weight":   {divided("hangs in b", 10, 0, 1), "a=ReplicasWaiting b=Unhealthy"},
		"by its list": {strings.Replace(divided("hangs in b", 10, 0, 1), "a: {weight: 0}, ", "", 1), "a=RemovalWaiting b=Unhealthy"},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "ab", func(s *stage) {
				s.sync(divided("hangs in b", 10, 1), patiently)
				assert.Equal(s, c.waits, s.sync(c.moved, patiently))
				assert.Contains(s, s.report.Results[0].Message, "until b has its 10 replicas ready")
				assert.Equal(s, []int64{10, 10}, s.replicas())

				assert.Equal(s, "a=Unchanged b=Deselected", s.sync(divided("hangs in b", 10, 1), patiently))
			})
		})
	}
}

func TestALowerTotalIsNotHeldAboveThatTotal(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.sync(divided("hangs in b", 20, 1, 1), patiently)
		s.sync(divided("hangs in b", 4, 1, 1), patiently)
		assert.Equal(s, []int64{4, 2}, s.replicas(), "a stands in for b, which has nothing ready")
	})
}

func TestAMemberThatHasNeverAnsweredTakesNothing(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(divided("1", 12, 1, 1))
		s.clusters["c"].TakeDown()
		assert.Equal(s, "a=Unchanged b=Unchanged c=Unreachable", s.sync(divided("1", 12, 1, 1, 1), patiently))
		s.clusters["c"].Resume()
		s.sync(divided("1", 12, 1, 1, 1), patiently)
		assert.Equal(s, []string{"0s c create web", "10s a update web", "10s b update web"}, s.takeLog())
	})
}

func TestGrowthGoesToTheMembersThatAnswer(t *testing.T) {
	for name, strike := range map[string]func(*stage){
		"down":   func(s *stage) { s.clusters["b"].TakeDown() },
		"frozen": func(s *stage) { s.clusters["b"].Freeze() },
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "ab", func(s *stage) {
				s.install(divided("1", 4, 1, 1))
				strike(s)
				for range 2 {
					s.restart(propagate.Options{})
					s.sync(divided("1", 10, 1, 1), patiently)
					assert.Equal(s, []int64{8, 2}, s.replicas())
					assert.Contains(s, s.report.Warnings[0], "do not answer: b")
				}
				s.clusters["b"].Resume()
				s.sync(divided("1", 10, 1, 1), patiently)
				assert.Equal(s, []int64{5, 5}, s.replicas())
			})
		})
	}
}

func TestARetainedShareIsWrittenOnlyWhenItChanges(t *testing.T) {
	retained := func(version string, total int) string {
		return strings.Replace(divided(version, total, 1, 1), "placement:", "retainReplicas: true, placement:", 1)
	}
	onStage(t, "ab", func(s *stage) {
		s.install(retained("1", 4))
		s.scale("a", 7, 7)
		s.restart(propagate.Options{})
		s.install(retained("2", 4))
		assert.Equal(s, []int64{7, 2}, s.replicas())
		s.install(retained("2", 10))
		assert.Equal(s, []int64{5, 5}, s.replicas())
		s.scale("b", 1, 1)
		s.install(retained("2", 10))
		assert.Equal(s, []int64{5, 1}, s.replicas())
	})
}
