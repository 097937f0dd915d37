package listutil_test

import (
	"flag"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/fedsync/fedsync/listutil"
)

// check runs a property from a fixed seed, unless -rapid.seed gives another.
func check(t *testing.T, property func(*rapid.T)) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, property)
}

func texts() *rapid.Generator[string] {
	joined := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(awkwardStrings), 1, 4), func(parts []string) string { return strings.Join(parts, "") })
	return rapid.OneOf(joined, rapid.String())
}

func values(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		texts().AsAny(), rapid.Int64().AsAny(), rapid.Bool().AsAny(), rapid.SampledFrom([]any{nil}),
		rapid.Float64().Filter(func(f float64) bool { return f != math.Trunc(f) || math.Abs(f) > 1e19 }).AsAny(),
	}
	if depth > 0 {
		child := values(depth - 1)
		choices = append(choices, rapid.SliceOfN(child, 0, 4).AsAny(), rapid.MapOfN(texts(), child, 0, 4).AsAny())
	}
	return rapid.Custom(func(t *rapid.T) any { return rapid.SampledFrom(choices).Draw(t, "type").Draw(t, "value") })
}

// drawTree returns an object or a list, and separate copies of its leaves.
func drawTree(t *rapid.T, depth int) (root *unstructured.Unstructured, leaves []*unstructured.Unstructured) {
	if depth == 0 || rapid.Bool().Draw(t, "leaf") {
		leaf := withValue(values(2).Draw(t, "content"))
		return leaf, append(leaves, leaf.DeepCopy())
	}
	kind := rapid.SampledFrom([]string{"List", "ConfigMapList"}).Draw(t, "kind")
	items := []any{}
	for range rapid.IntRange(0, 3).Draw(t, "items") {
		item, itsLeaves := drawTree(t, depth-1)
		if kind == item.GetKind()+"List" {
			delete(item.Object, "kind")
			delete(item.Object, "apiVersion")
		}
		items, leaves = append(items, item.Object), append(leaves, itsLeaves...)
	}
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind, "items": items}}, leaves
}

func scribble(value any) {
	switch v := value.(type) {
	case map[string]any:
		for _, field := range v {
			scribble(field)
		}
		v["scribbled"] = true
	case []any:
		for i := range v {
			scribble(v[i])
			v[i] = "scribbled"
		}
	}
}

func TestFlattenProperties(t *testing.T) {
	check(t, func(t *rapid.T) {
		root, leaves := drawTree(t, 3)
		before := root.DeepCopy()

		flat, err := listutil.Flatten(root)
		require.NoError(t, err)
		require.Equal(t, leaves, flat)
		again, err := listutil.Flatten(flat...)
		require.NoError(t, err)
		require.Equal(t, flat, again, "flattening is idempotent")

		var asYAML strings.Builder
		require.NoError(t, listutil.Write(&asYAML, root))
		require.Equal(t, leaves, mustRead(t, asYAML.String()))
		asJSON, err := root.MarshalJSON()
		require.NoError(t, err)
		require.Equal(t, leaves, mustRead(t, string(asJSON)))

		for _, obj := range flat {
			scribble(obj.Object)
		}
		require.Equal(t, before, root, "the input is neither changed nor shared")
	})
}

func TestWriteThenReadIsTheIdentity(t *testing.T) {
	check(t, func(t *rapid.T) {
		requireRoundTrip(t, withValue(rapid.MapOfN(texts(), values(3), 1, 8).Draw(t, "content")))
	})
}
