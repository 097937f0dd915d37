package tree_test

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/internal/tree"
)

func normalizeStrictly(value any) (any, error) { return tree.NormalizeStrictly(value, tree.Decode) }

var normalizers = map[string]func(any) (any, error){"Normalize": tree.Normalize, "NormalizeStrictly": normalizeStrictly}

// nested returns a string inside so many lists.
func nested(depth int) any {
	var value any = "leaf"
	for range depth {
		value = []any{value}
	}
	return value
}

func TestNormalizeGivesJSONTypes(t *testing.T) {
	type port struct {
		Number int `json:"number"`
	}
	for name, c := range map[string]struct{ value, want any }{
		"JSON's own types":     {[]any{nil, "a", true, int64(1), 0.5}, []any{nil, "a", true, int64(1), 0.5}},
		"a large int is exact": {uint64(9007199254740993), int64(9007199254740993)},
		"a typed list":         {map[string]any{"a": []string{"b"}}, map[string]any{"a": []any{"b"}}},
		"a struct":             {port{80}, map[string]any{"number": int64(80)}},
		"a nil map":            {map[string]any(nil), map[string]any{}},
		"U+FFFD and its name":  {[]string{"\uFFFD", `\ufffd`}, []any{"\uFFFD", `\ufffd`}},
		"nesting at the limit": {nested(tree.MaxNesting), nested(tree.MaxNesting)},
	} {
		for function, normalize := range normalizers {
			t.Run(function+"/"+name, func(t *testing.T) {
				got, err := normalize(c.value)
				require.NoError(t, err)
				assert.Equal(t, c.want, got)
			})
		}
	}
}

func TestNormalizeRefusesWithoutQuoting(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"] = cycle
	for name, c := range map[string]struct {
		value any
		want  string
	}{
		"a function":             {[]any{func() {}}, "cannot be written as JSON"},
		"a failing encoder":      {map[string]any{"a": quotesItself("hunter2")}, "cannot be written as JSON"},
		"nesting past the limit": {nested(tree.MaxNesting + 1), "nested more than 1000 deep"},
		"a map inside itself":    {cycle, "nested more than 1000 deep"},
	} {
		for function, normalize := range normalizers {
			t.Run(function+"/"+name, func(t *testing.T) {
				_, err := normalize(c.value)
				require.ErrorContains(t, err, c.want)
				assert.NotContains(t, err.Error(), "hunter2")
			})
		}
	}
}

type quotesItself string

func (q quotesItself) MarshalJSON() ([]byte, error) { return nil, errors.New(string(q)) }

func TestNormalizeReadsValuesAsAServerWould(t *testing.T) {
	got, err := tree.Normalize([]any{2.0, []string{"\xff"}})
	require.NoError(t, err)
	assert.Equal(t, []any{int64(2), []any{"\uFFFD"}}, got)
	_, err = tree.Normalize(math.NaN())
	assert.ErrorContains(t, err, "cannot be written as JSON")
}

func TestNormalizeStrictlyChangesNoValue(t *testing.T) {
	got, err := normalizeStrictly(2.0)
	require.NoError(t, err)
	assert.Equal(t, 2.0, got)
	_, err = normalizeStrictly([]string{"\xff"})
	assert.ErrorIs(t, err, tree.ErrNotUTF8)
}

func TestNormalizeMapSharesNothing(t *testing.T) {
	original := spec(t, "{l: [{a: 1}]}")
	copied, err := tree.NormalizeMap(original)
	require.NoError(t, err)
	tree.Maps(copied, "l")[0]["a"] = "changed"
	assert.Equal(t, spec(t, "{l: [{a: 1}]}"), original)
}

func TestDecodeQuotesNoInput(t *testing.T) {
	_, err := tree.Decode([]byte(`{"a": hunter2}`))
	assert.EqualError(t, err, "holds a value that cannot be written as JSON")
}
