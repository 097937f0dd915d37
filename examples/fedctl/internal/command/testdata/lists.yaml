apiVersion: rbac.authorization.k8s.io/v1
kind: RoleList
items:
- metadata: {name: reader}
- metadata: {name: reader, namespace: audit}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: null}}
- {apiVersion: types.kubefed.io/v1beta1, kind: FederatedClusterRole, metadata: {name: viewer}}
- {apiVersion: types.kubefed.io/v1beta1, kind: FederatedServiceAccount, metadata: {name: robot}}
