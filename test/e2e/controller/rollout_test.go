package controller_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

func web(revision string) string {
	return fmt.Sprintf(`template: {spec: {replicas: 2, selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}, annotations: {revision: %q}}, spec: {containers: [{name: web, image: example.test/web}]}}}}, `, revision)
}

// becomeHealthy does what the member's own controllers would.
func (s *scene) becomeHealthy(member *fleet.Server) {
	web := s.get(member, deployments, "web")
	s.patch(member, deployments, "web", fmt.Sprintf(`{"status":{"observedGeneration":%d,"replicas":%s,"updatedReplicas":%[2]s,"readyReplicas":%[2]s,"availableReplicas":%[2]s,
		"conditions":[{"type":"Available","status":"True"},{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}}`,
		web.GetGeneration(), field(web, "spec", "replicas")), "status")
}

// inEach returns a field of the Deployment in each member.
func (s *scene) inEach(path ...string) []string {
	var values []string
	for _, member := range members {
		values = append(values, field(s.get(member, deployments, "web"), path...))
	}
	return values
}

func TestWavesAndHealth(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.kubectl("patch", "ftc", "deployments.apps", "-n", s.system, "--type=merge", "-p", `{"spec":{"statusCollection":"Enabled"}}`)
	const (
		rollout = everywhere + ", rollout: {waves: [{clusterSelector: {matchLabels: {tier: canary}}}]}"
		gated   = "WaveWaiting cluster1=WaveWaiting cluster2=WaveWaiting cluster3"
	)
	revisions := func() []string { return s.inEach("spec", "template", "metadata", "annotations", "revision") }
	s.federate("Deployment", "web", web("1")+rollout)
	s.start()
	assert.Contains(t, message(s.awaitStatus(deployments, "web", gated)), "cluster3")
	assert.Equal(t, []string{"", "", "1"}, revisions())
	assert.Regexp(t, `^map\[clusters:3 done:0 failed:0 waitsFor:.* in cluster3 is Progressing.* wave:1 waves:2\]$`,
		field(s.awaitStatus(deployments, "web", gated), "status", "rollout"))

	// The rollout blocks nothing else.
	s.federate("ConfigMap", "settings", data("a")+everywhere)
	s.awaitValue("settings", "a", members...)

	s.becomeHealthy(cluster3)
	s.awaitStatus(deployments, "web", allWell)
	s.becomeHealthy(cluster1)
	await(s, "the summary", "map[healthy:2/3 replicas:4/6]", func() string { return field(s.get(hub, federated(deployments), "web"), "status", "summary") })
	assert.Regexp(t, `web +True +2/3 +4/6`, s.kubectl("get", "fdeploy", "-n", s.namespace))
	clusters := entries(s.get(hub, federated(deployments), "web"), "status", "clusters")
	assert.Equal(t, "2", field(clusters[0], "remoteStatus", "readyReplicas"))
	assert.Equal(t, "Progressing", field(clusters[1], "health"))

	// The canary's health is of the previous version, and opens no gate.
	s.federate("Deployment", "web", web("2")+rollout)
	s.awaitStatus(deployments, "web", gated)
	assert.Equal(t, []string{"1", "1", "2"}, revisions())
	s.becomeHealthy(cluster3)
	await(s, "the later wave", []string{"2", "2", "2"}, revisions)
}

func TestSuspend(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("ConfigMap", "settings", data("a")+everywhere)
	s.start()
	s.awaitStatus(configMaps, "settings", allWell)

	const onTwo = "placement: {clusters: [{name: cluster1}, {name: cluster2}]}"
	const suspended = "Suspended cluster1=Suspended cluster2=Suspended cluster3=Suspended"
	s.federate("ConfigMap", "settings", data("b")+onTwo+", suspend: true")
	s.awaitStatus(configMaps, "settings", suspended)
	s.patch(cluster1, configMaps, "settings", `{"data":{"value":"hotfix"}}`)
	s.federate("ConfigMap", "settings", data("c")+onTwo+", suspend: true")
	s.awaitStatus(configMaps, "settings", suspended)
	s.awaitValue("settings", "a", cluster2, cluster3)

	s.federate("ConfigMap", "settings", data("c")+onTwo+", suspendClusters: [cluster1]")
	s.awaitStatus(configMaps, "settings", "Suspended cluster1=Suspended cluster2")
	s.awaitValue("settings", "hotfix", cluster1)
	s.awaitValue("settings", "c", cluster2)
	s.awaitValue("settings", "", cluster3)

	s.federate("ConfigMap", "settings", data("c")+onTwo)
	s.awaitValue("settings", "c", cluster1)
}

func TestReplicaSchedulingPreference(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	relay := s.relay(cluster3)
	s.connect(hub, cluster1, cluster2, relay.Server)
	prefer := func(spec string) {
		s.applyTo(hub, s.parse(`{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: web, namespace: %s},
			spec: {targetKind: FederatedDeployment, rebalance: true, %s}}`, s.namespace, spec)...)
	}
	replicas := func() []string { return s.inEach("spec", "replicas") }
	const weights = `, clusters: {"*": {weight: 1}, cluster1: {weight: 2}}`
	// The override is one that KubeFed's scheduler left behind.
	s.federate("Deployment", "web", web("1")+everywhere+", overrides: [{clusterName: cluster1, clusterOverrides: [{path: /spec/replicas, value: 99}]}]")
	prefer("totalReplicas: 8" + weights)
	s.start()
	obj := s.awaitStatus(deployments, "web", allWell)
	assert.Equal(t, []string{"4", "2", "2"}, replicas())
	assert.Contains(t, field(obj, "status", "notes"), "rebalance")
	assert.EqualValues(t, 1, obj.GetGeneration(), "the user's object is not rewritten")

	relay.Cut()
	s.awaitStatus(deployments, "web", "CheckClusters cluster1 cluster2 cluster3=ClusterNotReady")
	prefer("totalReplicas: 12" + weights)
	await(s, "the growth to go to the others", []string{"7", "3", "2"}, replicas)
	relay.Restore()
	await(s, "its share to arrive", []string{"7", "3", "3"}, replicas)
	s.becomeHealthy(cluster2)
	s.becomeHealthy(cluster3)
	await(s, "its stand-in to shrink", []string{"6", "3", "3"}, replicas)

	// An invalid preference stops changes, but not deletion.
	prefer("totalReplicas: many")
	assert.Contains(t, message(s.awaitStatus(deployments, "web", "ComputePlacementFailed")), "totalReplicas")
	s.remove(hub, federated(deployments), "web")
	s.awaitGone(hub, federated(deployments), "web")
	assert.Equal(t, []string{"", "", ""}, replicas())
}

func TestAnObjectRollsBackByItself(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	const policy = "placement: {clusters: [{name: cluster1}]}, rollout: {rollback: true}"
	revision := func() string {
		return field(s.get(cluster1, deployments, "web"), "spec", "template", "metadata", "annotations", "revision")
	}
	s.federate("Deployment", "web", web("1")+policy)
	s.federate("ConfigMap", "settings", data("a")+everywhere)
	p := s.start()
	s.awaitStatus(deployments, "web", "True cluster1")
	s.becomeHealthy(cluster1)
	await(s, "its state to name the stable revision", true, func() bool {
		return strings.Contains(s.get(hub, federated(deployments), "web").GetAnnotations()["fedsync.io/clusters"], `"stable"`)
	})
	p.stop()

	s.federate("Deployment", "web", web("2")+policy)
	s.start()
	await(s, "the new revision", "2", revision)
	s.patch(cluster1, deployments, "web", `{"status":{"observedGeneration":2,"conditions":[{"type":"Progressing","status":"False","reason":"ProgressDeadlineExceeded"}]}}`, "status")
	assert.Contains(t, message(s.awaitStatus(deployments, "web", "RolledBack cluster1")), "fedsync.io/retry")
	await(s, "the stable revision", "1", revision)

	s.becomeHealthy(cluster1)
	s.annotate(federated(deployments), "web", "fedsync.io/retry", "1")
	await(s, "another try", "2", revision)
	histories := func() []unstructured.Unstructured {
		list, err := hub.Client.Resource(secrets).Namespace(s.system).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		return list.Items
	}
	assert.Len(t, histories(), 3, "only the object with a rollout has an index and revisions")
	s.remove(hub, federated(deployments), "web")
	s.awaitGone(hub, federated(deployments), "web")
	assert.Empty(t, histories())
}
