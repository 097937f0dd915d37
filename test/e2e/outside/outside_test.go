// Package outside_test uses fedsync as a stranger does: from git, in another module.
package outside_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module   = "github.com/fedsync/fedsync"
	checkout = "../../.."
)

func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%v: %s", args, &stderr)
	return strings.TrimSpace(string(output))
}

// publish commits the work tree, as it is now, to a repository of its own, and
// makes the module path lead there. It returns the commit.
func publish(t *testing.T) string {
	repository := t.TempDir()
	for file := range strings.SplitSeq(run(t, checkout, "git", "ls-files", "--cached", "--others", "--exclude-standard", "-z"), "\x00") {
		content, err := os.ReadFile(filepath.Join(checkout, file))
		if file == "" || os.IsNotExist(err) {
			continue
		}
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(repository, file)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(repository, file), content, 0o644))
	}
	// The same tree then gives the same commit, and so finds its packages in the build cache.
	for _, name := range []string{"GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"} {
		t.Setenv(name, "2026-01-01T00:00:00Z")
	}
	run(t, repository, "git", "init", "--quiet", "--initial-branch", "main")
	run(t, repository, "git", "add", "--all")
	run(t, repository, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false", "commit", "--quiet", "--message", "snapshot")

	t.Setenv("GOPRIVATE", module)
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "url.file://"+repository+".insteadOf")
	t.Setenv("GIT_CONFIG_VALUE_0", "https://"+module)
	return run(t, repository, "git", "rev-parse", "HEAD")
}

func TestGoGet(t *testing.T) {
	commit := publish(t)
	for _, clientGo := range []string{"v0.35.0", "v0.37.2"} {
		t.Run("first program with client-go "+clientGo, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/first")))
			run(t, dir, "go", "mod", "init", "example.com/first")
			run(t, dir, "go", "get", module+"@"+commit, "k8s.io/client-go@"+clientGo)
			run(t, dir, "go", "mod", "tidy")
			assert.NotContains(t, run(t, dir, "go", "list", "-m", "all"), "controller-runtime")
			assert.Equal(t, "k8s.io/client-go "+clientGo, run(t, dir, "go", "list", "-m", "k8s.io/client-go"))
			assert.Equal(t, "eu ServiceAccount/shop/robot Created <nil>\nus ServiceAccount/shop/robot Created <nil>", run(t, dir, "go", "run", "."))
		})
	}
	t.Run("the operator", func(t *testing.T) {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(checkout, "propagate", "operator", "examples", "apps"))))
		run(t, dir, "go", "mod", "init", "example.com/apps")
		run(t, dir, "go", "get", module+"@"+commit, module+"/propagate/operator@"+commit)
		run(t, dir, "go", "mod", "tidy")
		run(t, dir, "go", "build", "-o", "apps", ".")
		assert.FileExists(t, filepath.Join(dir, "apps"))
	})
	t.Run("go install", func(t *testing.T) {
		dir := t.TempDir()
		t.Setenv("GOBIN", dir)
		run(t, dir, "go", "install", module+"/examples/fedctl@"+commit)
		assert.Equal(t, "ConfigMap/shop/a\nConfigMap/shop/b", run(t, checkout, filepath.Join(dir, "fedctl"), "flatten", "-f", "listutil/testdata/two.yaml", "-o", "name"))
	})
}
