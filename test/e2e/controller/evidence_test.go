package controller_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/version"
)

const canaryFirst = everywhere + ", rollout: {waves: [{clusterSelector: {matchLabels: {tier: canary}}}]}"

var jobs = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}

// refusing returns a server that refuses the requests whose path has a suffix, while on is set.
func (s *scene) refusing(server *fleet.Server, suffix string, on *atomic.Bool) *fleet.Server {
	return server.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if on.Load() && strings.HasSuffix(req.URL.Path, suffix) {
			req.Header.Set("Impersonate-User", "nobody")
		}
		return next.RoundTrip(req)
	}).Proxy(s)
}

func TestDeletingAFederatedCRDReleasesTheCopies(t *testing.T) {
	for name, mayReadCRDs := range map[string]bool{"with the shipped role": true, "once it may read the CRD": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			// A federated kind of the scene's own, so that no other test loses its objects.
			group := s.namespace + ".kubefed.io"
			typ := federate.Type{Version: "v1", Kind: "ConfigMap", Plural: "configmaps", Namespaced: true, Federated: schema.GroupKind{Group: group, Kind: "FederatedConfigMap"}}
			s.applyTo(hub, federate.CRDs(typ)...)
			s.applyTo(hub, federate.TypeConfigs(s.system, typ)...)
			for _, name := range []string{"deleted", "swept"} {
				obj := s.object("ConfigMap", name, data("a")+everywhere)
				obj.SetAPIVersion(group + "/v1beta1")
				s.applyTo(hub, obj)
			}
			admin, crd := s.kubeconfig, "federatedconfigmaps."+group
			var refuse atomic.Bool
			refuse.Store(!mayReadCRDs)
			s.connect(s.refusing(hub, "/customresourcedefinitions/"+crd, &refuse), cluster1, cluster2, cluster3)
			s.start()
			s.kubeconfig = admin
			s.awaitValue("deleted", "a", members...)
			s.awaitValue("swept", "a", members...)

			if !mayReadCRDs {
				s.kubectl("delete", crd, "deleted", "-n", s.namespace, "--wait=false")
				await(s, "the status to say why it waits", true, func() bool {
					message := s.kubectl("get", crd, "deleted", "-n", s.namespace, "-o", "jsonpath={.status.conditions[0].message}")
					return strings.Contains(message, "until it is clear that the CRD is not being deleted")
				})
				assert.NotNil(t, s.get(cluster1, configMaps, "deleted"))
				refuse.Store(false)
			}
			s.kubectl("delete", crd, "deleted", "-n", s.namespace, "--ignore-not-found", "--timeout=2m")
			s.kubectl("delete", "crd", crd, "--timeout=2m")
			for _, member := range members {
				assert.Nil(t, s.get(member, configMaps, "deleted"))
				require.NotNil(t, s.get(member, configMaps, "swept"))
				assert.Empty(t, s.get(member, configMaps, "swept").GetLabels())
			}
		})
	}
}

func TestCopiesOfASetOrAnotherOwnerAreLeftAlone(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.applyTo(cluster1, s.parse("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", s.namespace)...)
	tracker, err := version.NewCRStore(hub.Client, version.CROptions{})
	require.NoError(t, err)
	fedctl, err := propagate.New([]propagate.Cluster{{Name: "cluster1", Client: cluster1.Client}}, propagate.Options{Tracker: tracker})
	require.NoError(t, err)
	for name, set := range map[string]string{"in-a-set": "team", "in-none": ""} {
		resources, err := federate.Load(s.parse("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {value: theirs}}", name, s.namespace),
			federate.Options{Placement: federate.Everywhere()})
		require.NoError(t, err)
		_, err = fedctl.Sync(t.Context(), resources, propagate.SyncOptions{Set: set})
		require.NoError(t, err)
	}

	for _, c := range [][]string{{"in-a-set"}, {"in-none", "--owner=hub"}} {
		name, p := c[0], s.start(c[1:]...)
		s.federate("ConfigMap", name, data("ours")+everywhere)
		s.awaitStatus(configMaps, name, "CheckClusters cluster1=AlreadyExists cluster2 cluster3")
		s.remove(hub, federated(configMaps), name)
		s.awaitGone(hub, federated(configMaps), name)
		p.stop()
		s.awaitValue(name, "theirs", cluster1)
		s.awaitValue(name, "", cluster2)
		record := s.get(hub, records, "configmap-"+name)
		assert.Len(t, entries(record, "status", "clusterVersions"), 1, "their entry stays")
		assert.Empty(t, record.GetOwnerReferences())
	}
}

func TestNamespaceIsDeletedOnlyOnceItIsSeenToBeEmpty(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	var refuse atomic.Bool
	refuse.Store(true)
	s.connect(hub, s.refusing(cluster1, s.namespace+"/secrets", &refuse))
	s.startWith("--cluster=cluster1")
	s.awaitStatus(namespaces, s.namespace, "True cluster1")
	s.applyTo(cluster1, s.parse("{apiVersion: v1, kind: ConfigMap, metadata: {name: istio-ca-root-cert, namespace: %s}}", s.namespace)...)

	s.remove(hub, federated(namespaces), s.namespace)
	held := s.awaitStatus(namespaces, s.namespace, "CheckClusters cluster1=DeletionFailed")
	assert.Contains(t, message(held), "fedsync.io/confirm-deletion")
	refuse.Store(false)
	s.awaitStatus(namespaces, s.namespace, "WaitingForRemoval cluster1=WaitingForRemoval")
}

func TestMissingCanaryHoldsTheRollout(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("ConfigMap", "settings", data("a")+canaryFirst)
	s.startWith("--cluster=cluster1")
	assert.Contains(t, message(s.awaitStatus(configMaps, "settings", "WaveWaiting cluster1=WaveWaiting")), "wave 1 (tier=canary) has no cluster")
	s.federate("ConfigMap", "settings", data("a")+strings.Replace(canaryFirst, "{waves", "{allowEmptyWaves: true, waves", 1))
	assert.Contains(t, field(s.awaitStatus(configMaps, "settings", "True cluster1"), "status", "notes"), "has no cluster")
}

func TestDriftIsRepairedWhileTheCanaryIsUnhealthy(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("Deployment", "web", web("1")+canaryFirst)
	s.start()
	s.awaitStatus(deployments, "web", "WaveWaiting cluster1=WaveWaiting cluster2=WaveWaiting cluster3")
	s.becomeHealthy(cluster3)
	s.awaitStatus(deployments, "web", allWell)
	s.patch(cluster3, deployments, "web", `{"status":{"readyReplicas":0,"availableReplicas":0}}`, "status")
	await(s, "the relapse", "0/3", func() string { return field(s.get(hub, federated(deployments), "web"), "status", "summary", "healthy") })
	s.remove(cluster1, deployments, "web")
	await(s, "the repair", true, func() bool { return s.get(cluster1, deployments, "web") != nil })
}

func TestContentsWaitForTheirNamespace(t *testing.T) {
	t.Parallel()
	s := newBareScene(t)
	s.federate("Namespace", s.namespace, canaryFirst+", suspendClusters: [cluster3]")
	s.federate("ConfigMap", "settings", data("a")+"placement: {clusters: [{name: cluster1}]}")
	s.start()
	assert.Contains(t, message(s.awaitStatus(configMaps, "settings", "WaveWaiting cluster1=WaveWaiting")), "waits for Namespace/"+s.namespace)
	s.federate("Namespace", s.namespace, canaryFirst)
	s.awaitValue("settings", "a", cluster1)
}

// It is not parallel, since Kubernetes' controllers act on every test's objects.
func TestOnlyJobsSeenToSucceedOpenTheirGate(t *testing.T) {
	s := newScene(t)
	const count = 20
	name := func(i int) string { return fmt.Sprintf("job-%02d", i) }
	s.start()
	s.awaitStatus(namespaces, s.namespace, allWell)
	for i := range count {
		s.federate("Job", name(i), `template: {spec: {ttlSecondsAfterFinished: 0,
			template: {spec: {restartPolicy: OnFailure, containers: [{name: run, image: run}]}}}}, `+canaryFirst)
	}
	const gated = "WaveWaiting cluster1=WaveWaiting cluster2=WaveWaiting cluster3"
	s.awaitStatuses(jobs, map[string]int{gated: count})
	require.Empty(t, s.list(cluster1, jobs), "none has run yet")

	cluster3.RunControllers(t, fleet.JobControllers...)
	cluster3.PlayKubelet(t, s.namespace, func(pod *corev1.Pod) bool { return pod.Name < name(count/2) })
	await(s, "the canary's Jobs to be cleaned up", 0, func() int { return len(s.list(cluster3, jobs)) })
	s.awaitStatuses(jobs, map[string]int{gated: count / 2, allWell: count / 2})
	await(s, "the failure in the status", true, func() bool {
		return strings.Contains(message(s.get(hub, federated(jobs), name(0))), "failed and was cleaned up")
	})
	passed := s.list(cluster1, jobs)
	require.Len(t, passed, count/2)
	assert.Equal(t, name(count/2), passed[0].GetName())
}
