package propagate_test

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

func existing(metadata string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: shop, " + metadata + "}, data: {a: local}}"
}

const tied = "annotations: {fedsync.io/object: ConfigMap/shop/it}, "

func TestOwnership(t *testing.T) {
	const refused, adopted, ignored = "Failed/NotOwned", "Updated/Adopted", "Skipped/Ignored"
	policies := []propagate.Options{{}, {Adopt: propagate.AdoptUnowned}, {Adopt: propagate.AdoptAny}, {KubeFed: true}}
	for metadata, want := range map[string][]string{
		"":                                    {refused, adopted, adopted, refused},
		"labels: {fedsync.io/owner: fedsync}": {refused, adopted, adopted, refused},
		tied + "labels: {fedsync.io/owner: fedsync}":                            {"Updated", "Updated", "Updated", "Updated"},
		tied + "labels: {fedsync.io/owner: rival, kubefed.io/managed: 'true'}":  {refused, refused, adopted, refused},
		tied + "labels: {fedsync.io/owner: fedsync, fedsync.io/set: other}":     {refused, refused, adopted, refused},
		"ownerReferences: [{kind: Operator, name: x, controller: true}]":        {refused, refused, adopted, refused},
		"labels: {kubefed.io/managed: 'true'}":                                  {refused, refused, adopted, adopted},
		"labels: {kubefed.io/managed: 'false'}":                                 {ignored, ignored, ignored, ignored},
		"annotations: {fedsync.io/ignore: 'true'}":                              {ignored, ignored, ignored, ignored},
		tied + "labels: {fedsync.io/owner: fedsync, fedsync.io/ignore: 'true'}": {ignored, ignored, ignored, ignored},
	} {
		for i, opts := range policies {
			f := newFakes(t, opts)
			f.put(configMaps, existing(metadata))
			call := propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "mine"}
			assert.Equal(t, []string{"eu " + want[i]}, f.sync(federatedConfigMap(everywhere), call), "%s %+v", metadata, opts)
			f.sync(federatedConfigMap(nowhere), call)
			if want[i] == refused || want[i] == ignored {
				assert.Empty(t, writes(f.eu))
			} else {
				assert.Equal(t, []string{"update configmaps", "delete configmaps"}, writes(f.eu))
			}
		}
	}
}

func TestNamespaceOutlivesContentsThatAreSpared(t *testing.T) {
	manifest := "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n" + federatedConfigMap(everywhere)
	for _, spared := range []string{"", tied + "labels: {fedsync.io/owner: fedsync, fedsync.io/ignore: 'true'}"} {
		f := newFakes(t, propagate.Options{})
		f.put(configMaps, existing(spared))
		f.sync(manifest, propagate.SyncOptions{})
		report, err := f.Delete(t.Context(), fixture.Resources(t, manifest), propagate.DeleteOptions{})
		require.NoError(t, err)
		assert.Equal(t, "eu Released", summary(report)[0])
		assert.Equal(t, "us Deleted", summary(report)[2])
	}

	f := newFakes(t, propagate.Options{})
	opts := propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "s", Prune: true, DeleteNamespacesAndCRDs: true}
	f.sync(manifest, opts)
	assert.Equal(t, []string{"eu Unchanged", "eu Released/Pruned"}, f.sync(federatedConfigMap(everywhere), opts))
}

func TestRecordsGoWithTheLastCopy(t *testing.T) {
	tracker := version.NewMemory()
	f := newFakes(t, propagate.Options{Tracker: tracker})
	count := func() int {
		records, err := tracker.List(t.Context(), version.ListOptions{})
		require.NoError(t, err)
		return len(records)
	}
	manifest := federatedConfigMap(nowhere) + fixture.ConfigMaps(2, "x")
	_, err := f.Plan(t.Context(), fixture.Resources(t, manifest), propagate.PlanOptions{})
	require.NoError(t, err)
	assert.Zero(t, count())
	f.sync(manifest, propagate.SyncOptions{Set: "s"})
	assert.Equal(t, 3, count())
	_, err = f.Delete(t.Context(), fixture.Resources(t, federatedConfigMap(nowhere)), propagate.DeleteOptions{Set: "s", Prune: true})
	require.NoError(t, err)
	assert.Zero(t, count())
}

func TestPruningWithoutTheTrackerIsIncomplete(t *testing.T) {
	f := newFakes(t, propagate.Options{Tracker: &faultyTracker{down: true}})
	report, err := f.Delete(t.Context(), nil, propagate.DeleteOptions{Set: "s", Prune: true})
	require.ErrorIs(t, err, errHubDown)
	assert.False(t, report.Done())
	assert.Positive(t, report.RetryAfter())
}

func TestPruneTypesOfOneCluster(t *testing.T) {
	client := fakecluster.New(fakecluster.Options{}).Client()
	prune := func(manifest string, types []federate.Type, err error) []string {
		d, newErr := propagate.New([]propagate.Cluster{{Name: "eu", Client: client, PruneTypes: func(context.Context) ([]federate.Type, error) { return types, err }}}, propagate.Options{})
		require.NoError(t, newErr)
		report, _ := d.Sync(t.Context(), fixture.Resources(t, manifest), propagate.SyncOptions{Set: "s", Prune: true, AllowEmpty: true})
		return summary(report)
	}
	assert.Equal(t, []string{"eu Created", "eu Failed/RequestFailed"}, prune(fixture.ConfigMaps(1, "x"), nil, errNoReply))
	assert.Equal(t, []string{"eu Deleted/Pruned"}, prune("", federate.DefaultTypes(), nil))
}

// The files in testdata/format1 are copies as the first release marks them.
// They never change: every later release must own them, and find them current.
func TestMarkersFormat1(t *testing.T) {
	read := func(name string) string {
		content, err := os.ReadFile("testdata/format1/" + name)
		require.NoError(t, err)
		return string(content)
	}
	resources, copies := fixture.Resources(t, read("input.yaml")), fixture.Objects(t, read("copies.yaml"))
	opts := propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "web"}
	writer := newFakes(t, propagate.Options{Owner: "shop", Adopt: propagate.AdoptUnowned})
	writer.put(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, "{apiVersion: v1, kind: Namespace, metadata: {name: shop, uid: abc}}")
	report, err := writer.Sync(t.Context(), resources, opts)
	require.NoError(t, err)

	reader := newFakes(t, propagate.Options{Owner: "shop"})
	for i, resource := range resources {
		// Later releases add to the note, which the first one tolerates.
		marker.ClearLastWrite(report.Results[i].Object.Object)
		if resource.Ref().Kind == "Namespace" {
			copies[i].SetUID("abc")
		}
		assert.Equal(t, copies[i], report.Results[i].Object)
		_, err := reader.eu.Resource(resource.Type().GroupVersionResource()).Namespace(resource.Ref().Namespace).Create(t.Context(), copies[i], metav1.CreateOptions{})
		require.NoError(t, err)
	}
	assert.Equal(t, []string{"eu Unchanged", "eu Unchanged", "eu Unchanged", "eu Unchanged"}, reader.sync(read("input.yaml"), opts))
	report, err = reader.Delete(t.Context(), resources, propagate.DeleteOptions{Clusters: opts.Clusters, Set: opts.Set})
	require.NoError(t, err)
	assert.Equal(t, []string{"eu Released", "eu Deleted", "eu Deleted", "eu Deleted"}, summary(report))

	// If a release hashed the same template differently, it would run the Job again.
	tracker := version.NewMemory()
	ran := version.Entry{Owner: "shop", Set: "web", DesiredHash: "45ca175a25efb3f88e34c37429584141"}
	require.NoError(t, tracker.Update(t.Context(), version.Change{Key: version.Key(resources[3].Ref()), Set: map[string]version.Entry{"eu": ran}}))
	assert.Equal(t, "eu Skipped/Expired", newFakes(t, propagate.Options{Owner: "shop", Tracker: tracker}).sync(read("input.yaml"), opts)[3])
}
