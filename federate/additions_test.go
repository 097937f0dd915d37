package federate_test

import (
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

// Hubs hold such objects, so the file never changes. Nor may the picks, or a group would be torn apart.
func TestAddedFieldsOfFederatedObjects(t *testing.T) {
	text, err := os.ReadFile("testdata/format1-additions/objects.yaml")
	require.NoError(t, err)
	golden := fixture.Objects(t, string(text))
	resources, err := federate.Load(golden, federate.Options{})
	require.NoError(t, err)
	web := resources[0]

	written, err := web.Federated()
	require.NoError(t, err)
	assert.Equal(t, golden, written)
	assert.Equal(t, federate.Pacing{MaxInFlight: intstr.FromString("25%"), MaxFailures: intstr.FromInt32(1), Soak: time.Hour, StopAfterWave: 1}, web.Pacing())
	assert.True(t, inside.Of(web).AllowsEmptyWaves())

	var fleet []federate.Cluster
	for _, name := range []string{"eu-1", "eu-2", "eu-3", "us-1", "us-2", "us-3"} {
		fleet = append(fleet, federate.Cluster{Name: name, Labels: map[string]string{"tier": "prod", "region": name[:2]}})
	}
	assert.Equal(t, []string{"eu-2", "us-3"}, slices.Sorted(maps.Keys(web.Schedule(fleet, federate.ScheduleOptions{}))))
	rendered, err := web.Render(fleet[0])
	require.NoError(t, err)
	assert.Equal(t, []map[string]any{{"name": "web", "image": "mirror.example/library/web:2", "args": []any{"eu-1"}}},
		tree.Maps(rendered.Object, "spec", "template", "spec", "containers"))
}
