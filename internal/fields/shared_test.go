package fields_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
)

type sharing struct{ desired, metadata, live, want string }

func checkRetainShared(t *testing.T, gk schema.GroupKind, cases map[string]sharing) {
	for name, c := range cases {
		t.Run(gk.Kind+"/"+name, func(t *testing.T) {
			desired, live := content(t, c.desired), content(t, "metadata: {"+c.metadata+"}, "+c.live)
			fields.RetainShared(gk, desired, live, managed.Of(live))
			assert.Equal(t, wanted(t, c.want, c.desired), desired)
		})
	}
}

func TestPayload(t *testing.T) {
	for name, c := range map[string]struct {
		kind     schema.GroupKind
		template string
		want     []string
	}{
		"empty":           {kinds.ConfigMap, "", []string{"data", "binaryData"}},
		"has data":        {kinds.ConfigMap, "data: {own: a}", nil},
		"has binary data": {kinds.ConfigMap, "binaryData: {own: a}", nil},
		"an empty spec":   {widget, "spec: {}", []string{"spec"}},
		"no such kind":    {kinds.ClusterRole, "", nil},
	} {
		assert.Equal(t, c.want, fields.Payload(c.kind, content(t, c.template)), name)
	}
}

func TestOthersMayFillInABlankCertificate(t *testing.T) {
	const tls, issued = "type: kubernetes.io/tls, ", "data: {tls.crt: crt, tls.key: key}"
	issuer := writtenBy("issuer", "f:data: {f:tls.crt: {}, f:tls.key: {}}")
	checkRetainShared(t, kinds.Secret, map[string]sharing{
		"a blank certificate":    {tls + "data: {tls.crt: '', tls.key: ''}", issuer, issued, tls + issued},
		"a declared certificate": {tls + "data: {tls.crt: own, tls.key: own}", issuer, issued, unchanged},
	})
}

func TestProgramsMayAddTermsToAWebhooksSelector(t *testing.T) {
	hook := func(more string) string { return "webhooks: [{name: a, " + more + "}]" }
	by := func(manager, owned string) string {
		return writtenBy(manager, `f:webhooks: {'k:{"name":"a"}': {`+owned+"}}")
	}
	terms := func(items string) string { return hook("namespaceSelector: {matchExpressions: [" + items + "]}") }
	checkRetainShared(t, webhooks, map[string]sharing{
		"their terms":          {terms("{key: new}, {key: k, values: [b]}"), by("cloud", "f:namespaceSelector: {}"), terms("{key: cloud}, {key: k, values: [a]}"), terms("{key: cloud}, {key: k, values: [b]}, {key: new}")},
		"a term that we noted": {hook(""), noted(`{"terms":{"a":["old In"]}}`), terms("{key: old, operator: In}, {key: cloud}"), terms("{key: cloud}")},
		"a person's terms":     {hook(""), by("kubectl-edit", "f:namespaceSelector: {}"), terms("{key: mine}"), unchanged},
		"our selector":         {hook(""), by("fedsync", "f:namespaceSelector: {}"), terms("{key: old}"), unchanged},
	})
}

func TestSelectorTermsHasAnEntryForEveryWebhook(t *testing.T) {
	configuration := content(t, "webhooks: [{name: a, namespaceSelector: {matchExpressions: [{key: k, operator: In}]}}, {name: b}]")
	assert.Equal(t, map[string][]string{"a": {"k In"}, "b": {}}, fields.SelectorTerms(configuration))
}
