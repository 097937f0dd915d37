apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: web}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: robot
  namespace: shop
  annotations: {note: hello}
  finalizers: [example.com/hold]
  ownerReferences: [{apiVersion: v1, kind: Namespace, name: shop, uid: abc}]
secrets: [{name: token}]
imagePullSecrets: [{name: pull}]
---
apiVersion: v1
kind: Pod
metadata: {name: worker, namespace: shop}
spec: {containers: [{name: run, image: "run:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once, namespace: shop}
spec: {ttlSecondsAfterFinished: 60, template: {spec: {containers: [{name: run, image: "run:1"}]}}}
