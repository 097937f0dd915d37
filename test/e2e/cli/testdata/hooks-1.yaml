# With hooks-2.yaml, the traits of ingress-nginx's upgrade: its Jobs change, and gain a TTL of 0.
{apiVersion: v1, kind: Namespace, metadata: {name: ingress-nginx}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress-nginx-controller, namespace: ingress-nginx}
spec:
  selector: {matchLabels: {app: controller}}
  template:
    metadata: {labels: {app: controller}}
    spec: {containers: [{name: controller, image: "controller:v1.12.1"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: ingress-nginx-admission-create, namespace: ingress-nginx}
spec:
  template: {spec: {restartPolicy: OnFailure, containers: [{name: create, image: "certgen:1"}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: ingress-nginx-admission-patch, namespace: ingress-nginx}
spec:
  template: {spec: {restartPolicy: OnFailure, containers: [{name: patch, image: "certgen:1"}]}}
