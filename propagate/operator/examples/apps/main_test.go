package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/operator"
)

var (
	shop        = metav1.ObjectMeta{Namespace: "red", Name: "shop"}
	deployments = appsv1.SchemeGroupVersion.WithResource("deployments")
	jobs        = batchv1.SchemeGroupVersion.WithResource("jobs")
	services    = corev1.SchemeGroupVersion.WithResource("services")
	configMaps  = corev1.SchemeGroupVersion.WithResource("configmaps")
	secrets     = corev1.SchemeGroupVersion.WithResource("secrets")
)

// scene is a hub with an App, two members and the operator, on a fake clock.
type scene struct {
	*testing.T
	hub          client.WithWatch
	canary, prod *fakecluster.Cluster
	prodLabels   map[string]string
	stop         func()
}

func inScene(t *testing.T, test func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		app := &App{ObjectMeta: shop, Spec: AppSpec{Image: "shop:1", Replicas: 2, SecretName: "shop", Primary: "canary"}}
		secret := &corev1.Secret{ObjectMeta: shop, Data: map[string][]byte{"PASSWORD": []byte("one")}}
		s := &scene{
			T:      t,
			hub:    fake.NewClientBuilder().WithScheme(newScheme()).WithStatusSubresource(app).WithObjects(app, secret).Build(),
			canary: fakecluster.New(fakecluster.Options{Namespaces: []string{"red"}}),
			prod:   fakecluster.New(fakecluster.Options{Namespaces: []string{"red"}}),
		}
		s.start()
		defer func() { s.stop() }()
		s.approve()
		require.Equal(s, "Ready", s.ready().Reason, s.ready().Message)
		test(s)
	})
}

func (s *scene) start() {
	ctx, cancel := context.WithCancel(s.Context())
	ended := make(chan error)
	go func() {
		ended <- apps.Run(ctx, s.hub,
			fleet.Member{Name: "canary", Labels: map[string]string{"ring": "canary"}, Client: s.canary.Client()},
			fleet.Member{Name: "prod", Labels: s.prodLabels, Client: s.prod.Client()})
	}()
	s.stop = func() {
		cancel()
		require.NoError(s, <-ended)
	}
	s.settle()
}

// settle lets time pass, and plays the members' controllers. An image tagged "broken" fails.
func (s *scene) settle() {
	for range 8 {
		time.Sleep(5 * time.Second)
		for i, member := range []*fakecluster.Cluster{s.canary, s.prod} {
			if job := s.copyIn(member, jobs); job != nil {
				require.NoError(s, member.MarkHealthy(federate.RefOf(job)))
			}
			switch web := s.copyIn(member, deployments); {
			case strings.HasSuffix(s.image(member), ":broken"):
				require.NoError(s, member.MarkFailed(federate.RefOf(web), "it crashes"))
			case web != nil:
				require.NoError(s, member.MarkHealthy(federate.RefOf(web)))
			}
			if service := s.copyIn(member, services); service != nil && service.Object["status"] == nil {
				require.NoError(s, member.MarkHealthy(federate.RefOf(service)))
				address := fmt.Appendf(nil, `{"status":{"loadBalancer":{"ingress":[{"ip":"192.0.2.%d"}]}}}`, i+1)
				_, err := member.DirectClient().Resource(services).Namespace("red").Patch(s.Context(), "shop", types.MergePatchType, address, metav1.PatchOptions{}, "status")
				require.NoError(s, err)
			}
		}
	}
	synctest.Wait()
}

func (s *scene) copyIn(member *fakecluster.Cluster, resource schema.GroupVersionResource) *unstructured.Unstructured {
	synctest.Wait()
	obj, err := member.DirectClient().Resource(resource).Namespace("red").Get(s.Context(), "shop", metav1.GetOptions{})
	require.NoError(s, client.IgnoreNotFound(err))
	return obj
}

func (s *scene) image(member *fakecluster.Cluster) string {
	var web appsv1.Deployment
	require.NoError(s, fleet.Reading{Object: s.copyIn(member, deployments)}.Into(&web))
	for _, container := range web.Spec.Template.Spec.Containers {
		return container.Image
	}
	return ""
}

func (s *scene) app() *App {
	app := &App{ObjectMeta: shop}
	require.NoError(s, s.hub.Get(s.Context(), client.ObjectKeyFromObject(app), app))
	return app
}

func (s *scene) edit(change func(*App)) {
	app := s.app()
	change(app)
	require.NoError(s, s.hub.Update(s.Context(), app))
	s.settle()
}

func (s *scene) ready() metav1.Condition {
	ready := meta.FindStatusCondition(s.app().Status.Conditions, "Ready")
	require.NotNil(s, ready)
	return *ready
}

// approve does what the Ready condition says.
func (s *scene) approve() {
	digest := regexp.MustCompile(operator.AnnotationApprove + `=([\w-]+)`).FindStringSubmatch(s.ready().Message)
	require.NotNil(s, digest, s.ready().Message)
	s.edit(func(app *App) { metav1.SetMetaDataAnnotation(&app.ObjectMeta, operator.AnnotationApprove, digest[1]) })
}

func TestAnAppRunsAsItsTenant(t *testing.T) {
	inScene(t, func(s *scene) {
		assert.Equal(s, map[string]ClusterStatus{"canary": {ReadyReplicas: 2, Address: "192.0.2.1"}, "prod": {ReadyReplicas: 2, Address: "192.0.2.2"}}, s.app().Status.Clusters)
		assert.Equal(s, map[string]any{"PRIMARY": "192.0.2.1"}, s.copyIn(s.prod, configMaps).Object["data"])
		for _, request := range s.prod.TakeRequests() {
			if request.Writes() || request.Verb == "get" && request.Namespace != "" {
				assert.Equal(s, "system:serviceaccount:red:deployer", request.User, request)
			}
		}
	})
}

func TestANewImageWaitsForApproval(t *testing.T) {
	inScene(t, func(s *scene) {
		s.edit(func(app *App) { app.Spec.Image = "shop:2" })
		assert.Equal(s, "shop:2 shop:1", s.image(s.canary)+" "+s.image(s.prod))
		s.approve()
		assert.Equal(s, "shop:2", s.image(s.prod))
	})
}

func TestABadImageIsRolledBack(t *testing.T) {
	inScene(t, func(s *scene) {
		s.edit(func(app *App) { app.Spec.Image = "shop:broken" })
		assert.Equal(s, "shop:1 shop:1", s.image(s.canary)+" "+s.image(s.prod))
		assert.Equal(s, "RolledBack", s.ready().Reason)
		before := s.app()
		s.stop()
		s.start()
		assert.Equal(s, before, s.app())
	})
}

func TestARollbackThatChangesTheStatusDoesNotBringTheBadImageBack(t *testing.T) {
	inScene(t, func(s *scene) {
		s.stop()
		s.prodLabels = map[string]string{"ring": "canary", "zone": "old"}
		s.start()
		s.edit(func(app *App) {
			app.Spec.Clusters = map[string]string{"zone": "old"}
			app.Spec.Primary = "prod"
		})
		s.settle()
		require.Equal(s, "Ready", s.ready().Reason, s.ready().Message)
		// The primary gets an address, and the rollback takes that away.
		s.edit(func(app *App) {
			app.Spec.Clusters = nil
			app.Spec.Primary = "canary"
			app.Spec.Image = "shop:broken"
		})
		s.settle()
		s.settle()
		s.canary.TakeRequests()
		s.settle()
		s.stop()
		s.start()
		assert.False(s, slices.ContainsFunc(s.canary.TakeRequests(), fakecluster.Request.Writes))
		assert.Equal(s, "RolledBack", s.ready().Reason)

		s.edit(func(app *App) { app.Spec.Image = "shop:2" })
		assert.Equal(s, "shop:2", s.image(s.canary))
	})
}

func TestARotatedSecretRestartsTheCanaryFirst(t *testing.T) {
	inScene(t, func(s *scene) {
		generations := func() []int64 {
			return []int64{s.copyIn(s.canary, deployments).GetGeneration(), s.copyIn(s.prod, deployments).GetGeneration()}
		}
		before := generations()
		require.NoError(s, s.hub.Update(s.Context(), &corev1.Secret{ObjectMeta: shop, Data: map[string][]byte{"PASSWORD": []byte("two")}}))
		s.settle()
		assert.Equal(s, []int64{before[0] + 1, before[1]}, generations())
		s.approve()
		assert.Equal(s, []int64{before[0] + 1, before[1] + 1}, generations())
		assert.Equal(s, map[string]any{"PASSWORD": "dHdv"}, s.copyIn(s.prod, secrets).Object["data"])
	})
}

func TestADeadPrimaryKeepsItsAddress(t *testing.T) {
	inScene(t, func(s *scene) {
		s.canary.TakeDown()
		before := s.copiesIn(s.prod)
		for range 2 {
			s.settle()
			assert.Equal(s, ClusterStatus{ReadyReplicas: 2, Address: "192.0.2.1", Stale: true}, s.app().Status.Clusters["canary"])
			s.stop()
			s.start()
		}
		assert.Equal(s, before, s.copiesIn(s.prod))
		s.canary.Resume()
		s.settle()
		assert.False(s, s.app().Status.Clusters["canary"].Stale)
	})
}

func TestARestartChangesNothing(t *testing.T) {
	inScene(t, func(s *scene) {
		before := s.app()
		copies := s.copiesIn(s.canary)
		s.stop()
		s.start()
		assert.Equal(s, before, s.app())
		assert.Equal(s, copies, s.copiesIn(s.canary))
	})
}

func TestAnAppWithoutItsSecretKeepsItsCopiesAndCanBeDeleted(t *testing.T) {
	inScene(t, func(s *scene) {
		clusters := s.app().Status.Clusters
		require.NoError(s, s.hub.Delete(s.Context(), &corev1.Secret{ObjectMeta: shop}))
		s.stop()
		s.start()
		assert.Contains(s, s.ready().Message, `"shop" not found`)
		assert.Equal(s, clusters, s.app().Status.Clusters)
		assert.NotNil(s, s.copyIn(s.prod, secrets))
		s.prod.TakeDown()
		s.settle()
		assert.True(s, s.app().Status.Clusters["prod"].Stale)
		s.prod.Resume()

		require.NoError(s, s.hub.Delete(s.Context(), s.app()))
		s.settle()
		assert.True(s, apierrors.IsNotFound(s.hub.Get(s.Context(), client.ObjectKey{Namespace: "red", Name: "shop"}, &App{})))
		assert.Nil(s, s.copyIn(s.prod, secrets))
		var left corev1.SecretList
		require.NoError(s, s.hub.List(s.Context(), &left))
		assert.Empty(s, left.Items, "the history")
	})
}

func (s *scene) copiesIn(member *fakecluster.Cluster) (copies []*unstructured.Unstructured) {
	for _, resource := range []schema.GroupVersionResource{secrets, configMaps, jobs, deployments, services} {
		copies = append(copies, s.copyIn(member, resource))
	}
	return copies
}
