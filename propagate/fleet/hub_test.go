package fleet_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// hub is a cluster with one custom resource, and the controllers that reconcile it.
type hub struct {
	*scene
	kind fleet.CustomResources
	// writes counts the controllers'.
	writes atomic.Int64
}

const hubFinalizer = "example.com/fleet"

var owner = federate.Ref{Group: "apps", Kind: "StatefulSet", Namespace: "shop", Name: "web"}

// withHub has the custom resource shop/web ask for a bundle. Any kind with a status subresource will do.
func (s *scene) withHub(bundle fleet.Bundle) *hub {
	cluster := fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}})
	h := &hub{scene: s, kind: fleet.CustomResources{
		Hub: cluster.Client(), Resource: member.BuiltIn(owner.GroupKind(), "", "").Resource, Finalizer: hubFinalizer,
		Bundle: func(context.Context, *unstructured.Unstructured) fleet.Bundle { return bundle },
	}}
	cluster.Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
		if request.Writes() {
			h.writes.Add(1)
		}
		return serve()
	})
	s.clusters["hub"] = cluster
	s.create("hub", "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web, namespace: shop}, spec: {}}")
	s.stop()
	s.opts.Save = h.kind.Save
	s.start()
	s.setMembers()
	return h
}

// reconcileFor reconciles with each of some Fleets, far more often than events would.
func (h *hub) reconcileFor(length time.Duration, between func(), fleets ...*fleet.Fleet) {
	const pause = 50 * time.Millisecond
	for range length / pause {
		for _, f := range fleets {
			_, err := h.kind.Reconcile(h.Context(), f, "shop/web")
			require.NoError(h, err)
		}
		between()
		h.pass(pause)
	}
}

func nothing() {}

func TestTwoReplicasDoNotFightOverTheHub(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := soaking
		b.Resources = s.resources(configMap("settings", "a"))
		h := s.withHub(b)
		first := s.Fleet
		h.reconcileFor(2*time.Second, nothing, first)
		stopFirst := s.stop
		defer stopFirst()
		s.start()
		s.setMembers()
		h.writes.Store(0)
		h.reconcileFor(30*time.Second, nothing, first, s.Fleet)
		assert.Less(t, h.writes.Load(), int64(25))
	})
}

func TestAStateThatKeepsBeingRemovedIsSavedEverMoreRarely(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		h := s.withHub(fleet.Bundle{Resources: s.resources(configMap("settings", "a"))})
		removeState := func() { s.patch("hub", owner, `{"metadata":{"annotations":null}}`) }
		h.reconcileFor(30*time.Second, removeState, s.Fleet)
		assert.Less(t, h.writes.Load(), int64(15))
		h.reconcileFor(40*time.Second, nothing, s.Fleet)
		assert.Contains(t, s.get("hub", owner).GetAnnotations(), hubFinalizer)
	})
}

func TestAFinalizerThatWasRemovedComesBack(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		h := s.withHub(fleet.Bundle{Resources: s.resources(configMap("settings", "a"))})
		h.reconcileFor(time.Second, nothing, s.Fleet)
		s.patch("hub", owner, `{"metadata":{"finalizers":null}}`)
		h.reconcileFor(time.Second, nothing, s.Fleet)
		s.remove("hub", owner)
		h.reconcileFor(5*time.Second, nothing, s.Fleet)
		assert.Empty(t, s.holders(settings))
		assert.Nil(t, s.get("hub", owner))
	})
}

func TestAStateHasRoomForFiveThousandObjectsAndStallsPastItsLimit(t *testing.T) {
	for count, want := range map[int]string{5000: "Reconciling", 9000: "Stalled"} {
		inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
			resources := make([]*federate.Resource, count)
			for i := range resources {
				obj := &unstructured.Unstructured{}
				obj.SetAPIVersion("v1")
				obj.SetKind("ConfigMap")
				obj.SetNamespace("shop")
				// No packing helps with a digest.
				obj.SetName(fmt.Sprintf("a-service-with-settings-%x", sha256.Sum224(fmt.Append(nil, i))))
				var err error
				resources[i], err = federate.New(obj, federate.Spec{Placement: federate.OnClusters("eu")}, federate.Options{})
				require.NoError(t, err)
			}
			h := s.withHub(fleet.Bundle{Resources: resources})
			s.delay("eu", "create", time.Hour)
			s.clusters["hub"].Admit(refuseLargeAnnotations)
			h.reconcileFor(200*time.Millisecond, nothing, s.Fleet)
			assert.Regexp(t, "^"+want, conditions(s.status("shop/web")))
			assert.Equal(t, count == 5000, len(s.get("hub", owner).GetFinalizers()) == 1, "it is saved")
		})
	}
}

func refuseLargeAnnotations(a fakecluster.Admission) error {
	return validation.ValidateAnnotationsSize(a.Object.GetAnnotations())
}

func TestTheStateFollowsThePresentFleet(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		var sizes []int
		for i := 10; i < 20; i++ {
			name := fmt.Sprint("preview-", i)
			s.addMember(name)
			s.setMembers()
			s.put(shop, configMap(fmt.Sprint("settings-", i), "a"))
			delete(s.members, name)
			s.setMembers()
			s.pass(time.Minute)
			sizes = append(sizes, len(s.state(shop.Key)))
		}
		assert.Equal(t, sizes[0], sizes[len(sizes)-1])
	})
}

func TestANamespaceWaitsForTheBundlesThatComeLateAfterARestart(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		guest := federate.Ref{Kind: "ServiceAccount", Namespace: team.Name, Name: "guest"}
		s.put(shop, federated(team, onProd))
		s.put(fleet.Bundle{Key: "guest"}, federated(guest, "placement: {clusters: [{name: eu}]}"))
		s.stop()
		s.start()
		s.setMembers()
		require.NoError(t, s.putAgain(deleting(shop.Key, fleet.Deletion{})))
		s.pass(time.Second)
		require.NoError(t, s.putAgain(s.bundles["guest"]))
		s.settle()
		assert.True(t, s.status(shop.Key).Done)
		assert.Equal(t, "eu", s.holders(guest))
	})
}

func TestTheHubsOwnCRDIsReleasedWhateverElseItsBundleHas(t *testing.T) {
	const definition = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
 spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true}]}}
`
	crd := federate.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "widgets.example.com"}
	for _, neighbour := range []string{"", "---\n{apiVersion: v1, kind: Namespace, metadata: {name: team}}"} {
		inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
			s.opts.HubID = s.get("eu", federate.Ref{Kind: "Namespace", Name: "kube-system"}).GetUID()
			s.restart()
			s.put(shop, definition+neighbour)
			require.NoError(t, s.putAgain(deleting(shop.Key, fleet.Deletion{})))
			s.settle()
			assert.Equal(t, "eu", s.holders(crd), neighbour)
		})
	}
}

func TestSavesOfOneKeyNeverOverlap(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		var running atomic.Int64
		s.opts.Save = func(ctx context.Context, key, state string) error {
			assert.EqualValues(t, 1, running.Add(1))
			defer running.Add(-1)
			<-time.After(time.Second)
			return s.save(ctx, key, state)
		}
		s.restart()
		require.NoError(t, s.tryPut(shop, configMap("settings", "a")))
		s.pass(100 * time.Millisecond)
		s.Forget(shop.Key)
		s.put(shop, configMap("settings", "b"))
		assert.Equal(t, "b", s.value("eu", settings))
	})
}

func TestALoggerMayCallTheFleet(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		var running atomic.Pointer[fleet.Fleet]
		var lines atomic.Int64
		s.opts.Dispatch.Logger = funcr.New(func(_, _ string) {
			if f := running.Load(); f != nil {
				f.Members()
				lines.Add(1)
			}
		}, funcr.Options{})
		s.restart()
		running.Store(s.Fleet)
		delete(s.members, "eu")
		s.setMembers()
		assert.Positive(t, lines.Load())
	})
}
