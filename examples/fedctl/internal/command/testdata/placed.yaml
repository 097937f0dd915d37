apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: prod-only}
spec:
  template: {data: {region: none}}
  placement: {clusterSelector: {matchLabels: {tier: prod}}}
  overrides:
  - clusterName: eu
    clusterOverrides: [{path: /data/region, value: europe}]
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: unplaced}
spec:
  template: {data: {a: b}}
