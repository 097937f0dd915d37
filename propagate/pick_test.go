package propagate_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/fixture"
)

// picking returns a Deployment and its ConfigMap, which go to some of the clusters with these letters.
func picking(count int, letters, version string) string {
	return webAt(version) + named("settings") + fmt.Sprintf(`---
{apiVersion: fedsync.io/v1alpha1, kind: FleetPolicy, metadata: {name: some}, spec: {placement: {pick: {count: %d, group: shop},
  clusterSelector: {matchExpressions: [{key: name, operator: In, values: [%s]}]}}}}
`, count, strings.Join(strings.Split(letters, ""), ","))
}

func TestPicksStayWhereTheCopiesAre(t *testing.T) {
	for _, hasRecords := range []bool{true, false} {
		for _, first := range []string{"ab", "cd", "ef"} {
			onStage(t, "abcdef", func(s *stage) {
				s.install(picking(2, first, "1"))
				if !hasRecords {
					s.restart(propagate.Options{})
				}
				s.install(picking(2, "abcdef", "1"))
				assert.Empty(s, s.takeLog())
				assert.Equal(s, first, s.holders(webRef))
			})
		}
	}
}

func TestADeadClusterNeitherLosesItsPickNorDelaysTheOthers(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(picking(2, "ab", "1"))
		s.clusters["a"].Freeze()
		s.sync(picking(2, "abc", "2"), propagate.SyncOptions{})
		assert.Equal(s, []string{"0s b update web"}, s.takeLog())

		s.clusters["a"].Resume()
		s.clusters["c"].Freeze()
		s.restart(propagate.Options{})
		s.sync(picking(2, "abc", "3"), propagate.SyncOptions{})
		assert.Equal(s, []string{"0s a update web", "0s b update web"}, s.takeLog())
	})
}

func TestAGroupLeavesOnlyOnceItsReplacementIsHealthy(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(picking(1, "a", "1"))
		assert.Contains(s, s.sync(picking(1, "b", "2 fails in b"), propagate.SyncOptions{Wait: time.Minute}), "a=RemovalWaiting a=RemovalWaiting")
		assert.Contains(s, s.report.Results[1].Message, "Deployment.apps/shop/web in b is Failed")

		none := 0
		assert.Contains(s, s.sync(picking(1, "b", "3"), propagate.SyncOptions{Wait: time.Minute, MaxRemovals: &none}), "a=RemovalLimit a=RemovalWaiting")
		s.install(picking(1, "c", "3"))
		assert.Equal(s, []string{
			"0s c create settings", "0s c create web", "10s a delete web", "10s a delete settings", "10s b delete web", "10s b delete settings",
		}, s.takeLog())
	})
}

func TestASilentClusterIsTakenToHoldTheCopyThatIsMissing(t *testing.T) {
	for _, first := range []string{"ab", "cd"} {
		onStage(t, "abcd", func(s *stage) {
			s.install(picking(2, first, "1"))
			s.restart(propagate.Options{})
			s.clusters[first[:1]].TakeDown()
			s.sync(picking(2, "abcd", "1"), propagate.SyncOptions{})
			assert.Empty(s, s.takeLog())
		})
	}
}

func TestSurprisesOfAPickAreWarnedOf(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.sync(strings.Replace(picking(1, "b", "1"), "group: shop", "group: shop, spreadBy: [zone]", 1), propagate.SyncOptions{Waves: firstIsA})
		assert.Subset(s, s.report.Warnings, []string{
			"Deployment.apps/shop/web: no cluster of the first wave (name=a) is picked, so it is not tried there first",
			`Deployment.apps/shop/web: placement.pick.spreadBy has "zone", and no cluster has that label`,
		})
	})
}

func TestCordonAndTooFewClusters(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(picking(1, "a", "1"))
		for i := range 2 {
			s.members[i].Labels["fedsync.io/cordon"] = []string{"true", "True"}[i]
		}
		s.restart(propagate.Options{})
		s.install(picking(3, "abc", "1"))
		assert.Equal(s, "ac", s.holders(webRef))
		assert.Contains(s, s.report.Warnings, "Deployment.apps/shop/web: placement.pick asks for 3 clusters, and only 2 are selected and not cordoned")
	})
}

func TestDependenciesFollowThePicks(t *testing.T) {
	for _, holder := range []string{"a", "b"} {
		onStage(t, "abs", func(s *stage) {
			uses := func(letters string) string {
				return strings.Replace(picking(1, letters, "1"), "spec: {nodeName", "spec: {containers: [{name: web}], volumes: [{name: v, configMap: {name: mounted}}], nodeName", 1)
			}
			s.sync(named("mounted"), propagate.SyncOptions{Clusters: []string{"s"}})
			s.install(uses(holder))
			further, err := s.Dependencies(s.Context(), s.clusters["s"].Client(), fixture.Resources(s, uses("ab")), propagate.DependencyOptions{})
			require.NoError(s, err)
			report, err := s.Sync(s.Context(), further, propagate.SyncOptions{Set: "shop", Clusters: []string{"a", "b"}})
			require.NoError(s, err)
			assert.True(s, slices.Contains(summary(report), holder+" Created"), summary(report))
		})
	}
}

func TestAWorkloadIsNeverPickedApartFromWhatItReads(t *testing.T) {
	for _, pick := range []string{"count: 3", "count: 3, separately: true"} {
		onStage(t, "abcdefgh", func(s *stage) {
			s.install(app{}.String() + "---\n{apiVersion: fedsync.io/v1alpha1, kind: FleetPolicy, metadata: {name: some}, spec: {placement: {clusterSelector: {}, pick: {" + pick + "}}}}")
			assert.Len(s, s.holders(webRef), 3)
			assert.Equal(s, s.holders(webRef), s.holders(configRef), pick)
		})
	}
}

func TestWhatAWorkloadReadsStaysUntilThatHasLeft(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(picking(1, "a", "1"))
		s.clusters["a"].Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if request.Verb == "delete" && request.Name == "web" {
				return errors.New("a webhook is down")
			}
			return serve()
		})
		s.sync(picking(1, "b", "1"), propagate.SyncOptions{Wait: time.Minute})
		assert.Equal(s, "ab", s.holders(namedRef("settings")))
	})
}

func TestOfTwoHoldersTheOlderStays(t *testing.T) {
	for _, first := range []string{"a", "b"} {
		onStage(t, "ab", func(s *stage) {
			s.install(picking(1, first, "1"))
			s.pass(time.Minute)
			s.install(picking(2, "ab", "1"))
			s.install(picking(1, "ab", "1"))
			assert.Equal(s, first, s.holders(webRef))
		})
	}
}

func TestAClusterThatIsDownTakesNoPick(t *testing.T) {
	for _, down := range []string{"b", "c"} {
		onStage(t, "abc", func(s *stage) {
			s.install(picking(1, "a", "1"))
			s.clusters[down].TakeDown()
			s.sync(picking(1, "bc", "1"), propagate.SyncOptions{Wait: time.Minute})
			assert.Equal(s, strings.Trim("bc", down), s.holders(webRef))
		})
	}
}
