package kinds

import "k8s.io/apimachinery/pkg/runtime/schema"

const (
	namespaced, clusterScoped = true, false
	needsBody, mayBeEmpty     = true, false
)

func row(group, version, kind, plural string, scope, body bool, stage Stage) Kind {
	gvk := schema.GroupVersionKind{Group: group, Version: version, Kind: kind}
	return Kind{GroupVersionKind: gvk, Plural: plural, Namespaced: scope, NeedsBody: body, Stage: stage}
}

// A test compares this table with a real server's discovery and validation. Secrets
// come after ServiceAccounts because a token Secret without its account is deleted.
var table = []Kind{
	row("", "v1", "ConfigMap", "configmaps", namespaced, mayBeEmpty, Referents),
	row("", "v1", "Endpoints", "endpoints", namespaced, mayBeEmpty, Workloads),
	row("", "v1", "Event", "events", namespaced, needsBody, Workloads),
	row("", "v1", "LimitRange", "limitranges", namespaced, mayBeEmpty, Referents),
	row("", "v1", "Namespace", "namespaces", clusterScoped, mayBeEmpty, Containers),
	row("", "v1", "Node", "nodes", clusterScoped, mayBeEmpty, Referents),
	row("", "v1", "PersistentVolume", "persistentvolumes", clusterScoped, needsBody, Referents),
	row("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", namespaced, needsBody, Bindings),
	row("", "v1", "Pod", "pods", namespaced, needsBody, Workloads),
	row("", "v1", "PodTemplate", "podtemplates", namespaced, needsBody, Workloads),
	row("", "v1", "ReplicationController", "replicationcontrollers", namespaced, needsBody, Workloads),
	row("", "v1", "ResourceQuota", "resourcequotas", namespaced, mayBeEmpty, Referents),
	row("", "v1", "Secret", "secrets", namespaced, mayBeEmpty, Bindings),
	row("", "v1", "Service", "services", namespaced, needsBody, Referents),
	row("", "v1", "ServiceAccount", "serviceaccounts", namespaced, mayBeEmpty, Referents),
	// These two are stable since Kubernetes 1.36.
	row("admissionregistration.k8s.io", "v1", "MutatingAdmissionPolicy", "mutatingadmissionpolicies", clusterScoped, needsBody, Interceptors),
	row("admissionregistration.k8s.io", "v1", "MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings", clusterScoped, needsBody, Interceptors),
	row("admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", clusterScoped, mayBeEmpty, Interceptors),
	row("admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", clusterScoped, needsBody, Interceptors),
	row("admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", clusterScoped, needsBody, Interceptors),
	row("admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", clusterScoped, mayBeEmpty, Interceptors),
	row("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", clusterScoped, needsBody, Containers),
	row("apiregistration.k8s.io", "v1", "APIService", "apiservices", clusterScoped, needsBody, Interceptors),
	row("apps", "v1", "ControllerRevision", "controllerrevisions", namespaced, needsBody, Workloads),
	row("apps", "v1", "DaemonSet", "daemonsets", namespaced, needsBody, Workloads),
	row("apps", "v1", "Deployment", "deployments", namespaced, needsBody, Workloads),
	row("apps", "v1", "ReplicaSet", "replicasets", namespaced, needsBody, Workloads),
	row("apps", "v1", "StatefulSet", "statefulsets", namespaced, needsBody, Workloads),
	row("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", namespaced, needsBody, Workloads),
	row("batch", "v1", "CronJob", "cronjobs", namespaced, needsBody, Workloads),
	row("batch", "v1", "Job", "jobs", namespaced, needsBody, Workloads),
	row("certificates.k8s.io", "v1", "CertificateSigningRequest", "certificatesigningrequests", clusterScoped, needsBody, Workloads),
	row("certificates.k8s.io", "v1", "ClusterTrustBundle", "clustertrustbundles", clusterScoped, needsBody, Referents),
	row("certificates.k8s.io", "v1", "PodCertificateRequest", "podcertificaterequests", namespaced, needsBody, Workloads),
	row("coordination.k8s.io", "v1", "Lease", "leases", namespaced, mayBeEmpty, Workloads),
	row("discovery.k8s.io", "v1", "EndpointSlice", "endpointslices", namespaced, needsBody, Workloads),
	row("events.k8s.io", "v1", "Event", "events", namespaced, needsBody, Workloads),
	row("flowcontrol.apiserver.k8s.io", "v1", "FlowSchema", "flowschemas", clusterScoped, needsBody, Bindings),
	row("flowcontrol.apiserver.k8s.io", "v1", "PriorityLevelConfiguration", "prioritylevelconfigurations", clusterScoped, needsBody, Referents),
	row("networking.k8s.io", "v1", "IPAddress", "ipaddresses", clusterScoped, needsBody, Workloads),
	row("networking.k8s.io", "v1", "Ingress", "ingresses", namespaced, needsBody, Workloads),
	row("networking.k8s.io", "v1", "IngressClass", "ingressclasses", clusterScoped, needsBody, Referents),
	row("networking.k8s.io", "v1", "NetworkPolicy", "networkpolicies", namespaced, mayBeEmpty, Referents),
	row("networking.k8s.io", "v1", "ServiceCIDR", "servicecidrs", clusterScoped, needsBody, Referents),
	row("node.k8s.io", "v1", "RuntimeClass", "runtimeclasses", clusterScoped, needsBody, Referents),
	row("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", namespaced, mayBeEmpty, Workloads),
	row("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", clusterScoped, mayBeEmpty, Referents),
	row("rbac.authorization.k8s.io", "v1", "ClusterRoleBinding", "clusterrolebindings", clusterScoped, needsBody, Bindings),
	row("rbac.authorization.k8s.io", "v1", "Role", "roles", namespaced, mayBeEmpty, Referents),
	row("rbac.authorization.k8s.io", "v1", "RoleBinding", "rolebindings", namespaced, needsBody, Bindings),
	row("resource.k8s.io", "v1", "DeviceClass", "deviceclasses", clusterScoped, mayBeEmpty, Referents),
	row("resource.k8s.io", "v1", "DeviceTaintRule", "devicetaintrules", clusterScoped, needsBody, Referents),
	row("resource.k8s.io", "v1", "ResourceClaim", "resourceclaims", namespaced, mayBeEmpty, Bindings),
	row("resource.k8s.io", "v1", "ResourceClaimTemplate", "resourceclaimtemplates", namespaced, mayBeEmpty, Bindings),
	row("resource.k8s.io", "v1", "ResourceSlice", "resourceslices", clusterScoped, needsBody, Workloads),
	row("scheduling.k8s.io", "v1", "PriorityClass", "priorityclasses", clusterScoped, mayBeEmpty, Referents),
	row("storage.k8s.io", "v1", "CSIDriver", "csidrivers", clusterScoped, mayBeEmpty, Referents),
	row("storage.k8s.io", "v1", "CSINode", "csinodes", clusterScoped, mayBeEmpty, Workloads),
	row("storage.k8s.io", "v1", "CSIStorageCapacity", "csistoragecapacities", namespaced, needsBody, Workloads),
	row("storage.k8s.io", "v1", "StorageClass", "storageclasses", clusterScoped, needsBody, Referents),
	row("storage.k8s.io", "v1", "VolumeAttachment", "volumeattachments", clusterScoped, needsBody, Workloads),
	row("storage.k8s.io", "v1", "VolumeAttributesClass", "volumeattributesclasses", clusterScoped, needsBody, Referents),
	row("storagemigration.k8s.io", "v1", "StorageVersionMigration", "storageversionmigrations", clusterScoped, needsBody, Workloads),
}
