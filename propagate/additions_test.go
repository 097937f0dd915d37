package propagate_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

var namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}

// readAddition returns a file of what was added to format 1 after the first release. Clusters
// hold such markers, so the files never change.
func readAddition(t *testing.T, name string) string {
	content, err := os.ReadFile("testdata/format1-additions/" + name)
	require.NoError(t, err)
	return string(content)
}

func TestAddedMarkersAndStateKeys(t *testing.T) {
	resources, copies := fixture.Resources(t, readAddition(t, "input.yaml")), fixture.Objects(t, readAddition(t, "copies.yaml"))
	// The Job's TTL is extended because a later wave depends on it.
	opts := propagate.SyncOptions{Clusters: onlyEU.Clusters, Waves: []labels.Selector{labels.Set{"tier": "canary"}.AsSelector()}}
	tracker := version.NewMemory()
	writer := newFakes(t, propagate.Options{Owner: "shop", KubeFed: true, Tracker: tracker})
	writer.put(namespaces, "{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, uid: the-cluster}}")
	writer.put(schema.GroupVersionResource{Version: "v1", Resource: "services"}, `{apiVersion: v1, kind: Service,
		metadata: {name: web, namespace: shop, labels: {kubefed.io/managed: "true"}}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30001}]}}`)
	report, err := writer.Sync(t.Context(), resources, opts)
	require.NoError(t, err)
	require.Len(t, copies, len(resources))

	reader := newFakes(t, propagate.Options{Owner: "shop", KubeFed: true})
	for i, resource := range resources {
		// Later releases add the template's keys to the note.
		note := marker.DeclaredOn(report.Results[i].Object.Object)
		note.Keys = nil
		note.WriteTo(report.Results[i].Object.Object)
		assert.Equal(t, copies[i], report.Results[i].Object)
		_, err := reader.eu.Resource(resource.Type().GroupVersionResource()).Namespace(resource.Ref().Namespace).Create(t.Context(), copies[i], metav1.CreateOptions{})
		require.NoError(t, err)
	}
	reader.eu.ClearActions()
	_, err = reader.Sync(t.Context(), resources, opts)
	require.NoError(t, err)
	assert.Empty(t, writes(reader.eu))

	var state map[string]string
	require.NoError(t, yaml.UnmarshalStrict([]byte(readAddition(t, "job-state.yaml")), &state))
	record, err := tracker.Get(t.Context(), version.Key{Group: "batch", Kind: "Job", Namespace: "shop", Name: "once"})
	require.NoError(t, err)
	assert.Equal(t, state, record.Clusters["eu"].State)
}

func TestTheMarkerOfAReleasedCopy(t *testing.T) {
	namespace := func(placement string) string {
		return "{apiVersion: types.kubefed.io/v1beta1, kind: FederatedNamespace, metadata: {name: shop, namespace: shop}, spec: {" +
			placement + "template: {metadata: {labels: {team: web}}}}}"
	}
	writer := newFakes(t, propagate.Options{Owner: "shop"})
	writer.sync(namespace(everywhere), onlyEU)
	require.Equal(t, []string{"eu Released/Deselected"}, writer.sync(namespace(nowhere), onlyEU))
	released, err := writer.eu.Resource(namespaces).Get(t.Context(), "shop", metav1.GetOptions{})
	require.NoError(t, err)
	golden := fixture.Object(t, readAddition(t, "released.yaml"))
	assert.Subset(t, released.GetAnnotations(), golden.GetAnnotations())
	assert.Equal(t, "created", released.GetAnnotations()["fedsync.io/origin"])

	reader := newFakes(t, propagate.Options{Owner: "shop"})
	reader.put(namespaces, readAddition(t, "released.yaml"))
	assert.Equal(t, []string{"eu Updated/Adopted"}, reader.sync(strings.Replace(namespace(everywhere), "web", "db", 1), onlyEU))
}

func TestTheMarkersOfKeysAndOrigins(t *testing.T) {
	read := func(name string) string {
		content, err := os.ReadFile("testdata/format1-origins/" + name)
		require.NoError(t, err)
		return string(content)
	}
	services := schema.GroupVersionResource{Version: "v1", Resource: "services"}
	opts := propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "web"}
	f := newFakes(t, propagate.Options{Owner: "shop"})
	f.put(services, read("service.yaml"))
	f.put(namespaces, read("released.yaml"))

	report, err := f.Sync(t.Context(), fixture.Resources(t, strings.Replace(read("input.yaml"), "port: 80", "port: 81", 1)), opts)
	require.NoError(t, err)
	updated := report.Results[0].Object.Object
	golden := marker.DeclaredOn(fixture.Object(t, read("service.yaml")).Object)
	assert.Equal(t, map[string]any{"app": "web", "role": "leader"}, tree.Get(updated, "spec", "selector"))
	assert.Equal(t, golden.Keys, marker.DeclaredOn(updated).Keys)
	assert.Equal(t, golden.Kept, marker.DeclaredOn(updated).Kept)

	namespace := fixture.Resources(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	report, err = f.Delete(t.Context(), namespace, propagate.DeleteOptions{Clusters: onlyEU.Clusters, Set: "web", DeleteData: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"eu Deleted"}, summary(report))
}
