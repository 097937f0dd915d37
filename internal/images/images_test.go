package images_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/internal/images"
)

var oldSum, newSum = "sha256:" + strings.Repeat("a", 64), "sha256:" + strings.Repeat("b", 64)

func TestRewrite(t *testing.T) {
	mirror := images.Parts{Registry: "m.example:5000/hub/"}
	for _, c := range []struct {
		parts       images.Parts
		image, want string
	}{
		{mirror, "nginx", "m.example:5000/hub/library/nginx"},
		{mirror, "docker.io/nginx:1", "m.example:5000/hub/library/nginx:1"},
		{mirror, "m.example:5000/hub/a/b:1", "m.example:5000/hub/a/b:1"},
		{mirror, "grafana/grafana:1", "m.example:5000/hub/grafana/grafana:1"},
		{mirror, "localhost/a:1@" + oldSum, "m.example:5000/hub/a:1@" + oldSum},
		{images.Parts{Tag: "004"}, "nginx:1@" + oldSum, "nginx:004"},
		{images.Parts{Tag: "1"}, "nginx:1@" + oldSum, "nginx:1@" + oldSum},
		{images.Parts{Tag: "2"}, "library/nginx", "library/nginx:2"},
		{images.Parts{Tag: "2"}, "docker.io/nginx", "docker.io/nginx:2"},
		{images.Parts{Tag: "2"}, "index.docker.io/library/nginx", "index.docker.io/library/nginx:2"},
		{images.Parts{Digest: newSum}, "a.b:80/c:1@" + oldSum, "a.b:80/c:1@" + newSum},
		{images.Parts{Repository: "x/y"}, "quay.io/a/b:1@" + oldSum, "quay.io/x/y:1@" + oldSum},
		{images.Parts{Repository: "x", Registry: "m.example"}, "nginx", "m.example/x"},
	} {
		got, err := c.parts.Rewrite(c.image)
		require.NoError(t, err, c.image)
		assert.Equal(t, c.want, got)
	}
}

func TestBadPartsAreNamed(t *testing.T) {
	for parts, want := range map[images.Parts]string{
		{Registry: "mirror"}: "registry", {Registry: "https://m.example"}: "registry", {Registry: "m.example/a:1"}: "registry",
		{Repository: "a:1"}: "repository", {Repository: "A"}: "repository", {Tag: "a b"}: "tag", {Digest: "abc"}: "digest",
	} {
		assert.ErrorContains(t, parts.Check(), "the "+want+" is not valid", parts)
	}
}

func TestMatches(t *testing.T) {
	for glob, want := range map[string]bool{
		"": true, "quay.io:1/*": true, "*/b": true, "quay.io:1/a/b": true, "quay.io:1/a/b:*": false, "b": false, images.QuoteGlob("*"): false,
	} {
		got, err := images.Matches(glob, "quay.io:1/a/b:1@"+oldSum)
		require.NoError(t, err)
		assert.Equal(t, want, got, glob)
	}
	_, err := images.Matches("[", "")
	assert.Error(t, err)
}
