apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {team: web, fedsync.io/owner: shop, fedsync.io/set: web}
  annotations:
    fedsync.io/object: Namespace/shop
    fedsync.io/adopted: "true"
    fedsync.io/declared: '{"labels":["team"]}'
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: robot
  namespace: shop
  labels: {fedsync.io/owner: shop, fedsync.io/set: web}
  annotations:
    note: hello
    fedsync.io/object: ServiceAccount/shop/robot
    fedsync.io/declared: '{"annotations":["note"],"finalizers":["example.com/hold"],"ownerReferences":["abc"],"secrets":["token"],"imagePullSecrets":["pull"]}'
  finalizers: [example.com/hold]
  ownerReferences: [{apiVersion: v1, kind: Namespace, name: shop, uid: abc}]
secrets: [{name: token}]
imagePullSecrets: [{name: pull}]
---
apiVersion: v1
kind: Pod
metadata:
  name: worker
  namespace: shop
  labels: {fedsync.io/owner: shop, fedsync.io/set: web}
  annotations:
    fedsync.io/object: Pod/shop/worker
    fedsync.io/declared: '{"podSpec":"213cc569c330b4545f6bc9c1099fbc1c"}'
spec: {containers: [{name: run, image: "run:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: once
  namespace: shop
  labels: {fedsync.io/owner: shop, fedsync.io/set: web}
  annotations:
    fedsync.io/object: Job.batch/shop/once
    fedsync.io/declared: '{"podSpec":"68eb549615c4a5aef3d955f85e9d5c68"}'
spec: {ttlSecondsAfterFinished: 60, template: {spec: {containers: [{name: run, image: "run:1"}]}}}
