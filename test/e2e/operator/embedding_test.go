package operator_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/inventory"
)

// The code down to the stand-ins is what docs/embedding.md shows, or an earlier release's did.

func addToManager(ctx context.Context, mgr manager.Manager, kind *unstructured.Unstructured, apps fleet.CustomResources, members inventory.Options) error {
	news := make(chan event.TypedGenericEvent[string])
	f, err := fleet.New(fleet.Options{
		Dispatch: propagate.Options{Owner: "apps", Logger: mgr.GetLogger()},
		Save:     apps.Save,
		OnStatus: func(key string) {
			select {
			case news <- event.TypedGenericEvent[string]{Object: key}:
			case <-ctx.Done():
			}
		},
	})
	if err != nil {
		return err
	}
	toRequest := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, key string) []reconcile.Request {
		namespace, name, _ := cache.SplitMetaNamespaceKey(key)
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}}}
	})
	return errors.Join(
		mgr.Add(f),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return inventory.Watch(ctx, apps.Hub, members, f.SetMembers) })),
		builder.ControllerManagedBy(mgr).For(kind).WatchesRawSource(source.Channel(news, toRequest)).Complete(
			reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				againIn, err := apps.Reconcile(ctx, f, cache.NamespacedNameAsObjectName(req.NamespacedName).String())
				return reconcile.Result{RequeueAfter: againIn}, err
			})),
	)
}

// engaged gives a Fleet the clusters that multicluster-runtime engages.
type engaged[Name ~string] struct {
	*fleet.Fleet
	mu       sync.Mutex
	labels   map[Name]labels.Set
	clusters map[Name]cluster.Cluster
	clients  map[Name]dynamic.Interface
}

// SetLabels names the whole fleet, engaged or not.
func (e *engaged[Name]) SetLabels(all map[Name]labels.Set) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.labels = all
	return e.setMembers()
}

func (e *engaged[Name]) Engage(ctx context.Context, name Name, c cluster.Cluster) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.clusters[name] == c {
		return nil
	}
	client, err := propagate.NewClient(c.GetConfig())
	if err != nil {
		return err
	}
	e.clusters[name], e.clients[name] = c, client
	context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.clusters[name] == c { // Otherwise it has been engaged again.
			delete(e.clusters, name)
			delete(e.clients, name)
			_ = e.setMembers() // The names have been accepted before.
		}
	})
	return e.setMembers()
}

func (e *engaged[Name]) setMembers() error {
	if e.labels == nil {
		return nil
	}
	var members []fleet.Member
	for _, name := range slices.Sorted(maps.Keys(e.labels)) {
		member := fleet.Member{Name: string(name), Labels: e.labels[name], Client: e.clients[name]}
		if member.Client == nil {
			member.Err = errors.New("it is not engaged")
		}
		members = append(members, member)
	}
	return e.SetMembers(members)
}

// These stand in for multicluster-runtime's ClusterName, and for what its manager's Add takes.
type (
	clusterName   string
	awareRunnable interface {
		Engage(context.Context, clusterName, cluster.Cluster) error
		Start(context.Context) error
	}
)

func TestUnderAControllerRuntimeManager(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.apply(hub, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: sites.example.com},
		spec: {group: example.com, scope: Namespaced, names: {kind: Site, plural: sites}, versions: [{name: v1, served: true, storage: true,
			subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	content, err := os.ReadFile(s.kubeconfig(prod))
	require.NoError(t, err)
	s.applyKubeconfigSecret("$NS", "prod", "", string(content))
	const app = "{apiVersion: example.com/v1, kind: Site, metadata: {name: web, namespace: $NS}, spec: {}}"
	apps := fleet.CustomResources{
		Hub: hub.Client, Resource: schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "sites"}, Finalizer: "example.com/copies",
		Bundle: func(_ context.Context, obj *unstructured.Unstructured) (b fleet.Bundle) {
			b.Resources, b.Err = federate.Load(s.parse(configMap, obj.GetName(), "a"), federate.Options{Placement: federate.Everywhere(), Namespace: obj.GetNamespace()})
			return b
		},
	}
	mgr, err := manager.New(hub.Config, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)}})
	require.NoError(t, err)
	require.NoError(t, addToManager(t.Context(), mgr, s.parse(app)[0], apps, inventory.Options{Source: inventory.Secrets, Namespace: s.namespace}))
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-ended) })

	s.apply(hub, app)
	s.kubectl(hub, "wait", "sites.example.com", "web", "--for=condition=Ready", "--timeout=1m")
	assert.Equal(t, "a", s.values(prod)["web"])
	s.kubectl(hub, "delete", "sites.example.com", "web", "--timeout=1m")
	assert.Empty(t, s.values(prod))
}

func TestWithMulticlusterRuntime(t *testing.T) {
	t.Parallel()
	p := newProcess(t)
	members := &engaged[clusterName]{Fleet: p.Fleet, clusters: map[clusterName]cluster.Cluster{}, clients: map[clusterName]dynamic.Interface{}}
	engage := func(aware awareRunnable) (disengage func()) {
		c, err := cluster.New(prod.Config)
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		require.NoError(t, aware.Engage(ctx, "prod", c))
		return cancel
	}
	disengageFirst := engage(members)
	assert.Empty(t, p.Members(), "the fleet is not known yet")
	require.NoError(t, members.SetLabels(map[clusterName]labels.Set{"prod": {"tier": "prod"}}))

	disengageSecond := engage(members)
	disengageFirst()
	p.put(fleet.Bundle{Key: "shop"}, configMap, "settings", "a")
	p.awaitDone()
	assert.Equal(t, "a", p.values(prod)["settings"])

	disengageSecond()
	p.awaitState(fleet.MemberUnusable)
	assert.Equal(t, "prod", p.Members()[0].Labels["tier"])
}
