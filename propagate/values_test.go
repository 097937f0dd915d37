package propagate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestAMissingValueFailsOnlyItsClusterAndHidesNoKeepMarker(t *testing.T) {
	manifest := func(annotations string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: it, annotations: {fedsync.io/expand: "true", ` + annotations + `}}, data: {a: "${cluster.values.a}"}}`
	}
	eu, us := fakecluster.New(fakecluster.Options{}), fakecluster.New(fakecluster.Options{})
	d, err := propagate.New([]propagate.Cluster{{Name: "eu", Client: eu.Client(), Values: map[string]string{"a": "1"}}, {Name: "us", Client: us.Client()}}, propagate.Options{})
	require.NoError(t, err)
	report, err := d.Sync(t.Context(), fixture.Resources(t, manifest("")), propagate.SyncOptions{})
	require.ErrorContains(t, err, `cluster "us" has no value "a"`)
	assert.Equal(t, []string{"eu Created", "us Failed/RenderFailed"}, summary(report))

	require.NoError(t, d.SetCluster(propagate.Cluster{Name: "eu", Client: eu.Client()}))
	report, err = d.Delete(t.Context(), fixture.Resources(t, manifest(`fedsync.io/keep: "true"`)), propagate.DeleteOptions{})
	require.NoError(t, err)
	assert.Equal(t, propagate.Released, report.Results[0].Action)
}
