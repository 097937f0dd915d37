apiVersion: v1
kind: ServiceAccount
metadata:
  name: fedsync-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fedsync-controller
rules:
# A federated type in another group needs this rule for that group.
- apiGroups: [types.kubefed.io]
  resources: ["*"]
  verbs: [get, list, watch, patch]
# Tells the deletion of an object from that of its CRD, which must leave the copies.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get]
- apiGroups: [scheduling.kubefed.io]
  resources: [replicaschedulingpreferences]
  verbs: [list, watch]
- apiGroups: [core.kubefed.io]
  resources: [propagatedversions, clusterpropagatedversions]
  verbs: [get, list, create, update, delete]
- apiGroups: [core.kubefed.io]
  resources: [propagatedversions/status, clusterpropagatedversions/status]
  verbs: [update]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Its UID tells the hub among the members.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
# Removals are confirmed by an annotation on it.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-federation-system]
  verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fedsync-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fedsync-controller}
subjects:
- {kind: ServiceAccount, name: fedsync-controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fedsync-controller
rules:
# The patch removes KubeFed's finalizer from a deleted config.
- apiGroups: [core.kubefed.io]
  resources: [federatedtypeconfigs]
  verbs: [list, watch, patch]
- apiGroups: [core.kubefed.io]
  resources: [kubefedclusters]
  verbs: [list, watch]
- apiGroups: [core.kubefed.io]
  resources: [kubefedclusters/status]
  verbs: [patch]
# The members' tokens are listed and watched. The other verbs are for the histories.
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch, get, create, update, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
# Leader election uses the older Events API.
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fedsync-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fedsync-controller}
subjects:
- {kind: ServiceAccount, name: fedsync-controller}
