# The sample of docs/fedctl.md. Plain objects go to every cluster.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedServiceAccount
metadata: {name: robot, namespace: shop}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: web, namespace: shop}
spec:
  placement:
    clusterSelector: {matchLabels: {tier: prod}}
  overrides:
  - clusterName: us
    clusterOverrides: [{path: /spec/replicas, value: 3}]
  template:
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          serviceAccountName: robot
          containers: [{name: web, image: "registry.k8s.io/pause:3.10"}]
