apiVersion: apps/v1
kind: Deployment
metadata:
  name: fedsync-controller
  labels: {app.kubernetes.io/name: fedsync-controller}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fedsync-controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fedsync-controller}
    spec:
      serviceAccountName: fedsync-controller
      # Status and records are flushed on shutdown.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: controller
        image: fedsync-controller
        args:
        - --leader-elect
        - --metrics-addr=:8080
        - --health-addr=:8081
        env:
        # Keep this a tenth below the memory limit.
        - {name: GOMEMLIMIT, value: 900MiB}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
