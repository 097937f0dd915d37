package contract

import (
	"net/http"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/internal/tree"
)

func creation(s *scene) {
	created := s.create(configMap("name: a, uid: mine, labels: {}, deletionTimestamp: '2020-01-01T00:00:00Z'"))
	assert.NotContains(s, []types.UID{"", "mine"}, created.GetUID())
	assert.NotEmpty(s, created.GetResourceVersion())
	assert.Equal(s, s.namespace, created.GetNamespace())
	assert.NotZero(s, created.GetCreationTimestamp())
	assert.Nil(s, created.GetDeletionTimestamp())
	assert.NotContains(s, created.Object["metadata"], "labels")
	assert.Equal(s, created, s.must(s.get(created)))

	s.failsWith(metav1.StatusReasonAlreadyExists)(s.tryCreate(configMap("name: a")))
	s.failsWith(metav1.StatusReasonBadRequest)(s.tryCreate(configMap("name: b, namespace: default")))
	s.failsWith(metav1.StatusReasonBadRequest)(s.configMaps().Create(s.Context(), s.object("{apiVersion: v1, kind: Secret, metadata: {name: b}}"), metav1.CreateOptions{}))
	_, err := s.tryCreate(configMap("name: b, resourceVersion: '5'"))
	assert.True(s, apierrors.IsInternalError(err), "with a resourceVersion: %v", err)

	s.delete(created)
	gone := s.failsWith(metav1.StatusReasonNotFound)(s.get(created))
	assert.Equal(s, &metav1.StatusDetails{Kind: "configmaps", Name: "a"}, gone.Details)
	s.failsWith(metav1.StatusReasonNotFound)(nil, s.configMaps().Delete(s.Context(), "a", metav1.DeleteOptions{}))
	assert.NotEqual(s, created.GetUID(), s.create(configMap("name: a")).GetUID())
}

func generatedNames(s *scene) {
	first, second := s.create(configMap("generateName: run-")), s.create(configMap("generateName: run-"))
	assert.Regexp(s, `^run-\w{5}$`, first.GetName())
	assert.NotEqual(s, first.GetName(), second.GetName())
	assert.Equal(s, "given", s.create(configMap("generateName: run-, name: given")).GetName())
}

func invalidMetadata(s *scene) {
	for metadata, path := range map[string]string{
		"":                                 "metadata.name",
		"name: a/b":                        "metadata.name",
		"name: a, labels: {key: 'a b'}":    "metadata.labels",
		"name: a, annotations: {'a b': x}": "metadata.annotations",
	} {
		refusal := s.failsWith(metav1.StatusReasonInvalid)(s.tryCreate(configMap(metadata)))
		assert.Equal(s, path, refusal.Details.Causes[0].Field)
	}
	s.failsWith(metav1.StatusReasonBadRequest)(s.tryCreate(configMap("name: a, labels: {key: 1}")))
}

func conflicts(s *scene) {
	first := s.create(configMap("name: a"))
	assert.Equal(s, first.GetResourceVersion(), s.must(s.update(first)).GetResourceVersion(), "an update that changes nothing")
	assert.Equal(s, first.GetResourceVersion(), s.patch(first, "{}").GetResourceVersion(), "a patch that changes nothing")
	second := s.patch(first, "{data: {a: b}}")
	assert.NotEqual(s, first.GetResourceVersion(), second.GetResourceVersion())
	assert.Equal(s, first.GetUID(), second.GetUID())

	conflict := s.failsWith(metav1.StatusReasonConflict)
	stale, otherUID := first.GetResourceVersion(), types.UID("other")
	conflict(s.update(first))
	conflict(s.update(s.object(configMap("name: a, uid: other"))))
	conflict(s.tryPatch(first, "{metadata: {resourceVersion: '"+stale+"'}}"))
	s.failsWith(metav1.StatusReasonInvalid)(s.tryPatch(first, "{metadata: {uid: other}}"))
	deleteIf := func(want metav1.Preconditions) error {
		return s.configMaps().Delete(s.Context(), "a", metav1.DeleteOptions{Preconditions: &want})
	}
	conflict(nil, deleteIf(metav1.Preconditions{ResourceVersion: &stale}))
	conflict(nil, deleteIf(metav1.Preconditions{UID: &otherUID}))
	uid, version := second.GetUID(), second.GetResourceVersion()
	assert.NoError(s, deleteIf(metav1.Preconditions{UID: &uid, ResourceVersion: &version}))
}

func updatesOfMissingObjects(s *scene) {
	for manifest, revives := range map[string]bool{
		configMap("name: a"): false, deployment: false,
		role: true, clusterRole: true, roleBinding: true, clusterRoleBinding: true, lease: true, service: true,
		"{apiVersion: v1, kind: Endpoints, metadata: {name: other}}": true,
		"{apiVersion: v1, kind: LimitRange, metadata: {name: a}}":    true,
	} {
		created := s.create(manifest)
		s.delete(created)
		s.failsWith(metav1.StatusReasonNotFound)(s.tryPatch(created, "{}"))
		stale := s.object(manifest)
		stale.SetResourceVersion(created.GetResourceVersion())
		stale.SetUID(created.GetUID())
		if !revives {
			s.failsWith(metav1.StatusReasonNotFound)(s.update(stale))
			continue
		}
		s.failsWith(metav1.StatusReasonConflict)(s.update(stale))
		stale.SetUID("")
		assert.NotEqual(s, created.GetUID(), s.must(s.update(stale)).GetUID(), "without its UID, a stale update creates")
	}
}

func unconditionalUpdates(s *scene) {
	for _, manifest := range []string{configMap("name: a"), deployment, role} {
		created := s.create(manifest)
		blind := s.object(manifest)
		blind.SetLabels(map[string]string{"a": "b"})
		updated := s.must(s.update(blind))
		assert.Equal(s, created.GetUID(), updated.GetUID())
		assert.Equal(s, created.GetCreationTimestamp(), updated.GetCreationTimestamp())
	}
	s.defineWidgets()
	s.failsWith(metav1.StatusReasonInvalid)(s.update(s.object(widgets)))
	for _, manifest := range []string{lease, budget, widget} {
		s.create(manifest)
		s.failsWith(metav1.StatusReasonInvalid)(s.update(s.object(manifest)))
	}
}

func dryRun(s *scene) {
	ctx, api, all := s.Context(), s.configMaps(), []string{metav1.DryRunAll}
	imagined := s.must(api.Create(ctx, s.object(configMap("name: a")), metav1.CreateOptions{DryRun: all}))
	assert.NotEmpty(s, imagined.GetUID())
	s.failsWith(metav1.StatusReasonNotFound)(s.get(imagined))

	created := s.create(configMap("name: a"))
	s.failsWith(metav1.StatusReasonAlreadyExists)(api.Create(ctx, s.object(configMap("name: a")), metav1.CreateOptions{DryRun: all}))
	edited := created.DeepCopy()
	edited.SetLabels(map[string]string{"dry": "run"})
	assert.Equal(s, edited.GetLabels(), s.must(api.Update(ctx, edited, metav1.UpdateOptions{DryRun: all})).GetLabels())
	patched := s.must(api.Patch(ctx, "a", types.MergePatchType, s.toJSON("{data: {a: b}}"), metav1.PatchOptions{DryRun: all}))
	assert.Equal(s, "b", tree.Get(patched.Object, "data", "a"))
	require.NoError(s, api.Delete(ctx, "a", metav1.DeleteOptions{DryRun: all}))
	require.NoError(s, api.DeleteCollection(ctx, metav1.DeleteOptions{DryRun: all}, metav1.ListOptions{}))
	assert.Equal(s, created, s.must(s.get(created)))
}

func patches(s *scene) {
	obj := s.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '1', b: '2'}}")
	assert.Equal(s, map[string]any{"b": "2", "c": "3"}, s.patch(obj, "{data: {a: null, c: '3'}}").Object["data"])
	patched := s.patch(obj, "[{op: test, path: /data/b, value: '2'}, {op: move, from: /data/b, path: /data/d}]")
	assert.Equal(s, map[string]any{"c": "3", "d": "2"}, patched.Object["data"])

	s.failsWith(metav1.StatusReasonInvalid)(s.tryPatch(obj, "[{op: remove, path: /data/c}, {op: test, path: /data/d, value: other}]"))
	s.failsWith(metav1.StatusReasonBadRequest)(s.tryPatch(obj, "{metadata: {name: other}}"))
	for _, format := range []types.PatchType{types.MergePatchType, types.JSONPatchType} {
		refusal := s.failsWith(metav1.StatusReasonBadRequest)(s.configMaps().Patch(s.Context(), "a", format, []byte("{"), metav1.PatchOptions{}))
		assert.EqualValues(s, http.StatusBadRequest, refusal.Code)
	}
	assert.Equal(s, patched, s.must(s.get(obj)))
}

func finalizers(s *scene) {
	obj := s.create(deployment)
	s.patch(obj, "{metadata: {finalizers: [example.com/a, example.com/b]}}")
	s.delete(obj)
	held := s.must(s.get(obj))
	assert.NotNil(s, held.GetDeletionTimestamp())
	assert.EqualValues(s, 2, held.GetGeneration())
	s.delete(obj)
	assert.Equal(s, held, s.must(s.get(obj)), "a second delete")
	s.failsWith(metav1.StatusReasonAlreadyExists)(s.tryCreate(deployment))
	s.failsWith(metav1.StatusReasonInvalid)(s.tryPatch(obj, "{metadata: {finalizers: [example.com/new]}}"))

	held.SetFinalizers([]string{"example.com/b"})
	held.SetDeletionTimestamp(nil)
	assert.NotNil(s, s.must(s.update(held)).GetDeletionTimestamp(), "a deletion cannot be undone")
	s.patch(obj, "{metadata: {finalizers: null}}")
	gone := s.failsWith(metav1.StatusReasonNotFound)(s.get(obj))
	assert.Equal(s, &metav1.StatusDetails{Group: "apps", Kind: "deployments", Name: "web"}, gone.Details)
}

func deleteCollection(s *scene) {
	other := s.sibling()
	elsewhere := other.create(configMap("name: a, labels: {doomed: x}"))
	s.create(configMap("name: a, labels: {doomed: x}"))
	held := s.create(configMap("name: b, labels: {doomed: x}, finalizers: [example.com/hold]"))
	s.create(configMap("name: c"))
	require.NoError(s, s.configMaps().DeleteCollection(s.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "doomed"}))
	assert.Equal(s, []string{"b", "c"}, names(s.list(metav1.ListOptions{})))
	assert.NotNil(s, s.must(s.get(held)).GetDeletionTimestamp())
	other.must(other.get(elsewhere))
}
