package fields

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// sharedFields are those that software in a member sets, and that a template may
// set too. Only the managed fields tell which of the two a copy's value came from.
var sharedFields = map[schema.GroupKind][][]string{
	kinds.Claim:   {{"spec", "volumeAttributesClassName"}},
	kinds.Volume:  {{"spec", "nodeAffinity"}, {"spec", "volumeAttributesClassName"}},
	kinds.Job:     {{"spec", "suspend"}},
	kinds.Service: {{"spec", "loadBalancerIP"}},
}

// payloads are the fields that a template often leaves empty, for software in the
// member to fill in.
var payloads = map[schema.GroupKind][]string{
	kinds.Secret:    {"data"},
	kinds.ConfigMap: {"data", "binaryData"},
	kinds.Endpoints: {"subsets"},
	{Group: "coordination.k8s.io", Kind: "Lease"}: {"spec"},
}

// HasSharedDefaults reports whether a kind has fields that others may set in place of a default.
func HasSharedDefaults(gk schema.GroupKind) bool {
	return gk == kinds.Job || kinds.IsWebhookConfiguration(gk)
}

// RetainTheirs copies to desired what other managers wrote to live. It covers only
// fields that they commonly write, and that desired omits.
func RetainTheirs(gk schema.GroupKind, desired, live map[string]any, owners *managed.Owners) {
	if kinds.IsWebhookConfiguration(gk) {
		retainWebhookFields(desired, live, owners.Theirs().At("webhooks"))
	}
	if !owners.Shared() {
		return
	}
	for _, path := range sharedFields[gk] {
		if owners.Theirs().At(path...).Any() && (gk != kinds.Service || serviceType(desired) == "LoadBalancer") {
			tree.Fill(desired, live, path...)
		}
	}
	payload := payloads[gk]
	if _, builtIn := kinds.Lookup(gk); !builtIn {
		payload = []string{"spec"}
	}
	if gk == kinds.Secret && isBlankTLS(desired) {
		for _, key := range owners.Theirs().At("data").Names() {
			tree.Delete(desired, "data", key)
		}
	} else if slices.ContainsFunc(payload, func(field string) bool { return !tree.IsEmpty(desired[field]) }) {
		return
	}
	owners.KeepOthersIn(desired, payload)
}

// isBlankTLS reports whether a TLS Secret is as empty as a server lets it be.
func isBlankTLS(secret map[string]any) bool {
	return secret["type"] == "kubernetes.io/tls" && tree.Equal(secret["data"], map[string]any{"tls.crt": "", "tls.key": ""})
}

func retainWebhookFields(desired, live map[string]any, theirs managed.Fields) {
	written := marker.DeclaredOn(live).Terms
	for _, webhook := range tree.Maps(desired, "webhooks") {
		liveWebhook := tree.Find(tree.Maps(live, "webhooks"), "name", webhook["name"])
		owned := theirs.Item(liveWebhook)
		if owned.At("rules").Any() && tree.IsEmpty(webhook["rules"]) && liveWebhook["rules"] != nil {
			webhook["rules"] = tree.Copy(liveWebhook["rules"])
		}
		if service := tree.Map(webhook, "clientConfig", "service"); service != nil && owned.At("clientConfig", "service", "path").Any() {
			tree.Fill(service, tree.Map(liveWebhook, "clientConfig", "service"), "path")
		}
		// A selector has one owner, whoever changed it last. So only our annotation
		// shows which terms are ours.
		if ours, noted := written[tree.String(webhook, "name")]; noted || owned.At("namespaceSelector").Any() {
			retainTerms(webhook, liveWebhook, ours)
		}
	}
}

var termsPath = []string{"namespaceSelector", "matchExpressions"}

// retainTerms keeps, in their order, the terms that others added to a webhook's selector.
func retainTerms(webhook, liveWebhook map[string]any, ours []string) {
	declared := tree.Maps(webhook, termsPath...)
	var terms []any
	for _, term := range tree.Maps(liveWebhook, termsPath...) {
		if i := slices.IndexFunc(declared, func(other map[string]any) bool { return termID(other) == termID(term) }); i >= 0 {
			terms = append(terms, declared[i])
			declared = slices.Delete(declared, i, i+1)
		} else if !slices.Contains(ours, termID(term)) {
			terms = append(terms, tree.Copy(term))
		}
	}
	for _, term := range declared {
		terms = append(terms, term)
	}
	if len(terms) > 0 {
		tree.Set(webhook, terms, termsPath...)
	}
}

func termID(term map[string]any) string {
	return tree.String(term, "key") + " " + tree.String(term, "operator")
}

// SelectorTerms identifies the terms of each webhook's namespace selector.
func SelectorTerms(configuration map[string]any) map[string][]string {
	terms := map[string][]string{}
	for _, webhook := range tree.Maps(configuration, "webhooks") {
		ids := []string{}
		for _, term := range tree.Maps(webhook, termsPath...) {
			ids = append(ids, termID(term))
		}
		terms[tree.String(webhook, "name")] = ids
	}
	return terms
}

var sizePath = []string{"spec", "resources", "requests", "storage"}

// retainGrownSize keeps a claim from shrinking, which a server would refuse.
func retainGrownSize(desired, live map[string]any) {
	if IsGrown(desired, live) {
		tree.Set(desired, tree.Get(live, sizePath...), sizePath...)
	}
}

// IsGrown reports whether a live claim asks for more than its template.
func IsGrown(desired, live map[string]any) bool {
	wanted, err := resource.ParseQuantity(fmt.Sprint(tree.Get(desired, sizePath...)))
	actual, liveErr := resource.ParseQuantity(fmt.Sprint(tree.Get(live, sizePath...)))
	return err == nil && liveErr == nil && actual.Cmp(wanted) > 0
}
