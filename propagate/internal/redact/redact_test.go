package redact_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/redact"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestSecrets(t *testing.T) {
	const (
		secret    = "apiVersion: v1, kind: Secret, metadata: {name: it}"
		federated = "apiVersion: types.kubefed.io/v1beta1, kind: FederatedSecret, metadata: {name: it}"
		annotated = "apiVersion: v1, kind: Secret, metadata: {name: it, annotations: "
	)
	for name, c := range map[string]struct{ head, before, after, wantBefore, wantAfter string }{
		"same value":     {secret, "data: {a: x}", "data: {a: x}", "data: {a: (hidden)}", "data: {a: (hidden)}"},
		"changed value":  {secret, "data: {a: x}", "data: {a: z}", "data: {a: '(hidden, before)'}", "data: {a: '(hidden, after)'}"},
		"added value":    {secret, "type: Opaque", "stringData: {a: x}", "type: Opaque", "stringData: {a: (hidden)}"},
		"misspelt key":   {secret, "dat: x", "dat: x", "dat: (hidden)", "dat: (hidden)"},
		"value in a key": {secret, "immutable: true", "data: {'a:x': ''}", "immutable: true", "data: {(hidden key 1): (hidden)}"},
		"template": {
			federated, "spec: {placement: {a: b}}", "spec: {template: {data: {a: x}}}",
			"spec: {placement: {a: b}}", "spec: {template: {data: {a: (hidden)}}}",
		},
		"a tool's annotation": {"", annotated + "{tool: x}}", secret, annotated + "{tool: (hidden)}}", secret},
		"no Secret":           {"apiVersion: v1, kind: ConfigMap, metadata: {name: it}", "data: {a: x}", "data: {a: z}", "data: {a: x}", "data: {a: z}"},
	} {
		content := func(rest string) map[string]any {
			if c.head != "" {
				rest = c.head + ", " + rest
			}
			return fixture.Object(t, "{"+rest+"}").Object
		}
		before, after := content(c.before), content(c.after)
		redact.Secrets(before, after)
		assert.True(t, tree.Equal(content(c.wantBefore), before), "%s: %v", name, before)
		assert.True(t, tree.Equal(content(c.wantAfter), after), "%s: %v", name, after)
	}
}
