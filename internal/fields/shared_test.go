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

func checkRetainTheirs(t *testing.T, gk schema.GroupKind, cases map[string]sharing) {
	for name, c := range cases {
		t.Run(gk.Kind+"/"+name, func(t *testing.T) {
			desired, live := content(t, c.desired), content(t, "metadata: {"+c.metadata+"}, "+c.live)
			fields.RetainTheirs(gk, desired, live, managed.Of(live))
			assert.Equal(t, wanted(t, c.want, c.desired), desired)
		})
	}
}

func TestASharedFieldStaysOnlyIfAnotherWroteIt(t *testing.T) {
	const suspend, suspended = "f:spec: {f:suspend: {}}", "spec: {suspend: true}"
	checkRetainTheirs(t, kinds.Job, map[string]sharing{
		"theirs":              {"spec: {}", writtenBy("kueue", suspend), suspended, suspended},
		"ours":                {"spec: {}", writtenBy("fedsync", suspend), suspended, unchanged},
		"theirs and declared": {"spec: {suspend: false}", writtenBy("kueue", suspend), suspended, unchanged},
	})
	address := writtenBy("balancer", "f:spec: {f:loadBalancerIP: {}}")
	checkRetainTheirs(t, kinds.Service, map[string]sharing{
		"a balancer":           {"spec: {type: LoadBalancer}", address, "spec: {loadBalancerIP: a}", "spec: {type: LoadBalancer, loadBalancerIP: a}"},
		"no longer a balancer": {"spec: {}", address, "spec: {loadBalancerIP: a}", unchanged},
	})
}

func TestOthersMayFillInAnEmptyPayload(t *testing.T) {
	filled := writtenBy("operator", "f:data: {f:key: {}}")
	checkRetainTheirs(t, kinds.ConfigMap, map[string]sharing{
		"empty":           {"", filled, "data: {key: a, unowned: b}", "data: {key: a}"},
		"has data":        {"data: {own: a}", filled, "data: {key: a}", unchanged},
		"has binary data": {"binaryData: {own: a}", filled, "data: {key: a}", unchanged},
	})
	const tls, issued = "type: kubernetes.io/tls, ", "data: {tls.crt: crt, tls.key: key}"
	issuer := writtenBy("issuer", "f:data: {f:tls.crt: {}, f:tls.key: {}}")
	checkRetainTheirs(t, kinds.Secret, map[string]sharing{
		"a blank certificate":    {tls + "data: {tls.crt: '', tls.key: ''}", issuer, issued, tls + issued},
		"a declared certificate": {tls + "data: {tls.crt: own, tls.key: own}", issuer, issued, unchanged},
	})
	checkRetainTheirs(t, widget, map[string]sharing{
		"an empty spec": {"spec: {}", writtenBy("operator", "f:spec: {f:key: {}}"), "spec: {key: a}", "spec: {key: a}"},
	})
}

func TestOthersMayCompleteAWebhook(t *testing.T) {
	hook := func(more string) string { return "webhooks: [{name: a, " + more + "}]" }
	by := func(manager, owned string) string {
		return writtenBy(manager, `f:webhooks: {'k:{"name":"a"}': {`+owned+"}}")
	}
	terms := func(items string) string { return hook("namespaceSelector: {matchExpressions: [" + items + "]}") }
	const path = "clientConfig: {service: {path: /a}}"
	checkRetainTheirs(t, webhooks, map[string]sharing{
		"their rules":          {hook(""), by("operator", "f:rules: {}"), hook("rules: [r]"), hook("rules: [r]")},
		"our rules":            {hook(""), by("fedsync", "f:rules: {}"), hook("rules: [r]"), unchanged},
		"declared rules":       {hook("rules: [own]"), by("operator", "f:rules: {}"), hook("rules: [r]"), unchanged},
		"their path":           {hook("clientConfig: {service: {}}"), by("operator", "f:clientConfig: {f:service: {f:path: {}}}"), hook(path), hook(path)},
		"their terms":          {terms("{key: new}, {key: k, values: [b]}"), by("cloud", "f:namespaceSelector: {}"), terms("{key: cloud}, {key: k, values: [a]}"), terms("{key: cloud}, {key: k, values: [b]}, {key: new}")},
		"a term that we noted": {hook(""), noted(`{"terms":{"a":["old In"]}}`), terms("{key: old, operator: In}, {key: cloud}"), terms("{key: cloud}")},
		"our selector":         {hook(""), by("fedsync", "f:namespaceSelector: {}"), terms("{key: old}"), unchanged},
	})
}

func TestSelectorTermsHasAnEntryForEveryWebhook(t *testing.T) {
	configuration := content(t, "webhooks: [{name: a, namespaceSelector: {matchExpressions: [{key: k, operator: In}]}}, {name: b}]")
	assert.Equal(t, map[string][]string{"a": {"k In"}, "b": {}}, fields.SelectorTerms(configuration))
}

func TestHasSharedDefaults(t *testing.T) {
	for gk, want := range map[schema.GroupKind]bool{kinds.Job: true, webhooks: true, deployment: false} {
		assert.Equal(t, want, fields.HasSharedDefaults(gk), gk)
	}
}
