package records_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/version"
	"github.com/fedsync/fedsync/version/versiontest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	group := installedGroup(t)
	for name, shared := range map[string]string{"BesideObjects": "", "InOneNamespace": "versiontest-a"} {
		t.Run(name, func(t *testing.T) {
			versiontest.Run(t, func(t *testing.T) version.Tracker {
				for _, namespace := range []string{"", "versiontest-a", "versiontest-b"} {
					require.NoError(t, group.objects(namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
				}
				return group.store(t, hub, shared)
			})
		})
	}
}

func TestEightStoresLoseNoEntry(t *testing.T) {
	t.Parallel()
	group, key := installedGroup(t), configMap("busy")
	inEachStore := func(write func(store version.Tracker, cluster string) error) {
		var writers errgroup.Group
		for writer := range 8 {
			store := group.store(t, hub, "")
			writers.Go(func() error { return write(store, fmt.Sprint("cluster-", writer)) })
		}
		require.NoError(t, writers.Wait())
	}
	const rounds = 5
	inEachStore(func(store version.Tracker, cluster string) error {
		for round := range rounds {
			if err := store.Update(t.Context(), setting(key, fmt.Sprint(cluster, "-", round), "a")); err != nil {
				return err
			}
		}
		return nil
	})
	assert.Len(t, get(t, group.store(t, hub, ""), key).Clusters, 8*rounds)

	// Here each writer also empties, and so deletes, the record under the others.
	key = configMap("flickering")
	inEachStore(func(store version.Tracker, cluster string) error {
		for _, change := range []version.Change{setting(key, cluster, "a"), {Key: key, Remove: []string{cluster}}, setting(key, cluster, "b")} {
			if err := store.Update(t.Context(), change); err != nil {
				return err
			}
		}
		return nil
	})
	assert.Len(t, get(t, group.store(t, hub, ""), key).Clusters, 8)
}

func TestEmptyingSparesAnEntryAddedMeanwhile(t *testing.T) {
	t.Parallel()
	group, key := installedGroup(t), configMap("a")
	other := group.store(t, hub, "")
	require.NoError(t, other.Update(t.Context(), setting(key, "eu", "a")))
	var once sync.Once
	overtaken := hub.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodDelete {
			once.Do(func() { assert.NoError(t, other.Update(t.Context(), setting(key, "us", "a"))) })
		}
		return next.RoundTrip(req)
	})
	require.NoError(t, group.store(t, overtaken, "").Update(t.Context(), version.Change{Key: key, Remove: []string{"eu"}}))
	assert.Equal(t, setting(key, "us", "a").Set, get(t, other, key).Clusters)
}

func TestRequestBudget(t *testing.T) {
	t.Parallel()
	var traffic fleet.Traffic
	key := configMap("a")
	store := installedGroup(t).store(t, traffic.Watch(hub), "")
	costs := func(change version.Change, want ...string) {
		t.Helper()
		traffic.Take()
		require.NoError(t, store.Update(t.Context(), change))
		requests, writes := traffic.Take()
		var got []string
		for _, write := range writes {
			got = append(got, strings.Fields(write)[1]+" "+path.Base(write))
		}
		assert.Equal(t, want, got)
		assert.Equal(t, 1+len(want), requests)
	}
	ownedBy := func(uid types.UID) version.Change {
		change := setting(key, "eu", "a")
		owner := metav1.OwnerReference{APIVersion: "types.kubefed.io/v1beta1", Kind: "FederatedConfigMap", Name: "a", UID: uid}
		change.Source = &version.Source{TemplateVersion: "t", Object: owner, Namespace: "shop"}
		return change
	}
	costs(ownedBy("first"), "POST propagatedversions", "PUT status")
	costs(ownedBy("first"))
	costs(ownedBy("second"), "PUT configmap-a")
	costs(setting(key, "eu", "b"), "PUT status")

	assert.Equal(t, *ownedBy("second").Source, get(t, store, key).Source)
	requests, _ := traffic.Take()
	assert.Equal(t, 1, requests)

	costs(version.Change{Key: key, Remove: []string{"eu"}}, "DELETE configmap-a")
	costs(version.Change{Key: key, Remove: []string{"eu"}})
}

func TestAwkwardNamesGetRecordsOfTheirOwn(t *testing.T) {
	t.Parallel()
	group, long := installedGroup(t), strings.Repeat("n", 252)
	store := group.store(t, hub, "")
	role := func(name string) version.Key {
		return version.Key{Group: "rbac.authorization.k8s.io", Kind: "Role", Namespace: "shop", Name: name}
	}
	keys := []version.Key{
		configMap(long + "a"), configMap(long + "b"),
		role("system:view"), role("system-view"), role("System-View"),
		{Kind: "Service", Namespace: "shop", Name: "web"},
		{Group: "serving.knative.dev", Kind: "Service", Namespace: "shop", Name: "web"},
	}
	for i, key := range keys {
		require.NoError(t, store.Update(t.Context(), setting(key, "eu", fmt.Sprint(i))))
	}
	for i, key := range keys {
		assert.Equal(t, fmt.Sprint(i), get(t, store, key).Clusters["eu"].DesiredHash)
	}
	stored, err := group.objects("shop").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Len(t, stored.Items, len(keys))
}

func TestListReadsEveryPage(t *testing.T) {
	t.Parallel()
	var laterPages atomic.Int64
	store := installedGroup(t).store(t, hub.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		req = req.Clone(req.Context())
		query := req.URL.Query()
		if query.Has("limit") {
			query.Set("limit", "2")
		}
		if query.Has("continue") {
			laterPages.Add(1)
		}
		req.URL.RawQuery = query.Encode()
		return next.RoundTrip(req)
	}), "")
	for i := range 5 {
		require.NoError(t, store.Update(t.Context(), setting(configMap(fmt.Sprint(i)), "eu", "a")))
	}
	assert.Len(t, list(t, store), 5)
	assert.EqualValues(t, 2, laterPages.Load())
}

func TestMissingNamespaceSaysWhatToDo(t *testing.T) {
	t.Parallel()
	store := installedGroup(t).store(t, hub, "")
	key := version.Key{Kind: "ConfigMap", Namespace: "absent", Name: "a"}
	assert.Zero(t, get(t, store, key))
	require.NoError(t, store.Delete(t.Context(), key))
	err := store.Update(t.Context(), setting(key, "eu", "a"))
	assert.ErrorContains(t, err, `no namespace "absent": create it, or keep all records in one namespace`)
	assert.NotErrorIs(t, err, version.ErrCRDs)
}

func TestOneNamespaceNeedsOnlyARole(t *testing.T) {
	t.Parallel()
	group := installedGroup(t)
	for resource, fields := range map[string]string{
		"roles": `kind: Role, rules: [{apiGroups: [%[1]s], resources: [propagatedversions], verbs: [get, list, create, update, delete]},
			{apiGroups: [%[1]s], resources: [propagatedversions/status], verbs: [update]}]`,
		"rolebindings": `kind: RoleBinding, roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: keeper}]`,
	} {
		obj := parse(t, fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: %[1]s}, "+fields+"}", group))
		rbac := schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: resource}
		_, err := hub.Client.Resource(rbac).Namespace("shop").Create(t.Context(), obj, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	config := rest.CopyConfig(hub.Config)
	config.Impersonate.UserName = "keeper"
	keeper := &fleet.Server{Client: dynamic.NewForConfigOrDie(config)}

	store, key := group.store(t, keeper, "shop"), version.Key{Kind: "Node", Name: "a"}
	eventually(t, func() error { return store.Update(t.Context(), setting(key, "eu", "a")) })
	assert.Len(t, list(t, store), 1)
	require.NoError(t, store.Delete(t.Context(), key))

	_, err := group.store(t, keeper, "").List(t.Context(), version.ListOptions{})
	assert.True(t, apierrors.IsForbidden(err), "error: %v", err)
}

func TestBufferOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	group := installedGroup(t)
	relay, err := fleet.NewRelay(hub)
	require.NoError(t, err)
	defer relay.Close()
	buffer := version.NewBuffer(group.store(t, relay.Server, ""), version.BufferOptions{})
	for i := range 20 {
		require.NoError(t, buffer.Update(t.Context(), setting(configMap(fmt.Sprint(i)), "eu", "a")))
	}
	relay.Cut()
	require.ErrorContains(t, buffer.Flush(t.Context()), "records still pending: 20")
	relay.Restore()
	require.NoError(t, buffer.Flush(t.Context()))
	assert.Len(t, list(t, group.store(t, hub, "")), 20)
}

func TestHistoryContract(t *testing.T) {
	t.Parallel()
	secrets := hub.Client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).Namespace("versiontest-b")
	versiontest.RunHistory(t, func(t *testing.T) version.History {
		require.NoError(t, secrets.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		history, err := version.NewSecretHistory(hub.Client, "versiontest-b", version.HistoryOptions{})
		require.NoError(t, err)
		return history
	})
}
