package controller_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

func TestDefaultsLoseNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	require.NoError(t, fleet.AddOIDC(s.kubeconfig))
	const onCanary = "placement: {clusterSelector: {matchLabels: {tier: canary}}}"
	s.federate("ConfigMap", "settings", data("a")+onCanary)
	s.federate("ConfigMap", "unplaced", strings.TrimSuffix(data("a"), ", "))
	s.federate("ConfigMap", "hook", "template: {metadata: {annotations: {helm.sh/hook: pre-delete}}}, "+everywhere)
	s.start()
	s.awaitStatus(configMaps, "settings", "True cluster3")

	assert.Contains(t, message(s.awaitStatus(configMaps, "unplaced", "ComputePlacementFailed")), "no placement")
	assert.Contains(t, field(s.awaitStatus(configMaps, "hook", "True"), "status", "notes"), `it is a hook for "pre-delete"`)
	assert.Nil(t, s.get(cluster1, configMaps, "hook"))

	s.patch(cluster3, configMaps, "settings", `{"data":{"generated":"key"}}`)
	s.federate("ConfigMap", "settings", data("b")+onCanary)
	s.awaitValue("settings", "b", cluster3)
	assert.Equal(t, "key", field(s.get(cluster3, configMaps, "settings"), "data", "generated"))

	s.federate("ConfigMap", "settings", data("b")+strings.Replace(onCanary, "canary", "cnaary", 1))
	held := s.awaitStatus(configMaps, "settings", "RemovalHeld cluster3=RemovalHeld")
	assert.Contains(t, message(held), `the selector "tier=cnaary" matches no cluster`)
	s.confirm(held)
	s.awaitGone(cluster3, configMaps, "settings")
}

func TestADeselectedClaimStaysUnlessItsDataMayGo(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	typ, _ := federate.BuiltinType(schema.GroupKind{Kind: "PersistentVolumeClaim"})
	claims := typ.GroupVersionResource()
	s.applyTo(hub, federate.CRDs(typ)...)
	s.applyTo(hub, federate.TypeConfigs(s.system, typ)...)
	placeOn := func(clusters string) {
		s.federate(typ.Kind, "data", "template: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}, placement: {clusters: ["+clusters+"]}")
	}
	placeOn("{name: cluster1}, {name: cluster2}")
	s.start()
	s.awaitStatus(claims, "data", "True cluster1 cluster2")

	placeOn("{name: cluster1}")
	s.awaitStatus(claims, "data", "True cluster1")
	assert.Nil(t, s.get(cluster2, claims, "data").GetDeletionTimestamp())

	s.annotate(federated(claims), "data", "fedsync.io/delete-data", "true")
	placeOn("")
	await(s, "the deletion", true, func() bool { return s.get(cluster1, claims, "data").GetDeletionTimestamp() != nil })
}
