# Where format 1 stores the record of a key, as namespace/name. Never edit.

# Hashed names.
- key: {kind: "ConfigMap", namespace: "shop", name: "nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnna"}
  stored: shop/configmap.nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn-e0ea2af368fa2a92a69109e6de732e96
- key: {kind: "ConfigMap", namespace: "shop", name: "nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnb"}
  stored: shop/configmap.nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn-455b234130f2e8dd997cb867c506a08b
- key: {kind: "ConfigMap", namespace: "shop", name: "nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn"}
  stored: shop/configmap.nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn-a5847c7b07e65c1f100d73947a012d07
- key: {group: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "system:view"}
  stored: /clusterrole.system-view-d3014b394de71aa48745211786d54339
- key: {group: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "Viewer"}
  stored: /clusterrole.viewer-7777f855241330e2d42165e1efb1c3de
- key: {group: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "é:"}
  stored: /clusterrole.x-d57a62b397183ac5f834e6ec3b4dc14d
- key: {group: "serving.knative.dev", kind: "Service", namespace: "shop", name: "web"}
  stored: shop/service.web-cc096ff94b7a09131ce3b3a4fe6d17ad
- key: {group: "events.k8s.io", kind: "Event", namespace: "shop", name: "web"}
  stored: shop/event.web-c0df00fdae17c80d24fc2036628797c2
- key: {group: "example.com", kind: "Widget", name: "web"}
  stored: /widget.web-1c037c1a01299b49a311a9c2cdd05b0c

# All records in one namespace.
- key: {kind: "ConfigMap", namespace: "shop", name: "web"}
  options: {namespace: records}
  stored: records/configmap.web-5e41c8ec5b001ce6a4c7dc173cca7e07
- key: {group: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "web"}
  options: {namespace: records}
  stored: records/clusterrole.web-d7bcfb1520c654122ae621b662e06d96
- key: {kind: "Namespace", name: "shop"}
  options: {namespace: records}
  stored: records/namespace.shop-a2ddbf08571c5dbf647b15fabed28918
- key: {kind: "ConfigMap", namespace: "records", name: "web"}
  options: {namespace: records}
  stored: records/configmap-web
- key: {kind: "Namespace", name: "records"}
  options: {namespace: records}
  stored: records/namespace-records

# Plain names: the longest, and every frozen kind.
- key: {kind: "ConfigMap", namespace: "shop", name: "nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn"}
  stored: shop/configmap-nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn
- key: {group: "apiregistration.k8s.io", kind: "APIService", name: "web"}
  stored: /apiservice-web
- key: {group: "certificates.k8s.io", kind: "CertificateSigningRequest", name: "web"}
  stored: /certificatesigningrequest-web
- key: {group: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "web"}
  stored: /clusterrole-web
- key: {group: "rbac.authorization.k8s.io", kind: "ClusterRoleBinding", name: "web"}
  stored: /clusterrolebinding-web
- key: {kind: "ConfigMap", namespace: "shop", name: "web"}
  stored: shop/configmap-web
- key: {group: "apps", kind: "ControllerRevision", namespace: "shop", name: "web"}
  stored: shop/controllerrevision-web
- key: {group: "batch", kind: "CronJob", namespace: "shop", name: "web"}
  stored: shop/cronjob-web
- key: {group: "storage.k8s.io", kind: "CSIDriver", name: "web"}
  stored: /csidriver-web
- key: {group: "storage.k8s.io", kind: "CSINode", name: "web"}
  stored: /csinode-web
- key: {group: "storage.k8s.io", kind: "CSIStorageCapacity", namespace: "shop", name: "web"}
  stored: shop/csistoragecapacity-web
- key: {group: "apiextensions.k8s.io", kind: "CustomResourceDefinition", name: "web"}
  stored: /customresourcedefinition-web
- key: {group: "apps", kind: "DaemonSet", namespace: "shop", name: "web"}
  stored: shop/daemonset-web
- key: {group: "apps", kind: "Deployment", namespace: "shop", name: "web"}
  stored: shop/deployment-web
- key: {group: "resource.k8s.io", kind: "DeviceClass", name: "web"}
  stored: /deviceclass-web
- key: {kind: "Endpoints", namespace: "shop", name: "web"}
  stored: shop/endpoints-web
- key: {group: "discovery.k8s.io", kind: "EndpointSlice", namespace: "shop", name: "web"}
  stored: shop/endpointslice-web
- key: {kind: "Event", namespace: "shop", name: "web"}
  stored: shop/event-web
- key: {group: "flowcontrol.apiserver.k8s.io", kind: "FlowSchema", name: "web"}
  stored: /flowschema-web
- key: {group: "autoscaling", kind: "HorizontalPodAutoscaler", namespace: "shop", name: "web"}
  stored: shop/horizontalpodautoscaler-web
- key: {group: "networking.k8s.io", kind: "Ingress", namespace: "shop", name: "web"}
  stored: shop/ingress-web
- key: {group: "networking.k8s.io", kind: "IngressClass", name: "web"}
  stored: /ingressclass-web
- key: {group: "networking.k8s.io", kind: "IPAddress", name: "web"}
  stored: /ipaddress-web
- key: {group: "batch", kind: "Job", namespace: "shop", name: "web"}
  stored: shop/job-web
- key: {group: "coordination.k8s.io", kind: "Lease", namespace: "shop", name: "web"}
  stored: shop/lease-web
- key: {kind: "LimitRange", namespace: "shop", name: "web"}
  stored: shop/limitrange-web
- key: {group: "admissionregistration.k8s.io", kind: "MutatingWebhookConfiguration", name: "web"}
  stored: /mutatingwebhookconfiguration-web
- key: {kind: "Namespace", name: "web"}
  stored: web/namespace-web
- key: {group: "networking.k8s.io", kind: "NetworkPolicy", namespace: "shop", name: "web"}
  stored: shop/networkpolicy-web
- key: {kind: "Node", name: "web"}
  stored: /node-web
- key: {kind: "PersistentVolume", name: "web"}
  stored: /persistentvolume-web
- key: {kind: "PersistentVolumeClaim", namespace: "shop", name: "web"}
  stored: shop/persistentvolumeclaim-web
- key: {kind: "Pod", namespace: "shop", name: "web"}
  stored: shop/pod-web
- key: {group: "policy", kind: "PodDisruptionBudget", namespace: "shop", name: "web"}
  stored: shop/poddisruptionbudget-web
- key: {kind: "PodTemplate", namespace: "shop", name: "web"}
  stored: shop/podtemplate-web
- key: {group: "scheduling.k8s.io", kind: "PriorityClass", name: "web"}
  stored: /priorityclass-web
- key: {group: "flowcontrol.apiserver.k8s.io", kind: "PriorityLevelConfiguration", name: "web"}
  stored: /prioritylevelconfiguration-web
- key: {group: "apps", kind: "ReplicaSet", namespace: "shop", name: "web"}
  stored: shop/replicaset-web
- key: {kind: "ReplicationController", namespace: "shop", name: "web"}
  stored: shop/replicationcontroller-web
- key: {group: "resource.k8s.io", kind: "ResourceClaim", namespace: "shop", name: "web"}
  stored: shop/resourceclaim-web
- key: {group: "resource.k8s.io", kind: "ResourceClaimTemplate", namespace: "shop", name: "web"}
  stored: shop/resourceclaimtemplate-web
- key: {kind: "ResourceQuota", namespace: "shop", name: "web"}
  stored: shop/resourcequota-web
- key: {group: "resource.k8s.io", kind: "ResourceSlice", name: "web"}
  stored: /resourceslice-web
- key: {group: "rbac.authorization.k8s.io", kind: "Role", namespace: "shop", name: "web"}
  stored: shop/role-web
- key: {group: "rbac.authorization.k8s.io", kind: "RoleBinding", namespace: "shop", name: "web"}
  stored: shop/rolebinding-web
- key: {group: "node.k8s.io", kind: "RuntimeClass", name: "web"}
  stored: /runtimeclass-web
- key: {kind: "Secret", namespace: "shop", name: "web"}
  stored: shop/secret-web
- key: {kind: "Service", namespace: "shop", name: "web"}
  stored: shop/service-web
- key: {kind: "ServiceAccount", namespace: "shop", name: "web"}
  stored: shop/serviceaccount-web
- key: {group: "networking.k8s.io", kind: "ServiceCIDR", name: "web"}
  stored: /servicecidr-web
- key: {group: "apps", kind: "StatefulSet", namespace: "shop", name: "web"}
  stored: shop/statefulset-web
- key: {group: "storage.k8s.io", kind: "StorageClass", name: "web"}
  stored: /storageclass-web
- key: {group: "admissionregistration.k8s.io", kind: "ValidatingAdmissionPolicy", name: "web"}
  stored: /validatingadmissionpolicy-web
- key: {group: "admissionregistration.k8s.io", kind: "ValidatingAdmissionPolicyBinding", name: "web"}
  stored: /validatingadmissionpolicybinding-web
- key: {group: "admissionregistration.k8s.io", kind: "ValidatingWebhookConfiguration", name: "web"}
  stored: /validatingwebhookconfiguration-web
- key: {group: "storage.k8s.io", kind: "VolumeAttachment", name: "web"}
  stored: /volumeattachment-web
- key: {group: "storage.k8s.io", kind: "VolumeAttributesClass", name: "web"}
  stored: /volumeattributesclass-web
