package propagate_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

// fakes is a dispatcher over stock fakes named eu and us.
type fakes struct {
	*propagate.Dispatcher
	t      *testing.T
	eu, us *dynamicfake.FakeDynamicClient
}

func newFakes(t *testing.T, opts propagate.Options) fakes {
	f := fakes{t: t, eu: newFake(), us: newFake()}
	var err error
	f.Dispatcher, err = propagate.New([]propagate.Cluster{
		{Name: "us", Client: f.us},
		{Name: "eu", Labels: map[string]string{"tier": "canary"}, Client: f.eu},
	}, opts)
	require.NoError(t, err)
	return f
}

func newFake() *dynamicfake.FakeDynamicClient {
	return dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
}

// sync returns the summary of a sync, whether or not it fails.
func (f fakes) sync(manifest string, opts propagate.SyncOptions) []string {
	report, _ := f.Sync(f.t.Context(), fixture.Resources(f.t, manifest), opts)
	return summary(report)
}

func (f fakes) put(resource schema.GroupVersionResource, manifest string) {
	obj := fixture.Object(f.t, manifest)
	_, err := f.eu.Resource(resource).Namespace(obj.GetNamespace()).Create(f.t.Context(), obj, metav1.CreateOptions{})
	require.NoError(f.t, err)
	f.eu.ClearActions()
}

func summary(report propagate.Report) []string {
	var lines []string
	for _, result := range report.Results {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s %s/%s", result.Cluster, result.Action, result.Reason), "/"))
	}
	return lines
}

// writes returns a fake's writes since the last call, as "verb resource".
func writes(client *dynamicfake.FakeDynamicClient) []string {
	var lines []string
	for _, action := range client.Actions() {
		if action.GetVerb() != "get" {
			lines = append(lines, action.GetVerb()+" "+action.GetResource().Resource)
		}
	}
	client.ClearActions()
	return lines
}

func federatedConfigMap(spec string) string {
	return "---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedConfigMap, metadata: {name: it, namespace: shop}, spec: {" + spec + "}}\n"
}

const (
	everywhere = "placement: {clusterSelector: {}}, "
	nowhere    = "placement: {clusters: []}, "
)

var onlyEU = propagate.SyncOptions{Clusters: []string{"eu"}}

func TestStockFake(t *testing.T) {
	for _, count := range []int{1, 1000} {
		f := newFakes(t, propagate.Options{Owner: "shop", Tracker: version.NewMemory()})
		resources := fixture.Resources(t, fixture.ConfigMaps(count, "x"))
		expect := func(action propagate.Action, writeCount int) func(propagate.Report, error) {
			return func(report propagate.Report, err error) {
				require.NoError(t, err)
				require.True(t, report.Done())
				require.Equal(t, slices.Concat(slices.Repeat([]string{"eu " + string(action)}, count), slices.Repeat([]string{"us " + string(action)}, count)), summary(report))
				require.Len(t, writes(f.eu), writeCount)
			}
		}
		expect(propagate.Created, 0)(f.Plan(t.Context(), resources, propagate.PlanOptions{}))
		expect(propagate.Created, count)(f.Sync(t.Context(), resources, propagate.SyncOptions{}))
		expect(propagate.Unchanged, 0)(f.Sync(t.Context(), resources, propagate.SyncOptions{}))
		resources = fixture.Resources(t, fixture.ConfigMaps(count, "changed"))
		expect(propagate.Updated, 0)(f.Plan(t.Context(), resources, propagate.PlanOptions{}))
		expect(propagate.Updated, count)(f.Sync(t.Context(), resources, propagate.SyncOptions{}))
		expect(propagate.Deleted, count)(f.Delete(t.Context(), resources, propagate.DeleteOptions{}))
	}
}

func TestEmptyServiceAccountReachesEverySelectedCluster(t *testing.T) {
	for _, spec := range []string{"", "spec: {template: null, " + everywhere + "}", "spec: {template: {}, " + everywhere + "}"} {
		f := newFakes(t, propagate.Options{})
		f.sync("---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedServiceAccount, metadata: {name: it}, "+spec+"}", propagate.SyncOptions{})
		assert.Equal(t, []string{"create serviceaccounts", "create serviceaccounts"}, append(writes(f.eu), writes(f.us)...))
	}
}

func TestOrder(t *testing.T) {
	f := newFakes(t, propagate.Options{Concurrency: 1})
	resources := fixture.Resources(t, `
apiVersion: v1
kind: List
items:
- {apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: a}, spec: {a: b}}
- {apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}
- {apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: b}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}, spec: {group: example.com, names: {kind: Widget, plural: widgets}, versions: [{name: v1}]}}
`)
	_, err := f.Sync(t.Context(), resources, onlyEU)
	require.NoError(t, err)
	_, err = f.Sync(t.Context(), resources, onlyEU)
	require.NoError(t, err)
	_, err = f.Delete(t.Context(), resources, propagate.DeleteOptions{})
	require.NoError(t, err)
	assert.Equal(t, []string{
		"create customresourcedefinitions", "create serviceaccounts", "create secrets", "create widgets", "create apiservices",
		"delete apiservices", "delete widgets", "delete secrets", "delete serviceaccounts", "delete customresourcedefinitions",
	}, writes(f.eu))
	assert.Empty(t, writes(f.us))
}

func TestBadArgumentsAreRefusedBeforeAnyRequest(t *testing.T) {
	cluster := propagate.Cluster{Name: "eu", Client: newFake()}
	for want, build := range map[string]func() (*propagate.Dispatcher, error){
		"given twice": func() (*propagate.Dispatcher, error) {
			return propagate.New([]propagate.Cluster{cluster, cluster}, propagate.Options{})
		},
		"needs a name and a client": func() (*propagate.Dispatcher, error) {
			return propagate.New([]propagate.Cluster{{Name: "eu"}}, propagate.Options{})
		},
		`owner "a,b"`: func() (*propagate.Dispatcher, error) { return propagate.New(nil, propagate.Options{Owner: "a,b"}) },
		"must start with a slash": func() (*propagate.Dispatcher, error) {
			return propagate.New(nil, propagate.Options{Retain: []propagate.Retention{{Kind: schema.GroupKind{Kind: "X"}, Paths: []string{"spec"}}}})
		},
	} {
		_, err := build()
		assert.ErrorContains(t, err, want)
	}
	f, one := newFakes(t, propagate.Options{}), fixture.Resources(t, federatedConfigMap(everywhere))
	for want, c := range map[string]struct {
		resources []*federate.Resource
		opts      propagate.SyncOptions
	}{
		"pruning needs a set": {one, propagate.SyncOptions{Prune: true}},
		`set "a=b"`:           {one, propagate.SyncOptions{Set: "a=b"}},
		"in the input twice":  {append(one, one...), propagate.SyncOptions{}},
		"does not come from":  {append(one, nil, &federate.Resource{}), propagate.SyncOptions{}},
	} {
		report, err := f.Sync(t.Context(), c.resources, c.opts)
		assert.ErrorContains(t, err, want)
		assert.False(t, report.Done())
	}
	assert.Empty(t, f.eu.Actions())
}

func TestHoldsAndUnknownClustersAreNoFailures(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	assert.Equal(t, []string{"eu Created", "us Skipped/NotSelected", "mars Skipped/UnknownCluster"},
		f.sync(federatedConfigMap("placement: {clusters: [{name: eu}, {name: mars}]}"), propagate.SyncOptions{}))
	f.eu.ClearActions()
	report, err := f.Sync(t.Context(), fixture.Resources(t, federatedConfigMap("")), onlyEU)
	require.NoError(t, err)
	assert.True(t, report.Done())
	assert.Equal(t, "eu ConfigMap/shop/it Skipped (Held): no placement: set spec.placement.clusters or spec.placement.clusterSelector", report.Results[0].String())
	assert.Empty(t, f.eu.Actions())
	assert.Empty(t, f.sync(federatedConfigMap(nowhere), propagate.SyncOptions{Clusters: []string{}}))
}

func TestFailedResult(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	f.eu.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(configMaps.GroupResource(), "it", errors.New("no"))
	})
	report, err := f.Sync(t.Context(), fixture.Resources(t, federatedConfigMap(everywhere)), propagate.SyncOptions{})
	assert.True(t, apierrors.IsForbidden(err))
	require.EqualError(t, err, `eu: ConfigMap/shop/it: configmaps "it" is forbidden: no`)
	encoded, err := json.Marshal(report.Results)
	require.NoError(t, err)
	assert.JSONEq(t, `[
		{"cluster":"eu","group":"","kind":"ConfigMap","namespace":"shop","name":"it","action":"Failed","reason":"Forbidden","error":"configmaps \"it\" is forbidden: no"},
		{"cluster":"us","group":"","kind":"ConfigMap","namespace":"shop","name":"it","action":"Created","reason":"","error":""}]`, string(encoded))
}

func TestClustersChangeWhileItRuns(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	var calls sync.WaitGroup
	for i := range 8 {
		calls.Go(func() {
			name := fmt.Sprint("extra-", i)
			assert.NoError(t, f.SetCluster(propagate.Cluster{Name: name, Client: newFake()}))
			assert.Equal(t, []string{name + " Created"}, f.sync(federatedConfigMap(everywhere), propagate.SyncOptions{Clusters: []string{name}}))
			f.RemoveCluster(name)
		})
	}
	calls.Wait()
	assert.Equal(t, []string{"eu Created", "us Created"}, f.sync(federatedConfigMap(everywhere), propagate.SyncOptions{}))
}

func TestTransform(t *testing.T) {
	var transform propagate.TransformFunc
	f := newFakes(t, propagate.Options{Transform: func(ctx context.Context, cluster federate.Cluster, desired, live *unstructured.Unstructured) error {
		return transform(ctx, cluster, desired, live)
	}})
	transform = propagate.ClearServiceAccount
	report, err := f.Sync(t.Context(), fixture.Resources(t, "{apiVersion: v1, kind: Pod, metadata: {name: it}, spec: {serviceAccount: a, serviceAccountName: a, hostPID: true}}"), onlyEU)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"hostPID": true}, report.Results[0].Object.Object["spec"])

	transform = func(_ context.Context, cluster federate.Cluster, desired, _ *unstructured.Unstructured) error {
		if cluster.Name == "eu" {
			return fmt.Errorf("it is Friday: %w", propagate.ErrHold)
		}
		desired.SetNamespace("kube-system")
		return nil
	}
	assert.Equal(t, []string{"eu Skipped/Held", "us Failed/RenderFailed"}, f.sync(federatedConfigMap(everywhere), propagate.SyncOptions{}))
}

func TestSuspend(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	all := propagate.SyncOptions{}
	f.sync(federatedConfigMap(everywhere), all)
	const edit = "template: {data: {a: b}}, "
	assert.Equal(t, []string{"eu Skipped/Suspended", "us Updated"}, f.sync(federatedConfigMap(everywhere+edit+"suspendClusters: [eu]"), all))
	require.NoError(t, f.us.Resource(configMaps).Namespace("shop").Delete(t.Context(), "it", metav1.DeleteOptions{}))
	f.eu.ClearActions()
	f.us.ClearActions()

	suspended := federatedConfigMap(everywhere + edit + "suspend: true")
	assert.Equal(t, []string{"eu Skipped/Suspended", "us Skipped/Suspended"}, f.sync(suspended, all))
	assert.Equal(t, []string{"eu Skipped/Suspended", "us Skipped/NotSelected"}, f.sync(federatedConfigMap(nowhere+"suspend: true"), all))
	report, err := f.Delete(t.Context(), fixture.Resources(t, suspended), propagate.DeleteOptions{})
	require.NoError(t, err)
	assert.False(t, report.Done())
	assert.Empty(t, append(writes(f.eu), writes(f.us)...))

	assert.Equal(t, []string{"eu Updated", "us Created"}, f.sync(federatedConfigMap(everywhere+edit), all))
}

func TestWavesAdvanceOneClusterAtATime(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	const waves = "rollout: {waves: [{clusterSelector: {matchLabels: {tier: canary}}}]}, "
	onlyUS := propagate.SyncOptions{Clusters: []string{"us"}}
	independent := fixture.ConfigMaps(1, "x")
	assert.Equal(t, []string{"us Skipped/WaveWaiting", "us Created"}, f.sync(federatedConfigMap(everywhere+waves)+independent, onlyUS))
	assert.Empty(t, writes(f.eu))
	f.sync(federatedConfigMap(everywhere+waves), onlyEU)
	assert.Equal(t, []string{"us Created"}, f.sync(federatedConfigMap(everywhere+waves), onlyUS))

	edited := everywhere + waves + "template: {data: {a: b}}, "
	assert.Equal(t, []string{"us Skipped/WaveWaiting"}, f.sync(federatedConfigMap(edited), onlyUS))
	assert.Equal(t, []string{"eu Skipped/Suspended", "us Skipped/WaveWaiting"}, f.sync(federatedConfigMap(edited+"suspendClusters: [eu]"), propagate.SyncOptions{}))
}

func TestFailedWaveHoldsLaterRemovalsToo(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	opts := propagate.SyncOptions{Set: "s", Prune: true, Waves: []labels.Selector{labels.Set{"tier": "canary"}.AsSelector()}}
	f.sync(fixture.ConfigMaps(1, "x"), opts)
	broken := federatedConfigMap(everywhere + "overrides: [{clusterName: eu, clusterOverrides: [{op: remove, path: /absent}]}]")
	assert.Equal(t, []string{"eu Failed/RenderFailed", "us Skipped/WaveWaiting", "eu Skipped/RemovalWaiting", "us Skipped/WaveWaiting"}, f.sync(broken, opts))
}

func TestAClusterThatHasNeverAnsweredGetsNoShare(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	f.us.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errNoReply })
	resource, err := federate.New(fixture.Object(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: it}, spec: {replicas: 1}}"),
		federate.Spec{Placement: federate.Everywhere(), Split: &federate.Split{Total: 10}}, federate.Options{})
	require.NoError(t, err)
	report, _ := f.Sync(t.Context(), []*federate.Resource{resource}, propagate.SyncOptions{})
	assert.Equal(t, []string{"us"}, report.Unreachable())
	assert.Equal(t, map[string]any{"replicas": int64(10)}, report.Results[0].Object.Object["spec"])
}

func TestPruningWithNothingToGoByWarns(t *testing.T) {
	opts, resources := propagate.SyncOptions{Set: "web", Prune: true}, fixture.Resources(t, fixture.ConfigMaps(1, "x"))
	warnings := func(report propagate.Report, err error) string {
		require.NoError(t, err)
		return strings.Join(report.Warnings, "\n")
	}
	f := newFakes(t, propagate.Options{})
	assert.Contains(t, warnings(f.Delete(t.Context(), nil, propagate.DeleteOptions{Set: "web", Prune: true})), "give PruneTypes")
	assert.Contains(t, warnings(f.Sync(t.Context(), resources, opts)), "give PruneTypes")
	assert.Empty(t, warnings(f.Sync(t.Context(), resources, opts)))
	assert.Empty(t, warnings(newFakes(t, propagate.Options{Tracker: version.NewMemory()}).Sync(t.Context(), resources, opts)))
}

func TestAClusterWithoutAClientHoldsItsWave(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.members[0].Client = nil
		s.members[0].Err = assert.AnError
		s.restart(propagate.Options{})
		report, err := s.Sync(s.Context(), fixture.Resources(s, webAt("1")), propagate.SyncOptions{Waves: firstIsA, Impersonate: "red"})
		require.ErrorIs(s, err, assert.AnError)
		assert.Equal(s, []string{"a"}, report.Unreachable())
		assert.Empty(s, s.takeLog())
	})
}
