// Package contract is the behaviour that the simulation relies on. It runs
// against the in-memory cluster and against a real server.
package contract

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

// Run checks a cluster, in an empty namespace.
func Run(t *testing.T, client dynamic.Interface, namespace string) {
	roles := client.Resource(schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"}).Namespace(namespace)
	deployments := client.Resource(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}).Namespace(namespace)
	t.Run("versions and conflicts", func(t *testing.T) { versions(t, roles) })
	t.Run("finalizers", func(t *testing.T) { finalizers(t, roles) })
	t.Run("lists and watches", func(t *testing.T) { watches(t, roles) })
	t.Run("defaults and generations", func(t *testing.T) { generations(t, deployments) })
}

func createRole(t *testing.T, roles dynamic.ResourceInterface, metadata string) *unstructured.Unstructured {
	role, err := roles.Create(t.Context(), fixture.Object(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: "+metadata+"}"), metav1.CreateOptions{})
	require.NoError(t, err)
	return role
}

func patch(t *testing.T, api dynamic.ResourceInterface, name, patch string) *unstructured.Unstructured {
	obj, err := api.Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(t, err)
	return obj
}

func versions(t *testing.T, roles dynamic.ResourceInterface) {
	ctx := t.Context()
	first := createRole(t, roles, "{name: a}")
	require.NotEmpty(t, first.GetUID())
	again := first.DeepCopy()
	again.SetResourceVersion("")
	_, err := roles.Create(ctx, again, metav1.CreateOptions{})
	assert.True(t, apierrors.IsAlreadyExists(err), err)

	same, err := roles.Update(ctx, first, metav1.UpdateOptions{})
	require.NoError(t, err)
	assert.Equal(t, first.GetResourceVersion(), same.GetResourceVersion(), "an update that changes nothing")
	same.SetLabels(map[string]string{"dry": "run"})
	_, err = roles.Update(ctx, same, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)

	second := patch(t, roles, "a", `{"metadata":{"labels":{"a":"b"}}}`)
	assert.Equal(t, map[string]string{"a": "b"}, second.GetLabels())
	stale, otherUID := first.GetResourceVersion(), types.UID("other")
	_, updateErr := roles.Update(ctx, first, metav1.UpdateOptions{})
	_, patchErr := roles.Patch(ctx, "a", types.MergePatchType, []byte(`{"metadata":{"resourceVersion":"`+stale+`"}}`), metav1.PatchOptions{})
	for _, err := range []error{
		updateErr, patchErr,
		roles.Delete(ctx, "a", metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &stale}}),
		roles.Delete(ctx, "a", metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &otherUID}}),
	} {
		assert.True(t, apierrors.IsConflict(err), err)
	}

	require.NoError(t, roles.Delete(ctx, "a", metav1.DeleteOptions{}))
	_, err = roles.Update(ctx, second, metav1.UpdateOptions{})
	assert.True(t, apierrors.IsConflict(err), "with its UID, a stale update: %v", err)
	second.SetUID("")
	revived, err := roles.Update(ctx, second, metav1.UpdateOptions{})
	require.NoError(t, err, "without its UID, a stale update creates")
	assert.NotEqual(t, first.GetUID(), revived.GetUID())
}

func finalizers(t *testing.T, roles dynamic.ResourceInterface) {
	createRole(t, roles, "{name: b, finalizers: [example.com/hold]}")
	require.NoError(t, roles.Delete(t.Context(), "b", metav1.DeleteOptions{}))
	held, err := roles.Get(t.Context(), "b", metav1.GetOptions{})
	require.NoError(t, err)
	assert.NotNil(t, held.GetDeletionTimestamp())

	patch(t, roles, "b", `{"metadata":{"finalizers":null}}`)
	_, err = roles.Get(t.Context(), "b", metav1.GetOptions{})
	var status *apierrors.StatusError
	require.ErrorAs(t, err, &status)
	assert.Equal(t, &metav1.StatusDetails{Group: "rbac.authorization.k8s.io", Kind: "roles", Name: "b"}, status.ErrStatus.Details)
}

func watches(t *testing.T, roles dynamic.ResourceInterface) {
	createRole(t, roles, "{name: c, labels: {watched: x}}")
	createRole(t, roles, "{name: d}")
	list, err := roles.List(t.Context(), metav1.ListOptions{LabelSelector: "watched"})
	require.NoError(t, err)
	require.Len(t, list.Items, 1)

	patch(t, roles, "c", `{"metadata":{"labels":{"watched":"y"}}}`)
	events, err := roles.Watch(t.Context(), metav1.ListOptions{LabelSelector: "watched", ResourceVersion: list.GetResourceVersion()})
	require.NoError(t, err)
	defer events.Stop()
	assert.Equal(t, watch.Modified, (<-events.ResultChan()).Type)
	patch(t, roles, "c", `{"metadata":{"labels":null}}`)
	assert.Equal(t, watch.Deleted, (<-events.ResultChan()).Type, "losing the label")
}

func generations(t *testing.T, deployments dynamic.ResourceInterface) {
	created, err := deployments.Create(t.Context(), fixture.Object(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
`), metav1.CreateOptions{})
	require.NoError(t, err)
	assert.EqualValues(t, 1, tree.Get(created.Object, "spec", "replicas"))
	assert.EqualValues(t, 10, tree.Get(created.Object, "spec", "revisionHistoryLimit"))
	assert.EqualValues(t, 1, patch(t, deployments, "web", `{"metadata":{"labels":{"a":"b"}}}`).GetGeneration())
	assert.EqualValues(t, 2, patch(t, deployments, "web", `{"metadata":{"annotations":{"a":"b"}}}`).GetGeneration())
	assert.EqualValues(t, 3, patch(t, deployments, "web", `{"spec":{"replicas":2}}`).GetGeneration())
}
