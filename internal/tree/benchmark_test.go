package tree_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

func BenchmarkNormalizeMap(b *testing.B) {
	objs := fixture.KubeFed(b, "hub.yaml")
	b.ReportAllocs()
	for b.Loop() {
		for _, obj := range objs {
			_, err := tree.NormalizeMap(obj.Object)
			require.NoError(b, err)
		}
	}
}
