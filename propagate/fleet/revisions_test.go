package fleet_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/version"
)

var (
	awaitingApproval = fleet.Bundle{Key: "shop", Waves: canaryFirst, Pacing: federate.Pacing{StopAfterWave: 1}}
	rollingBack      = fleet.Bundle{Key: "shop", Waves: canaryFirst, Rollback: true}
	passwordRef      = federate.Ref{Kind: "Secret", Namespace: "shop", Name: "password"}
)

func password(value string) string {
	return federated(passwordRef, "template: {stringData: {value: "+value+"}}, "+onProd)
}

// withHistory runs a test with a Fleet whose history is on a hub.
func withHistory(t *testing.T, test func(s *scene, hub *fakecluster.Cluster)) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		hub := fakecluster.New(fakecluster.Options{Namespaces: []string{"history"}})
		var err error
		s.opts.Dispatch.History, err = version.NewSecretHistory(hub.Client(), "history", version.HistoryOptions{})
		require.NoError(t, err)
		s.restart()
		test(s, hub)
	})
}

func (s *scene) images() string { return s.image("canary") + " " + s.image("eu") + " " + s.image("us") }

func (s *scene) outcomes() string {
	all, err := s.History(s.Context(), "shop")
	require.NoError(s, err)
	var words []string
	for _, revision := range all {
		words = append(words, string(revision.Outcome))
	}
	return strings.Join(words, " ")
}

func (s *scene) fail(cluster string) {
	require.NoError(s, s.clusters[cluster].MarkFailed(web, "it crashes"))
	s.settle()
}

func (s *scene) readyCondition() metav1.Condition {
	var conditions []metav1.Condition
	s.status("shop").SetConditions(&conditions, 1)
	return conditions[0]
}

func TestProductionIsRepairedWhileARolloutAwaitsApproval(t *testing.T) {
	test := func(s *scene, restart func()) {
		s.install(fleet.Bundle{Key: "shop"}, deployment("v1")+configMap("old", "x"))
		s.put(awaitingApproval, deployment("v2")+configMap("new", "x"))
		s.markHealthy(web, "canary")
		restart()
		s.patch("eu", web, `{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"tampered"}]}}}}`)
		s.remove("eu", configMapRef("old"))
		s.remove("us", web)
		s.addMember("za")
		s.setMembers()
		assert.Equal(s, "v2 v1 v1 v1", s.images()+" "+s.image("za"))
		assert.Equal(s, "eu us za", s.holders(configMapRef("old")))
		assert.Equal(s, "canary", s.holders(configMapRef("new")))

		s.clusters["us"].Rebuild()
		s.pass(time.Minute)
		assert.Equal(s, "v2 v1 v1", s.images())
		s.takeRequests()
		s.takeSaves()
		s.pass(5 * time.Minute)
		assert.Empty(s, s.takeWrites())
		assert.Zero(s, s.takeSaves())

		s.put(fleet.Bundle{Key: "shop", Waves: canaryFirst}, deployment("v2")+configMap("new", "x"))
		assert.Equal(s, "v2 v2 v2", s.images())
		assert.Empty(s, s.holders(configMapRef("old")))
	}
	inScene(t, fleet.Options{}, func(_ *testing.T, s *scene) { test(s, func() {}) })
	withHistory(t, func(s *scene, _ *fakecluster.Cluster) { test(s, s.restart) })
}

func TestAClusterKeepsARevisionThatWasOvertaken(t *testing.T) {
	waves := []labels.Selector{canaryFirst[0], labels.Set{"ring": "eu"}.AsSelector()}
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: "shop"}, deployment("v1"))
		s.put(fleet.Bundle{Key: "shop", Waves: waves, Pacing: federate.Pacing{StopAfterWave: 2}}, deployment("v2"))
		s.markHealthy(web, "canary")
		s.markHealthy(web, "eu")
		s.put(fleet.Bundle{Key: "shop", Waves: waves}, deployment("v3"))
		s.remove("eu", web)
		s.remove("us", web)
		s.settle()
		assert.Equal(t, "v3 v2 v1", s.images())
	})
}

func TestANewClusterGetsTheStableRevisionInItsOrder(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		release := func(image string) string { return job() + comingAfter("Job/migrate", deployment(image)) }
		s.put(fleet.Bundle{Key: "shop"}, release("v1"))
		s.markHealthy(migration, "canary", "eu", "us")
		s.markHealthy(web, "canary", "eu", "us")
		s.put(awaitingApproval, release("v2"))
		s.addMember("za")
		s.setMembers()
		require.Nil(t, s.get("za", web))
		s.markHealthy(migration, "za")
		assert.Equal(t, "v1", s.image("za"))
	})
}

func TestRepairsOfAWaitingCopyBackOff(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "shop"}, configMap("settings", "one"))
		s.put(awaitingApproval, configMap("settings", "two"))
		s.takeRequests()
		for range 600 {
			s.patch("eu", settings, `{"data":{"value":"theirs"}}`)
			s.pass(100 * time.Millisecond)
		}
		assert.InDelta(t, 8, len(s.takeWrites()), 2)
	})
}

func TestAFleetRollsBackAndRemembersWhy(t *testing.T) {
	withHistory(t, func(s *scene, _ *fakecluster.Cluster) {
		s.install(rollingBack, deployment("v1")+password("one"))
		bad := deployment("bad") + password("two") + configMap("new", "x")
		s.put(rollingBack, bad)
		s.markHealthy(web, "canary")
		s.clusters["us"].TakeDown()
		s.pass(5 * time.Minute)
		require.Equal(s, "bad bad bad", s.images(), "an outage has rolled it back")
		s.fail("eu")
		assert.Equal(s, "v1 v1 bad", s.images())
		assert.Equal(s, "RollingBack", s.readyCondition().Reason)

		s.clusters["us"].Resume()
		s.restart()
		s.markHealthy(web, "canary", "eu", "us")
		status := s.status("shop")
		assert.ErrorIs(s, status.Err, fleet.ErrGivenUp)
		assert.True(s, status.RolledBack && s.isStalled("shop"))
		assert.Contains(s, s.readyCondition().Message, "web in eu is Failed: ")
		assert.Equal(s, "v1 v1 v1 ", s.images()+" "+s.holders(configMapRef("new")))
		assert.Equal(s, "Succeeded RolledBack", s.outcomes())
		assert.NotContains(s, s.state("shop"), "dHdv")

		s.put(rollingBack, bad)
		assert.Equal(s, "v1 v1 v1", s.images())
		again := rollingBack
		again.Retry = "once more"
		s.put(again, bad)
		assert.Equal(s, "bad v1 v1", s.images())
		s.install(again, deployment("v3"))
		assert.Equal(s, "Succeeded Started Succeeded", s.outcomes())
	})
}

func TestOnlyAHistoryShowsThatASecretWasMendedDuringARestart(t *testing.T) {
	test := func(s *scene, want string) {
		s.install(rollingBack, deployment("v1")+password("one"))
		s.put(rollingBack, deployment("v2")+password("bad"))
		s.fail("canary")
		s.stop()
		mended := rollingBack
		mended.Resources = s.resources(deployment("v2") + password("good"))
		s.bundles["shop"] = mended
		s.restart()
		assert.Equal(s, want, s.images())
	}
	withHistory(t, func(s *scene, _ *fakecluster.Cluster) { test(s, "v2 v1 v1") })
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		test(s, "v1 v1 v1")
		assert.ErrorContains(t, s.status("shop").Err, "is not at hand")
	})
}

func TestACopyThatMakesNoProgressIsRolledBack(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.install(rollingBack, deployment("v1"))
		s.put(rollingBack, deployment("hangs"))
		s.pass(9 * time.Minute)
		assert.Equal(t, "hangs v1 v1", s.images())
		s.pass(time.Minute)
		assert.Equal(t, "v1 v1 v1", s.images())
		assert.ErrorContains(t, s.status("shop").Err, "has made no progress for 10m0s")
	})
}

func TestARollbackRunsAJobOnlyInANewCluster(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "shop"}, job()+deployment("v1"))
		s.markHealthy(migration, "canary", "eu", "us")
		s.markHealthy(web, "canary", "eu", "us")
		s.put(rollingBack, deployment("bad"))
		s.fail("canary")
		s.addMember("za")
		s.setMembers()
		assert.Equal(t, "v1 v1 v1", s.images())
		assert.Equal(t, "eu us za", s.holders(migration))
	})
}

func TestSomeoneCanGoBackToARevision(t *testing.T) {
	withHistory(t, func(s *scene, hub *fakecluster.Cluster) {
		b := fleet.Bundle{Key: "shop", Author: "ci"}
		s.install(b, deployment("v1")+password("one"))
		s.install(b, deployment("v2"))
		assert.ErrorIs(s, s.RollBack(s.Context(), "shop", 9), version.ErrNoRevision)
		require.NoError(s, s.RollBack(s.Context(), "shop", 1))
		s.settle()
		s.markHealthy(web, "canary", "eu", "us")
		hub.TakeRequests()
		s.restart()
		assert.False(s, slices.ContainsFunc(hub.TakeRequests(), fakecluster.Request.Writes))
		assert.Equal(s, "v1 v1 v1 canary eu us", s.images()+" "+s.holders(passwordRef))
		assert.Equal(s, "Succeeded RolledBack Succeeded", s.outcomes())

		hub.TakeDown()
		s.put(fleet.Bundle{Key: "shop", Deleting: true}, "")
		assert.False(s, s.status("shop").Done)
		hub.Resume()
		s.pass(time.Minute)
		assert.True(s, s.status("shop").Done)
		assert.Empty(s, s.outcomes())
	})
}

func TestAHistoryThatFailsStopsNothingAndGivesNoGuess(t *testing.T) {
	withHistory(t, func(s *scene, hub *fakecluster.Cluster) {
		s.install(rollingBack, deployment("v1"))
		hub.Freeze()
		s.install(rollingBack, deployment("v2"))
		s.remove("eu", web)
		s.settle()
		assert.Equal(s, "v2 v2 v2", s.images())
		assert.Contains(s, s.status("shop").Warnings[0], "the history cannot be")

		s.stop()
		hub.Resume()
		next := rollingBack
		next.Resources = s.resources(deployment("bad"))
		s.bundles["shop"] = next
		s.restart()
		s.fail("canary")
		assert.Equal(s, "bad v2 v2", s.images())
	})
}

func TestAGateHoldsOnlyItsOwnRevision(t *testing.T) {
	var approved sync.Map
	gate := func(ctx context.Context, request propagate.GateRequest) (propagate.GateAnswer, error) {
		if request.Key == "hanging" {
			<-ctx.Done()
		}
		_, isApproved := approved.Load(request.Digest)
		return propagate.GateAnswer{Go: isApproved, Why: "nobody has approved it"}, ctx.Err()
	}
	inScene(t, fleet.Options{Gate: gate}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "hanging"}, configMap("other", "x"))
		b := fleet.Bundle{Key: "shop"}
		s.put(b, configMap("settings", "one")+password("one"))
		assert.Contains(t, s.readyCondition().Message, "nobody has approved it")
		approved.Store(s.status("shop").Digest, true)
		s.settle()
		require.True(t, s.status("shop").Healthy)

		s.put(b, configMap("settings", "one")+password("two"))
		s.remove("eu", passwordRef)
		s.remove("eu", settings)
		s.settle()
		assert.False(t, s.status("shop").Done)
		assert.Equal(t, "one b25l", s.value("eu", settings)+" "+s.value("eu", passwordRef))
		assert.Empty(t, s.holders(configMapRef("other")))
	})
}

func TestARevisionThatTheGateHasFailedStaysFailed(t *testing.T) {
	var fails atomic.Bool
	gate := func(_ context.Context, request propagate.GateRequest) (propagate.GateAnswer, error) {
		return propagate.GateAnswer{Go: true, Fail: request.Wave == 2 && fails.Swap(false), Why: "too many errors"}, nil
	}
	inScene(t, fleet.Options{Gate: gate}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "shop", Waves: canaryFirst}
		s.put(b, configMap("settings", "one"))
		fails.Store(true)
		s.put(b, configMap("settings", "two"))
		s.restart()
		assert.Equal(t, "one", s.value("eu", settings))
		assert.Equal(t, "RevisionFailed", s.readyCondition().Reason)

		b.Retry = "1"
		s.put(b, configMap("settings", "two"))
		assert.Equal(t, "two", s.value("eu", settings))
	})
}
