package controller_test

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// token makes an administrator's ServiceAccount in a member, and returns its token.
func (s *scene) token(member *fleet.Server, account string) string {
	s.applyTo(member, fleet.Namespace(s.system))
	s.applyTo(member, s.parse(`[{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: %s}},
		{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[2]s-%[1]s},
		 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
		 subjects: [{kind: ServiceAccount, name: %[1]s, namespace: %[2]s}]}]`, account, s.system)...)
	return s.tokenOf(member, account)
}

func (s *scene) tokenOf(server *fleet.Server, account string) string {
	return strings.TrimSpace(s.kubectl("--context", server.Name, "create", "token", account, "-n", s.system))
}

// join registers a member as KubeFed did, under any name.
func (s *scene) join(name string, member *fleet.Server, token, labels string) {
	s.applyTo(hub, s.parse(`[{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {token: %q}},
		{apiVersion: core.kubefed.io/v1beta1, kind: KubeFedCluster, metadata: {name: %[1]s, namespace: %[2]s, labels: {%[4]s}},
		 spec: {apiEndpoint: %[5]q, caBundle: %[6]q, secretRef: {name: %[1]s}}}]`,
		name, s.system, token, labels, member.Config.Host, base64.StdEncoding.EncodeToString(member.Config.CAData))...)
}

func (s *scene) awaitMember(name, reason string) {
	s.Helper()
	await(s, "the state of "+name, reason, func() string {
		for _, condition := range entries(s.get(hub, kubeFedClusters, name), "status", "conditions") {
			if field(condition, "type") == "Ready" {
				return field(condition, "reason")
			}
		}
		return ""
	})
}

func TestFrozenMemberHoldsNothingBack(t *testing.T) {
	t.Parallel()
	const count = 30
	s := newScene(t)
	relay := s.relay(cluster3)
	s.connect(hub, cluster1, cluster2, relay.Server)
	s.federateMany(count, data("a")+everywhere)
	// A request to the frozen member outlasts the test, so nothing may wait for one.
	p := s.start("--request-timeout=1h")
	s.awaitStatuses(configMaps, map[string]int{allWell: count})

	relay.Freeze()
	s.federateMany(count, data("b")+everywhere)
	for i := range count {
		s.awaitValue(itemName(i), "b", cluster1, cluster2)
	}
	s.awaitStatuses(configMaps, map[string]int{"CheckClusters cluster1 cluster2 cluster3=ClusterNotReady": count})
	assert.Equal(t, 2, p.metric("fedsync_cluster_ready"))
	assert.Positive(t, p.metric("go_goroutines"))
	assert.Positive(t, p.metric("process_resident_memory_bytes"))
	s.patch(cluster3, configMaps, itemName(0), `{"data":{"value":"drifted"}}`)

	relay.Restore()
	s.awaitStatuses(configMaps, map[string]int{allWell: count})
	for i := range count {
		s.awaitValue(itemName(i), "b", cluster3)
	}
}

func TestDeadMember(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	relay := s.relay(cluster3)
	s.connect(hub, cluster1, cluster2, relay.Server)
	relay.Freeze()
	s.federateMany(2, data("a")+everywhere)
	s.federate("ConfigMap", "elsewhere", data("a")+"placement: {clusters: [{name: cluster1}]}")
	p := s.start()

	// Down at start-up.
	s.awaitStatuses(configMaps, map[string]int{"CheckClusters cluster1 cluster2 cluster3=ClusterNotReady": 2, "True cluster1": 1})
	relay.Restore()
	s.awaitStatuses(configMaps, map[string]int{allWell: 2, "True cluster1": 1})

	// Deletion waits for the member only where it may hold a copy, and says so.
	relay.Cut()
	for _, name := range []string{itemName(0), itemName(1), "elsewhere"} {
		s.remove(hub, federated(configMaps), name)
	}
	s.awaitGone(hub, federated(configMaps), "elsewhere")
	await(s, "the advice", true, func() bool {
		return strings.Contains(message(s.awaitStatus(configMaps, itemName(0), "CheckClusters cluster3=ClusterNotReady")), "fedsync.io/abandon-clusters")
	})
	s.annotate(federated(configMaps), itemName(0), "fedsync.io/abandon-clusters", "cluster3")
	s.awaitGone(hub, federated(configMaps), itemName(0))
	assert.NotNil(t, s.get(hub, federated(configMaps), itemName(1)))

	// On its return the one is deleted, and the abandoned one is reported and left.
	relay.Restore()
	s.awaitGone(hub, federated(configMaps), itemName(1))
	assert.Nil(t, s.get(cluster3, configMaps, itemName(1)))
	p.awaitLog(fmt.Sprintf("object=ConfigMap/%s/%s clusters=[cluster3]", s.namespace, itemName(0)))
	assert.Positive(t, p.metric("fedsync_orphaned_copies", `cluster="cluster3"`))
	assert.NotNil(t, s.get(cluster3, configMaps, itemName(0)))
}

func TestMembersComeAndGo(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	const onProd = "placement: {clusterSelector: {matchLabels: {tier: prod}}}"
	s.federate("ConfigMap", "settings", data("a")+onProd)
	s.startWith("--leave-after=2s")

	s.join("cluster1", cluster1, s.token(cluster1, "first"), "tier: prod")
	s.join("cluster2", cluster2, s.token(cluster2, "first"), "tier: canary")
	s.awaitMember("cluster2", "ClusterReady")
	s.awaitStatus(configMaps, "settings", "True cluster1")

	s.patch(hub, kubeFedClusters, "cluster2", `{"metadata":{"labels":{"tier":"prod"}}}`)
	s.awaitStatus(configMaps, "settings", "True cluster1 cluster2")
	s.patch(hub, kubeFedClusters, "cluster1", `{"metadata":{"labels":{"tier":"retired"}}}`)
	s.awaitValue("settings", "", cluster1)

	// The old token stops working, and the member is used again once the Secret has a new one.
	s.kubectl("--context=cluster2", "delete", "clusterrolebinding", s.system+"-first")
	s.federate("ConfigMap", "settings", data("b")+onProd)
	await(s, "the refusal", true, func() bool {
		return strings.Contains(fmt.Sprint(s.get(hub, federated(configMaps), "settings").Object["status"]), "forbidden")
	})
	token := s.token(cluster2, "second")
	s.join("cluster2", cluster2, token, "tier: prod")
	s.awaitValue("settings", "b", cluster2)
	s.awaitMember("cluster2", "ClusterReady")

	// A second name would see the copy as deselected, and delete it.
	uid := s.get(cluster2, configMaps, "settings").GetUID()
	s.join("second-name", cluster2, token, "")
	s.awaitMember("second-name", "ClusterDuplicate")
	s.remove(hub, kubeFedClusters, "second-name")

	// A member that leaves keeps its copies, and blocks nothing.
	s.remove(hub, kubeFedClusters, "cluster2")
	s.awaitStatus(configMaps, "settings", "True")
	s.remove(hub, federated(configMaps), "settings")
	s.awaitGone(hub, federated(configMaps), "settings")
	assert.Equal(t, uid, s.get(cluster2, configMaps, "settings").GetUID())
}

func TestShippedManifests(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.system = fleet.SystemNamespace
	deploy := filepath.Join(root, "examples", "controller", "deploy")
	s.kubectl("apply", "-k", filepath.Join(deploy, "hub"))
	s.applyTo(cluster1, fleet.Namespace(s.system))
	s.kubectl("--context=cluster1", "apply", "-k", filepath.Join(deploy, "member"))
	s.join("cluster1", cluster1, s.tokenOf(cluster1, "fedsync-member"), "tier: prod")
	args := strings.Fields(s.kubectl("get", "deployment/fedsync-controller", "-n", s.system, "-o", "jsonpath={.spec.template.spec.containers[0].args[*]}"))

	admin, health := s.kubeconfig, s.freeAddr()
	s.connect(&fleet.Server{Name: "hub", Config: &rest.Config{
		Host: hub.Config.Host, BearerToken: s.tokenOf(hub, "fedsync-controller"), TLSClientConfig: rest.TLSClientConfig{CAData: hub.Config.CAData},
	}})
	// The later addresses replace the Deployment's, which are on every interface.
	p := s.startWith(append(args, "--health-addr", health, "--max-removals=0")...)
	s.kubeconfig = admin
	await(s, "the probes", "ok ok", func() string { return s.fetch(health, "/healthz") + " " + s.fetch(health, "/readyz") })

	s.federate("ConfigMap", "settings", data("a")+"placement: {clusterSelector: {matchLabels: {tier: prod}}}")
	role := s.object("ClusterRole", s.namespace, `template: {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}, `+everywhere)
	role.SetNamespace("")
	s.applyTo(hub, role)
	s.awaitMember("cluster1", "ClusterReady")
	s.awaitStatus(configMaps, "settings", "True cluster1")
	s.awaitStatus(clusterRoles, s.namespace, "True cluster1")
	await(s, "the records", 2, func() int { return len(s.list(hub, records)) })

	s.patch(hub, kubeFedClusters, "cluster1", `{"metadata":{"labels":{"tier":"retired"}}}`)
	held := s.awaitStatus(configMaps, "settings", "RemovalHeld cluster1=RemovalHeld")
	s.awaitEvent("settings", "RemovalHeld")
	s.confirm(held)
	s.awaitValue("settings", "", cluster1)
	s.awaitConfirmationUsed()
	s.remove(hub, federated(clusterRoles), s.namespace)
	s.awaitGone(hub, federated(clusterRoles), s.namespace)
	s.remove(hub, federated(configMaps), "settings")
	s.remove(hub, federated(namespaces), s.namespace)
	s.awaitStatus(namespaces, s.namespace, "WaitingForRemoval cluster1=WaitingForRemoval")
	p.stop()
	assert.NotContains(t, strings.ToLower(p.log()), "forbidden")
}
