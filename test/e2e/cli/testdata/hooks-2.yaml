{apiVersion: v1, kind: Namespace, metadata: {name: ingress-nginx}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress-nginx-controller, namespace: ingress-nginx}
spec:
  selector: {matchLabels: {app: controller}}
  template:
    metadata: {labels: {app: controller}}
    spec: {containers: [{name: controller, image: "controller:v1.15.1"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: ingress-nginx-admission-create, namespace: ingress-nginx}
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {restartPolicy: OnFailure, containers: [{name: create, image: "certgen:2"}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: ingress-nginx-admission-patch, namespace: ingress-nginx}
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {restartPolicy: OnFailure, containers: [{name: patch, image: "certgen:2"}]}}
