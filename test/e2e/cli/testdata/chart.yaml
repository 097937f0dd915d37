# What `helm template` prints for a chart with hooks: those come last, whenever they run.
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {version: "1"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec: {containers: [{name: app, image: "example.test/app:1"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: smoke-test
  annotations: {helm.sh/hook: test}
spec: {restartPolicy: Never, containers: [{name: test, image: "example.test/app:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: uninstall
  annotations: {helm.sh/hook: pre-delete}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: run, image: "example.test/app:1", args: [erase-everything]}]}}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: announce
  annotations: {helm.sh/hook: "post-install,post-upgrade", helm.sh/hook-delete-policy: hook-succeeded}
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {restartPolicy: Never, containers: [{name: run, image: "example.test/app:1", args: [announce]}]}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "-5"}
spec: {template: {spec: {serviceAccountName: migrator, restartPolicy: Never, containers: [{name: run, image: "example.test/app:1", args: [migrate]}]}}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: migrator
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "-10"}
