# Fakes need no Namespace; real clusters would.
# A ServiceAccount needs no template.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedServiceAccount
metadata: {name: robot, namespace: shop}
spec:
  placement: {clusterSelector: {}}
---
# A list of plain objects, which get the default placement.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleList
items:
- metadata: {name: reader, namespace: shop}
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
- metadata: {name: writer, namespace: shop}
  rules: [{apiGroups: [""], resources: [pods], verbs: [update]}]
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: web, namespace: shop}
spec:
  template:
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: web, image: example.test/web:1}]
  placement:
    clusterSelector: {matchLabels: {tier: prod}}
  overrides:
  - clusterName: us
    clusterOverrides: [{path: /spec/replicas, value: 5}]
