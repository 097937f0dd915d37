package controller_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

func (s *scene) awaitEvent(name, reason string) {
	s.Helper()
	await(s, "an Event about "+name, true, func() bool {
		return slices.ContainsFunc(s.list(hub, events), func(event unstructured.Unstructured) bool {
			return field(&event, "regarding", "name") == name && field(&event, "reason") == reason
		})
	})
}

func TestFailuresAreExplained(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	p := s.start("-v1")
	s.federate("ConfigMap", "typo", "tmpl: {}, "+everywhere)
	s.federate("ConfigMap", "misplaced", data("a")+everywhere+", overrides: [{clusterName: cluster2, clusterOverrides: [{path: /dta, value: x}]}]")
	s.federate("Secret", "password", "template: {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: hunter2}}, placement: {clusters: [{name: cluster1}]}")

	assert.Contains(t, message(s.awaitStatus(configMaps, "typo", "ComputePlacementFailed")), "tmpl")
	misplaced := s.awaitStatus(configMaps, "misplaced", "CheckClusters cluster1 cluster2=CreationFailed cluster3")
	assert.Regexp(t, `^cluster2: .*unknown field "dta"`, message(misplaced))
	assert.Regexp(t, `misplaced +False +CheckClusters +2/3`, s.kubectl("get", "fcm.types.kubefed.io", "-n", s.namespace))
	s.awaitEvent("misplaced", "CheckClusters")
	assert.Positive(t, p.metric("fedsync_results_total", `cluster="cluster2"`, `action="Failed"`, `reason="UnknownField"`))

	password := s.awaitStatus(secrets, "password", "CheckClusters cluster1=CreationFailed")
	s.awaitEvent("password", "CheckClusters")
	assert.NotContains(t, field(password, "status")+fmt.Sprint(s.list(hub, events))+p.log(), "hunter2")

	// An object that has become invalid keeps its copies, and can still be deleted.
	s.federate("ConfigMap", "misplaced", "tmpl: {}, "+everywhere)
	s.awaitStatus(configMaps, "misplaced", "ComputePlacementFailed")
	s.awaitValue("misplaced", "a", cluster1, cluster3)
	s.remove(hub, federated(configMaps), "misplaced")
	s.awaitGone(hub, federated(configMaps), "misplaced")
	assert.Nil(t, s.get(cluster1, configMaps, "misplaced"))
}

func TestTypeEnabledAtRunTime(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.start()
	s.awaitStatus(namespaces, s.namespace, allWell)

	widget := federate.Type{Group: s.namespace + ".example.test", Version: "v1", Kind: "Widget", Plural: "widgets", Namespaced: true}
	widgets := widget.GroupVersionResource()
	crd := s.parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [
			{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, widget.Group)
	s.applyTo(cluster1, crd...)
	s.applyTo(cluster2, crd...)
	s.applyTo(hub, federate.CRDs(widget)...)
	config := federate.TypeConfigs(s.system, widget)[0]
	config.SetFinalizers([]string{"core.kubefed.io/federated-type-config"})
	s.applyTo(hub, config)
	s.federate("Widget", "dial", "template: {spec: {size: 3}}, "+everywhere)

	// The member without the CRD holds back neither the others nor its own other kinds.
	assert.Contains(t, message(s.awaitStatus(widgets, "dial", "CheckClusters cluster1 cluster2 cluster3=CreationFailed")), "is its CRD installed?")
	assert.Equal(t, "3", field(s.get(cluster1, widgets, "dial"), "spec", "size"))
	s.federate("ConfigMap", "settings", data("a")+everywhere)
	s.awaitValue("settings", "a", members...)
	s.applyTo(cluster3, crd...)
	s.awaitStatus(widgets, "dial", allWell)

	// KubeFed's finalizer does not keep a config from going, and the copies stay.
	s.kubectl("delete", "ftc", "-n", s.system, config.GetName(), "--timeout", patience.String())
	assert.NotNil(t, s.get(cluster3, widgets, "dial"))
}

func TestDriftIsRepaired(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("ConfigMap", "settings", data("a")+everywhere)
	s.start()
	s.awaitStatus(configMaps, "settings", allWell)

	// No timer revisits a converged copy, so only the member's watch can repair these.
	s.patch(cluster1, configMaps, "settings", `{"data":{"value":"drifted"}}`)
	s.remove(cluster2, configMaps, "settings")
	s.patch(cluster3, configMaps, "settings", `{"metadata":{"labels":{"kubefed.io/managed":null}}}`)
	s.awaitValue("settings", "a", members...)
	await(s, "the label", "true", func() string { return s.get(cluster3, configMaps, "settings").GetLabels()["kubefed.io/managed"] })

	// Backoff delays the later repairs, but drops none.
	for range 4 {
		s.patch(cluster1, configMaps, "settings", `{"data":{"value":"drifted"}}`)
		s.awaitValue("settings", "a", cluster1)
	}
}

func TestWritesAreNoMoreThanNeeded(t *testing.T) {
	t.Parallel()
	const count = 20
	s := newScene(t)
	traffic := s.tap()
	// converge runs a controller until it has visited every copy, and returns its writes by server.
	converge := func() map[string]int {
		p := s.start()
		await(s, "every copy to be visited", true, func() bool { return p.metric("fedsync_results_total") >= 3*(count+1) })
		s.awaitStatuses(configMaps, map[string]int{allWell: count})
		s.awaitStatus(namespaces, s.namespace, allWell)
		p.stop()
		_, writes := traffic.Take()
		counts := map[string]int{}
		for _, write := range writes {
			counts[strings.Fields(write)[0]]++
		}
		return counts
	}
	s.federateMany(count, data("a")+everywhere)
	converge()
	assert.Empty(t, converge(), "a restart")

	s.federateMany(count, data("b")+everywhere)
	assert.Equal(t, map[string]int{"hub": 2 * count, "cluster1": count, "cluster2": count, "cluster3": count}, converge(), "a new template")

	s.federateMany(count, data("b")+everywhere+", overrides: [{clusterName: cluster2, clusterOverrides: [{path: /data/value, value: c}]}]")
	assert.Equal(t, map[string]int{"hub": 2 * count, "cluster2": count}, converge(), "an override")
}

func TestObjectsStayWithinTheirIdentity(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	other := &scene{TB: t, namespace: s.namespace + "-other"}
	s.applyTo(cluster1, fleet.Namespace(other.namespace))
	s.start()

	const onOne = "placement: {clusters: [{name: cluster1}]}"
	override := func(patch string) string {
		return data("a") + onOne + ", overrides: [{clusterName: cluster1, clusterOverrides: [" + patch + "]}]"
	}
	const refused = "CheckClusters cluster1=ApplyOverridesFailed"
	for name, c := range map[string]struct{ spec, want string }{
		"template":  {fmt.Sprintf("template: {metadata: {name: victim, namespace: %s}}, %s", other.namespace, onOne), "True cluster1"},
		"group":     {"template: {apiVersion: apps/v1}, " + onOne, "ComputePlacementFailed"},
		"name":      {override("{path: /metadata/name, value: victim}"), refused},
		"namespace": {override("{path: /metadata/namespace, value: " + other.namespace + "}"), refused},
		"metadata":  {override("{path: /metadata, value: {name: victim}}"), refused},
		"kind":      {override("{path: /kind, value: Secret}"), refused},
		"merge":     {override("{op: merge, path: /metadata, value: {namespace: " + other.namespace + "}}"), refused},
	} {
		s.federate("ConfigMap", name, c.spec)
		s.awaitStatus(configMaps, name, c.want)
	}
	renamed := s.object("ConfigMap", "annotation", data("a")+onOne)
	renamed.SetAnnotations(map[string]string{"fedsync.io/name": "victim"})
	s.applyTo(hub, renamed)
	s.awaitStatus(configMaps, "annotation", "ComputePlacementFailed")
	s.federate("Namespace", other.namespace, "template: {metadata: {labels: {taken: over}}}, "+onOne)
	s.awaitStatus(namespaces, other.namespace, "ComputePlacementFailed")

	copies := s.list(cluster1, configMaps)
	require.Len(t, copies, 1)
	assert.Equal(t, "template", copies[0].GetName())
	for _, resource := range []schema.GroupVersionResource{configMaps, secrets} {
		assert.Empty(t, other.list(cluster1, resource))
	}
	assert.Empty(t, s.list(cluster1, secrets))
	assert.NotContains(t, s.get(cluster1, namespaces, other.namespace).GetLabels(), "taken")
}
