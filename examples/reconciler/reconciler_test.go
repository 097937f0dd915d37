package reconciler

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/propagate"
)

const (
	tenants = `
apiVersion: example.com/v1
kind: Tenant
metadata: {name: red}
spec: {clusterSelector: {matchLabels: {tier: prod}}, quota: {pods: 10}, adminGroup: reds}
---
apiVersion: example.com/v1
kind: Tenant
metadata: {name: blue}
spec: {adminGroup: blues}
`
	// The fake knows no finalizers, so a test marks deletion as a server would.
	deleted = `{"metadata":{"deletionTimestamp":"2030-01-01T00:00:00Z"}}`
)

var (
	namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}

	red  = []string{"Namespace/tenant-red", "ResourceQuota/tenant-red/quota", "RoleBinding.rbac.authorization.k8s.io/tenant-red/admins"}
	blue = []string{"Namespace/tenant-blue", "RoleBinding.rbac.authorization.k8s.io/tenant-blue/admins"}
)

type fixture struct {
	*testing.T
	*Reconciler
	hub, prod, lab *dynamicfake.FakeDynamicClient
}

func newFixture(t *testing.T) *fixture {
	objs, err := listutil.Read(strings.NewReader(tenants))
	require.NoError(t, err)
	f := &fixture{
		T:   t,
		hub: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(), objs[0], objs[1]),
		// Pruning lists, and the fake lists only the kinds of its scheme.
		prod: dynamicfake.NewSimpleDynamicClient(scheme.Scheme),
		lab:  dynamicfake.NewSimpleDynamicClient(scheme.Scheme),
	}
	f.restart()
	return f
}

func (f *fixture) restart() {
	dispatcher, err := propagate.New([]propagate.Cluster{
		{Name: "prod", Labels: map[string]string{"tier": "prod"}, Client: f.prod},
		{Name: "lab", Client: f.lab},
	}, propagate.Options{Owner: "tenants"})
	require.NoError(f, err)
	f.Reconciler = &Reconciler{Hub: f.hub, Dispatcher: dispatcher}
}

func (f *fixture) reconcile(name string) time.Duration {
	f.Helper()
	after, err := f.Reconcile(f.Context(), name)
	require.NoError(f, err)
	return after
}

func (f *fixture) edit(name, patch string) {
	_, err := f.hub.Resource(Tenants).Patch(f.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(f, err)
}

func (f *fixture) finalizers(name string) []string {
	tenant, err := f.hub.Resource(Tenants).Get(f.Context(), name, metav1.GetOptions{})
	require.NoError(f, err)
	return tenant.GetFinalizers()
}

func (f *fixture) contents(member *dynamicfake.FakeDynamicClient) []string {
	var objs []unstructured.Unstructured
	for _, resource := range []schema.GroupVersionResource{namespaces, optionalTypes[0].GroupVersionResource(), optionalTypes[1].GroupVersionResource()} {
		list, err := member.Resource(resource).List(f.Context(), metav1.ListOptions{})
		require.NoError(f, err)
		objs = append(objs, list.Items...)
	}
	var refs []string
	for i := range objs {
		refs = append(refs, federate.RefOf(&objs[i]).String())
	}
	return refs
}

func TestFansOutAndThenWritesNothing(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, resync, f.reconcile("red"))
	assert.Equal(t, red, f.contents(f.prod))
	assert.Empty(t, f.contents(f.lab))
	assert.Equal(t, []string{finalizer}, f.finalizers("red"))

	f.hub.ClearActions()
	f.prod.ClearActions()
	f.reconcile("red")
	for _, action := range append(f.hub.Actions(), f.prod.Actions()...) {
		assert.Contains(t, []string{"get", "list"}, action.GetVerb())
	}
}

func TestPrunesOneTenantAfterARestart(t *testing.T) {
	f := newFixture(t)
	f.reconcile("red")
	f.reconcile("blue")

	f.restart()
	f.edit("red", `{"spec":{"quota":null,"adminGroup":null}}`)
	f.reconcile("red")
	assert.ElementsMatch(t, append([]string{"Namespace/tenant-red"}, blue...), f.contents(f.prod))
}

func TestAFailingMemberHoldsNoOtherBack(t *testing.T) {
	f := newFixture(t)
	f.lab.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("disk full") })
	_, err := f.Reconcile(t.Context(), "blue")
	require.ErrorContains(t, err, "disk full")
	assert.Equal(t, blue, f.contents(f.prod))
}

func TestFinalizerWaitsForTheCopies(t *testing.T) {
	f := newFixture(t)
	f.reconcile("red")
	f.reconcile("blue")
	f.edit("red", `{"spec":{"clusterSelector":{"matchLabels":{"not a key":"x"}}}}`)
	f.edit("red", deleted)

	terminating := true
	f.prod.PrependReactor("delete", "namespaces", func(clienttesting.Action) (bool, runtime.Object, error) { return terminating, nil, nil })
	after := f.reconcile("red")
	assert.Positive(t, after)
	assert.Less(t, after, resync)
	assert.Equal(t, []string{finalizer}, f.finalizers("red"))

	terminating = false
	assert.Zero(t, f.reconcile("red"))
	assert.Empty(t, f.finalizers("red"))
	assert.Equal(t, blue, f.contents(f.prod))
}

func TestAnAbsentTenantIsNotRequeued(t *testing.T) {
	assert.Zero(t, newFixture(t).reconcile("green"))
}
