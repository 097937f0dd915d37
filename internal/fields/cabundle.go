package fields

import (
	"slices"
	"strings"

	"github.com/fedsync/fedsync/internal/tree"
)

// caBundle is the rule for the caBundle in the map at parent.
func caBundle(parent ...string) rule {
	return rule{
		clearable: append(slices.Clone(parent), "caBundle"),
		retain: func(desired, live map[string]any) {
			fillBundle(tree.Map(desired, parent...), tree.Map(live, parent...))
		},
		strip: func(obj, _ map[string]any) {
			if asksForInjection(obj) {
				delete(tree.Map(obj, parent...), "caBundle")
			}
		},
		normalize: func(desired map[string]any) error {
			dropPlaceholder(tree.Map(desired, parent...))
			return nil
		},
	}
}

func webhookBundles() rule {
	return rule{
		clearable: []string{"webhooks", "*", "clientConfig", "caBundle"},
		retain: func(desired, live map[string]any) {
			for _, webhook := range tree.Maps(desired, "webhooks") {
				liveWebhook := tree.Find(tree.Maps(live, "webhooks"), "name", webhook["name"])
				fillBundle(tree.Map(webhook, "clientConfig"), tree.Map(liveWebhook, "clientConfig"))
			}
		},
		strip: func(obj, _ map[string]any) {
			for _, webhook := range tree.Maps(obj, "webhooks") {
				if asksForInjection(obj) {
					tree.Delete(webhook, "clientConfig", "caBundle")
				}
			}
		},
		normalize: func(desired map[string]any) error {
			for _, webhook := range tree.Maps(desired, "webhooks") {
				dropPlaceholder(tree.Map(webhook, "clientConfig"))
			}
			return nil
		},
	}
}

func fillBundle(config, liveConfig map[string]any) {
	if config != nil {
		tree.Fill(config, liveConfig, "caBundle")
	}
}

// dropPlaceholder removes a caBundle of "" or a base64 newline, which scaffolding
// tools write for an injector to replace. Sending it would undo the injector's work
// each time.
func dropPlaceholder(config map[string]any) {
	if bundle := config["caBundle"]; bundle == "" || bundle == "Cg==" {
		delete(config, "caBundle")
	}
}

func asksForInjection(obj map[string]any) bool {
	for key := range tree.Map(obj, "metadata", "annotations") {
		if strings.HasPrefix(key, "cert-manager.io/inject-") || key == "service.beta.openshift.io/inject-cabundle" {
			return true
		}
	}
	return false
}

// verifiesBackend reports whether an APIService may have a caBundle. A server
// refuses one if the APIService is local or skips TLS verification.
func verifiesBackend(service map[string]any) bool {
	return tree.Get(service, "spec", "service") != nil && !tree.Bool(service, "spec", "insecureSkipTLSVerify")
}
