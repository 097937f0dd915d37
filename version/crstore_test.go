package version_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/fedsync/fedsync/version"
)

// hubWithStatus returns a hub that holds one PropagatedVersion in "shop".
func hubWithStatus(t *testing.T, name, status string) *dynamicfake.FakeDynamicClient {
	t.Helper()
	obj := &unstructured.Unstructured{}
	text := "{apiVersion: core.kubefed.io/v1alpha1, kind: PropagatedVersion, metadata: {namespace: shop, name: " + name + "}, status: " + status + "}"
	require.NoError(t, yaml.Unmarshal([]byte(text), obj))
	return listableHub(obj)
}

func storedStatus(t *testing.T, hub *dynamicfake.FakeDynamicClient, name string) string {
	t.Helper()
	obj, err := hub.Resource(namespacedRecords).Namespace("shop").Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	text, err := yaml.Marshal(obj.Object["status"])
	require.NoError(t, err)
	return string(text)
}

func takeVerbs(hub *dynamicfake.FakeDynamicClient) []string {
	var verbs []string
	for _, action := range hub.Actions() {
		verbs = append(verbs, action.GetVerb()+action.GetSubresource())
	}
	hub.ClearActions()
	return verbs
}

func TestNewCRStoreRefusesBadOptions(t *testing.T) {
	_, err := version.NewCRStore(nil, version.CROptions{})
	assert.ErrorContains(t, err, "needs a client")
	_, err = version.NewCRStore(listableHub(), version.CROptions{Group: "nodot"})
	assert.ErrorContains(t, err, `invalid group "nodot"`)
	_, err = version.NewCRStore(listableHub(), version.CROptions{Namespace: "a/b"})
	assert.ErrorContains(t, err, `invalid namespace "a/b"`)
}

func TestCRStoreNeedsNoListKindsOnTheFake(t *testing.T) {
	hub := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
	store, key := storeOn(t, hub, ""), configMap("a")
	assert.Empty(t, takeVerbs(hub))
	setVersion(t, store, key, "eu", "rv:1")
	assert.Equal(t, []string{"get", "create", "updatestatus"}, takeVerbs(hub))
	setVersion(t, store, key, "eu", "rv:2")
	assert.Equal(t, []string{"get", "updatestatus"}, takeVerbs(hub))
	assert.Equal(t, "rv:2", getRecord(t, store, key).Clusters["eu"].Version)
	require.NoError(t, store.Delete(t.Context(), key))
	assert.Equal(t, []string{"get", "delete"}, takeVerbs(hub))
}

func TestEveryKeyGetsAValidRecordOfItsOwn(t *testing.T) {
	ctx := t.Context()
	keys := rapid.Custom(func(t *rapid.T) version.Key {
		return version.Key{
			Group:     rapid.SampledFrom([]string{"", "apps"}).Draw(t, "group"),
			Kind:      rapid.SampledFrom([]string{"Service", "SERVICE", "Service-a", "Node", "Namespace", "-"}).Draw(t, "kind"),
			Namespace: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "namespace"),
			Name:      rapid.OneOf(rapid.StringMatching(`[abA.:-]{1,3}`), rapid.StringN(1, 300, -1)).Draw(t, "name"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		hub := listableHub()
		store, err := version.NewCRStore(hub, version.CROptions{Namespace: rapid.SampledFrom([]string{"", "a"}).Draw(t, "shared")})
		require.NoError(t, err)
		distinct := rapid.SliceOfDistinct(keys, rapid.ID).Draw(t, "keys")
		for _, key := range distinct {
			require.NoError(t, store.Update(ctx, version.Change{Key: key, Source: &version.Source{}}))
		}
		records, err := store.List(ctx, version.ListOptions{})
		require.NoError(t, err)
		require.Len(t, records, len(distinct))
		for _, action := range hub.Actions() {
			if get, ok := action.(clienttesting.GetAction); ok {
				require.Empty(t, validation.IsDNS1123Subdomain(get.GetName()))
			}
		}
	})
}

func TestOwnerIsStoredOnlyWhereGarbageCollectionAllows(t *testing.T) {
	owner := metav1.OwnerReference{APIVersion: "types.kubefed.io/v1beta1", Kind: "Federated", Name: "a", UID: "1"}
	node := version.Key{Kind: "Node", Name: "a"}
	for name, test := range map[string]struct {
		key             version.Key
		shared, ownerIn string
		stored          bool
	}{
		"same namespace":              {configMap("a"), "", "shop", true},
		"other namespace":             {configMap("a"), "", "bank", false},
		"cluster-scoped owner":        {configMap("a"), "", "", true},
		"record moved away":           {configMap("a"), "records", "shop", false},
		"cluster-scoped both":         {node, "", "", true},
		"cluster-scoped record":       {node, "", "shop", false},
		"cluster-scoped object moved": {node, "records", "", true},
		"namespace":                   {version.Key{Kind: "Namespace", Name: "shop"}, "", "shop", true},
	} {
		t.Run(name, func(t *testing.T) {
			store := storeOn(t, listableHub(), test.shared)
			source := version.Source{Object: owner, Namespace: test.ownerIn}
			require.NoError(t, store.Update(t.Context(), version.Change{Key: test.key, Source: &source}))
			setVersion(t, store, test.key, "eu", "rv:1")
			if !test.stored {
				source = version.Source{}
			}
			assert.Equal(t, source, getRecord(t, store, test.key).Source)
			require.NoError(t, store.Update(t.Context(), version.Change{Key: test.key, Source: &version.Source{}}))
			assert.Zero(t, getRecord(t, store, test.key).Source)
		})
	}
}

func TestSecretRecordHoldsNothingGuessable(t *testing.T) {
	hub := hubWithStatus(t, "secret-a", "{templateVersion: md5, overridesVersion: md5}")
	store, key := storeOn(t, hub, ""), version.Key{Kind: "Secret", Namespace: "shop", Name: "a"}
	assert.Equal(t, version.Record{Key: key}, getRecord(t, store, key))
	for _, source := range []*version.Source{nil, {TemplateVersion: "md5", OverridesVersion: "md5"}} {
		change := version.Change{Key: key, Source: source, Set: map[string]version.Entry{"eu": {UID: "key", DesiredHash: "ab"}}}
		require.NoError(t, store.Update(t.Context(), change))
		assert.YAMLEq(t, `{formatVersion: 1, templateVersion: "", overridesVersion: "", target: {kind: Secret, namespace: shop, name: a},
			clusterVersions: [{clusterName: eu, version: "", desiredHash: ab}]}`, storedStatus(t, hub, "secret-a"))
	}
}

func TestNewerFormatKeepsItsUnknownFields(t *testing.T) {
	const head = `{formatVersion: 2, later: [1], templateVersion: t, overridesVersion: o, target: {kind: ConfigMap, namespace: shop, name: a, later: 2}, `
	hub := hubWithStatus(t, "configmap-a", head+`clusterVersions: [{clusterName: eu, version: "rv:1", later: 3}, {clusterName: us, version: "rv:1", later: 4}]}`)
	store := storeOn(t, hub, "")
	assert.Equal(t, map[string]version.Entry{"eu": {Version: "rv:1"}, "us": {Version: "rv:1"}}, getRecord(t, store, configMap("a")).Clusters)
	setVersion(t, store, configMap("a"), "us", "rv:2")
	assert.YAMLEq(t, head+`clusterVersions: [{clusterName: eu, version: "rv:1", later: 3}, {clusterName: us, version: "rv:2"}]}`, storedStatus(t, hub, "configmap-a"))
}

func TestGarbledRecordIsMended(t *testing.T) {
	key := configMap("a")
	for name, test := range map[string]struct {
		status     string
		unreadable bool
		want       version.Record
	}{
		"no status":        {status: "null"},
		"another identity": {status: "{target: {kind: Pod, name: b}, clusterVersions: [{clusterName: us}]}"},
		"status a string":  {status: "text", unreadable: true},
		"entries a number": {status: "{clusterVersions: 7}", unreadable: true},
		"wrong field types": {
			status: "{formatVersion: x, target: 1, templateVersion: [], clusterVersions: [7, {version: x}, {clusterName: eu, version: 1, state: {a: 1}, resource: x}]}",
			want:   version.Record{Key: key, Clusters: map[string]version.Entry{"eu": {}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			hub := hubWithStatus(t, "configmap-a", test.status)
			store := storeOn(t, hub, "")
			record, err := store.Get(t.Context(), key)
			assert.Equal(t, test.unreadable, err != nil, "error: %v", err)
			assert.Equal(t, test.want, record)
			assert.Len(t, listRecords(t, store), len(test.want.Clusters))

			setVersion(t, store, key, "eu", "rv:1")
			assert.YAMLEq(t, `{formatVersion: 1, templateVersion: "", overridesVersion: "", target: {kind: ConfigMap, namespace: shop, name: a},
				clusterVersions: [{clusterName: eu, version: "rv:1"}]}`, storedStatus(t, hub, "configmap-a"))
		})
	}
}

func TestHubErrorsNameTheObjectAndKeepTheirType(t *testing.T) {
	hub := listableHub()
	hub.PrependReactor("update", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(namespacedRecords.GroupResource(), "configmap-a", errors.New("no"))
	})
	store := storeOn(t, hub, "")
	err := store.Update(t.Context(), version.Change{Key: configMap("a"), Source: &version.Source{}})
	assert.True(t, apierrors.IsForbidden(err), "error: %v", err)
	assert.Regexp(t, "^record of ConfigMap/shop/a: ", err)
	assert.Zero(t, getRecord(t, store, configMap("a")), "a record without its status is absent")
}
