package conventions_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryPackageHasTests(t *testing.T) {
	tested := map[string]bool{}
	for path := range filesEnding(t, ".go") {
		if dir := filepath.Dir(path); !strings.Contains(filepath.ToSlash(dir), "/testdata") {
			tested[dir] = tested[dir] || strings.HasSuffix(path, "_test.go")
		}
	}
	for dir, hasTests := range tested {
		assert.True(t, hasTests, "%s has no test", dir)
	}
}
