apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: nowhere}
spec: {template: {data: {key: value}}, placement: {clusters: []}}
