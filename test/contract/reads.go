package contract

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

func (s *scene) list(opts metav1.ListOptions) *unstructured.UnstructuredList {
	s.Helper()
	list, err := s.configMaps().List(s.Context(), opts)
	require.NoError(s, err)
	return list
}

func names(list *unstructured.UnstructuredList) []string {
	var all []string
	for _, item := range list.Items {
		all = append(all, item.GetName())
	}
	return all
}

func selectors(s *scene) {
	s.sibling().create(configMap("name: a, labels: {tier: web, contract: " + s.namespace + "}"))
	s.create(configMap("name: b, labels: {tier: db}"))
	s.create(configMap("name: ab"))
	s.create(configMap("name: a, labels: {tier: web, contract: $NS}"))
	assert.Equal(s, "ConfigMapList", s.list(metav1.ListOptions{}).GetKind())
	for selector, want := range map[string][]string{"": {"a", "ab", "b"}, "tier": {"a", "b"}, "tier!=web": {"ab", "b"}, "tier in (db)": {"b"}, "none": nil} {
		assert.Equal(s, want, names(s.list(metav1.ListOptions{LabelSelector: selector})), selector)
	}
	for selector, want := range map[string][]string{"metadata.name=a": {"a"}, "metadata.name!=a": {"ab", "b"}, "metadata.namespace=default": nil} {
		assert.Equal(s, want, names(s.list(metav1.ListOptions{FieldSelector: selector})), selector)
	}
	for selector, want := range map[string]int{"metadata.name=a": 2, "metadata.namespace=" + s.namespace: 1} {
		list, err := s.client.Resource(configMaps).List(s.Context(), metav1.ListOptions{LabelSelector: "contract=" + s.namespace, FieldSelector: selector})
		require.NoError(s, err)
		assert.Len(s, list.Items, want, "in all namespaces, %s", selector)
	}
	for _, malformed := range []metav1.ListOptions{{LabelSelector: "a b"}, {FieldSelector: "a"}, {Continue: "junk"}} {
		_, err := s.configMaps().List(s.Context(), malformed)
		assert.True(s, apierrors.IsBadRequest(err), "%v: %v", malformed, err)
	}
}

func pages(s *scene) {
	for _, name := range []string{"e", "d", "b", "a", "f"} {
		s.create(configMap("labels: {paged: x}, name: " + name))
	}
	s.create(configMap("name: c"))
	opts := metav1.ListOptions{LabelSelector: "paged", Limit: 2}
	first := s.list(opts)
	assert.Equal(s, []string{"a", "b"}, names(first))

	// Later pages show the state of the first.
	s.delete(s.object(configMap("name: d")))
	s.create(configMap("labels: {paged: x}, name: g"))
	opts.Continue = first.GetContinue()
	second := s.list(opts)
	assert.Equal(s, []string{"d", "e"}, names(second))
	assert.Equal(s, first.GetResourceVersion(), second.GetResourceVersion())
	assert.Equal(s, names(second), names(s.list(opts)), "a token works again")
	opts.Continue = second.GetContinue()
	last := s.list(opts)
	assert.Equal(s, []string{"f"}, names(last))
	assert.Empty(s, last.GetContinue())
}

func listVersions(s *scene) {
	earlier := s.create(configMap("name: a")).GetResourceVersion()
	later := s.create(configMap("name: b")).GetResourceVersion()
	assert.Equal(s, []string{"a"}, names(s.list(metav1.ListOptions{ResourceVersion: earlier, ResourceVersionMatch: metav1.ResourceVersionMatchExact})))
	assert.Equal(s, []string{"a", "b"}, names(s.list(metav1.ListOptions{ResourceVersion: later})))
}

// stream reads a watch.
type stream struct {
	*scene
	watch.Interface
}

func (s *scene) watch(api dynamic.ResourceInterface, opts metav1.ListOptions) stream {
	s.Helper()
	events, err := api.Watch(s.Context(), opts)
	require.NoError(s, err)
	s.Cleanup(events.Stop)
	return stream{s, events}
}

func (s stream) next() (_ watch.Event, open bool) {
	s.Helper()
	select {
	case event, open := <-s.ResultChan():
		return event, open
	case <-time.After(patience):
		require.FailNow(s, "the watch is silent")
		return watch.Event{}, false
	}
}

// expect returns the object of the next event, which must be like "ADDED name".
func (s stream) expect(want string) *unstructured.Unstructured {
	s.Helper()
	event, _ := s.next()
	obj, isObject := event.Object.(*unstructured.Unstructured)
	require.True(s, isObject, "want %s, got %v", want, event)
	require.Equal(s, want, fmt.Sprint(event.Type, " ", obj.GetName()))
	return obj
}

func (s stream) expectEnd() {
	s.Helper()
	event, open := s.next()
	assert.False(s, open, "want the end, got %v", event)
}

func watchFromTheStart(s *scene) {
	other := s.sibling()
	current := s.patch(s.create(configMap("name: a")), "{data: {a: b}}")
	// A real server starts the watch from its cache. This list waits until that has caught up.
	s.list(metav1.ListOptions{ResourceVersion: current.GetResourceVersion()})
	events := s.watch(s.configMaps(), metav1.ListOptions{ResourceVersion: "0"})
	assert.Equal(s, current, events.expect("ADDED a"))

	other.create(configMap("name: elsewhere"))
	s.must(s.update(current))
	assert.Equal(s, s.create(configMap("name: b")), events.expect("ADDED b"))
}

func watchResumes(s *scene) {
	obj := s.create(configMap("name: a"))
	since := s.list(metav1.ListOptions{}).GetResourceVersion()
	first := s.patch(obj, "{data: {a: '1'}}")
	second := s.patch(obj, "{metadata: {finalizers: [example.com/hold]}}")
	s.delete(obj)
	s.patch(obj, "{metadata: {finalizers: null}}")

	events := s.watch(s.configMaps(), metav1.ListOptions{ResourceVersion: since})
	assert.Equal(s, first, events.expect("MODIFIED a"))
	assert.Equal(s, second, events.expect("MODIFIED a"))
	assert.NotNil(s, events.expect("MODIFIED a").GetDeletionTimestamp())
	deleted := events.expect("DELETED a")

	s.create(configMap("name: b"))
	s.watch(s.configMaps(), metav1.ListOptions{ResourceVersion: deleted.GetResourceVersion()}).expect("ADDED b")
}

func watchWithSelector(s *scene) {
	since := s.list(metav1.ListOptions{}).GetResourceVersion()
	labelled := s.watch(s.configMaps(), metav1.ListOptions{LabelSelector: "watched", ResourceVersion: since})
	named := s.watch(s.configMaps(), metav1.ListOptions{FieldSelector: "metadata.name=b", ResourceVersion: since})
	obj := s.create(configMap("name: a"))
	s.patch(obj, "{metadata: {labels: {watched: one}}}")
	labelled.expect("ADDED a")
	s.patch(obj, "{metadata: {labels: {watched: two}}}")
	labelled.expect("MODIFIED a")
	unlabelled := s.patch(obj, "{metadata: {labels: null}}")
	left := labelled.expect("DELETED a")
	assert.Equal(s, map[string]string{"watched": "two"}, left.GetLabels())
	assert.Equal(s, unlabelled.GetResourceVersion(), left.GetResourceVersion())

	s.delete(obj)
	s.create(configMap("name: b, labels: {watched: one}"))
	labelled.expect("ADDED b")
	named.expect("ADDED b")
}

func watchExpires(s *scene) {
	// A real server has no history of a kind from before its CRD.
	s.defineWidgets()
	api := s.api(s.create(widget))
	events := s.watch(api, metav1.ListOptions{ResourceVersion: "1"})
	event, _ := events.next()
	require.Equal(s, watch.Error, event.Type)
	assert.True(s, apierrors.IsResourceExpired(apierrors.FromObject(event.Object)), event.Object)
	events.expectEnd()
}

func watchTimesOut(s *scene) {
	second := int64(1)
	since := s.create(configMap("name: a")).GetResourceVersion()
	s.watch(s.configMaps(), metav1.ListOptions{ResourceVersion: since, TimeoutSeconds: &second}).expectEnd()
}
