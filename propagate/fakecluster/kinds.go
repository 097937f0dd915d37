package fakecluster

import (
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
)

// kind says how one version of a resource is served.
type kind struct {
	schema.GroupVersionKind
	resource   schema.GroupResource
	namespaced bool
	custom     bool
	// hasStatus is set if there is a status subresource.
	hasStatus     bool
	hasGeneration bool
	// createdByUpdate is set if an update of a missing object creates it.
	createdByUpdate bool
	// needsVersion is set if an update must carry a resourceVersion.
	needsVersion bool
}

var (
	namespaces = schema.GroupResource{Resource: "namespaces"}
	crds       = schema.GroupResource{Group: kinds.CRD.Group, Resource: "customresourcedefinitions"}

	// builtIn is shared by all clusters, and never changes.
	builtIn = builtInKinds()
)

func builtInKinds() map[schema.GroupResource]kind {
	withGeneration := []string{
		"CronJob", "CustomResourceDefinition", "DaemonSet", "Deployment", "Ingress", "Job", "NetworkPolicy",
		"PodDisruptionBudget", "ReplicaSet", "ReplicationController", "StatefulSet",
	}
	withStatus := []string{
		"APIService", "CertificateSigningRequest", "CronJob", "CustomResourceDefinition", "DaemonSet", "Deployment",
		"FlowSchema", "HorizontalPodAutoscaler", "Ingress", "Job", "Namespace", "Node", "PersistentVolume",
		"PersistentVolumeClaim", "Pod", "PodDisruptionBudget", "PriorityLevelConfiguration", "ReplicaSet",
		"ReplicationController", "ResourceClaim", "ResourceQuota", "Service", "ServiceCIDR", "StatefulSet",
		"ValidatingAdmissionPolicy", "VolumeAttachment",
	}
	createdByUpdate := []string{"ClusterRole", "ClusterRoleBinding", "Endpoints", "Lease", "LimitRange", "Role", "RoleBinding", "Service"}
	needVersion := []string{"CustomResourceDefinition", "Lease", "PodDisruptionBudget"}

	all := map[schema.GroupResource]kind{}
	for _, k := range kinds.All() {
		resource := schema.GroupResource{Group: k.Group, Resource: k.Plural}
		all[resource] = kind{
			GroupVersionKind: k.GroupVersionKind,
			resource:         resource,
			namespaced:       k.Namespaced,
			hasStatus:        slices.Contains(withStatus, k.Kind),
			hasGeneration:    slices.Contains(withGeneration, k.Kind),
			createdByUpdate:  slices.Contains(createdByUpdate, k.Kind),
			needsVersion:     slices.Contains(needVersion, k.Kind),
		}
	}
	return all
}

func (c *Cluster) served(resource schema.GroupVersionResource) (kind, bool) {
	if k, found := builtIn[resource.GroupResource()]; found {
		return k, k.Version == resource.Version
	}
	if d := c.definitions[resource.GroupResource()]; d != nil {
		for _, k := range d.versions {
			if k.Version == resource.Version {
				return k, true
			}
		}
	}
	return kind{}, false
}

// servedKind finds a kind by its name, at any version.
func (c *Cluster) servedKind(name schema.GroupKind) (kind, bool) {
	if k, found := kinds.Lookup(name); found {
		return builtIn[schema.GroupResource{Group: k.Group, Resource: k.Plural}], true
	}
	for _, d := range c.definitions {
		if d.name == name && len(d.versions) > 0 {
			return d.versions[0], true
		}
	}
	return kind{}, false
}

// route returns the kind that serves a request, or the error of a path that none serves.
func (c *Cluster) route(request Request) (kind, error) {
	if err := c.unusable(); err != nil {
		return kind{}, err
	}
	k, found := c.served(request.Resource)
	readsCollection := request.Verb == "list" || request.Verb == "watch"
	onCollection := readsCollection || request.Verb == "create" || request.Verb == "deletecollection"
	lacksNamespace := k.namespaced && request.Namespace == ""
	switch {
	case !onCollection && request.Name == "":
		return k, unsupported("the request has no name")
	case request.badDryRun:
		return k, statusError(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "the only value of dryRun is "+metav1.DryRunAll)
	case !found, !k.namespaced && request.Namespace != "":
		return k, notServed()
	case request.Subresource != "" && request.Subresource != "status":
		return k, unsupported("the subresource " + request.Subresource + " is not supported")
	case request.Subresource != "" && !k.hasStatus, lacksNamespace && !onCollection:
		return k, notServed()
	case request.Subresource != "" && (request.Verb == "create" || request.Verb == "delete"),
		lacksNamespace && !readsCollection,
		k.resource == namespaces && request.Verb == "deletecollection":
		return k, notAllowed()
	}
	return k, nil
}
