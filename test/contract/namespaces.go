package contract

import (
	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

func namespaceNamed(name string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}"
}

func (s *scene) namespaceObject() *unstructured.Unstructured { return s.object(namespaceNamed("$NS")) }

func identity(s *scene) {
	for _, name := range []string{"default", "kube-system", "kube-public", "kube-node-lease"} {
		assert.NotEmpty(s, s.must(s.get(s.object(namespaceNamed(name)))).GetUID(), name)
	}
	for _, name := range []string{"default", "kube-system", "kube-public"} {
		err := s.api(s.namespaceObject()).Delete(s.Context(), name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		assert.True(s, apierrors.IsForbidden(err), "%s: %v", name, err)
	}

	namespace := s.must(s.update(s.namespaceObject()))
	assert.Equal(s, map[string]string{"kubernetes.io/metadata.name": s.namespace}, namespace.GetLabels())
	assert.Equal(s, []any{"kubernetes"}, tree.Get(namespace.Object, "spec", "finalizers"))
	assert.Equal(s, "Active", tree.Get(namespace.Object, "status", "phase"))
}

func missingNamespace(s *scene) {
	s.namespace += "-absent"
	refusal := s.failsWith(metav1.StatusReasonNotFound)(s.tryCreate(configMap("name: a")))
	assert.Equal(s, &metav1.StatusDetails{Kind: "namespaces", Name: s.namespace}, refusal.Details)
	missing := s.failsWith(metav1.StatusReasonNotFound)(s.get(s.object(configMap("name: a"))))
	assert.Equal(s, &metav1.StatusDetails{Kind: "configmaps", Name: "a"}, missing.Details)
	assert.Empty(s, s.list(metav1.ListOptions{}).Items)
}

func terminatingNamespace(s *scene) {
	held := s.create(configMap("name: held, finalizers: [example.com/hold]"))
	s.delete(s.namespaceObject())
	namespace := s.must(s.get(s.namespaceObject()))
	assert.NotNil(s, namespace.GetDeletionTimestamp())
	assert.Equal(s, "Terminating", tree.Get(namespace.Object, "status", "phase"))
	s.delete(namespace)

	s.eventually("creates are refused", func() bool {
		_, err := s.tryCreate(configMap("generateName: late-"))
		return apierrors.IsForbidden(err) && apierrors.HasStatusCause(err, "NamespaceTerminating")
	})
	assert.NotNil(s, s.patch(held, "{data: {a: b}}").Object["data"], "what is there can still change")
}

func namespaceDeletion(s *scene) {
	s.defineWidgets()
	other := s.sibling()
	elsewhere := other.create(configMap("name: a"))
	contents := []*unstructured.Unstructured{s.create(configMap("name: a")), s.create(deployment), s.create(widget)}
	held := s.create(configMap("name: held, finalizers: [example.com/hold]"))
	namespace := s.patch(s.namespaceObject(), "{metadata: {finalizers: [example.com/hold]}}")

	s.delete(namespace)
	for _, obj := range contents {
		s.awaitGone(obj)
	}
	s.awaitTerminating(held)
	awaitsContents := func() bool {
		live, err := s.get(namespace)
		return err != nil || len(tree.List(live.Object, "spec", "finalizers")) > 0
	}
	assert.True(s, awaitsContents())
	s.patch(held, "{metadata: {finalizers: null}}")
	s.eventually("the Namespace waits only for its own finalizer", func() bool { return !awaitsContents() })
	s.patch(namespace, "{metadata: {finalizers: null}}")
	s.awaitGone(namespace)

	other.must(other.get(elsewhere))
	other.delete(other.namespaceObject())
	other.awaitGone(other.namespaceObject())
}
