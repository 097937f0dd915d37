package managed_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

func owning(t *testing.T, fields string) managed.Fields {
	return managed.Of(widget(t, "{}", wrote("fedsync", fields))).Ours().At("spec")
}

func value(t *testing.T, yaml string) any { return tree.Get(widget(t, yaml), "spec") }

func TestWholeAndAny(t *testing.T) {
	owned := owning(t, "f:leaf: {}, f:made: {.: {}, f:key: {}}, f:parent: {f:key: {}}")
	for name, want := range map[string]struct{ whole, some bool }{
		"leaf": {true, true}, "made": {false, true}, "parent": {false, true}, "absent": {false, false},
	} {
		assert.Equal(t, want.whole, owned.At(name).Whole(), name)
		assert.Equal(t, want.some, owned.At(name).Any(), name)
	}
}

func TestWithin(t *testing.T) {
	for name, c := range map[string]struct {
		inner, outer string
		want         bool
	}{
		"nothing":                {"", "", true},
		"a part":                 {"f:a: {}", "f:a: {}, f:b: {}", true},
		"more":                   {"f:a: {}, f:b: {}", "f:a: {}", false},
		"a map and only its key": {".: {}, f:a: {}", "f:a: {}", false},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, owning(t, c.inner).Within(owning(t, c.outer))) })
	}
}

func TestItemIsFoundByItsKeys(t *testing.T) {
	const tcp, udp = `'k:{"port":53,"protocol":"TCP"}': {f:tcp: {}}`, `'k:{"port":53,"protocol":"UDP"}': {f:udp: {}}`
	for name, c := range map[string]struct {
		owned, item string
		want        []string
	}{
		"all keys":        {tcp + ", " + udp, "{port: 53, protocol: UDP}", []string{"udp"}},
		"a defaulted key": {tcp, "{port: 53}", []string{"tcp"}},
		"another key":     {tcp, "{port: 54, protocol: TCP}", nil},
		"no key at all":   {tcp, "{name: dns}", nil},
		"no list":         {"f:port: {f:a: {}}", "{port: 53}", nil},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, owning(t, c.owned).Item(value(t, c.item)).Names()) })
	}
}

func TestAnItemOfASetIsFoundByItsValue(t *testing.T) {
	owned := owning(t, `'v:"a"': {}`)
	assert.True(t, owned.Item("a").Whole())
	assert.False(t, owned.Item("b").Any())
}

func TestOverlaps(t *testing.T) {
	owned := owning(t, "f:m: {f:a: {}}, "+items(item("a", "")))
	for yaml, want := range map[string]bool{
		"{m: {a: 0}}": true, "{m: {b: 1}}": false, "{l: [{name: a}]}": true, "{l: [{name: b}]}": false,
	} {
		assert.Equal(t, want, owned.Overlaps(value(t, yaml)), yaml)
	}
}

func TestASecretsStringDataCountsAsItsData(t *testing.T) {
	for kind, want := range map[string]string{"Secret": "data", "ConfigMap": "stringData"} {
		live := fixture.Object(t, "{apiVersion: v1, kind: "+kind+", metadata: {managedFields: ["+entry("other", "Apply", "f:stringData: {f:key: {}}")+"]}}")
		theirs := managed.Of(live.Object).Theirs()
		assert.Equal(t, []string{want}, theirs.Names(), kind)
		assert.Equal(t, []string{"key"}, theirs.At(want).Names(), kind)
	}
}
