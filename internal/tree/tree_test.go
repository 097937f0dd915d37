package tree_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/tree"
)

func TestGettersGiveZeroForWhatIsMissingOrOfAnotherType(t *testing.T) {
	m := spec(t, "{a: {text: x, flag: true, map: {k: v}, list: [{k: v}, text]}}")
	assert.Equal(t, "x", tree.String(m, "a", "text"))
	assert.True(t, tree.Bool(m, "a", "flag"))
	assert.Equal(t, spec(t, "{k: v}"), tree.Map(m, "a", "map"))
	assert.Len(t, tree.List(m, "a", "list"), 2)
	assert.Equal(t, []map[string]any{spec(t, "{k: v}")}, tree.Maps(m, "a", "list"))

	assert.Nil(t, tree.Get(m, "a", "text", "below"))
	assert.Nil(t, tree.Get(nil, "a"))
	assert.Empty(t, tree.String(m, "a", "flag"))
	assert.False(t, tree.Bool(m, "a", "text"))
	assert.Nil(t, tree.Map(m, "a", "list"))
	assert.Nil(t, tree.List(m, "a", "map"))
}

func TestIntAcceptsOnlyExactWholeNumbers(t *testing.T) {
	for name, c := range map[string]struct {
		value any
		want  int64
		ok    bool
	}{
		"an int64":                      {int64(3), 3, true},
		"a whole float":                 {-3.0, -3, true},
		"a fraction":                    {3.5, 0, false},
		"a float too large to be exact": {1e18, 0, false},
		"a string":                      {"3", 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			got, ok := tree.Int(map[string]any{"a": c.value}, "a")
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.ok, ok)
		})
	}
}

func TestFindReturnsTheFirstMatch(t *testing.T) {
	items := tree.Maps(spec(t, "{l: [{port: 1}, {port: 2, name: first}, {port: 2}]}"), "l")
	assert.Equal(t, items[1], tree.Find(items, "port", 2.0))
	assert.Nil(t, tree.Find(items, "port", int64(3)))
}

func TestEdits(t *testing.T) {
	set := func(m map[string]any) { tree.Set(m, "new", "a", "b") }
	remove := func(m map[string]any) { tree.Delete(m, "a", "b") }
	removeIfEmpty := func(m map[string]any) { tree.DeleteIfEmpty(m, "a") }
	filter := func(m map[string]any) {
		tree.Filter(m, func(item map[string]any) bool { return tree.Bool(item, "keep") }, "a")
	}
	for name, c := range map[string]struct {
		edit         func(map[string]any)
		before, want string
	}{
		"Set creates parents":                {set, "{}", "{a: {b: new}}"},
		"Set replaces a value":               {set, "{a: {b: old, c: 1}}", "{a: {b: new, c: 1}}"},
		"Set leaves a parent that is no map": {set, "{a: text}", "{a: text}"},
		"Delete leaves the parent":           {remove, "{a: {b: 1}}", "{a: {}}"},
		"Delete creates no parent":           {remove, "{}", "{}"},
		"DeleteIfEmpty removes null":         {removeIfEmpty, "{a: null}", "{}"},
		"DeleteIfEmpty removes a map":        {removeIfEmpty, "{a: {}}", "{}"},
		"DeleteIfEmpty removes a list":       {removeIfEmpty, "{a: []}", "{}"},
		"DeleteIfEmpty leaves a blank":       {removeIfEmpty, "{a: ''}", "{a: ''}"},
		"Filter keeps items that are no map": {filter, "{a: [{keep: true}, {}, text]}", "{a: [{keep: true}, text]}"},
		"Filter removes an emptied list":     {filter, "{a: [{}]}", "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			m := spec(t, c.before)
			c.edit(m)
			assert.Equal(t, spec(t, c.want), m)
		})
	}
}

func TestWithoutAndCopyLeaveTheOriginal(t *testing.T) {
	const content = "{a: {b: 1, c: [{d: 2}]}}"
	m := spec(t, content)
	assert.Equal(t, spec(t, "{a: {c: [{d: 2}]}}"), tree.Without(m, "a", "b"))
	assert.Equal(t, m, tree.Without(m, "absent", "b"))
	tree.Maps(tree.CopyMap(m), "a", "c")[0]["d"] = "changed"
	assert.Equal(t, spec(t, content), m)
}
