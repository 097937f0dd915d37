package records_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/version"
)

// kubeFedStatus is the status schema of KubeFed's records.
const kubeFedStatus = `{type: object, required: [overridesVersion, templateVersion], properties: {
	templateVersion: {type: string}, overridesVersion: {type: string},
	clusterVersions: {type: array, items: {type: object, required: [clusterName, version],
		properties: {clusterName: {type: string}, version: {type: string}}}}}}`

// crdsWithStatus returns the group's CRDs with another schema for status.
func (g recordGroup) crdsWithStatus(t *testing.T, statusSchema string) []*unstructured.Unstructured {
	crds := g.crds()
	for _, crd := range crds {
		served := tree.Maps(crd.Object, "spec", "versions")[0]
		delete(served, "additionalPrinterColumns")
		tree.Set(served, parse(t, "{kind: Schema, status: "+statusSchema+"}").Object["status"], "schema", "openAPIV3Schema", "properties", "status")
	}
	return crds
}

func TestMissingCRDs(t *testing.T) {
	t.Parallel()
	store, key := groupFor(t).store(t, hub, ""), configMap("a")
	_, getErr := store.Get(t.Context(), key)
	_, listErr := store.List(t.Context(), version.ListOptions{})
	for _, err := range []error{getErr, listErr, store.Update(t.Context(), setting(key, "eu", "a")), store.Delete(t.Context(), key)} {
		assert.ErrorIs(t, err, version.ErrCRDs)
		assert.ErrorContains(t, err, "`fedctl crds` or version.CRDs")
	}
}

func TestCRDsWithoutStatusSubresource(t *testing.T) {
	t.Parallel()
	group := groupFor(t)
	crds := group.crds()
	delete(tree.Maps(crds[0].Object, "spec", "versions")[0], "subresources")
	group.install(t, crds)
	assert.ErrorIs(t, group.store(t, hub, "").Update(t.Context(), setting(configMap("a"), "eu", "a")), version.ErrCRDs)
}

func TestOlderGroupAndBareResourceVersions(t *testing.T) {
	t.Parallel()
	group, key := groupFor(t)+".federation.k8s.io", configMap("a")
	group.install(t, group.crds())
	group.plantStatus(t, "a", `{templateVersion: "12", overridesVersion: "", clusterVersions: [{clusterName: eu, version: "345"}]}`)
	store := group.store(t, hub, "")
	want := version.Record{Key: key, Source: version.Source{TemplateVersion: "12"}, Clusters: map[string]version.Entry{"eu": {Version: "345"}}}
	assert.Equal(t, []version.Record{want}, list(t, store))

	require.NoError(t, store.Update(t.Context(), setting(key, "us", "a")))
	want.Clusters["us"] = setting(key, "us", "a").Set["us"]
	assert.Equal(t, want, get(t, store, key))
}

func TestTakeoverFromKubeFed(t *testing.T) {
	t.Parallel()
	group := groupFor(t)
	group.install(t, group.crdsWithStatus(t, kubeFedStatus))
	text, err := os.ReadFile("../../fixture/kubefed/hub.yaml")
	require.NoError(t, err)
	recorded := map[string]map[string]any{}
	for _, item := range tree.Maps(parse(t, string(text)).Object, "items") {
		if obj := (&unstructured.Unstructured{Object: item}); strings.HasSuffix(obj.GetKind(), "PropagatedVersion") {
			group.plant(t, obj)
			recorded[obj.GetName()] = item
		}
	}
	nameOf := func(key version.Key) string { return strings.ToLower(key.Kind) + "-" + key.Name }

	var traffic fleet.Traffic
	store := group.store(t, traffic.Watch(hub), "")
	records := list(t, store)
	require.Len(t, records, 9)
	for _, record := range records {
		obj := &unstructured.Unstructured{Object: recorded[nameOf(record.Key)]}
		assert.Equal(t, version.Source{
			TemplateVersion:  tree.String(obj.Object, "status", "templateVersion"),
			OverridesVersion: tree.String(obj.Object, "status", "overridesVersion"),
			Object:           obj.GetOwnerReferences()[0],
			Namespace:        obj.GetNamespace(),
		}, record.Source)
		entries := tree.Maps(obj.Object, "status", "clusterVersions")
		assert.Len(t, record.Clusters, len(entries))
		for _, entry := range entries {
			assert.Equal(t, version.Entry{Version: tree.String(entry, "version")}, record.Clusters[tree.String(entry, "clusterName")])
		}
		assert.Equal(t, record, get(t, store, record.Key))
	}

	probe := setting(configMap("probe"), "eu", "a")
	for range 2 {
		require.ErrorIs(t, store.Update(t.Context(), probe), version.ErrCRDs)
	}
	group.install(t, group.crds())
	eventually(t, func() error { return store.Update(t.Context(), probe) })
	eventually(t, func() error {
		return store.Update(t.Context(), setting(version.Key{Kind: "Node", Name: "probe"}, "eu", "a"))
	})

	for _, record := range records {
		change := setting(record.Key, "new", "a")
		change.Source = &record.Source
		traffic.Take()
		require.NoError(t, store.Update(t.Context(), change))
		_, writes := traffic.Take()
		assert.Len(t, writes, 1)

		upgraded := get(t, store, record.Key)
		assert.Equal(t, record.Source, upgraded.Source)
		assert.Len(t, upgraded.Clusters, len(record.Clusters)+1)
		obj, err := group.objects(record.Source.Namespace).Get(t.Context(), nameOf(record.Key), metav1.GetOptions{})
		require.NoError(t, err)
		assert.EqualValues(t, 1, tree.Get(obj.Object, "status", "formatVersion"))
		assert.Equal(t, record.Key.Kind, tree.String(obj.Object, "status", "target", "kind"))
	}
}

func TestGarbledRecordsAreMended(t *testing.T) {
	t.Parallel()
	group := groupFor(t)
	// The shipped CRDs would refuse most of these.
	group.install(t, group.crdsWithStatus(t, "{type: object, x-kubernetes-preserve-unknown-fields: true}"))
	store := group.store(t, hub, "")
	group.plantStatus(t, "bare", "null")
	group.plantStatus(t, "stranger", "{target: {kind: Pod, name: b}, clusterVersions: [{clusterName: us}]}")
	group.plantStatus(t, "unreadable", "{clusterVersions: text}")
	group.plantStatus(t, "mistyped", "{templateVersion: 1, clusterVersions: [7, {clusterName: eu, version: 1, state: []}]}")

	assert.Zero(t, get(t, store, configMap("bare")))
	assert.Zero(t, get(t, store, configMap("stranger")))
	_, err := store.Get(t.Context(), configMap("unreadable"))
	assert.ErrorContains(t, err, "unreadable, until the next update")
	assert.Equal(t, []version.Record{{Key: configMap("mistyped"), Clusters: map[string]version.Entry{"eu": {}}}}, list(t, store))

	group.install(t, group.crds())
	for _, name := range []string{"bare", "stranger", "unreadable", "mistyped"} {
		change := setting(configMap(name), "eu", "a")
		require.NoError(t, store.Update(t.Context(), change))
		assert.Equal(t, version.Record{Key: change.Key, Clusters: change.Set}, get(t, store, change.Key))
	}
}

func TestNewerFormatSurvivesTheShippedCRDs(t *testing.T) {
	t.Parallel()
	group := installedGroup(t)
	group.plantStatus(t, "a", `{formatVersion: 2, later: a, templateVersion: t, overridesVersion: o, clusterVersions: [{clusterName: eu, version: v, later: b}]}`)
	require.NoError(t, group.store(t, hub, "").Update(t.Context(), setting(configMap("a"), "us", "a")))
	obj, err := group.objects("shop").Get(t.Context(), "configmap-a", metav1.GetOptions{})
	require.NoError(t, err)
	status := tree.Map(obj.Object, "status")
	assert.EqualValues(t, 2, status["formatVersion"])
	assert.Equal(t, "a", status["later"])
	assert.Equal(t, "b", tree.Maps(status, "clusterVersions")[0]["later"])
}
