package managed_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/tree"
)

func TestApplyContent(t *testing.T) {
	const withTheirs = "{l: [{name: a, v: 1, theirs: 1}]}"
	for name, c := range map[string]struct{ declared, merged, live, ours, want string }{
		"declared, with merged's value":  {"{a: 1}", "{a: 5}", "{a: 5}", "", "{a: 5}"},
		"retained, and not ours":         {"{}", "{a: 5, m: {b: 1}}", "{a: 5, m: {b: 1}}", "", "{}"},
		"retained, and ours":             {"{}", "{a: 5}", "{a: 5}", "f:a: {}", "{a: 5}"},
		"not declared, but changed":      {"{}", "{a: 6}", "{a: 5}", "", "{a: 6}"},
		"a declared empty map":           {"{m: {}}", "{m: {b: 1}}", "{m: {b: 1}}", "", "{m: {}}"},
		"an atomic map goes whole":       {"{m: {a: 1}}", "{m: {a: 1, b: 1}}", "{m: {a: 1, b: 1}}", "f:m: {}", "{m: {a: 1, b: 1}}"},
		"an atomic list goes whole":      {"{l: [{name: a, v: 1}]}", withTheirs, withTheirs, "f:l: {}", withTheirs},
		"a keyed list goes item by item": {"{l: [{name: a, v: 1}]}", withTheirs, withTheirs, items(item("a", "f:v: {}")), "{l: [{name: a, v: 1}]}"},
		"a new item":                     {"{l: [{name: b}]}", "{l: [{name: b}]}", withTheirs, items(item("a", "")), "{l: [{name: b}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			owners := managed.Of(widget(t, c.live, applied("fedsync", "f:other: {}, "+c.ours)))
			assert.Equal(t, tree.Without(widget(t, c.want), "metadata"), owners.ApplyContent(widget(t, c.declared), widget(t, c.merged)))
		})
	}
}

func TestApplyContentHasOnlyADeclaredStatus(t *testing.T) {
	owners, merged := managed.Of(widget(t, "{}")), widget(t, "{}, status: retained")
	assert.NotContains(t, owners.ApplyContent(widget(t, "{}"), merged), "status")
	assert.Equal(t, "declared", owners.ApplyContent(widget(t, "{}, status: declared"), merged)["status"])
}
