package federate

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

const (
	rbacGroup        = "rbac.authorization.k8s.io"
	flowControlGroup = "flowcontrol.apiserver.k8s.io"
)

// Dependency is an object that another refers to.
type Dependency struct {
	Ref Ref
	// Optional is set if the dependant works without it, by every reference to it.
	Optional bool
}

// Dependencies returns what a plain object refers to, sorted: its namespace; the
// ServiceAccount, ConfigMaps, Secrets, claims, PriorityClass and RuntimeClass of
// its pod spec, in custom kinds too; an Ingress's TLS Secrets; a binding's role
// and ServiceAccounts; a FlowSchema's priority level and ServiceAccounts; and a
// ServiceAccount's image pull Secrets.
func Dependencies(obj *unstructured.Unstructured) []Dependency {
	c := collector{namespace: obj.GetNamespace(), optional: map[Ref]bool{}}
	c.add(kinds.Namespace, "", c.namespace, false)
	switch gk := obj.GroupVersionKind().GroupKind(); gk {
	case kinds.Pod:
		c.podSpec(tree.Map(obj.Object, "spec"))
	case kinds.ServiceAccount:
		c.pullSecrets(obj.Object)
	case schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}:
		for _, tls := range tree.Maps(obj.Object, "spec", "tls") {
			c.local(kinds.Secret, tls, "secretName")
		}
	case schema.GroupKind{Group: rbacGroup, Kind: "RoleBinding"}, schema.GroupKind{Group: rbacGroup, Kind: "ClusterRoleBinding"}:
		c.binding(obj.Object)
	case schema.GroupKind{Group: flowControlGroup, Kind: "FlowSchema"}:
		c.flowSchema(tree.Map(obj.Object, "spec"))
	default:
		c.podSpec(tree.Map(obj.Object, "spec", "template", "spec"))
		c.podSpec(tree.Map(obj.Object, "spec", "jobTemplate", "spec", "template", "spec"))
		c.podSpec(tree.Map(obj.Object, "template", "spec"))
	}
	return c.sorted()
}

type collector struct {
	namespace string
	optional  map[Ref]bool
}

func (c collector) sorted() (dependencies []Dependency) {
	for ref, optional := range c.optional {
		dependencies = append(dependencies, Dependency{Ref: ref, Optional: optional})
	}
	slices.SortFunc(dependencies, func(a, b Dependency) int { return strings.Compare(a.Ref.String(), b.Ref.String()) })
	return dependencies
}

func (c collector) add(gk schema.GroupKind, namespace, name string, optional bool) {
	if name == "" {
		return
	}
	ref := Ref{Group: gk.Group, Kind: gk.Kind, Namespace: namespace, Name: name}
	wasOptional, seen := c.optional[ref]
	c.optional[ref] = optional && (wasOptional || !seen)
}

// local adds a reference within the namespace, which may have an "optional" field.
func (c collector) local(gk schema.GroupKind, reference map[string]any, nameField string) {
	c.add(gk, c.namespace, tree.String(reference, nameField), tree.Bool(reference, "optional"))
}

func (c collector) podSpec(spec map[string]any) {
	if tree.List(spec, "containers") == nil {
		return
	}
	c.add(kinds.ServiceAccount, c.namespace, cmp.Or(tree.String(spec, "serviceAccountName"), tree.String(spec, "serviceAccount")), false)
	c.add(schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}, "", tree.String(spec, "priorityClassName"), false)
	c.add(schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}, "", tree.String(spec, "runtimeClassName"), false)
	c.pullSecrets(spec)
	for _, volume := range tree.Maps(spec, "volumes") {
		c.volume(volume)
	}
	for _, list := range []string{"containers", "initContainers", "ephemeralContainers"} {
		for _, container := range tree.Maps(spec, list) {
			for _, source := range tree.Maps(container, "envFrom") {
				c.local(kinds.ConfigMap, tree.Map(source, "configMapRef"), "name")
				c.local(kinds.Secret, tree.Map(source, "secretRef"), "name")
			}
			for _, variable := range tree.Maps(container, "env") {
				c.local(kinds.ConfigMap, tree.Map(variable, "valueFrom", "configMapKeyRef"), "name")
				c.local(kinds.Secret, tree.Map(variable, "valueFrom", "secretKeyRef"), "name")
			}
		}
	}
}

// A kubelet tries to pull without a Secret that is missing.
func (c collector) pullSecrets(holder map[string]any) {
	for _, secret := range tree.Maps(holder, "imagePullSecrets") {
		c.add(kinds.Secret, c.namespace, tree.String(secret, "name"), true)
	}
}

func (c collector) volume(volume map[string]any) {
	c.local(kinds.ConfigMap, tree.Map(volume, "configMap"), "name")
	c.local(kinds.Claim, tree.Map(volume, "persistentVolumeClaim"), "claimName")
	for _, source := range tree.Maps(volume, "projected", "sources") {
		c.local(kinds.ConfigMap, tree.Map(source, "configMap"), "name")
		c.local(kinds.Secret, tree.Map(source, "secret"), "name")
	}
	// Every volume plugin names its credentials in one of these three ways.
	for plugin := range volume {
		c.local(kinds.Secret, tree.Map(volume, plugin), "secretName")
		c.local(kinds.Secret, tree.Map(volume, plugin, "secretRef"), "name")
		c.local(kinds.Secret, tree.Map(volume, plugin, "nodePublishSecretRef"), "name")
	}
}

func (c collector) binding(binding map[string]any) {
	if role := tree.Map(binding, "roleRef"); role["kind"] == "Role" {
		c.local(schema.GroupKind{Group: rbacGroup, Kind: "Role"}, role, "name")
	} else {
		c.add(kinds.ClusterRole, "", tree.String(role, "name"), false)
	}
	for _, subject := range tree.Maps(binding, "subjects") {
		if subject["kind"] == kinds.ServiceAccount.Kind {
			c.add(kinds.ServiceAccount, cmp.Or(tree.String(subject, "namespace"), c.namespace), tree.String(subject, "name"), false)
		}
	}
}

func (c collector) flowSchema(spec map[string]any) {
	level := schema.GroupKind{Group: flowControlGroup, Kind: "PriorityLevelConfiguration"}
	c.add(level, "", tree.String(spec, "priorityLevelConfiguration", "name"), false)
	for _, rule := range tree.Maps(spec, "rules") {
		for _, subject := range tree.Maps(rule, "subjects") {
			if account := tree.Map(subject, "serviceAccount"); account["name"] != "*" {
				c.add(kinds.ServiceAccount, tree.String(account, "namespace"), tree.String(account, "name"), false)
			}
		}
	}
}
