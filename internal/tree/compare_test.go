package tree_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/tree"
)

func TestEqual(t *testing.T) {
	for name, c := range map[string]struct {
		a, b any
		want bool
	}{
		"an integer and a whole float": {int64(1), 1.0, true},
		"fractions":                    {0.5, 0.5, true},
		"a number and a string":        {int64(1), "1", false},
		"null and absent":              {spec(t, "{a: null}"), spec(t, "{}"), true},
		"empty and absent":             {spec(t, "{a: {}}"), spec(t, "{}"), false},
		"a map and a list":             {map[string]any{}, []any{}, false},
		"lists in the same order":      {[]any{"a", "b"}, []any{"a", "b"}, true},
		"lists in another order":       {[]any{"a", "b"}, []any{"b", "a"}, false},
		"Go types":                     {[]string{"a"}, []string{"a"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, tree.Equal(c.a, c.b))
			assert.Equal(t, c.want, tree.Equal(c.b, c.a))
		})
	}
}

func TestCovers(t *testing.T) {
	have := spec(t, "{a: {b: 1, c: 2}, l: [1, 2]}")
	for name, c := range map[string]struct {
		part string
		want bool
	}{
		"some of the fields": {"{a: {b: 1}}", true},
		"a null field":       {"{a: null}", true},
		"a whole list":       {"{l: [1, 2]}", true},
		"part of a list":     {"{l: [1]}", false},
		"another value":      {"{a: {b: 2}}", false},
		"a missing field":    {"{d: 1}", false},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, tree.Covers(have, spec(t, c.part))) })
	}
}

func TestDifferences(t *testing.T) {
	for name, c := range map[string]struct {
		from, to string
		want     []string
	}{
		"none":                  {"{a: 1, b: null}", "{a: 1}", nil},
		"in order of key":       {"{c: 1, b: 1, same: 1}", "{b: 2, a: 2, same: 1}", []string{"/a: <nil> 2", "/b: 1 2", "/c: 1 <nil>"}},
		"an added map is one":   {"{}", "{a: {b: 1, c: 1}}", []string{"/a: <nil> map[b:1 c:1]"}},
		"list items by index":   {"{l: [1, {a: 1}]}", "{l: [1, {a: 2}, 3]}", []string{"/l/1/a: 1 2", "/l/2: <nil> 3"}},
		"a null item is one":    {"{l: [1]}", "{l: [1, null]}", []string{"/l/1: <nil> <nil>"}},
		"as many other keys":    {"{a: 1, b: null}", "{a: 1, c: 1}", []string{"/c: <nil> 1"}},
		"a map becomes a list":  {"{a: {b: 1}}", "{a: [1]}", []string{"/a: map[b:1] [1]"}},
		"a list becomes a text": {"{a: [1]}", "{a: x}", []string{"/a: [1] x"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			tree.Differences(spec(t, c.from), spec(t, c.to), func(path []string, from, to any) {
				got = append(got, fmt.Sprintf("%s: %v %v", tree.Pointer(path), from, to))
			})
			assert.Equal(t, c.want, got)
		})
	}
}
