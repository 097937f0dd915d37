# Kinds whose copies differ from their templates in different ways.
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {tier: web}}, data: {colour: red}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: correct-horse}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, imagePullSecrets: [{name: login}]}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1", resources: {requests: {cpu: 0.5}}}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: running}
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {restartPolicy: Never, containers: [{name: run, image: "run:1"}]}}
---
# The test cleans this one up before the hand-over, as a cluster would once it has run.
apiVersion: batch/v1
kind: Job
metadata: {name: expired}
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {restartPolicy: Never, containers: [{name: run, image: "run:1"}]}}
