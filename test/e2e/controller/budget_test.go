package controller_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

func TestWideningASelectorLiftsNoHold(t *testing.T) {
	t.Parallel()
	const count = 60
	s := newScene(t)
	s.connect(cluster1)
	kubeconfig, err := os.ReadFile(s.kubeconfig)
	require.NoError(t, err)
	join := func(tier string) {
		s.applyTo(hub, s.parse(`{apiVersion: v1, kind: Secret, stringData: {kubeconfig: %q},
			metadata: {name: cluster1, namespace: %s, labels: {sigs.k8s.io/multicluster-runtime-kubeconfig: "true", tier: %s}}}`, kubeconfig, s.system, tier)...)
	}
	onTiers := func(tiers string) string {
		return data("a") + "placement: {clusterSelector: {matchExpressions: [{key: tier, operator: In, values: [" + tiers + "]}]}}"
	}
	join("prod")
	s.federateMany(count, onTiers("prod"))
	s.connect(hub)
	s.startWith("--members=secrets")
	s.awaitStatuses(configMaps, map[string]int{"True cluster1": count})

	held := map[string]int{"RemovalHeld cluster1=RemovalHeld": count}
	join("prdo")
	s.awaitStatuses(configMaps, held)
	s.federateMany(count, onTiers("prod, qa"))
	s.awaitStatuses(configMaps, held)
	assert.Len(t, s.uids(cluster1), count)
}

func TestNarrowingNamespacesOneByOneStopsAtTheBudget(t *testing.T) {
	t.Parallel()
	// The first namespaces each wait for the one before. The rest follow quickly.
	const spaces, perSpace, slowSpaces = 30, 4, 13
	s := newBareScene(t)
	inSpace := func(space int, kind, name, spec string) {
		namespace := fmt.Sprint(s.namespace, "-", space)
		obj := s.object(kind, name, spec)
		obj.SetNamespace(namespace)
		if kind == "Namespace" {
			obj.SetName(namespace)
		}
		s.applyTo(hub, fleet.Namespace(namespace), obj)
	}
	for space := range spaces {
		inSpace(space, "Namespace", "any", everywhere)
		for i := range perSpace {
			inSpace(space, "ConfigMap", itemName(i), "template: {metadata: {labels: {scene: "+s.namespace+"}}}, "+everywhere)
		}
	}
	copies := func() int {
		list, err := cluster1.Client.Resource(configMaps).List(t.Context(), metav1.ListOptions{LabelSelector: "scene=" + s.namespace})
		require.NoError(t, err)
		return len(list.Items)
	}
	p := s.startWith("--cluster=cluster1")
	await(s, "the copies", spaces*perSpace, copies)

	const removed = 48
	for space := range spaces {
		inSpace(space, "Namespace", "any", "placement: {clusters: []}")
		if space < slowSpaces {
			await(s, "the namespace's verdict", spaces*perSpace-(space+1)*perSpace, func() int { return copies() - p.metric("fedsync_held_removals") })
		}
	}
	p.awaitMetric(spaces*perSpace-removed, "fedsync_held_removals")
	assert.Equal(t, spaces*perSpace-removed, copies())
}
