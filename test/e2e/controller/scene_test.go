package controller_test

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const (
	// patience only ends a test that would otherwise hang.
	patience   = 2 * time.Minute
	shardLabel = "e2e"
	everywhere = "placement: {clusterSelector: {}}"
)

var (
	namespaces      = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	configMaps      = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	secrets         = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	deployments     = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	events          = schema.GroupVersionResource{Group: "events.k8s.io", Version: "v1", Resource: "events"}
	records         = schema.GroupVersionResource{Group: "core.kubefed.io", Version: "v1alpha1", Resource: "propagatedversions"}
	kubeFedClusters = schema.GroupVersionResource{Group: "core.kubefed.io", Version: "v1beta1", Resource: "kubefedclusters"}

	scenes, ports atomic.Int32
)

func federated(resource schema.GroupVersionResource) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "types.kubefed.io", Version: "v1beta1", Resource: "federated" + resource.Resource}
}

// scene is one test's share of the servers: a namespace, a system namespace and a shard.
type scene struct {
	testing.TB
	namespace, system, shard string
	// program is the next controller's binary, and kubeconfig what it gets.
	program, kubeconfig string
}

func newBareScene(tb testing.TB) *scene {
	name := fmt.Sprintf("scene%d", scenes.Add(1))
	s := &scene{TB: tb, namespace: name, system: name + "-system", shard: shardLabel + "=" + name, program: fleet.WorkTree.Program(tb, "controller")}
	s.connect(hub, cluster1, cluster2, cluster3)
	s.applyTo(hub, fleet.Namespace(s.namespace), fleet.Namespace(s.system))
	s.applyTo(hub, federate.TypeConfigs(s.system, federate.DefaultTypes()...)...)
	return s
}

// newScene has its namespace federated everywhere.
func newScene(tb testing.TB) *scene {
	s := newBareScene(tb)
	s.federate("Namespace", s.namespace, everywhere)
	return s
}

// connect makes these the contexts of later controllers. The first is the hub.
func (s *scene) connect(servers ...*fleet.Server) {
	s.kubeconfig = filepath.Join(s.TempDir(), "kubeconfig")
	require.NoError(s, fleet.Fleet(servers).WriteKubeconfig(s.kubeconfig))
}

func (s *scene) relay(server *fleet.Server) *fleet.Relay {
	relay, err := fleet.NewRelay(server)
	require.NoError(s, err)
	s.Cleanup(relay.Close)
	return relay
}

func (s *scene) parse(format string, args ...any) []*unstructured.Unstructured {
	s.Helper()
	objs, err := listutil.Read(strings.NewReader("---\n" + fmt.Sprintf(format, args...)))
	require.NoError(s, err)
	return objs
}

func (s *scene) applyTo(server *fleet.Server, objs ...*unstructured.Unstructured) {
	s.Helper()
	require.NoError(s, fleet.Apply(s.Context(), server, objs...))
}

// object returns a federated object of the scene's shard. Its spec is the inside of a YAML map.
func (s *scene) object(kind, name, spec string) *unstructured.Unstructured {
	s.Helper()
	return s.parse("{apiVersion: types.kubefed.io/v1beta1, kind: Federated%s, metadata: {name: %s, namespace: %s, labels: {%s: %[3]s}}, spec: {%[5]s}}",
		kind, name, s.namespace, shardLabel, spec)[0]
}

func (s *scene) federate(kind, name, spec string) {
	s.Helper()
	s.applyTo(hub, s.object(kind, name, spec))
}

func itemName(i int) string { return fmt.Sprintf("item-%03d", i) }

// federateMany applies count FederatedConfigMaps with one spec.
func (s *scene) federateMany(count int, spec string) {
	s.Helper()
	s.concurrently(count, func(i int) error {
		return fleet.Apply(s.Context(), hub, s.object("ConfigMap", itemName(i), spec))
	})
}

func (s *scene) concurrently(count int, do func(int) error) {
	s.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	require.NoError(s, group.Wait())
}

func data(value string) string { return fmt.Sprintf("template: {data: {value: %q}}, ", value) }

func (s *scene) api(server *fleet.Server, resource schema.GroupVersionResource) dynamic.ResourceInterface {
	switch {
	case resource == namespaces || strings.HasSuffix(resource.Resource, "clusterroles"):
		return server.Client.Resource(resource)
	case resource == kubeFedClusters:
		return server.Client.Resource(resource).Namespace(s.system)
	default:
		return server.Client.Resource(resource).Namespace(s.namespace)
	}
}

// get returns an object, or nil if there is none.
func (s *scene) get(server *fleet.Server, resource schema.GroupVersionResource, name string) *unstructured.Unstructured {
	s.Helper()
	obj, err := s.api(server, resource).Get(s.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(s, err)
	return obj
}

func (s *scene) list(server *fleet.Server, resource schema.GroupVersionResource) []unstructured.Unstructured {
	s.Helper()
	list, err := s.api(server, resource).List(s.Context(), metav1.ListOptions{})
	require.NoError(s, err)
	return list.Items
}

func (s *scene) patch(server *fleet.Server, resource schema.GroupVersionResource, name, patch string, subresources ...string) {
	s.Helper()
	_, err := s.api(server, resource).Patch(s.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	require.NoError(s, err)
}

func (s *scene) annotate(resource schema.GroupVersionResource, name, key, value string) {
	s.Helper()
	s.patch(hub, resource, name, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
}

func (s *scene) remove(server *fleet.Server, resource schema.GroupVersionResource, name string) {
	s.Helper()
	require.NoError(s, s.api(server, resource).Delete(s.Context(), name, metav1.DeleteOptions{}))
}

// kubectl runs against the scene's hub.
func (s *scene) kubectl(args ...string) string {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), fleet.Binary("kubectl"), append([]string{"--kubeconfig", s.kubeconfig, "--cache-dir", s.TempDir()}, args...)...)
	out, err := cmd.CombinedOutput()
	require.NoError(s, err, "%s", out)
	return string(out)
}

// await polls until look gives want.
func await[T any](s *scene, what string, want T, look func() T) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	for interval := 10 * time.Millisecond; ; interval = min(2*interval, 400*time.Millisecond) {
		started := time.Now()
		got := look()
		if assert.ObjectsAreEqual(want, got) {
			return
		}
		select {
		case <-ctx.Done():
			require.Equal(s, want, got, "waiting for %s", what)
		// Long lists must not crowd out the work that they wait for.
		case <-time.After(max(interval, 3*time.Since(started))):
		}
	}
}

// awaitValue waits until a ConfigMap has a value in each server, where "" means that it is absent.
func (s *scene) awaitValue(name, want string, servers ...*fleet.Server) {
	s.Helper()
	for _, server := range servers {
		await(s, name+" in "+server.Name, want, func() string { return field(s.get(server, configMaps, name), "data", "value") })
	}
}

func (s *scene) awaitGone(server *fleet.Server, resource schema.GroupVersionResource, name string) {
	s.Helper()
	await(s, name+" to go from "+server.Name, nil, func() *unstructured.Unstructured { return s.get(server, resource, name) })
}

// awaitStatus waits until [brief] gives want, and returns the object.
func (s *scene) awaitStatus(resource schema.GroupVersionResource, name, want string) (obj *unstructured.Unstructured) {
	s.Helper()
	await(s, "the status of "+name, want, func() string {
		obj = s.get(hub, federated(resource), name)
		return brief(obj)
	})
	return obj
}

// awaitStatuses waits for the number of objects with each [brief].
func (s *scene) awaitStatuses(resource schema.GroupVersionResource, want map[string]int) {
	s.Helper()
	await(s, "the statuses", want, func() map[string]int {
		counts := map[string]int{}
		for _, obj := range s.list(hub, federated(resource)) {
			counts[brief(&obj)]++
		}
		return counts
	})
}

const allWell = "True cluster1 cluster2 cluster3"

// brief gives the status of an object's present generation, such as
// "CheckClusters cluster1 cluster2=UpdateFailed".
func brief(obj *unstructured.Unstructured) string {
	if obj == nil || field(obj, "status", "observedGeneration") != field(obj, "metadata", "generation") {
		return "not observed"
	}
	var clusters []string
	for _, entry := range entries(obj, "status", "clusters") {
		clusters = append(clusters, strings.TrimSuffix(field(entry, "name")+"="+field(entry, "status"), "="))
	}
	slices.Sort(clusters)
	condition := entries(obj, "status", "conditions")[0]
	return strings.Join(append([]string{cmp.Or(field(condition, "reason"), field(condition, "status"))}, clusters...), " ")
}

func message(obj *unstructured.Unstructured) string {
	return field(entries(obj, "status", "conditions")[0], "message")
}

// field prints a field, or gives "" if it or the object is absent.
func field(obj *unstructured.Unstructured, path ...string) string {
	if obj == nil {
		return ""
	}
	value, found, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	if !found {
		return ""
	}
	return fmt.Sprint(value)
}

func entries(obj *unstructured.Unstructured, path ...string) []*unstructured.Unstructured {
	var maps []*unstructured.Unstructured
	items, _, _ := unstructured.NestedSlice(obj.Object, path...)
	for _, item := range items {
		fields, _ := item.(map[string]any)
		maps = append(maps, &unstructured.Unstructured{Object: fields})
	}
	return maps
}
