apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: unplaced}
spec: {template: {data: {key: value}}}
