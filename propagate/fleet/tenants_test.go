package fleet_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func as(user string) fleet.Bundle { return fleet.Bundle{Key: user, Impersonate: user} }

// authorize lets each user but the Fleet's own use only the objects whose names begin with its own.
func (s *scene) authorize(isRevoked *atomic.Bool) {
	for _, cluster := range s.clusters {
		cluster.Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if request.User != "" && (isRevoked.Load() || !strings.HasPrefix(request.Name, request.User)) {
				return apierrors.NewForbidden(request.Resource.GroupResource(), request.Name, errors.New("no rule"))
			}
			return serve()
		})
	}
}

func TestATenantCannotReserveAnothersObject(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.authorize(&atomic.Bool{})
		s.put(as("red"), configMap("red", "x")+configMap("blue", "red's"))
		s.put(as("blue"), configMap("blue", "blue's"))
		assert.True(t, s.status("blue").Healthy)
		assert.Equal(t, "blue's", s.value("eu", configMapRef("blue")))
		assert.False(t, s.status("red").Done)

		s.put(as("red"), configMap("red", "x"))
		s.settle()
		assert.True(t, s.status("red").Healthy, "what was never written cannot be dropped: %s", s.results("red"))
		assert.Equal(t, "canary eu us", s.holders(configMapRef("blue")))
	})
}

func TestATenantDoesNotSeeAnothersBundle(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(as("blue"), configMap("blue", "x"))
		s.put(as("red"), comingAfter("ConfigMap/blue", deployment("v1")))
		assert.Contains(t, s.status("red").Results[0].Message, "which no bundle has")
		s.put(fleet.Bundle{Key: "red", Impersonate: "blue"}, comingAfter("ConfigMap/blue", deployment("v1")))
		assert.Equal(t, "canary eu us", s.holders(web))
	})
}

func TestNothingFallsBackToTheFleetsOwnRights(t *testing.T) {
	t.Run("a client that cannot impersonate", func(t *testing.T) {
		inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
			eu := s.members["eu"]
			eu.Client = &struct{ dynamic.Interface }{eu.Client}
			s.members["eu"] = eu
			s.setMembers()
			s.put(as("red"), configMap("red", "x"))
			assert.Equal(t, "canary us", s.holders(configMapRef("red")))
			assert.ErrorContains(t, s.status("red").Results[1].Err, `cannot act as "red"`)
		})
	})
	t.Run("a deletion without the user", func(t *testing.T) {
		inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
			s.put(as("red"), configMap("red", "x"))
			s.restart()
			deletion := fleet.Bundle{Key: "red", Deleting: true, Err: assert.AnError}
			err := s.putAgain(deletion)
			assert.ErrorContains(t, err, "needs the bundle's Impersonate")
			assert.ErrorIs(t, err, assert.AnError)
			s.settle()
			deletion.Deletion.Abandon = []string{"canary", "eu", "us"}
			require.NoError(t, s.putAgain(deletion))
			s.settle()
			assert.True(t, s.status("red").Done)
			assert.Equal(t, "canary eu us", s.holders(configMapRef("red")))
		})
	})
	t.Run("an error without the user", func(t *testing.T) {
		inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
			s.put(as("red"), configMap("red", "x"))
			s.takeRequests()
			require.NoError(t, s.putAgain(fleet.Bundle{Key: "red", Err: assert.AnError, Watches: []fleet.Watch{{Ref: settings}}}))
			s.pass(time.Minute)
			assert.False(t, slices.ContainsFunc(s.clusters["eu"].TakeRequests(), func(request fakecluster.Request) bool { return request.Name == settings.Name }))
		})
	})
}

func TestBeforeWriteStopsWritesAndSaves(t *testing.T) {
	var hasLapsed atomic.Bool
	lease := func() error {
		if hasLapsed.Load() {
			return assert.AnError
		}
		return nil
	}
	inScene(t, fleet.Options{BeforeWrite: lease}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "shop"}, configMap("settings", "a"))
		hasLapsed.Store(true)
		s.takeRequests()
		s.takeSaves()
		s.remove("eu", settings)
		s.put(fleet.Bundle{Key: "new"}, configMap("new", "a"))
		assert.Empty(t, s.takeWrites())
		assert.Zero(t, s.takeSaves())
		hasLapsed.Store(false)
		s.pass(time.Minute)
		assert.Equal(t, "canary eu us", s.holders(settings))
		assert.True(t, s.status("new").Healthy)
	})
}

func TestAMemberThatIsLimitedToNamespaces(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		eu := s.members["eu"]
		eu.Namespaces = []string{"shop"}
		s.members["eu"] = eu
		s.setMembers()
		s.clusters["eu"].TakeRequests()
		role := federate.Ref{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "reader"}
		s.put(fleet.Bundle{Key: "shop"}, configMap("settings", "a")+federated(role, "template: {rules: []}, "+onProd))
		assert.Equal(t, "canary us", s.holders(role))
		assert.Contains(t, s.readyCondition().Message, "limited to some namespaces: shop")
		s.remove("eu", settings)
		s.pass(time.Second)
		assert.Equal(t, "a", s.value("eu", settings))

		require.NoError(t, s.putAgain(fleet.Bundle{Key: "shop", Deleting: true}))
		s.settle()
		assert.True(t, s.status("shop").Done)
		for _, request := range s.clusters["eu"].TakeRequests() {
			assert.True(t, request.Namespace == "shop" || request.Name == "kube-system", request)
		}
	})
}

func (s *scene) readings(key string) string {
	var words []string
	for _, reading := range s.status(key).Readings {
		value := "-"
		if reading.Object != nil {
			value = tree.String(reading.Object.Object, "data", "value")
		}
		if reading.Err != nil {
			value += "?"
		}
		words = append(words, reading.Cluster+"="+value)
	}
	return strings.Join(words, " ")
}

func TestReadingBack(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		var isRevoked atomic.Bool
		s.authorize(&isRevoked)
		red := as("red")
		red.Watches = []fleet.Watch{{Ref: configMapRef("red-ca")}}
		s.put(red, configMap("red", "x"))
		assert.Equal(t, "canary=- eu=- us=-", s.readings("red"))
		s.create("eu", "{apiVersion: v1, kind: ConfigMap, metadata: {name: red-ca, namespace: shop}, data: {value: one}}")
		s.settle()
		assert.Equal(t, "canary=- eu=one us=-", s.readings("red"))

		s.clusters["eu"].TakeDown()
		s.pass(time.Minute)
		s.patch("eu", configMapRef("red-ca"), `{"data":{"value":"two"}}`)
		assert.Equal(t, "canary=- eu=one? us=-", s.readings("red"))
		s.clusters["eu"].Resume()
		s.settle()
		assert.Equal(t, "canary=- eu=two us=-", s.readings("red"))

		s.put(as("blue"), configMap("blue", "secret"))
		red.Watches = []fleet.Watch{{Ref: configMapRef("blue"), Clusters: []string{"eu", "typo"}}}
		s.put(red, configMap("red", "x"))
		assert.Equal(t, "eu=-? typo=-?", s.readings("red"))

		red.Watches = []fleet.Watch{{Ref: federate.Ref{Kind: "Deployment", Namespace: "shop", Name: "web"}}}
		assert.ErrorContains(t, s.tryPut(red, configMap("red", "x")), "check its group")
	})
}

func TestOwnCopiesAreReadBackAtOnceAndNotPolled(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "shop", Watches: []fleet.Watch{{Ref: settings, Clusters: []string{"eu"}}}}
		s.put(b, configMap("settings", "a"))
		s.clusters["eu"].TakeRequests()
		s.pass(5 * time.Minute)
		reads := slices.DeleteFunc(s.clusters["eu"].TakeRequests(), func(request fakecluster.Request) bool { return request.Name != "settings" })
		assert.LessOrEqual(t, len(reads), 5)
		require.NoError(t, s.tryPut(b, configMap("settings", "b")))
		s.pass(time.Second)
		assert.Equal(t, "eu=b", s.readings("shop"))
	})
}

func TestATypoInAMembersNamespacesLosesNoCopy(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		limitTo := func(namespace string) {
			s.members["eu"].Namespaces = []string{namespace}
			s.setMembers()
		}
		s.put(fleet.Bundle{Key: "shop"}, configMap("settings", "a")+configMap("old", "a"))
		limitTo("shpo")
		s.put(fleet.Bundle{Key: "shop"}, configMap("settings", "a")+configMap("new", "a"))
		s.restart()
		assert.Equal(t, "canary us", s.holders(configMapRef("new")))
		limitTo("shop")
		s.settle()
		assert.Empty(t, s.holders(configMapRef("old")))
		assert.Equal(t, "canary eu us", s.holders(configMapRef("new")))

		limitTo("shpo")
		require.NoError(t, s.putAgain(fleet.Bundle{Key: "shop", Deleting: true}))
		s.settle()
		assert.False(t, s.status("shop").Done)
		assert.Contains(t, s.readyCondition().Message, `widen the member's namespaces, or leave it behind by naming "eu"`)
		limitTo("shop")
		s.settle()
		assert.True(t, s.status("shop").Done)
		assert.Empty(t, s.holders(settings))
	})
}

func TestATenantWhoseRightsAndCopiesHaveGoneCanBeDeleted(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		var isRevoked atomic.Bool
		s.authorize(&isRevoked)
		red := as("red")
		s.put(red, configMap("red", "x"))
		isRevoked.Store(true)
		for name := range s.clusters {
			s.remove(name, configMapRef("red"))
		}
		red.Deleting = true
		s.put(red, configMap("red", "x"))
		assert.True(t, s.status("red").Done, s.results("red"))
	})
}
