package fields

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// IsLive reports whether obj was read from a cluster rather than written by an author.
func IsLive(obj map[string]any) bool {
	return tree.String(obj, "metadata", "uid") != "" || tree.String(obj, "metadata", "resourceVersion") != ""
}

// IsClusterMade reports whether a live object is one that every cluster makes for itself.
func IsClusterMade(gk schema.GroupKind, obj map[string]any) bool {
	namespace, name := tree.String(obj, "metadata", "namespace"), tree.String(obj, "metadata", "name")
	switch {
	case gk == kinds.ConfigMap:
		isServers := name == "extension-apiserver-authentication" || name == "kube-apiserver-legacy-service-account-token-tracking"
		return name == "kube-root-ca.crt" || namespace == "kube-system" && isServers
	case gk.Kind == "ServiceCIDR":
		return name == "kubernetes"
	case gk.Kind == "PriorityClass":
		return strings.HasPrefix(name, "system-")
	case gk == kinds.Service || gk == kinds.Endpoints || gk.Kind == "EndpointSlice":
		return namespace == "default" && name == "kubernetes"
	}
	hasLabel := func(key string) bool { return marker.Label(obj, key) != "" }
	return slices.ContainsFunc(clusterMadeLabels, hasLabel) || marker.Annotation(obj, "apf.kubernetes.io/autoupdate-spec") != ""
}

// An API server puts these on its default roles, its own APIServices, the IPAddresses that it allocates, and its Lease.
var clusterMadeLabels = []string{
	"kubernetes.io/bootstrapping", "kube-aggregator.kubernetes.io/automanaged", "ipaddress.kubernetes.io/managed-by", "apiserver.kubernetes.io/identity",
}

// StripSystem removes the metadata that only a server sets, fedsync's own markers,
// and a status with only zero values, which typed objects have.
func StripSystem(obj map[string]any) {
	stripServerMetadata(obj)
	marker.Clear(obj)
	tree.Delete(obj, "metadata", "annotations", marker.LastApplied)
	tree.DeleteIfEmpty(obj, "metadata", "labels")
	tree.DeleteIfEmpty(obj, "metadata", "annotations")
	if isZero(obj["status"]) {
		delete(obj, "status")
	}
}

func stripServerMetadata(obj map[string]any) {
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields",
		"selfLink", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		tree.Delete(obj, "metadata", field)
	}
}

// StripInstance prepares a live object to be created again: it removes the fields
// that belong to the old instance. It keeps what the template declares.
func StripInstance(gk schema.GroupKind, obj, template map[string]any) {
	stripServerMetadata(obj)
	delete(obj, "status")
	tree.Fill(obj, template, "status")
	if gk == kinds.Job || gk == kinds.Pod {
		stripByTable(gk, obj, template)
	}
}

func stripByTable(gk schema.GroupKind, obj, authored map[string]any) {
	for _, rule := range table[gk] {
		if rule.strip != nil {
			rule.strip(obj, authored)
		}
	}
}

// StripAssigned removes what the source cluster assigned to a live object. It keeps
// a value if the last-applied annotation or the managed fields show that an author
// wrote it.
func StripAssigned(gk schema.GroupKind, obj map[string]any) {
	stripByTable(gk, obj, authoredPart(gk, obj))
	delete(obj, "status")
	for _, field := range []string{"ownerReferences", "finalizers", "generateName"} {
		tree.Delete(obj, "metadata", field)
	}
	tree.Delete(obj, "metadata", "labels", marker.KubeFed)
	tree.Delete(obj, "metadata", "labels", marker.Ignore)
	tree.Delete(obj, "metadata", "annotations", marker.Ignore)
}

// authoredPart returns an object that has the fields an author wrote.
func authoredPart(gk schema.GroupKind, obj map[string]any) map[string]any {
	lastApplied, _ := tree.Decode([]byte(marker.Annotation(obj, marker.LastApplied)))
	if authored, ok := lastApplied.(map[string]any); ok {
		return authored
	}
	// Managed fields help only for Services. The server allocates their IPs and ports
	// without a manager. Other kinds are filled in by controllers, which look like
	// authors.
	authored := map[string]any{}
	if gk == kinds.Service {
		owners := managed.Of(obj)
		for _, written := range []managed.Fields{owners.Ours(), owners.Theirs()} {
			addWrittenAddresses(authored, obj, written.At("spec"))
		}
	}
	return authored
}

func addWrittenAddresses(authored, service map[string]any, written managed.Fields) {
	for _, name := range written.Names() {
		if name != "ports" {
			tree.Fill(authored, service, "spec", name)
		}
	}
	for _, port := range tree.Maps(service, "spec", "ports") {
		if written.At("ports").Item(port).At("nodePort").Any() {
			tree.Set(authored, append(tree.List(authored, "spec", "ports"), tree.Copy(port)), "spec", "ports")
		}
	}
}

func isZero(value any) bool {
	if fields, ok := value.(map[string]any); ok {
		for _, field := range fields {
			if !isZero(field) {
				return false
			}
		}
		return true
	}
	return tree.IsEmpty(value) || value == "" || tree.Equal(value, int64(0))
}
