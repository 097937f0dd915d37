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

// Payload returns the top-level fields that a template leaves empty, for software in the member to fill in.
func Payload(gk schema.GroupKind, template map[string]any) []string {
	var payload []string
	switch _, builtIn := kinds.Lookup(gk); {
	case gk == kinds.Secret || gk == kinds.ConfigMap:
		payload = []string{"data", "binaryData"}
	case gk == kinds.Endpoints:
		payload = []string{"subsets"}
	case !builtIn || gk.Kind == "Lease":
		payload = []string{"spec"}
	}
	if slices.ContainsFunc(payload, func(field string) bool { return !tree.IsEmpty(template[field]) }) {
		return nil
	}
	return payload
}

// RetainShared merges the values that both a template and others write a part of,
// where the managed fields cannot tell the parts apart.
func RetainShared(gk schema.GroupKind, desired, live map[string]any, owners *managed.Owners) {
	switch {
	case kinds.IsWebhookConfiguration(gk):
		retainSelectorTerms(desired, live, owners)
	case gk == kinds.Secret && isBlankTLS(desired):
		for _, key := range owners.Theirs().At("data").Names() {
			tree.Mirror(desired, live, []string{"data", key})
		}
	}
}

// isBlankTLS reports whether a TLS Secret is as empty as a server lets it be.
func isBlankTLS(secret map[string]any) bool {
	return secret["type"] == "kubernetes.io/tls" && tree.Equal(secret["data"], map[string]any{"tls.crt": "", "tls.key": ""})
}

func retainSelectorTerms(desired, live map[string]any, owners *managed.Owners) {
	written := marker.DeclaredOn(live).Terms
	programs, people := owners.WrittenBy(managed.Programs).At("webhooks"), owners.WrittenBy(managed.People).At("webhooks")
	for _, webhook := range tree.Maps(desired, "webhooks") {
		liveWebhook := tree.Find(tree.Maps(live, "webhooks"), "name", webhook["name"])
		if people.Item(liveWebhook).At("namespaceSelector").Any() {
			continue
		}
		// A selector has one owner, whoever changed it last. So only our annotation
		// shows which terms are ours.
		ours, isNoted := written[tree.String(webhook, "name")]
		if isNoted || programs.Item(liveWebhook).At("namespaceSelector").Any() {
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
