package controller_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

func TestFailover(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("ConfigMap", "settings", data("a")+everywhere)
	leader := s.start("--leader-elect", "--lease-duration=10s")
	s.awaitStatus(configMaps, "settings", allWell)
	standby := s.start("--leader-elect", "--lease-duration=10s")
	standby.awaitLog("acquire leader lease")

	s.federate("ConfigMap", "settings", data("b")+everywhere)
	s.awaitValue("settings", "b", members...)
	assert.NotContains(t, standby.log(), "msg=Started")

	leader.kill()
	s.federate("ConfigMap", "settings", data("c")+everywhere)
	s.awaitValue("settings", "c", members...)
	s.awaitStatus(configMaps, "settings", allWell)
}

func TestShards(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	shard := func(value string) *process {
		return s.start("-v1", "--leader-elect", "--shard", s.shard+",side="+value)
	}
	assign := func(name, value string) {
		s.patch(hub, federated(configMaps), name, fmt.Sprintf(`{"metadata":{"labels":{"side":%q}}}`, value))
	}
	// The FederatedNamespace is the left shard's, and gates the objects of both.
	s.patch(hub, federated(namespaces), s.namespace, `{"metadata":{"labels":{"side":"left"}}}`)
	for _, name := range []string{"left", "right", "nobody"} {
		s.federate("ConfigMap", name, data("a")+everywhere)
		assign(name, name)
	}
	left, right := shard("left"), shard("right")
	s.awaitStatuses(configMaps, map[string]int{allWell: 2, "not observed": 1})

	// Strays are checked in order, so by the time that this one is reported the other shard's have been passed over.
	s.applyTo(cluster1, s.parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: orphan, namespace: %s, labels: {kubefed.io/managed: "true"}},
		spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}`, s.namespace)...)
	for p, theirs := range map[*process]string{left: "right", right: "left"} {
		p.awaitLog("object=Deployment.apps/" + s.namespace + "/orphan")
		assert.NotContains(t, p.log(), s.namespace+"/"+theirs)
	}
	assert.NotContains(t, right.log(), "Namespace/"+s.namespace+" ")
	assert.Nil(t, s.get(cluster1, configMaps, "nobody"))

	// An object that changes shards keeps its copies.
	before := s.uids(cluster1)
	assign("left", "right")
	s.federate("ConfigMap", "left", data("b")+everywhere)
	s.awaitValue("left", "b", members...)
	right.awaitLog(s.namespace + "/left")
	assert.Equal(t, before, s.uids(cluster1))
}

func TestAShardThatHasNotHeardOfAMoveUndoesNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("ConfigMap", "settings", data("old")+everywhere)
	s.patch(hub, federated(configMaps), "settings", `{"metadata":{"labels":{"side":"left"}}}`)
	s.patch(hub, federated(namespaces), s.namespace, `{"metadata":{"labels":{"side":"right"}}}`)
	s.start("--shard", s.shard+",side=right")

	var isDeaf atomic.Bool
	s.connect(append([]*fleet.Server{s.deafWhile(hub, &isDeaf)}, members...)...)
	left := s.start("-v1", "--shard", s.shard+",side=left")
	s.awaitStatus(configMaps, "settings", allWell)
	s.patch(cluster1, configMaps, "settings", `{"data":{"value":"drift"}}`)
	s.awaitValue("settings", "old", members...)

	isDeaf.Store(true)
	before := len(left.log())
	s.patch(hub, federated(configMaps), "settings", `{"metadata":{"labels":{"side":"right"}},
		"spec":{"template":{"data":{"value":"new"}},"placement":{"clusters":[{"name":"cluster1"}]}}}`)
	for _, member := range members {
		await(s, "a refusal for "+member.Name, true, func() bool {
			return regexp.MustCompile(member.Name + ".*has changed on the hub|has changed on the hub.*" + member.Name).MatchString(left.log()[before:])
		})
	}
	s.awaitValue("settings", "new", cluster1)
	assert.NotRegexp(t, "Created|Updated", left.log()[before:])
	assert.Nil(t, s.get(cluster2, configMaps, "settings"))
}

// deafWhile returns a server whose watches lose their events while on is set.
func (s *scene) deafWhile(server *fleet.Server, on *atomic.Bool) *fleet.Server {
	return server.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(req)
		if err == nil && req.URL.Query().Get("watch") == "true" {
			response.Body = lossyBody{response.Body, on}
		}
		return response, err
	}).Proxy(s)
}

type lossyBody struct {
	io.ReadCloser
	loses *atomic.Bool
}

func (b lossyBody) Read(p []byte) (int, error) {
	for {
		if n, err := b.ReadCloser.Read(p); err != nil || !b.loses.Load() {
			return n, err
		}
	}
}

func TestALeaderThatWasPausedWritesNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("ConfigMap", "settings", data("a")+everywhere)
	leader := s.start("--leader-elect", "--lease-duration=6s")
	s.awaitStatus(configMaps, "settings", allWell)
	s.start("--leader-elect", "--lease-duration=6s").awaitLog("acquire leader lease")
	require.NoError(t, leader.cmd.Process.Signal(syscall.SIGSTOP))
	s.federate("ConfigMap", "settings", data("b")+everywhere)
	s.awaitValue("settings", "b", members...)
	versions := func() (all []string) {
		for _, member := range members {
			all = append(all, s.get(member, configMaps, "settings").GetResourceVersion())
		}
		return all
	}
	before := versions()

	require.NoError(t, leader.cmd.Process.Signal(syscall.SIGCONT))
	require.Error(t, leader.cmd.Wait())
	assert.Equal(t, before, versions())
}

func TestActingAsANamespacesServiceAccount(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("ConfigMap", "settings", data("a")+everywhere)
	s.start("--service-account", "deployer")
	await(s, "the refusal", true, func() bool {
		return strings.Contains(fmt.Sprint(s.get(hub, federated(configMaps), "settings").Object["status"]), s.namespace+`:deployer" cannot get`)
	})
	for _, member := range members {
		assert.Nil(t, s.get(member, configMaps, "settings"))
		s.applyTo(member, s.parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
			roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: deployer, namespace: %[1]s}]}`, s.namespace)...)
	}
	s.awaitValue("settings", "a", members...)
}
