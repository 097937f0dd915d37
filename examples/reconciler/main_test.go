package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/inventory"
)

const (
	system     = "tenant-system"
	kubeconfig = `{clusters: [{name: a, cluster: {server: "https://member.invalid"}}], contexts: [{name: a, context: {cluster: a}}]}`
)

var (
	secrets    = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	quotas     = schema.GroupVersionResource{Version: "v1", Resource: "resourcequotas"}
	bindings   = schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "rolebindings"}
	crds       = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

	red = []string{"Namespace/tenant-red", "ResourceQuota/tenant-red/quota", "RoleBinding.rbac.authorization.k8s.io/tenant-red/admins"}
)

func TestMain(m *testing.M) {
	// The default handler would make an informer sleep until the fake clock has reached the real date.
	utilruntime.ErrorHandlers = nil
	m.Run()
}

// scene is a hub, two members and the operator, on a fake clock.
type scene struct {
	*testing.T
	hub, canary, prod *fakecluster.Cluster
	stop              func()
}

func inScene(t *testing.T, test func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) {
		tenantType := federate.Type{Group: "example.com", Version: "v1", Kind: "Tenant", Plural: "tenants"}
		s := &scene{
			T:      t,
			hub:    fakecluster.New(fakecluster.Options{Namespaces: []string{system}, Types: []federate.Type{tenantType}}),
			canary: fakecluster.New(fakecluster.Options{}),
			prod:   fakecluster.New(fakecluster.Options{}),
		}
		for _, name := range []string{"canary", "prod"} {
			s.create(secrets, `{apiVersion: v1, kind: Secret, stringData: {kubeconfig: %q}, metadata: {name: %s, namespace: %s,
				labels: {sigs.k8s.io/multicluster-runtime-kubeconfig: "true", ring: %[2]s, region: eu}}}`, kubeconfig, name, system)
		}
		s.start()
		defer func() { s.stop() }()
		test(t, s)
	})
}

func (s *scene) start() {
	members := inventory.Options{Source: inventory.Secrets, Namespace: system, Connect: func(name string, _ *rest.Config) (dynamic.Interface, error) {
		return map[string]*fakecluster.Cluster{"canary": s.canary, "prod": s.prod}[name].Client(), nil
	}}
	ctx, cancel := context.WithCancel(s.Context())
	ended := make(chan error)
	go func() { ended <- run(ctx, s.hub.Client(), members) }()
	s.stop = func() {
		cancel()
		require.NoError(s, <-ended)
	}
	s.settle()
}

// settle lets a minute pass on the fake clock.
func (s *scene) settle() {
	<-time.After(time.Minute)
	synctest.Wait()
}

func (s *scene) create(resource schema.GroupVersionResource, format string, args ...any) {
	objs, err := listutil.Read(strings.NewReader("---\n" + fmt.Sprintf(format, args...)))
	require.NoError(s, err)
	_, err = s.hub.DirectClient().Resource(resource).Namespace(objs[0].GetNamespace()).Create(s.Context(), objs[0], metav1.CreateOptions{})
	require.NoError(s, err)
}

func (s *scene) addTenant(name, spec string) {
	s.create(tenantResource, "{apiVersion: example.com/v1, kind: Tenant, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func (s *scene) addRed() {
	s.addTenant("red", "clusterSelector: {matchLabels: {region: eu}}, canary: {ring: canary}, quota: {pods: 10}, adminGroup: reds")
	s.settle()
}

func (s *scene) tenants() dynamic.ResourceInterface {
	return s.hub.DirectClient().Resource(tenantResource)
}

func (s *scene) patch(api dynamic.ResourceInterface, name, patch string) {
	_, err := api.Patch(s.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(s, err)
}

func (s *scene) patchMember(name, patch string) {
	s.patch(s.hub.DirectClient().Resource(secrets).Namespace(system), name, patch)
	s.settle()
}

// ready returns the status, reason and message of a tenant's Ready condition.
func (s *scene) ready(name string) string {
	obj, err := s.tenants().Get(s.Context(), name, metav1.GetOptions{})
	if err != nil {
		return err.Error()
	}
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	require.NotEmpty(s, conditions)
	ready, _ := conditions[0].(map[string]any)
	return fmt.Sprint(ready["status"], " ", ready["reason"], " ", ready["message"])
}

func (s *scene) contents(member *fakecluster.Cluster, resources ...schema.GroupVersionResource) (refs []string) {
	if resources == nil {
		resources = []schema.GroupVersionResource{namespaces, quotas, bindings}
	}
	for _, resource := range resources {
		list, err := member.DirectClient().Resource(resource).List(s.Context(), metav1.ListOptions{})
		require.NoError(s, err)
		for _, obj := range list.Items {
			if ref := federate.RefOf(&obj).String(); strings.Contains(ref, "tenant-") {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

func TestTenantIsReadyAndARestartWritesNothing(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.addRed()
		assert.Equal(t, red, s.contents(s.prod))
		assert.Contains(t, s.ready("red"), "True Ready")

		s.stop()
		clusters := []*fakecluster.Cluster{s.hub, s.canary, s.prod}
		for _, cluster := range clusters {
			cluster.TakeRequests()
		}
		s.start()
		for _, cluster := range clusters {
			for _, request := range cluster.TakeRequests() {
				assert.False(t, request.Writes(), "%+v", request)
			}
		}
	})
}

func TestARestartLeavesAStalledTenantsStatusWhileAMemberIsSlow(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.prod.Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if request.Writes() && request.Resource == quotas {
				return apierrors.NewInvalid(schema.GroupKind{Kind: "ResourceQuota"}, request.Name, nil)
			}
			return serve()
		})
		s.addTenant("red", "clusterSelector: {}, quota: {pods: 10}, adminGroup: reds")
		s.settle()
		s.stop()
		s.canary.Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if request.Name != "kube-system" {
				<-time.After(time.Second)
			}
			return serve()
		})
		s.hub.TakeRequests()
		s.start()
		assert.False(t, slices.ContainsFunc(s.hub.TakeRequests(), fakecluster.Request.Writes))
	})
}

func TestWhatATenantDropsIsPrunedAfterARestart(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.addRed()
		s.stop()
		s.patch(s.tenants(), "red", `{"spec":{"quota":null,"adminGroup":null}}`)
		s.start()
		assert.Equal(t, red[:1], s.contents(s.prod))
	})
}

func TestCanaryWithABrokenKubeconfigHoldsTheRollout(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.patchMember("canary", `{"data":{"kubeconfig":null}}`)
		s.addRed()
		assert.Empty(t, s.contents(s.prod))
		assert.Regexp(t, `^False Unreachable canary: .*no Secret "canary" with the key "kubeconfig"`, s.ready("red"))

		s.patchMember("canary", fmt.Sprintf(`{"data":{"kubeconfig":%q}}`, base64.StdEncoding.EncodeToString([]byte(kubeconfig))))
		assert.Equal(t, red, s.contents(s.prod))
	})
}

func TestInvalidTenantKeepsItsCopiesAndCanBeDeleted(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.addRed()
		s.patch(s.tenants(), "red", `{"spec":{"clusterSelector":{"matchLables":{"a":"b"}}}}`)
		s.settle()
		assert.Regexp(t, "^False InvalidBundle .*matchLables", s.ready("red"))
		assert.Equal(t, red, s.contents(s.prod))

		s.prod.TakeDown()
		require.NoError(t, s.tenants().Delete(t.Context(), "red", metav1.DeleteOptions{}))
		s.settle()
		assert.Contains(t, s.ready("red"), "False Unreachable prod")
		s.prod.Resume()
		s.settle()
		assert.Contains(t, s.ready("red"), "not found")
		assert.Empty(t, s.contents(s.prod))
	})
}

func TestMistypedLabelRemovesNothingUntilConfirmed(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		const count = 30
		for i := range count {
			s.addTenant(fmt.Sprint("t", i), "clusterSelector: {matchLabels: {region: eu}}, quota: {pods: 1}")
		}
		s.settle()
		s.patchMember("prod", `{"metadata":{"labels":{"region":"ue"}}}`)
		assert.Len(t, s.contents(s.prod, quotas), count)
		assert.Contains(t, s.ready("t0"), "False RemovalLimit")

		s.patch(s.tenants(), "t0", `{"metadata":{"annotations":{"fedsync.io/confirm-removals":"prod"}}}`)
		s.settle()
		assert.Len(t, s.contents(s.prod, quotas), count-1, "a tenant confirms only its own")
		assert.Contains(t, s.ready("t0"), "True Ready")
		confirmed, err := s.tenants().Get(t.Context(), "t0", metav1.GetOptions{})
		require.NoError(t, err)
		assert.NotContains(t, confirmed.GetAnnotations(), "fedsync.io/confirm-removals")
	})
}

func TestDeletingTheCRDLeavesTheCopies(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.addRed()
		require.NoError(t, s.hub.DirectClient().Resource(crds).Delete(t.Context(), "tenants.example.com", metav1.DeleteOptions{}))
		s.settle()
		assert.Contains(t, s.ready("red"), "could not find")
		assert.Equal(t, red, s.contents(s.prod))
	})
}
