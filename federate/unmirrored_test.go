package federate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

func operatorWith(t *testing.T, value, entries string) *federate.Resource {
	return fixture.Resources(t, fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: operator},
 spec: {template: {spec: {containers: [{name: c, image: "origin.example/a/operator:1", env: [{name: IMAGES, value: %q}]}]}}}}
---
{apiVersion: fedsync.io/v1alpha1, kind: FleetPolicy, metadata: {name: mirror}, spec: {overrides: [{clusterSelector: {}, images: [%s]}]}}`, value, entries))[0]
}

const (
	mirrorContainers = `{match: "origin.example/*", registry: mirror.example}`
	mirrorVariables  = `{path: "/spec/template/spec/containers/*/env/*/value", match: "origin.example/*", registry: mirror.example}`
)

func TestEveryImageInAStringIsRewritten(t *testing.T) {
	for _, value := range []string{
		"1=origin.example/a/db:1\n2=origin.example/a/db:2",
		"1=origin.example/a/db:1\r\n2=origin.example/a/db:2\n",
		"origin.example/a/db:1,other.example/db:1, origin.example/a/db:2",
		`{"old": "origin.example/a/db:1", "new":"origin.example/a/db:2"}`,
	} {
		resource := operatorWith(t, value, mirrorContainers+", "+mirrorVariables)
		rendered, err := resource.Render(federate.Cluster{Name: "eu"})
		require.NoError(t, err)
		container := tree.Maps(rendered.Object, "spec", "template", "spec", "containers")[0]
		assert.Equal(t, strings.ReplaceAll(value, "origin.example", "mirror.example"), tree.Maps(container, "env")[0]["value"])
		assert.Empty(t, resource.Notes())
	}
}

func TestAnImageThatIsLeftGivesANote(t *testing.T) {
	assert.Equal(t, []string{"/spec/template/spec/containers/[name=c]/env/[name=IMAGES]/value still has an image from origin.example: " +
		"to mirror that too, add an entry to images with this path"}, operatorWith(t, "1=origin.example/a/db:1", mirrorContainers).Notes())
	for _, value := range []string{"https://origin.example/docs", "example.com/role=db", "db:5432"} {
		assert.Empty(t, operatorWith(t, value, "{registry: mirror.example}").Notes(), value)
	}
}
