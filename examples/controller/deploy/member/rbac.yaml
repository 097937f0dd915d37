apiVersion: v1
kind: ServiceAccount
metadata:
  name: fedsync-member
---
# KubeFed's ten default types. Add each type that you enable, and drop those you do not use.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fedsync-member
rules:
- apiGroups: [""]
  resources: [namespaces, configmaps, secrets, serviceaccounts, services]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [apps]
  resources: [deployments, replicasets]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [get, list, watch, create, update, patch, delete]
# Writing a role takes either every right in it, or "escalate".
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  verbs: [get, list, watch, create, update, patch, delete, escalate]
# A Namespace is deleted only once lists show that it holds nothing of anyone else's.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list]
# These two show that a kind which is not served has no objects to delete.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get]
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fedsync-member
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fedsync-member}
subjects:
- {kind: ServiceAccount, name: fedsync-member}
