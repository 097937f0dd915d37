package listutil_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkRead reads the YAML files under $FEDSYNC_CORPUS as one stream, and
// then four copies of it, to show that time grows in step with size.
func BenchmarkRead(b *testing.B) {
	dir := os.Getenv("FEDSYNC_CORPUS")
	if dir == "" {
		b.Skip("set FEDSYNC_CORPUS to a folder of manifests")
	}
	var corpus strings.Builder
	require.NoError(b, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".yaml" {
			corpus.WriteString("---\n" + readFile(b, path) + "\n")
		}
		return err
	}))
	for _, copies := range []int{1, 4} {
		b.Run(fmt.Sprintf("copies=%d", copies), func(b *testing.B) {
			input := strings.Repeat(corpus.String(), copies)
			b.SetBytes(int64(len(input)))
			b.ReportAllocs()
			for b.Loop() {
				require.NotEmpty(b, mustRead(b, input))
			}
		})
	}
}
