apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: web}
spec:
  template: {spec: {replicas: 1}}
  placement: {clusterSelector: {}}
---
apiVersion: scheduling.kubefed.io/v1alpha1
kind: ReplicaSchedulingPreference
metadata: {name: web}
spec: {targetKind: FederatedDeployment, totalReplicas: 9, rebalance: true}
