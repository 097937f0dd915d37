// Package kinds is the table of Kubernetes' stable built-in kinds.
package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kinds that several packages treat specially.
var (
	Namespace      = schema.GroupKind{Kind: "Namespace"}
	Node           = schema.GroupKind{Kind: "Node"}
	Pod            = schema.GroupKind{Kind: "Pod"}
	Secret         = schema.GroupKind{Kind: "Secret"}
	ConfigMap      = schema.GroupKind{Kind: "ConfigMap"}
	Service        = schema.GroupKind{Kind: "Service"}
	ServiceAccount = schema.GroupKind{Kind: "ServiceAccount"}
	Claim          = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Volume         = schema.GroupKind{Kind: "PersistentVolume"}
	Endpoints      = schema.GroupKind{Kind: "Endpoints"}
	StatefulSet    = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	StorageClass   = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
	APIService     = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	Job            = schema.GroupKind{Group: "batch", Kind: "Job"}
	ClusterRole    = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	CRD            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// Stage orders writes within a cluster. Removal runs backwards.
type Stage int

// The stages, in the order of writing.
const (
	// Containers hold other objects: CRDs and Namespaces.
	Containers Stage = iota
	// Referents are what workloads and bindings refer to.
	Referents
	// Bindings refer to referents, and should be in force before workloads start.
	Bindings
	// Workloads include every kind that the table does not know.
	Workloads
	// Interceptors can block requests until their backend runs.
	Interceptors
	// Stages is the number of stages.
	Stages
)

// Kind describes one built-in kind.
type Kind struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
	// NeedsBody is set where a server refuses an object that has only metadata.
	NeedsBody bool
	Stage     Stage
}

// All returns every built-in kind.
func All() []Kind { return slices.Clone(table) }

// Lookup returns the built-in kind gk, if there is one.
func Lookup(gk schema.GroupKind) (Kind, bool) {
	kind, ok := byGroupKind[gk]
	return kind, ok
}

// Named returns the built-in kinds of any group with this name.
func Named(name string) []Kind {
	var found []Kind
	for _, kind := range table {
		if kind.Kind == name {
			found = append(found, kind)
		}
	}
	return found
}

// StageOf returns the stage in which objects of a kind are written.
func StageOf(gk schema.GroupKind) Stage {
	if kind, ok := byGroupKind[gk]; ok {
		return kind.Stage
	}
	return Workloads
}

// IsContainer reports whether deleting an object of this kind deletes others.
func IsContainer(gk schema.GroupKind) bool { return gk == Namespace || gk == CRD }

// PodRunners returns the built-in kinds that run Pods, Pod included.
func PodRunners() []schema.GroupKind { return slices.Clone(podRunners) }

// RunsPods reports whether a kind is among [PodRunners].
func RunsPods(gk schema.GroupKind) bool { return slices.Contains(podRunners, gk) }

var podRunners = []schema.GroupKind{
	Pod, Job, StatefulSet, {Kind: "ReplicationController"}, {Group: "batch", Kind: "CronJob"},
	{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "DaemonSet"}, {Group: "apps", Kind: "ReplicaSet"},
}

// IsCustom reports whether a kind is not built in.
func IsCustom(gk schema.GroupKind) bool {
	_, builtIn := byGroupKind[gk]
	return !builtIn
}

// IsWebhookConfiguration reports whether objects of this kind have a list of admission webhooks.
func IsWebhookConfiguration(gk schema.GroupKind) bool {
	return gk.Group == "admissionregistration.k8s.io" && strings.HasSuffix(gk.Kind, "WebhookConfiguration")
}

var byGroupKind = func() map[schema.GroupKind]Kind {
	index := make(map[schema.GroupKind]Kind, len(table))
	for _, kind := range table {
		index[kind.GroupKind()] = kind
	}
	return index
}()

// IsConfiguration reports whether Pods read their settings from objects of this kind.
func IsConfiguration(gk schema.GroupKind) bool { return gk == ConfigMap || gk == Secret }

// ReplacesPods reports whether a change to this kind's pod template is known to replace its Pods.
func ReplacesPods(gk schema.GroupKind) bool { return slices.Contains(podReplacers, gk) }

var podReplacers = []schema.GroupKind{
	StatefulSet, {Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "DaemonSet"}, {Group: "argoproj.io", Kind: "Rollout"},
}
