package contract

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

// defineWidgets creates their CRD, and waits until it is established.
func (s *scene) defineWidgets() *unstructured.Unstructured {
	s.Helper()
	crd := s.create(widgets)
	s.awaitCondition(crd, "Established", "True")
	s.eventually("the kind is served", func() bool {
		_, err := s.get(s.object(widget))
		return !isNotServed(err)
	})
	return crd
}

func (s *scene) awaitCondition(crd *unstructured.Unstructured, name, status string) {
	s.Helper()
	s.eventually(name+" is "+status, func() bool {
		live, err := s.get(crd)
		return err == nil && tree.Find(tree.Maps(live.Object, "status", "conditions"), "type", name)["status"] == status
	})
}

func (s *scene) awaitNotServed(obj *unstructured.Unstructured) {
	s.Helper()
	s.eventually(obj.GetAPIVersion()+" is not served", func() bool {
		_, err := s.get(obj)
		return isNotServed(err)
	})
}

func atV2(manifest string) string { return strings.Replace(manifest, "/v1", "/v2", 1) }

func customResources(s *scene) {
	_, err := s.tryCreate(widget)
	assert.True(s, isNotServed(err), "before its CRD: %v", err)
	crd := s.defineWidgets()
	assert.EqualValues(s, 1, crd.GetGeneration())
	assert.Empty(s, tree.List(crd.Object, "status", "conditions"), "the reply to the create is not yet established")
	s.awaitCondition(crd, "NamesAccepted", "True")

	obj := s.create(widget)
	assert.EqualValues(s, 1, s.patch(obj, "{metadata: {annotations: {a: b}}}").GetGeneration())
	assert.EqualValues(s, 2, s.patch(obj, "{spec: {size: 2}}").GetGeneration())
	withStatus := s.patch(obj, "{status: {size: 2}}")
	assert.EqualValues(s, 2, tree.Get(withStatus.Object, "status", "size"))
	assert.EqualValues(s, 3, withStatus.GetGeneration(), "without a subresource, the status is a field like any other")
	s.failsWith(metav1.StatusReasonNotFound)(s.tryPatch(obj, "{}", "status"))
}

func customStatus(s *scene) {
	s.defineWidgets()
	checkStatusSubresource(s, s.object(atV2(widget)))
}

func customVersions(s *scene) {
	crd := s.defineWidgets()
	v1 := s.create(widget)
	v2 := s.must(s.get(s.object(atV2(widget))))
	assert.Equal(s, v1.GetUID(), v2.GetUID())
	assert.Equal(s, s.namespace+".example.com/v2", v2.GetAPIVersion())
	assert.Equal(s, v1.Object["spec"], v2.Object["spec"])

	assert.EqualValues(s, 2, s.patch(crd, "[{op: replace, path: /spec/versions/1/served, value: false}]").GetGeneration())
	s.awaitNotServed(v2)
	s.must(s.get(v1))
}

func invalidCRDs(s *scene) {
	invalid := s.failsWith(metav1.StatusReasonInvalid)
	for right, wrong := range map[string]string{
		"name: widgets.": "name: other.", ".example.com": "", "scope: Namespaced": "scope: Wide",
		"storage: false": "storage: true", "kind: Widget, ": "", "name: v2, ": "",
	} {
		invalid(s.tryCreate(strings.ReplaceAll(widgets, right, wrong)))
	}
	crd := s.defineWidgets()
	invalid(s.tryPatch(crd, "{spec: {scope: Cluster}}"))
	invalid(s.tryPatch(crd, "{spec: {names: {kind: Other}}}"))
}

func clashingCRDs(s *scene) {
	first := s.defineWidgets()
	second := s.create(strings.ReplaceAll(widgets, "widgets", "gadgets"))
	s.awaitCondition(second, "NamesAccepted", "False")
	s.awaitCondition(second, "Established", "False")
	s.awaitNotServed(s.object(strings.ReplaceAll(widget, "Widget", "Gadget")))
	s.delete(first)
	s.awaitCondition(second, "Established", "True")
}

func crdDeletion(s *scene) {
	crd := s.defineWidgets()
	plain := s.create(widget)
	held := s.create(strings.Replace(widget, "name: one", "name: held, finalizers: [example.com/hold]", 1))
	s.delete(crd)
	s.awaitGone(plain)
	s.awaitTerminating(held)
	s.awaitTerminating(crd)
	s.eventually("creates are refused", func() bool {
		_, err := s.api(plain).Create(s.Context(), s.object(widget), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return apierrors.IsForbidden(err)
	})

	events := s.watch(s.api(held), metav1.ListOptions{ResourceVersion: s.patch(held, "{spec: {size: 2}}").GetResourceVersion()})
	s.patch(held, "{metadata: {finalizers: null}}")
	events.expect("DELETED held")
	s.awaitGone(crd)
	s.awaitNotServed(plain)
	events.expectEnd()

	s.defineWidgets()
	list, err := s.api(plain).List(s.Context(), metav1.ListOptions{})
	require.NoError(s, err)
	assert.Empty(s, list.Items)
}
