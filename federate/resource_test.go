package federate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

const plainConfigMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: it}}"

func TestClusterNamesHasEveryClusterThatIsMentioned(t *testing.T) {
	deployment := fixture.Object(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: it}, spec: {replicas: 1}}")
	resource, err := federate.New(deployment, federate.Spec{
		Placement:       federate.OnClusters("placed", "split"),
		SuspendClusters: []string{"suspended"},
		Overrides:       []federate.Override{{ClusterName: "overridden"}},
		Split:           &federate.Split{Clusters: map[string]federate.Share{"*": {}, "split": {}, "weighted": {Weight: 1}}},
	}, federate.Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"overridden", "placed", "split", "suspended", "weighted"}, resource.ClusterNames())
}

func TestAResourceHasItsOwnRollout(t *testing.T) {
	resource := last(t, federated("ConfigMap", "spec: {rollout: {allowEmptyWaves: true, waves: [{clusterSelector: {matchLabels: {ring: canary}}}]}}"))
	require.Len(t, resource.Waves(), 1)
	assert.Equal(t, "ring=canary", resource.Waves()[0].String())
	assert.True(t, inside.Of(resource).AllowsEmptyWaves())
}

func TestOnlyAFederatedNamespaceContainsResources(t *testing.T) {
	gated := fixture.Resources(t, "{apiVersion: types.kubefed.io/v1beta1, kind: FederatedNamespace, metadata: {name: shop, namespace: shop}}\n"+federated("ConfigMap", ""))
	assert.Same(t, gated[0], inside.Of(gated[1]).FederatedNamespace())
	assert.Nil(t, inside.Of(last(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n"+federated("ConfigMap", ""))).FederatedNamespace())
}

func TestAPlacementFunctionDecides(t *testing.T) {
	for decision, want := range map[federate.Decision]struct{ why, whyDeselected string }{
		federate.Place:  {},
		federate.Hold:   {why: "its placement function holds it"},
		federate.Remove: {whyDeselected: "the placement function does not select this cluster"},
	} {
		t.Run(decision.String(), func(t *testing.T) {
			placement := federate.DecidedBy(func(federate.Cluster) federate.Decision { return decision })
			resource, err := federate.New(fixture.Object(t, plainConfigMap), federate.Spec{Placement: placement}, federate.Options{})
			require.NoError(t, err)
			assert.Equal(t, federate.Target{Decision: decision, Why: want.why}, resource.Target(eu))
			assert.Equal(t, want.whyDeselected, resource.WhyDeselected(eu))
			_, err = resource.Federated()
			assert.ErrorContains(t, err, "function")
		})
	}
}

func TestIdentityOnlyKeepsEvenAMisspeltKeepMarker(t *testing.T) {
	for name, c := range map[string]struct{ manifest, want string }{
		"on a plain object": {"{apiVersion: v1, kind: ConfigMap, metadata: {name: it, annotations: {fedsync.io/kep: 'true'}}}", "true"},
		"on a template":     {federated("ConfigMap", "spec: {template: {metadata: {labels: {fedsync.io/keep: 'true'}}}}"), "true"},
		"no marker":         {plainConfigMap, ""},
	} {
		t.Run(name, func(t *testing.T) {
			resources, err := federate.Load(fixture.Objects(t, c.manifest), federate.Options{IdentityOnly: true})
			require.NoError(t, err)
			assert.Equal(t, c.want, tree.String(render(t, resources[0], eu).Object, "metadata", "annotations", "fedsync.io/keep"))
		})
	}
}
