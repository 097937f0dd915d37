// Package conventions_test checks what holds for the project as a whole.
package conventions_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/fedsync/fedsync/"
	root   = "../.."
)

func TestImportsFlowOneWay(t *testing.T) {
	for pkg, unwanted := range map[string][]string{
		"listutil":                {module + "federate", module + "version", module + "propagate", "k8s.io/client-go"},
		"federate":                {module + "listutil", module + "version", module + "propagate", "k8s.io/client-go"},
		"version":                 {module + "listutil", module + "federate", module + "propagate"},
		"propagate":               {module + "listutil"},
		"propagate/health":        {module + "federate", "k8s.io/client-go"},
		"propagate/informercache": {module + "listutil"},
		"propagate/fleet":         {module + "listutil", module + "propagate/inventory"},
		"propagate/inventory":     {module + "listutil"},
		"propagate/fakecluster":   {module + "listutil", module + "version", module + "propagate/internal"},
	} {
		output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+pkg).Output()
		require.NoError(t, err)
		// JSONPath lives in client-go, but needs only the standard library.
		imports := strings.NewReplacer("k8s.io/client-go/util/jsonpath\n", "", "k8s.io/client-go/third_party/forked/golang/template\n", "").Replace(string(output))
		for _, prefix := range append(unwanted, module+"test", "k8s.io/api/", "sigs.k8s.io/controller-runtime", "github.com/stretchr") {
			assert.False(t, strings.Contains(imports, "\n"+prefix), "%s imports %s", pkg, prefix)
		}
	}
}

// Every public package may import from internal, so internal may import none of them.
func TestInternalImportsOnlyInternal(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+"internal/...").Output()
	require.NoError(t, err)
	imports := strings.Fields(string(output))
	require.Contains(t, imports, module+"internal/tree")
	for _, pkg := range imports {
		if strings.HasPrefix(pkg, module) {
			assert.True(t, strings.HasPrefix(pkg, module+"internal/"), "a package in internal imports %s", pkg)
		}
	}
}

// What the root module requires becomes every user's minimum.
func TestRootModuleAsksLittle(t *testing.T) {
	content, err := os.ReadFile(root + "/go.mod")
	require.NoError(t, err)
	for _, want := range []string{"\ngo 1.25", "k8s.io/client-go v0.35.", "k8s.io/apimachinery v0.35."} {
		assert.Contains(t, string(content), want)
	}
	assert.NotContains(t, string(content), "replace")
}

// The planner is told the time, and neither it nor the engine can know its driver.
func TestThePlannerIsPure(t *testing.T) {
	impure := regexp.MustCompile(`time\.(Now|Since|Until|After\w*|Sleep|New\w+)\(|\tgo |"(sync|context)"|internal/(engine|call|records)"`)
	for path, content := range filesEnding(t, ".go") {
		dir := filepath.Base(filepath.Dir(path))
		if strings.HasSuffix(path, "_test.go") || !strings.Contains(filepath.ToSlash(path), "propagate/internal/") {
			continue
		}
		if dir == "plan" || dir == "state" {
			assert.Empty(t, impure.FindString(content), path)
		}
		if dir == "engine" {
			assert.NotContains(t, content, `internal/plan"`, path)
		}
	}
}
