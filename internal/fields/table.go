// Package fields is the one table of what clusters assign to objects. It is used to
// strip those fields from a live object to get a template, and to keep them in a
// copy when its template omits them.
package fields

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/tree"
)

// A rule covers one assigned field. Any of its functions may be nil.
type rule struct {
	// retain copies the field from live to desired, if desired omits it.
	retain func(desired, live map[string]any)
	// strip removes the field from obj, unless authored has it.
	strip func(obj, authored map[string]any)
	// normalize rewrites a template's field to the form that can be compared.
	normalize func(desired map[string]any) error
	// clearable is the field's path, if a server lets it be removed. It is then not retained once we wrote it.
	clearable []string
}

// retained is the rule for a field that keeps the member's value if the template omits it.
func retained(path ...string) rule {
	return rule{retain: func(desired, live map[string]any) { tree.Fill(desired, live, path...) }}
}

// stripped is the rule for a field whose value is of no use in another cluster.
func stripped(path ...string) rule {
	return rule{strip: func(obj, authored map[string]any) {
		if tree.Get(authored, path...) == nil {
			tree.Delete(obj, path...)
		}
	}}
}

// assigned is the rule for a field that is both retained and stripped.
func assigned(path ...string) rule {
	return rule{retain: retained(path...).retain, strip: stripped(path...).strip}
}

// annotation is the rule for an annotation that a cluster's controllers write. It
// only strips, because every annotation that the template omits is retained anyway.
func annotation(key string) rule { return stripped("metadata", "annotations", key) }

// counter is the rule for an annotation that a cluster keeps rewriting. It is never
// sent, even if the template has it, or we and the cluster would overwrite each
// other for ever.
func counter(key string) rule {
	r := annotation(key)
	r.normalize = func(desired map[string]any) error {
		tree.Delete(desired, "metadata", "annotations", key)
		return nil
	}
	return r
}

// clearable is the rule for a field that is retained unless we wrote it.
func clearable(path ...string) rule {
	r := retained(path...)
	r.clearable = path
	return r
}

// when limits a rule to templates, or to live objects being stripped, that pass test.
func (r rule) when(test func(obj map[string]any) bool) rule {
	limit := func(f func(obj, other map[string]any)) func(obj, other map[string]any) {
		return func(obj, other map[string]any) {
			if f != nil && test(obj) {
				f(obj, other)
			}
		}
	}
	r.retain, r.strip = limit(r.retain), limit(r.strip)
	return r
}

var (
	replicas    = retained("spec", "replicas")
	restartedAt = restartRule("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
	revision    = counter("deployment.kubernetes.io/revision")
)

func restartRule(path ...string) rule {
	r := assigned(path...)
	r.clearable = path
	return r
}

var table = map[schema.GroupKind][]rule{
	{Group: "apps", Kind: "Deployment"}:  {replicas, restartedAt, revision},
	{Group: "apps", Kind: "StatefulSet"}: {replicas, restartedAt},
	{Group: "apps", Kind: "DaemonSet"}:   {restartedAt, counter("deprecated.daemonset.template.generation")},
	{Group: "apps", Kind: "ReplicaSet"}: {
		replicas, revision,
		counter("deployment.kubernetes.io/desired-replicas"),
		counter("deployment.kubernetes.io/max-replicas"),
	},
	{Kind: "ReplicationController"}: {replicas},
	kinds.Job:                       jobRules(),
	kinds.Pod:                       podRules(),
	kinds.Service:                   serviceRules(),
	kinds.ServiceAccount:            serviceAccountRules(),
	kinds.Secret:                    secretRules(),
	kinds.ClusterRole:               {aggregatedRules()},
	kinds.Namespace: {
		assigned("spec", "finalizers"),
		stripped("metadata", "labels", "kubernetes.io/metadata.name"),
	},
	{Kind: "Node"}: {
		retained("spec", "podCIDR"), retained("spec", "podCIDRs"),
		retained("spec", "providerID"), clearable("spec", "taints"),
	},
	kinds.Claim: {
		{retain: retainGrownSize},
		assigned("spec", "volumeName"),
		retained("spec", "storageClassName"),
		retained("spec", "volumeAttributesClassName"),
		annotation("pv.kubernetes.io/bind-completed"),
		annotation("pv.kubernetes.io/bound-by-controller"),
		annotation("volume.beta.kubernetes.io/storage-provisioner"),
		annotation("volume.kubernetes.io/storage-provisioner"),
		annotation("volume.kubernetes.io/selected-node"),
	},
	kinds.Volume: {
		{retain: retainClaimRef},
		retained("spec", "nodeAffinity"),
		retained("spec", "volumeAttributesClassName"),
		stripped("spec", "claimRef", "uid"),
		stripped("spec", "claimRef", "resourceVersion"),
		annotation("pv.kubernetes.io/bound-by-controller"),
	},
	{Group: "networking.k8s.io", Kind: "Ingress"}: {clearable("spec", "ingressClassName")},

	kinds.CRD: {caBundle("spec", "conversion", "webhook", "clientConfig")},
	{Group: "apiregistration.k8s.io", Kind: "APIService"}:                           {caBundle("spec").when(verifiesBackend)},
	{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}:   {webhookBundles()},
	{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}: {webhookBundles()},
}

// Retain copies to desired the fields that the member assigned to live, if desired omits them.
func Retain(gk schema.GroupKind, desired, live map[string]any) {
	tree.Fill(desired, live, "status")
	for _, rule := range table[gk] {
		if rule.retain != nil {
			rule.retain(desired, live)
		}
	}
}

// OursToClear returns the paths of the fields that Retain would keep, although we wrote them and may remove them.
func OursToClear(gk schema.GroupKind, live map[string]any, owners *managed.Owners) (ours [][]string) {
	add := func(pattern []string) {
		// Only a [key=value] can fail.
		paths, _ := tree.Expand(live, pattern)
		for _, path := range paths {
			if tree.At(live, path) != nil && owners.WroteAlone(path) {
				ours = append(ours, tree.WithItemNames(live, path))
			}
		}
	}
	add([]string{"status"})
	for _, rule := range table[gk] {
		if rule.clearable != nil {
			add(rule.clearable)
		}
	}
	return ours
}

// Normalize rewrites desired to the form that is sent and compared. Its errors quote no value.
func Normalize(gk schema.GroupKind, desired map[string]any) error {
	for _, rule := range table[gk] {
		if rule.normalize != nil {
			if err := rule.normalize(desired); err != nil {
				return err
			}
		}
	}
	return nil
}

func retainClaimRef(desired, live map[string]any) {
	declared, bound := tree.Map(desired, "spec", "claimRef"), tree.Map(live, "spec", "claimRef")
	if bound != nil && tree.Covers(bound, declared) {
		tree.Set(desired, tree.Copy(bound), "spec", "claimRef")
	}
}

// aggregatedRules never sends the rules of an aggregated ClusterRole. The member's
// controller would replace them after every write.
func aggregatedRules() rule {
	aggregated := func(role map[string]any) bool { return role["aggregationRule"] != nil }
	r := assigned("rules").when(aggregated)
	r.normalize = func(role map[string]any) error {
		if aggregated(role) {
			delete(role, "rules")
		}
		return nil
	}
	return r
}
