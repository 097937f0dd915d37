package archive_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/archive"
	"github.com/fedsync/fedsync/test/fixture"
)

func inputContent(t *testing.T) archive.Content {
	manifest, err := os.ReadFile("testdata/input.yaml")
	require.NoError(t, err)
	return archive.Content{Resources: fixture.Resources(t, string(manifest)), Waves: []labels.Selector{labels.Set{"ring": "canary"}.AsSelector()}}
}

// Hubs hold such content, so the file is never regenerated: a new format gets a new one.
func TestFormat1Content(t *testing.T) {
	golden, err := os.ReadFile("testdata/format1.json")
	require.NoError(t, err)
	want := inputContent(t)
	got, err := archive.Decode(golden)
	require.NoError(t, err)
	assert.True(t, want.Equal(got))

	written, err := want.Encode()
	require.NoError(t, err)
	assert.JSONEq(t, string(golden), string(written))
	assert.Regexp(t, "^d2d57bce29b6-[a-z0-9]{8}$", want.NewDigest(""), "approvals are tied to digests")
}

func TestRealManifestsComeBackEqual(t *testing.T) {
	resources, err := federate.Load(fixture.KubeFed(t, "input.yaml"), federate.Options{Placement: federate.Everywhere(), Expand: true})
	require.NoError(t, err)
	want := archive.Content{Resources: resources}
	data, err := want.Encode()
	require.NoError(t, err)
	got, err := archive.Decode(data)
	require.NoError(t, err)
	assert.True(t, want.Equal(got))
}

func TestDamagedContentIsRefusedWithoutBeingQuoted(t *testing.T) {
	for data, want := range map[string]string{
		`{"format":1,"resources":[hunter2`:                      "damaged",
		`{"format":2}`:                                          "format 2",
		`{"format":1,"resources":[{"object":"hunter2"}]}`:       "damaged",
		`{"format":1,"resources":[{"hasFunction":true}]}`:       "function",
		`{"format":1,"resources":[{"object":{"a":"hunter2"}}]}`: "needs",
	} {
		_, err := archive.Decode([]byte(data))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
