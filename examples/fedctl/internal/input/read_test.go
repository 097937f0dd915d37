package input_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/examples/fedctl/internal/input"
)

const configMap = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: it}}\n"

type files = map[string]string

// inFolderWith moves the test to a new folder. A name that ends in a slash is an empty folder.
func inFolderWith(t *testing.T, contents files) {
	tree := fstest.MapFS{}
	for name, content := range contents {
		file := &fstest.MapFile{Data: []byte(content)}
		if strings.HasSuffix(name, "/") {
			file.Mode = os.ModeDir
		}
		tree[strings.TrimSuffix(name, "/")] = file
	}
	t.Chdir(t.TempDir())
	require.NoError(t, os.CopyFS(".", tree))
}

func places(manifests input.Manifests) []string {
	var found []string
	for _, manifest := range manifests {
		found = append(found, fmt.Sprintf("%s:%d", manifest.File, manifest.Position.Line))
	}
	return found
}

func TestRead(t *testing.T) {
	for name, c := range map[string]struct {
		files              files
		paths, want, empty []string
	}{
		"in the order given": {files{"a.txt": configMap + configMap}, []string{"-", "a.txt"}, []string{"standard input:2", "a.txt:2", "a.txt:4"}, nil},
		"a folder, by extension": {
			files{"d/a.YML": configMap, "d/README.md": "text", "d/sub/b.json": configMap, "d/z.yaml": configMap},
			[]string{"d"}, []string{"d/a.YML:2", "d/sub/b.json:2", "d/z.yaml:2"}, nil,
		},
		"blanks inside a folder": {
			files{"d/a.yaml": configMap, "d/blank.yaml": "\xff\xfe\r\x00\n\x00", "d/comment.yaml": "# on purpose\n", "d/none/": "", "d/.git/refs/": ""},
			[]string{"d"}, []string{"d/a.yaml:2"}, []string{"d/blank.yaml", "d/none"},
		},
		"a path without objects is named once": {files{"d/a.yaml": "", "d/b.yaml": ""}, []string{"-", "d"}, []string{"standard input:2"}, []string{"d"}},
	} {
		t.Run(name, func(t *testing.T) {
			inFolderWith(t, c.files)
			manifests, empty, err := input.Read(t.Context(), c.paths, strings.NewReader(configMap))
			require.NoError(t, err)
			assert.Equal(t, c.want, places(manifests))
			assert.ElementsMatch(t, c.empty, slices.Concat(empty.Sources, empty.Folders))
		})
	}
}

func TestReadRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		paths []string
		want  string
	}{
		"every bad file":  {files{"d/a.yaml": "a: b", "d/b.yaml": "text"}, []string{"d"}, "^d/a.yaml: document 1, line 1: .*\nd/b.yaml: .*$"},
		"a missing file":  {nil, []string{"-", "a.yaml"}, "a.yaml: no such file"},
		"stdin twice":     {nil, []string{"-", "-"}, "only once"},
		"no objects":      {files{"a": "", "b": ""}, []string{"a", "b"}, "^no objects in -f a -f b$"},
		"a Helm chart":    {files{"d/Chart.yaml": "name: a", "d/values.yaml": "a: b"}, []string{"d"}, "^d/Chart.yaml: this is a Helm chart.*$"},
		"a kustomization": {files{"d/sub/kustomization.yaml": "resources: []"}, []string{"d"}, "kubectl kustomize"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolderWith(t, c.files)
			manifests, _, err := input.Read(t.Context(), c.paths, strings.NewReader(configMap))
			require.Error(t, err)
			assert.Regexp(t, c.want, err.Error())
			assert.Nil(t, manifests)
		})
	}
}

func TestReadFollowsLinksAndRefusesBrokenOnes(t *testing.T) {
	inFolderWith(t, files{"base/a.yaml": configMap, "d/": ""})
	require.NoError(t, os.Symlink("../base", "d/link"))
	manifests, _, err := input.Read(t.Context(), []string{"d"}, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"d/link/a.yaml:2"}, places(manifests))

	require.NoError(t, os.Symlink("../gone", "d/broken"))
	_, _, err = input.Read(t.Context(), []string{"d"}, nil)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestReadGivesUpOnStdinWhenCancelled(t *testing.T) {
	stdin, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err := input.Read(ctx, []string{"-"}, stdin)
	assert.ErrorIs(t, err, context.Canceled)
}
