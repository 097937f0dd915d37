package controller_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

var (
	services        = schema.GroupVersionResource{Version: "v1", Resource: "services"}
	serviceAccounts = schema.GroupVersionResource{Version: "v1", Resource: "serviceaccounts"}
	clusterRoles    = schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"}
)

// recorded reads a file of the KubeFed run, moved to the scene's namespace.
func (s *scene) recorded(name string) []*unstructured.Unstructured {
	text, err := os.ReadFile(filepath.Join(root, "test", "fixture", "kubefed", name+".yaml"))
	require.NoError(s, err)
	return s.parse("%s", strings.ReplaceAll(string(text), "shop", s.namespace))
}

func resourceOf(obj *unstructured.Unstructured) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return resource
}

// awaitRecordedStatuses waits until each federated object has the status that KubeFed gave it, by us.
func (s *scene) awaitRecordedStatuses() {
	s.Helper()
	for _, want := range s.recorded("hub") {
		status := brief(want)
		if want.GetName() == "no-placement" {
			// KubeFed calls that propagated.
			status = "ComputePlacementFailed"
		}
		if strings.HasPrefix(want.GetKind(), "Federated") {
			await(s, want.GetName(), status, func() string {
				got := s.get(hub, resourceOf(want), want.GetName())
				if len(entries(want, "status", "clusters")) > 0 && field(got, "status", "summary") == "" {
					return "not yet ours"
				}
				return brief(got)
			})
		}
	}
}

// authored returns a copy without our own markers, and without what its cluster allocated.
func authored(obj *unstructured.Unstructured) map[string]any {
	obj = obj.DeepCopy()
	// Servers before 1.34 write a null there.
	unstructured.RemoveNestedField(obj.Object, "spec", "template", "metadata", "creationTimestamp")
	labels, annotations := map[string]string{}, map[string]string{}
	for key, value := range obj.GetLabels() {
		if !strings.HasPrefix(key, "fedsync.io/") {
			labels[key] = value
		}
	}
	for key, value := range obj.GetAnnotations() {
		if !strings.HasPrefix(key, "fedsync.io/") {
			annotations[key] = value
		}
	}
	obj.Object["metadata"] = map[string]any{"labels": labels, "annotations": annotations}
	if spec, _ := obj.Object["spec"].(map[string]any); obj.GetKind() == "Service" {
		spec["clusterIP"], spec["clusterIPs"] = "allocated", "allocated"
		for _, port := range spec["ports"].([]any) {
			port.(map[string]any)["nodePort"] = "allocated"
		}
	}
	return obj.Object
}

func TestRecordedInputGivesWhatKubeFedGave(t *testing.T) {
	t.Parallel()
	s := newBareScene(t)
	// The input is applied as it is, so its objects are in no scene's shard.
	s.namespace, s.shard = "shop", "!"+shardLabel
	s.applyTo(hub, fleet.Namespace("shop"))
	s.start()
	s.kubectl("apply", "-f", filepath.Join(root, "test", "fixture", "kubefed", "input.yaml"))
	s.awaitRecordedStatuses()

	for _, member := range members {
		counts := map[schema.GroupVersionResource]int{}
		for _, want := range s.recorded(member.Name) {
			got := s.get(member, resourceOf(want), want.GetName())
			require.NotNil(t, got, "%s in %s", want.GetName(), member.Name)
			assert.Equal(t, authored(want), authored(got), "%s in %s", want.GetName(), member.Name)
			counts[resourceOf(want)]++
		}
		for _, resource := range []schema.GroupVersionResource{configMaps, serviceAccounts, services, deployments} {
			assert.Len(t, s.list(member, resource), counts[resource], "%s in %s", resource.Resource, member.Name)
		}
	}
	assert.Nil(t, s.get(cluster3, clusterRoles, "shop-reader"))
	assert.Contains(t, field(s.get(hub, federated(serviceAccounts), "empty-template"), "status", "notes"), `there is no cluster "not-registered"`)
	await(s, "the notes", true, func() bool {
		return strings.Contains(field(s.get(hub, federated(configMaps), "no-placement"), "status", "notes"), "no placement")
	})
	table := s.kubectl("get", "federatedservices", "-n", "shop")
	assert.Regexp(t, `NAME +PROPAGATED +REASON +HEALTHY +REPLICAS +AGE\nweb +True +3/3`, table)
}

// restore recreates a recorded file in a server, status and owners included.
func (s *scene) restore(server *fleet.Server) (stored []*unstructured.Unstructured) {
	uids := map[types.UID]types.UID{}
	for _, obj := range s.recorded(server.Name) {
		recordedUID, owners := obj.GetUID(), obj.GetOwnerReferences()
		for i := range owners {
			owners[i].UID = uids[owners[i].UID]
		}
		obj.SetOwnerReferences(owners)
		obj.SetUID("")
		obj.SetResourceVersion("")
		if server == hub {
			obj.SetLabels(map[string]string{shardLabel: s.namespace})
		}
		api := server.Client.Resource(resourceOf(obj)).Namespace(obj.GetNamespace())
		created, err := api.Create(s.Context(), obj, metav1.CreateOptions{})
		require.NoError(s, err)
		if server == hub {
			created.Object["status"] = obj.Object["status"]
			created, err = api.UpdateStatus(s.Context(), created, metav1.UpdateOptions{})
			require.NoError(s, err)
		}
		uids[recordedUID], stored = created.GetUID(), append(stored, created)
	}
	return stored
}

// It runs alone, since the recorded Services ask for particular IPs and node ports.
func TestTakeover(t *testing.T) {
	s := newBareScene(t)
	s.restore(hub)
	before := map[*fleet.Server][]*unstructured.Unstructured{}
	for _, member := range members {
		before[member] = s.restore(member)
	}
	s.federate("ConfigMap", "theirs", data("ours")+everywhere)
	s.applyTo(cluster1, s.parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: %s, labels: {kubefed.io/managed: "false"}}, data: {value: opted-out}}`, s.namespace)...)
	s.applyTo(cluster2, s.parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: %s}, data: {value: unlabelled}}`, s.namespace)...)
	optedOut, unlabelled := s.get(cluster1, configMaps, "theirs"), s.get(cluster2, configMaps, "theirs")

	s.patch(cluster3, configMaps, "settings", `{"data":{"old":"drifted"}}`)

	traffic := s.tap()
	out, err := exec.CommandContext(t.Context(), s.program, s.flags(append([]string{"--dry-run"}, memberFlags...)...)...).CombinedOutput()
	require.EqualError(t, err, "exit status 2", "one object is in the way: %s", out)
	assert.Regexp(t, `cluster1 Deployment.apps/\S+/web Updated \(Adopted\), fedsync.io markers only`, string(out))
	assert.Regexp(t, `cluster1 ConfigMap/\S+/theirs Skipped.*Ignored`, string(out))
	assert.Regexp(t, `cluster2 ConfigMap/\S+/theirs Failed.*NotOwned`, string(out))
	assert.Regexp(t, `cluster3 ConfigMap/\S+/theirs Created`, string(out))
	assert.Regexp(t, `-  old: drifted\s+\+  old: x`, string(out))
	requests, writes := traffic.Take()
	assert.Positive(t, requests)
	require.Empty(t, writes)

	s.start()
	s.awaitRecordedStatuses()
	s.awaitStatus(configMaps, "theirs", "CheckClusters cluster1=ManagedLabelFalse cluster2=AlreadyExists cluster3")
	for member, copies := range before {
		for _, was := range copies {
			now := s.get(member, resourceOf(was), was.GetName())
			assert.Equal(t, was.GetUID(), now.GetUID())
			assert.Equal(t, was.Object["spec"], now.Object["spec"], "IPs, ports and pod templates stay")
			assert.Equal(t, authored(was), authored(now))
			assert.Equal(t, "fedsync", now.GetLabels()["fedsync.io/owner"])
		}
	}

	s.annotate(federated(deployments), "web", "kubefed.io/orphan", "true")
	for resource, name := range map[schema.GroupVersionResource]string{deployments: "web", services: "web", configMaps: "theirs", clusterRoles: s.namespace + "-reader"} {
		s.remove(hub, federated(resource), name)
		s.awaitGone(hub, federated(resource), name)
	}
	for _, member := range members {
		assert.Nil(t, s.get(member, services, "web"))
		assert.Nil(t, s.get(member, clusterRoles, s.namespace+"-reader"))
	}
	assert.Nil(t, s.get(hub, records, "service-web"))
	assert.Equal(t, map[string]string{"app": "web"}, s.get(cluster1, deployments, "web").GetLabels())
	assert.Equal(t, optedOut, s.get(cluster1, configMaps, "theirs"))
	assert.Equal(t, unlabelled, s.get(cluster2, configMaps, "theirs"))
}

func TestStatusThatKubeFedsCRDPrunesIsWrittenOnce(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	gizmo := federate.Type{Group: s.namespace + ".example.test", Version: "v1", Kind: "Gizmo", Plural: "gizmos", Namespaced: true}
	s.applyTo(hub, s.parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: federatedgizmos.types.kubefed.io},
		spec: {group: types.kubefed.io, scope: Namespaced, names: {kind: FederatedGizmo, plural: federatedgizmos}, versions: [
			{name: v1beta1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
				spec: {type: object}, status: {type: object, properties: {observedGeneration: {type: integer},
					conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}}}]}}`)...)
	s.applyTo(hub, federate.TypeConfigs(s.system, gizmo)...)
	// With no placement it gets a note, which is pruned.
	s.federate("Gizmo", "dial", "")
	traffic := s.tap()
	p := s.start()
	s.awaitStatus(gizmo.GroupVersionResource(), "dial", "ComputePlacementFailed")
	s.awaitStatus(namespaces, s.namespace, allWell)
	p.stop()
	_, writes := traffic.Take()
	assert.Len(t, slices.DeleteFunc(writes, func(write string) bool { return !strings.HasSuffix(write, "federatedgizmos/dial/status") }), 1)
}
