apiVersion: types.kubefed.io/v1beta1
kind: FederatedNamespace
metadata: {name: shop, namespace: shop}
spec: {placement: {clusterSelector: {matchLabels: {tier: prod}}}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: web, namespace: shop, uid: 0b7c1d0e}
spec:
  template:
    metadata: {annotations: {fedsync.io/expand: "true", fedsync.io/after: Secret/login, region: "${cluster.labels.region}"}}
    spec: {minReadySeconds: 9007199254740993, template: {spec: {containers: [{name: web, image: "web:1"}]}}}
  placement: {clusters: [{name: eu}, {name: us}], pick: {count: 2, spreadBy: [region], group: shop}}
  overrides:
  - {clusterName: eu, clusterOverrides: [{path: /spec/paused, value: true}, {path: /spec/ratio, value: 0.5}, {op: remove, path: /spec/minReadySeconds}]}
  retainReplicas: true
  suspendClusters: [us]
  rollout: {waves: [{clusterSelector: {matchLabels: {ring: canary}}}], soak: 1h, maxInFlight: 25%, maxFailures: 1, stopAfterWave: 1, rollback: true}
---
apiVersion: scheduling.kubefed.io/v1alpha1
kind: ReplicaSchedulingPreference
metadata: {name: web, namespace: shop}
spec: {targetKind: FederatedDeployment, totalReplicas: 9, rebalance: true, intersectWithClusterSelector: true, clusters: {"*": {weight: 1, minReplicas: 1, maxReplicas: 5}}}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
stringData: {password: "<hunter2>"}
---
apiVersion: fedsync.io/v1alpha1
kind: FleetPolicy
metadata: {name: mirror}
spec:
  placement: {clusterSelector: {}, pick: {count: 1}}
  overrides:
  - clusterSelector: {}
    clusterOverrides: [{path: /metadata/labels/cluster, value: "${cluster.name}"}]
    images: [{registry: "${cluster.values.registry:-mirror.example.com}"}]
