package propagate_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
)

const canaryFirst = "rollout: {waves: [{clusterSelector: {matchLabels: {tier: canary}}}]}, "

var (
	canaryWave = []labels.Selector{labels.Set{"tier": "canary"}.AsSelector()}
	onlyUS     = []string{"us"}
)

func TestEmptyWaves(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	mistyped := labels.Set{"tier": "canry"}.AsSelector()
	opts := propagate.SyncOptions{Set: "s", Prune: true}
	f.sync(fixture.ConfigMaps(1, "x"), opts)

	opts.Waves = []labels.Selector{mistyped}
	report, err := f.Sync(t.Context(), fixture.Resources(t, federatedConfigMap(everywhere)), opts)
	require.NoError(t, err)
	assert.Equal(t, []string{"eu Skipped/WaveWaiting", "us Skipped/WaveWaiting", "eu Skipped/WaveWaiting", "us Skipped/WaveWaiting"}, summary(report))
	assert.Contains(t, report.Results[0].Message, "wave 1 (tier=canry) has no cluster")

	opts.Waves = []labels.Selector{canaryWave[0], mistyped}
	report, err = f.Sync(t.Context(), fixture.Resources(t, fixture.ConfigMaps(1, "y")), opts)
	require.NoError(t, err)
	assert.True(t, report.Done())
	assert.Equal(t, []string{"wave 2 (tier=canry) has no cluster"}, report.Warnings)

	f.RemoveCluster("eu")
	assert.Equal(t, []string{"us Skipped/WaveWaiting"}, f.sync(federatedConfigMap(everywhere+canaryFirst), propagate.SyncOptions{}))
	assert.Equal(t, []string{"us Created"}, f.sync(federatedConfigMap(everywhere+canaryFirst), propagate.SyncOptions{AllowEmptyWaves: true}))
	allowed := strings.Replace(canaryFirst, "{waves", "{allowEmptyWaves: true, waves", 1)
	assert.Equal(t, []string{"us Updated"}, f.sync(federatedConfigMap(everywhere+allowed+"template: {data: {a: b}}"), propagate.SyncOptions{}))
}

func TestDeselectionPassesThroughTheWaves(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	f.sync(federatedConfigMap(everywhere), propagate.SyncOptions{})
	gone := federatedConfigMap(nowhere + canaryFirst)
	assert.Equal(t, []string{"us Skipped/WaveWaiting"}, f.sync(gone, propagate.SyncOptions{Clusters: onlyUS}))
	assert.Equal(t, []string{"eu Skipped/Suspended", "us Skipped/WaveWaiting"},
		f.sync(federatedConfigMap(nowhere+canaryFirst+"suspendClusters: [eu]"), propagate.SyncOptions{}))
	assert.Equal(t, []string{"eu Deleted/Deselected"}, f.sync(gone, onlyEU))
	assert.Equal(t, []string{"us Deleted/Deselected"}, f.sync(gone, propagate.SyncOptions{Clusters: onlyUS}))
}

func TestObjectThatIsHeldInTheCanaryOpensNoGate(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	resource, err := federate.New(fixture.Object(t, existing("")), federate.Spec{Placement: federate.DecidedBy(func(c federate.Cluster) federate.Decision {
		return map[string]federate.Decision{"eu": federate.Hold, "us": federate.Place}[c.Name]
	})}, federate.Options{})
	require.NoError(t, err)
	for _, scope := range [][]string{nil, onlyUS} {
		report, err := f.Sync(t.Context(), []*federate.Resource{resource}, propagate.SyncOptions{Waves: canaryWave, Clusters: scope})
		require.NoError(t, err)
		assert.Contains(t, summary(report), "us Skipped/WaveWaiting")
	}
	heldEverywhere := federatedConfigMap("template: {}") + fixture.ConfigMaps(1, "x")
	assert.Contains(t, f.sync(heldEverywhere, propagate.SyncOptions{Waves: canaryWave}), "us Created")
}

func TestRepairAsksNothingOfTheCanary(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	manifest := federatedConfigMap(everywhere + canaryFirst)
	f.sync(manifest, propagate.SyncOptions{})
	require.NoError(t, f.us.Resource(configMaps).Namespace("shop").Delete(t.Context(), "it", metav1.DeleteOptions{}))
	f.eu.ClearActions()
	assert.Equal(t, []string{"us Created"}, f.sync(manifest, propagate.SyncOptions{Clusters: onlyUS}))
	assert.Empty(t, f.eu.Actions())
}

type brokenCache struct{}

func (brokenCache) Get(context.Context, schema.GroupVersionResource, string, string) (*unstructured.Unstructured, error) {
	return nil, errors.New("out of order")
}

func TestGateAsksTheServerAfterACacheFails(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	require.NoError(t, f.SetCluster(propagate.Cluster{Name: "eu", Labels: map[string]string{"tier": "canary"}, Client: f.eu, Cache: brokenCache{}}))
	manifest := federatedConfigMap(everywhere + canaryFirst)
	f.sync(manifest, onlyEU)
	assert.Equal(t, []string{"us Created"}, f.sync(manifest, propagate.SyncOptions{Clusters: onlyUS}))
}

func TestCustomResourcesWaitForTheWavesOfTheirCRD(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	resources := fixture.Resources(t, `
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
 spec: {group: example.com, names: {kind: Widget, plural: widgets}, versions: [{name: v1}]}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}`)
	crd, err := resources[0].Render(federate.Cluster{})
	require.NoError(t, err)
	resources[0], err = federate.New(crd, federate.Spec{
		Placement: federate.Everywhere(), Waves: []metav1.LabelSelector{{MatchLabels: map[string]string{"tier": "canary"}}},
	}, federate.Options{})
	require.NoError(t, err)
	f.eu.PrependReactor("create", "customresourcedefinitions", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errNoReply })
	report, _ := f.Sync(t.Context(), resources, propagate.SyncOptions{})
	assert.Equal(t, []string{"us Skipped/WaveWaiting", "us Skipped/WaveWaiting"}, summary(report)[2:])
}
