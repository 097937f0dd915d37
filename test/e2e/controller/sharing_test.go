package controller_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSharingCopiesWithTheMember(t *testing.T) {
	for mode, c := range map[string]struct{ flag, added, warning string }{
		"replace": {"--server-side=false", "", "loses /data/added"},
		"apply":   {"--server-side", "x", ""},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.federate("Secret", "certificate", "template: {}, "+everywhere)
			s.federate("ConfigMap", "settings", data("a")+everywhere)
			p := s.start(c.flag)
			s.awaitStatus(secrets, "certificate", allWell)
			s.awaitStatus(configMaps, "settings", allWell)

			s.patch(cluster1, secrets, "certificate", `{"data":{"key":"eA=="}}`)
			s.federate("Secret", "certificate", "template: {metadata: {labels: {a: b}}}, "+everywhere)
			s.awaitStatus(secrets, "certificate", allWell)
			assert.Equal(t, "eA==", field(s.get(cluster1, secrets, "certificate"), "data", "key"))

			s.kubectl("--context=cluster1", "-n", s.namespace, "patch", "configmap", "settings", "-p", `{"data":{"added":"x","value":"drifted"}}`)
			s.awaitValue("settings", "a", cluster1)
			assert.Equal(t, c.added, field(s.get(cluster1, configMaps, "settings"), "data", "added"))
			warnings := func() string {
				return field(entries(s.get(hub, federated(configMaps), "settings"), "status", "clusters")[0], "warnings")
			}
			await(s, "the warning", c.warning != "", func() bool { return warnings() != "" })
			p.stop()

			p = s.start(c.flag)
			s.federate("ConfigMap", "later", data("a")+everywhere)
			s.awaitStatus(configMaps, "later", allWell)
			p.stop()
			assert.Contains(t, warnings(), c.warning, "a restart keeps it")
			assert.Equal(t, allWell, brief(s.get(hub, federated(configMaps), "settings")))
		})
	}
}

func TestDryRunFlagsASplitThatMovesReplicas(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("Deployment", "web", web("1")+everywhere)
	p := s.start()
	s.awaitStatus(deployments, "web", allWell)
	p.stop()
	s.applyTo(hub, s.parse(`{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: web, namespace: %s},
		spec: {targetKind: FederatedDeployment, totalReplicas: 6, clusters: {cluster1: {weight: 8}, "*": {weight: 1}}}}`, s.namespace)...)
	out, err := exec.CommandContext(t.Context(), s.program, s.flags(append([]string{"--dry-run"}, memberFlags...)...)...).Output()
	require.NoError(t, err)
	assert.Contains(t, string(out), "warning: its ReplicaSchedulingPreference gives this cluster other replicas")
}
