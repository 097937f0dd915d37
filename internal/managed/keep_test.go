package managed_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/managed"
)

// keeping is a live spec with its owners, and a merged spec before and after.
type keeping struct{ live, ours, theirs, merged, want string }

func checkKeep(t *testing.T, keep func(*managed.Owners, map[string]any), cases map[string]keeping) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			entries := []string{wrote("fedsync", c.ours)}
			if c.theirs != "" {
				entries = append(entries, wrote("other", c.theirs))
			}
			merged := widget(t, c.merged)
			keep(managed.Of(widget(t, c.live, entries...)), merged)
			assert.Equal(t, widget(t, c.want), merged)
		})
	}
}

func TestKeepOthers(t *testing.T) {
	keep := func(owners *managed.Owners, merged map[string]any) { owners.Keep(merged, managed.Programs) }
	checkKeep(t, keep, map[string]keeping{
		"no others":                    {"{a: 1}", "f:a: {}", "", "{}", "{}"},
		"their field":                  {"{a: 1, b: 1, unowned: 1}", "f:a: {}", "f:b: {}, f:gone: {}", "{}", "{b: 1}"},
		"the template's value wins":    {"{b: 1}", "f:a: {}", "f:b: {}", "{b: 2}", "{b: 2}"},
		"their key in a map":           {"{m: {a: 1, b: 1}}", "f:m: {f:a: {}}", "f:m: {f:b: {}}", "{}", "{m: {b: 1}}"},
		"our key in their map":         {"{m: {a: 1}}", "f:m: {f:a: {}}", "f:m: {}", "{m: {}}", "{m: {}}"},
		"their item, in its place":     {"{l: [{name: side}, {name: a}, {name: old}]}", items(item("a", ""), item("old", "")), items(item("side", "")), "{l: [{name: a}]}", "{l: [{name: side}, {name: a}]}"},
		"their field in our item":      {"{l: [{name: a, v: 1}]}", items(item("a", "")), items(item("a", "f:v: {}")), "{l: [{name: a}]}", "{l: [{name: a, v: 1}]}"},
		"our item, which they changed": {"{l: [{name: a, v: 1}]}", items(item("a", "")), `f:l: {'k:{"name":"a"}': {f:v: {}}}`, "{}", "{}"},
		"an item that both added":      {"{l: [{name: a}]}", items(item("a", "")), items(item("a", "")), "{}", "{l: [{name: a}]}"},
		"a port that we renumbered":    {"{ports: [{name: web, port: 80}]}", "f:a: {}", `f:ports: {'k:{"port":80}': {f:name: {}}}`, "{ports: [{name: web, port: 81}]}", "{ports: [{name: web, port: 81}]}"},
	})
}

func TestKeepUnowned(t *testing.T) {
	checkKeep(t, (*managed.Owners).KeepUnowned, map[string]keeping{
		"only what nobody owns": {"{a: 1, b: 1, unowned: 1}", "f:a: {}", "f:b: {}", "{}", "{unowned: 1}"},
		"not in an atomic map":  {"{m: {a: 1, b: 1}}", "f:m: {}", "", "{m: {a: 1}}", "{m: {a: 1}}"},
		"not in an atomic list": {"{l: [a, b]}", "f:l: {}", "", "{l: [a]}", "{l: [a]}"},
		"an injected item":      {"{l: [{name: side}, {name: a, v: 1}, {name: old}]}", items(item("a", ""), item("old", "")), "", "{l: [{name: a}]}", "{l: [{name: side}, {name: a, v: 1}]}"},
		"an item now declared":  {"{l: [{name: a}, {name: side, v: 1}]}", items(item("a", "")), "", "{l: [{name: a}, {name: side, v: 2}]}", "{l: [{name: a}, {name: side, v: 2}]}"},
	})
}

func TestLosses(t *testing.T) {
	const live = "{m: {a: 1, b: 1}, l: [{name: x, v: 1}]}"
	theirs := "f:m: {f:a: {}}, " + items(item("x", "f:v: {}"))
	lost := func(pointers ...string) []managed.Loss { return []managed.Loss{{Manager: "other", Pointers: pointers}} }
	for name, c := range map[string]struct {
		manager, updated string
		want             []managed.Loss
	}{
		"a change is no loss": {"other", "{m: {a: 2}, l: [{name: x, v: 2}]}", nil},
		"a key":               {"other", "{l: [{name: x, v: 1}]}", lost("/spec/m/a")},
		"an item":             {"other", "{m: {a: 1}}", lost("/spec/l/[name=x]")},
		"a field of an item":  {"other", "{m: {a: 1}, l: [{name: x}]}", lost("/spec/l/[name=x]/v")},
		"the unknown manager": {"before-first-apply", "{}", nil},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, managed.Of(widget(t, live, wrote(c.manager, theirs))).Losses(widget(t, c.updated), managed.Programs))
		})
	}
}
