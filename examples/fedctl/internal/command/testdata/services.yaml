apiVersion: core.kubefed.io/v1beta1
kind: FederatedTypeConfig
metadata: {name: services.serving.knative.dev, namespace: kube-federation-system, uid: "1"}
spec:
  propagation: Enabled
  targetType: {group: serving.knative.dev, version: v1, kind: Service, pluralName: services, scope: Namespaced}
  federatedType: {group: knative.example.com, version: v1beta1, kind: FederatedService, pluralName: federatedservices, scope: Namespaced}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop, uid: "2"}
spec: {clusterIP: 10.0.0.7, ports: [{port: 80}]}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: web, namespace: shop, uid: "3"}
spec: {clusterIP: not-allocated}
