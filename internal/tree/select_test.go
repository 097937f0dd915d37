package tree_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

func spec(t *testing.T, yaml string) map[string]any {
	return tree.Map(fixture.Object(t, "{apiVersion: v1, kind: It, metadata: {name: it}, spec: "+yaml+"}").Object, "spec")
}

func path(t *testing.T, pointer string) []string {
	parsed, err := tree.ParsePointer(pointer)
	require.NoError(t, err)
	return parsed
}

func TestExpand(t *testing.T) {
	value := spec(t, "{ports: [{name: a, port: 80}, {name: b, port: 81}], hosts: {'*': x}, none: []}")
	for pointer, want := range map[string][]string{
		"/ports/*/port":        {"/ports/1/port", "/ports/0/port"},
		"/ports/[name=b]/port": {"/ports/1/port"},
		"/ports/[port=80]":     {"/ports/0"},
		"/ports/-1":            {"/ports/-1"},
		"/hosts/*":             {"/hosts/*"},
		"/none/*/port":         nil,
	} {
		paths, err := tree.Expand(value, path(t, pointer))
		require.NoError(t, err, pointer)
		var got []string
		for _, expanded := range paths {
			got = append(got, tree.Pointer(expanded))
		}
		assert.Equal(t, want, got, pointer)
	}
	_, err := tree.Expand(value, path(t, "/ports/[name=c]/port"))
	require.ErrorContains(t, err, `the list at "/ports" has no item [name=c]`)
}

func TestRetainAndMirror(t *testing.T) {
	const ours, theirs = "{l: [{name: a, v: 1}, {name: b, v: 1}, {name: c}]}", "{l: [{name: c, v: 2}, {name: a}, {name: d, v: 2}], m: {k: 2}}"
	for pointer, want := range map[string]struct{ retained, mirrored string }{
		"/l/*/v":      {"{l: [{name: a, v: 1}, {name: b, v: 1}, {name: c, v: 2}]}", "{l: [{name: a}, {name: b, v: 1}, {name: c, v: 2}]}"},
		"/l/[name=b]": {ours, "{l: [{name: a, v: 1}, {name: c}]}"},
		"/l/[name=d]": {"{l: [{name: a, v: 1}, {name: b, v: 1}, {name: d, v: 2}, {name: c}]}", "{l: [{name: a, v: 1}, {name: b, v: 1}, {name: d, v: 2}, {name: c}]}"},
		"/m/k":        {"{l: [{name: a, v: 1}, {name: b, v: 1}, {name: c}], m: {k: 2}}", "{l: [{name: a, v: 1}, {name: b, v: 1}, {name: c}], m: {k: 2}}"},
		"/m/absent":   {ours, ours},
	} {
		retained, mirrored := spec(t, ours), spec(t, ours)
		tree.Retain(retained, spec(t, theirs), path(t, pointer))
		tree.Mirror(mirrored, spec(t, theirs), path(t, pointer))
		assert.Equal(t, spec(t, want.retained), retained, pointer)
		assert.Equal(t, spec(t, want.mirrored), mirrored, pointer)
	}
}
