package propagate_test

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

func (f fakes) forbid(verb, resource string) {
	f.eu.PrependReactor(verb, resource, func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no"))
	})
}

func TestKeepInTheInputCountsBeforeItReachesTheCopy(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	f.sync(federatedConfigMap(everywhere), propagate.SyncOptions{})
	const (
		keepInEU = "overrides: [{clusterName: eu, clusterOverrides: [{path: /metadata/annotations/fedsync.io~1keep, value: 'true'}]}]"
		kept     = "template: {metadata: {annotations: {fedsync.io/keep: 'true'}}}, "
		broken   = "overrides: [{clusterName: us, clusterOverrides: [{op: remove, path: /absent}]}]"
	)
	assert.Equal(t, []string{"eu Released/Deselected"}, f.sync(federatedConfigMap(nowhere+keepInEU), onlyEU))
	report, err := f.Delete(t.Context(), fixture.Resources(t, federatedConfigMap(nowhere+kept+broken)), propagate.DeleteOptions{})
	require.NoError(t, err)
	assert.Equal(t, []string{"eu Skipped/NotOwned", "us Released"}, summary(report))
}

func TestHeldPruningSaysWhyAndDoesNotLoop(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	opts := propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "s", Prune: true}
	f.sync(fixture.ConfigMaps(1, "x"), opts)
	assert.Equal(t, []string{"eu Skipped/Suspended", "eu Skipped/Suspended"}, f.sync(federatedConfigMap(everywhere+"suspend: true"), opts))

	f.put(configMaps, existing(""))
	report, _ := f.Sync(t.Context(), fixture.Resources(t, federatedConfigMap(everywhere)), opts)
	assert.Equal(t, []string{"eu Failed/NotOwned", "eu Skipped/RemovalWaiting"}, summary(report))
	assert.Contains(t, report.Results[1].Message, "until ConfigMap/shop/it is written (NotOwned)")
	assert.Zero(t, report.RetryAfter())
}

func TestWorkloadThatCannotBeRemovedKeepsWhatItNeeds(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	manifest := "{apiVersion: apps/v1, kind: Deployment, metadata: {name: it}, spec: {a: b}}\n" + fixture.ConfigMaps(1, "x")
	f.sync(manifest, propagate.SyncOptions{})
	f.forbid("delete", "deployments")
	report, _ := f.Delete(t.Context(), fixture.Resources(t, manifest), propagate.DeleteOptions{})
	assert.Equal(t, []string{"eu Failed/Forbidden", "eu Skipped/RemovalWaiting", "us Deleted", "us Deleted"}, summary(report))
}

func TestDeleteReportsRecordedClustersThatItLacks(t *testing.T) {
	tracker := &faultyTracker{Tracker: version.NewMemory()}
	newFakes(t, propagate.Options{Tracker: tracker}).sync(fixture.ConfigMaps(2, "x"), propagate.SyncOptions{Set: "s"})
	early, err := propagate.New(nil, propagate.Options{Tracker: tracker})
	require.NoError(t, err)
	remove := func(opts propagate.DeleteOptions) propagate.Report {
		opts.Set = cmp.Or(opts.Set, "s")
		report, err := early.Delete(t.Context(), fixture.Resources(t, fixture.ConfigMaps(1, "x")), opts)
		require.NoError(t, err)
		return report
	}

	report := remove(propagate.DeleteOptions{})
	assert.Equal(t, []string{"eu Skipped/UnknownCluster", "us Skipped/UnknownCluster"}, summary(report))
	assert.False(t, report.Done())
	assert.Positive(t, report.RetryAfter())
	assert.Len(t, remove(propagate.DeleteOptions{Set: "s", Prune: true}).Results, 4)
	assert.True(t, remove(propagate.DeleteOptions{Set: "other"}).Done())

	tracker.down = true
	assert.False(t, remove(propagate.DeleteOptions{}).Done())
	tracker.down = false

	assert.False(t, remove(propagate.DeleteOptions{Clusters: []string{"unrecorded"}}).Done())
	early.RemoveCluster("eu")
	assert.True(t, remove(propagate.DeleteOptions{Clusters: []string{"eu"}}).Done())
	assert.False(t, remove(propagate.DeleteOptions{}).Done())
	early.RemoveCluster("us")
	assert.True(t, remove(propagate.DeleteOptions{}).Done())
}

func TestMalformedPruneTypesAreRefused(t *testing.T) {
	for _, typ := range []federate.Type{
		{Version: "v1", Kind: "ConfigMap"},
		{Version: "v1", Kind: "ConfigMap", Plural: "configmap"},
		{Version: "v1", Kind: "Configmap", Plural: "configmaps"},
		{Group: "example.com", Version: "v1", Kind: "Widget", Plural: "Widgets"},
	} {
		f := newFakes(t, propagate.Options{})
		report, err := f.Delete(t.Context(), nil, propagate.DeleteOptions{Set: "s", Prune: true, PruneTypes: []federate.Type{typ}})
		require.ErrorContains(t, err, "plural", typ)
		assert.False(t, report.Done())
		assert.Empty(t, f.eu.Actions())

		require.NoError(t, f.SetCluster(propagate.Cluster{Name: "eu", Client: f.eu, PruneTypes: func(context.Context) ([]federate.Type, error) {
			return []federate.Type{typ}, nil
		}}))
		assert.Equal(t, []string{"eu Failed/Invalid"}, f.sync("", propagate.SyncOptions{Set: "s", Prune: true, AllowEmpty: true}))
	}
}

func TestCopyOfASetIsOnRecordBeforeItExists(t *testing.T) {
	tracker := version.NewMemory()
	f := newFakes(t, propagate.Options{Tracker: tracker})
	recorded := func() map[string]version.Entry {
		record, err := tracker.Get(t.Context(), version.Key{Kind: "ConfigMap", Namespace: "default", Name: "cm-0"})
		require.NoError(t, err)
		return record.Clusters
	}
	var atCreation version.Entry
	f.forbid("create", "*")
	f.eu.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		atCreation = recorded()["eu"]
		return false, nil, nil
	})
	assert.Equal(t, []string{"eu Failed/Forbidden", "us Created"}, f.sync(fixture.ConfigMaps(1, "x"), propagate.SyncOptions{Set: "s"}))
	assert.Equal(t, version.Entry{Resource: configMaps, Owner: "fedsync", Set: "s"}, atCreation)
	assert.NotContains(t, recorded(), "eu", "the refused write left nothing")
	assert.NotEmpty(t, recorded()["us"].DesiredHash)
}

func TestUnreadableRecordHoldsAJobWithATTL(t *testing.T) {
	tracker := &faultyTracker{Tracker: version.NewMemory(), down: true}
	f := newFakes(t, propagate.Options{Tracker: tracker})
	manifest := "{apiVersion: batch/v1, kind: Job, metadata: {name: it}, spec: {ttlSecondsAfterFinished: 0}}\n" + fixture.ConfigMaps(1, "x")
	assert.Equal(t, []string{"eu Failed/RequestFailed", "eu Created"}, f.sync(manifest, onlyEU))
	tracker.down = false
	assert.Equal(t, []string{"eu Created", "eu Unchanged"}, f.sync(manifest, onlyEU))
}

func TestInvalidObjectStillKeepsItsCopies(t *testing.T) {
	for _, invalid := range []string{
		federatedConfigMap("overides: [], template: {metadata: {annotations: {fedsync.io/keep: 'true'}}}"),
		federatedConfigMap("template: {metadata: {annotations: {fedsync.io/kep: true}}}"),
		strings.Replace(federatedConfigMap(everywhere), "name: it", "name: it, annotations: {fedsync.io/keep: 'true'}", 1),
	} {
		f := newFakes(t, propagate.Options{})
		f.sync(federatedConfigMap(everywhere), onlyEU)
		resources, err := federate.Load(fixture.Objects(t, invalid), federate.Options{IdentityOnly: true})
		require.NoError(t, err)
		report, err := f.Delete(t.Context(), resources, propagate.DeleteOptions{Clusters: onlyEU.Clusters})
		require.NoError(t, err)
		assert.Equal(t, []string{"eu Released"}, summary(report), invalid)
	}
}

func TestSetLeavesAControllersCopyAlone(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	f.put(configMaps, existing(tied+"labels: {fedsync.io/owner: fedsync, kubefed.io/managed: 'true'}"))
	assert.Equal(t, []string{"eu Failed/NotOwned"}, f.sync(federatedConfigMap(everywhere), propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "s"}))
}

func TestWarnsOfAFirstWaveWithoutACluster(t *testing.T) {
	f := newFakes(t, propagate.Options{Tracker: version.NewMemory()})
	manifest := federatedConfigMap(canaryFirst + "placement: {clusters: [{name: ue}, {name: us}]}")
	report, err := f.Sync(t.Context(), fixture.Resources(t, manifest), onlyEU)
	require.NoError(t, err)
	assert.Equal(t, []string{"ConfigMap/shop/it is placed in no cluster of its first wave (tier=canary)"}, report.Warnings)
}
