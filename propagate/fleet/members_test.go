package fleet_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/test/fixture"
)

// rotated is the same cluster behind another client.
type rotated struct{ dynamic.Interface }

func (s *scene) memberStates() (states []fleet.MemberState) {
	for _, member := range s.Members() {
		states = append(states, member.State)
	}
	return states
}

func outside(cluster string, requests []string) []string {
	return slices.DeleteFunc(requests, func(line string) bool { return strings.HasPrefix(line, cluster+" ") })
}

func TestNothingHappensBeforeTheMembersAreKnown(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.stop()
		s.start()
		s.put(fleet.Bundle{Key: shop.Key, Deleting: true}, "")
		s.pass(time.Hour)
		assert.False(t, s.status(shop.Key).Done)

		s.setMembers()
		assert.True(t, s.status(shop.Key).Done)
		assert.Empty(t, s.holders(settings))
	})
}

func TestAChangeToOneMemberCostsTheOthersNothing(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: shop.Key, Waves: canaryFirst}, configMap("settings", "a"))
		s.takeSaves()
		for name, change := range map[string]func(*fleet.Member){
			"a new token":   func(m *fleet.Member) { m.Client = &rotated{m.Client} },
			"another label": func(m *fleet.Member) { m.Labels["owner"] = "someone" },
		} {
			requests := s.requestsOf(func() {
				change(s.members["eu"])
				require.NoError(t, s.SetMembers([]fleet.Member{*s.members["canary"], *s.members["eu"], *s.members["us"]}))
			})
			assert.Empty(t, outside("eu", requests), name)
			assert.True(t, s.status(shop.Key).Done, name)
		}
		assert.Zero(t, s.takeSaves())

		s.relabel("eu", "none")
		requests := s.requestsOf(func() {
			s.members["eu"].Labels["tier"] = "prod"
			require.NoError(t, s.SetMembers([]fleet.Member{*s.members["canary"], *s.members["eu"], *s.members["us"]}))
		})
		assert.Contains(t, requests, "eu create configmaps")
		assert.Empty(t, outside("eu", requests), "its gate asks nobody")
	})
}

func TestARebuiltClusterIsFilledAgain(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.clusters["eu"].Rebuild()
		s.settle()
		assert.Equal(t, "canary eu us", s.holders(settings))
		assert.True(t, s.status(shop.Key).Done)
	})
}

func TestBrokenAndDuplicateMembersInASplit(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.members["us"].Err = errors.New("no token")
		s.setMembers()
		resource, err := federate.New(fixture.Object(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {paused: false}}"),
			federate.Spec{Placement: federate.Everywhere(), Split: &federate.Split{Total: 12}}, federate.Options{})
		require.NoError(t, err)
		require.NoError(t, s.Put(fleet.Bundle{Key: shop.Key, Revision: "1", Resources: []*federate.Resource{resource}}))
		s.settle()
		s.takeWrites()

		s.members["alias"] = &fleet.Member{Name: "alias", Client: s.members["eu"].Client}
		s.setMembers()
		assert.Equal(t, []fleet.MemberState{fleet.MemberDuplicate, fleet.MemberReady, fleet.MemberReady, fleet.MemberUnusable}, s.memberStates())
		require.EqualError(t, s.Members()[0].Err, `it is the same cluster as "eu"`)
		assert.EqualValues(t, 6, tree.Get(s.get("eu", web).Object, "spec", "replicas"), "neither the broken one nor the duplicate gets a share")
		assert.Empty(t, s.takeWrites())
		assert.Contains(t, s.status(shop.Key).Results[2].Detail(), "no token")
	})
}

func TestAMemberThatLeavesKeepsItsCopies(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		delete(s.members, "eu")
		s.setMembers()
		s.put(fleet.Bundle{Key: shop.Key, Deleting: true}, "")
		assert.False(t, s.status(shop.Key).Done, "it may come back")
		s.pass(time.Minute)
		assert.True(t, s.status(shop.Key).Done)
		assert.Equal(t, "eu", s.holders(settings))
	})
}

func TestOneLostProbeChangesNothing(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.pass(time.Second)
		s.clusters["eu"].TakeDown()
		s.pass(5 * time.Second)
		assert.Equal(t, fleet.MemberReady, s.memberStates()[1])
		s.pass(5 * time.Second)
		assert.Equal(t, fleet.MemberUnreachable, s.memberStates()[1])
	})
}

func TestACanaryThatCannotBeSeenKeepsItsGateShut(t *testing.T) {
	for name, fault := range map[string]func(*scene){
		"it has no credentials": func(s *scene) { s.members["canary"].Err = errors.New("no token") },
		"they are refused": func(s *scene) {
			s.clusters["canary"].Intercept(func(context.Context, fakecluster.Request, func() error) error {
				return apierrors.NewUnauthorized("expired")
			})
		},
		"it is frozen":                 func(s *scene) { s.clusters["canary"].Freeze() },
		"its address leads to another": func(s *scene) { s.members["canary"].Client = s.members["eu"].Client },
		"it has left":                  func(s *scene) { delete(s.members, "canary") },
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
				rollout := fleet.Bundle{Key: shop.Key, Waves: canaryFirst}
				s.put(rollout, configMap("settings", "a"))
				fault(s)
				s.setMembers()
				s.put(rollout, configMap("settings", "b"))
				s.pass(time.Hour)
				assert.Contains(t, s.results(shop.Key), "eu=WaveWaiting us=WaveWaiting")
				assert.Equal(t, "a", s.value("eu", settings))

				s.remove("us", settings)
				s.put(rollout, configMap("settings", "a"))
				assert.Equal(t, "a", s.value("us", settings), "a repair needs no gate")
			})
		})
	}
}

func TestAnUnusableMemberStallsItsBundlesAndIsNamedInAPlan(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.members["us"].Client, s.members["us"].Err = nil, errHubDown
		s.setMembers()
		s.put(shop, configMap("settings", "a"))
		var got []metav1.Condition
		s.status(shop.Key).SetConditions(&got, 1)
		assert.True(t, meta.IsStatusConditionTrue(got, "Stalled"))
		changes, _ := s.Plan(t.Context(), []fleet.Bundle{s.bundles[shop.Key]})
		require.Len(t, changes, 3)
		assert.Equal(t, "the cluster is Unusable: the hub is down", changes[2].Detail())

		s.put(fleet.Bundle{Key: "typo"}, federated(configMapRef("typo"), "placement: {clusterSelector: {matchLabels: {tier: prdo}}}"))
		s.status("typo").SetConditions(&got, 1)
		assert.Equal(t, "NothingPlaced", meta.FindStatusCondition(got, "Ready").Reason)
	})
}

func TestANewValueWritesOnlyTheCopiesThatUseIt(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		setRegion := func(member, region string) {
			s.members[member].Values = map[string]string{"region": region}
			s.setMembers()
		}
		setRegion("canary", "a")
		setRegion("eu", "a")
		s.put(shop, configMap("plain", "a")+federated(settings, `template: {metadata: {annotations: {fedsync.io/expand: "true"}}, data: {value: "${cluster.values.region}"}}, `+onProd))
		assert.Contains(t, s.results(shop.Key), "us=RenderFailed")
		setRegion("us", "a")
		assert.True(t, s.status(shop.Key).Done)

		s.takeRequests()
		s.takeSaves()
		setRegion("eu", "004")
		assert.Equal(t, []string{"eu update configmaps"}, s.takeWrites())
		assert.Equal(t, "004", s.value("eu", settings))
		assert.Zero(t, s.takeSaves())
	})
}
