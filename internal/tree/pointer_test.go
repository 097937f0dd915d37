package tree_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/internal/tree"
)

func TestPointersRoundTrip(t *testing.T) {
	for pointer, want := range map[string][]string{
		"":          nil,
		"/a/0":      {"a", "0"},
		"/a~1b/c~0": {"a/b", "c~"},
		"/~01":      {"~1"},
	} {
		assert.Equal(t, want, path(t, pointer), pointer)
		assert.Equal(t, pointer, tree.Pointer(want))
	}
}

func TestParseFields(t *testing.T) {
	paths, err := tree.ParseFields([]string{"/a", "/l/[name=web]/b"})
	require.NoError(t, err)
	assert.Equal(t, [][]string{{"a"}, {"l", "[name=web]", "b"}}, paths)

	for name, c := range map[string]struct{ pointer, want string }{
		"the whole object":        {"", "names no field"},
		"dots":                    {"spec.replicas", "must start with a slash"},
		"no slash before an item": {"/l[name=web]", "write a list item as"},
		"a quoted value":          {"/l/[name='web']", "without quotes"},
		"an index in brackets":    {"/l/[0]", "write a list item as"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tree.ParseFields([]string{"/fine", c.pointer})
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestChildOfAList(t *testing.T) {
	for key, want := range map[string]any{"0": "a", "-1": "b", "2": nil, "-3": nil, "name": nil} {
		assert.Equal(t, want, tree.Child([]any{"a", "b"}, key), key)
	}
}

func TestCheckSegments(t *testing.T) {
	value := spec(t, "{l: [{name: a, inner: [1]}, {name: b}]}")
	for _, pointer := range []string{"/l/0/inner/-1", "/l/*/inner/*", "/l/[name=b]/inner/word", "/absent/word"} {
		assert.NoError(t, tree.CheckSegments(value, path(t, pointer)), pointer)
	}
	for _, pointer := range []string{"/l/word", "/l/*/inner/word"} {
		assert.ErrorContains(t, tree.CheckSegments(value, path(t, pointer)), `"word" falls on a list`, pointer)
	}
}

func TestFill(t *testing.T) {
	for name, c := range map[string]struct{ pointer, dst, src, want string }{
		"fills a gap":                     {"/a/b", "{a: {c: 1}}", "{a: {b: 2, c: 2}}", "{a: {b: 2, c: 1}}"},
		"keeps a value, even zero":        {"/a", "{a: 0}", "{a: 2}", "{a: 0}"},
		"creates parent maps":             {"/a/b", "{}", "{a: {b: 2, c: 2}}", "{a: {b: 2}}"},
		"creates no empty parent":         {"/a/b", "{}", "{a: {c: 2}}", "{}"},
		"fills inside a list item":        {"/l/0/b", "{l: [{}]}", "{l: [{b: 2}]}", "{l: [{b: 2}]}"},
		"creates no list item":            {"/l/0/b", "{l: []}", "{l: [{b: 2}]}", "{l: []}"},
		"leaves a parent of another type": {"/a/b", "{a: text}", "{a: {b: 2}}", "{a: text}"},
	} {
		t.Run(name, func(t *testing.T) {
			dst := spec(t, c.dst)
			tree.Fill(dst, spec(t, c.src), path(t, c.pointer)...)
			assert.Equal(t, spec(t, c.want), dst)
		})
	}
}
