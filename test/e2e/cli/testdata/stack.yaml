# The traits of a real stack that trip a one-pass apply, each before what it needs.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.stack.example.com}
spec:
  group: metrics.stack.example.com
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {name: adapter, namespace: stack}
---
apiVersion: stack.example.com/v1
kind: Probe
metadata: {name: web, namespace: stack}
spec: {interval: 30s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleList
items:
- metadata: {name: "stack:reader", namespace: stack}
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
- metadata: {name: "stack:reader", namespace: kube-system}
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: v1
kind: Secret
metadata: {name: adapter, namespace: stack}
stringData: {password: correct-horse}
---
apiVersion: v1
kind: Service
metadata: {name: adapter, namespace: stack}
spec: {ports: [{name: https, port: 443}], selector: {app: adapter}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: adapter, namespace: stack}
spec:
  selector: {matchLabels: {app: adapter}}
  template:
    metadata: {labels: {app: adapter}}
    spec: {containers: [{name: adapter, image: adapter:1, resources: {limits: {cpu: 1000m}}}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: probes.stack.example.com}
spec:
  group: stack.example.com
  names: {kind: Probe, plural: probes}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {interval: {type: string}}}}}}
---
apiVersion: v1
kind: Namespace
metadata: {name: stack}
