package listutil_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/listutil"
)

func TestDecoderPositions(t *testing.T) {
	decoder := listutil.NewDecoder(strings.NewReader("# title\n"+yamlA+"---\n---\n"+
		"{\"kind\": \"List\", \"items\": [\n"+jsonA+",\n{\"kind\": \"List\", \"items\": [\n"+jsonB+"]}]}\n"+
		jsonA+"\n---\nkind: List\nitems:\n- &b "+flowB+"\n- *b\n"), listutil.DecoderOptions{})
	assert.Zero(t, decoder.Position())
	for _, want := range []string{
		"document 1, line 2", "document 3, line 8, item 1", "document 3, line 10, item 2.1",
		"document 4, line 11", "document 5, line 15, item 1", "document 5, line 16, item 2",
	} {
		_, err := decoder.Next()
		require.NoError(t, err)
		assert.Equal(t, want, decoder.Position().String())
	}
	for range 2 {
		_, err := decoder.Next()
		assert.Equal(t, io.EOF, err)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestDecoderDoesNotWaitForTheNextDocument(t *testing.T) {
	for _, first := range []string{yamlA + "---\n", jsonA} {
		rest := readerFunc(func([]byte) (int, error) {
			t.Errorf("read past %q", first)
			return 0, io.EOF
		})
		obj, err := listutil.NewDecoder(io.MultiReader(strings.NewReader(first), rest), listutil.DecoderOptions{}).Next()
		require.NoError(t, err)
		assert.Equal(t, "a", obj.GetName())
	}
}

func TestFailedReadYieldsNoPartialDocument(t *testing.T) {
	broken := errors.New("broken")
	for cause, want := range map[error]error{broken: broken, fmt.Errorf("hung up: %w", io.EOF): io.ErrUnexpectedEOF} {
		input := func() io.Reader {
			return io.MultiReader(strings.NewReader(yamlA+"---\n"+yamlB), iotest.ErrReader(cause))
		}
		decoder := listutil.NewDecoder(input(), listutil.DecoderOptions{})
		_, err := decoder.Next()
		require.NoError(t, err)
		for range 2 {
			_, err = decoder.Next()
			assert.ErrorIs(t, err, want)
		}
		_, err = listutil.Read(input())
		assert.ErrorIs(t, err, want)
	}
}

// aliasTower returns a document that expands to 10^levels values.
func aliasTower(levels int) string {
	text := header + "l0: &l0 x\n"
	for i := range levels {
		text += fmt.Sprintf("l%d: &l%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*l%d,", i), 10))
	}
	return text
}

func nestedLists(depth int) string {
	return strings.Repeat(`{"kind": "List", "items": [`, depth) + jsonA + strings.Repeat("]}", depth)
}

func TestLimits(t *testing.T) {
	type options = listutil.DecoderOptions
	aliasedString := func(times int) string {
		return header + "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", times) + "]\n---\n"
	}
	for name, test := range map[string]struct {
		input string
		opts  options
		limit string
	}{
		"stream at the limit":     {yamlA, options{MaxStreamBytes: int64(len(yamlA))}, ""},
		"stream past it":          {yamlA, options{MaxStreamBytes: int64(len(yamlA)) - 1}, "MaxStreamBytes"},
		"YAML at the limit":       {strings.Repeat(yamlA+"---\n", 500), options{MaxDocumentBytes: int64(len(yamlA))}, ""},
		"YAML past it":            {yamlA, options{MaxDocumentBytes: int64(len(yamlA)) - 1}, "MaxDocumentBytes"},
		"JSON at the limit":       {strings.Repeat(jsonA+"\n", 500), options{MaxDocumentBytes: int64(len(jsonA))}, ""},
		"JSON past it":            {jsonA, options{MaxDocumentBytes: int64(len(jsonA)) - 1}, "MaxDocumentBytes"},
		"largest limits":          {yamlA, options{MaxStreamBytes: math.MaxInt64, MaxDocumentBytes: math.MaxInt64}, ""},
		"lists at the limit":      {nestedLists(32), options{}, ""},
		"lists past it":           {nestedLists(33), options{}, "MaxListDepth"},
		"lists past a lower one":  {nestedLists(2), options{MaxListDepth: 1}, "MaxListDepth"},
		"deep JSON":               {strings.Repeat("[", 2000) + strings.Repeat("]", 2000), options{}, "nested"},
		"too deep for the parser": {strings.Repeat("[", 20_000), options{}, "nested"},
		"alias in its own anchor": {header + "a: &a [*a]", options{}, "nested"},
		"merge in its own anchor": {header + "a: &a {<<: *a}", options{}, "nested"},
		"many aliases":            {aliasTower(5), options{}, ""},
		"alias bomb":              {aliasTower(12), options{}, "alias expansion"},
		"bomb in instalments":     {strings.Repeat(aliasTower(5)+"---\n", 100), options{}, "alias expansion"},
		"aliased string":          {aliasedString(1000), options{}, "MaxDocumentBytes"},
		"aliased strings":         {strings.Repeat(aliasedString(600), 5), options{}, "MaxStreamBytes"},
	} {
		t.Run(name, func(t *testing.T) {
			objs, err := decodeAll(strings.NewReader(test.input), test.opts)
			if test.limit == "" {
				require.NoError(t, err)
				assert.NotEmpty(t, objs)
				return
			}
			require.ErrorIs(t, err, listutil.ErrLimit)
			assert.ErrorContains(t, err, test.limit)
		})
	}
}

func TestEndlessInputIsRefusedAtTheLimit(t *testing.T) {
	const limit = 1 << 16
	for _, start := range []string{"a: ", `{"a": "`, "# "} {
		served := 0
		endless := readerFunc(func(p []byte) (int, error) {
			served += len(p)
			return copy(p, strings.Repeat("x", len(p))), nil
		})
		_, err := decodeAll(io.MultiReader(strings.NewReader(start), endless), listutil.DecoderOptions{MaxDocumentBytes: limit})
		assert.ErrorIs(t, err, listutil.ErrLimit)
		assert.Less(t, served, 2*limit)
	}
}
