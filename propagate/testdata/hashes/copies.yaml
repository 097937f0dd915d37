# The copies of input.yaml with a server's defaults, after other managers have added to them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  uid: 00000000-0000-0000-0000-000000000001
  resourceVersion: "7"
  generation: 2
  labels: {tier: web, local: x, fedsync.io/owner: shop}
  annotations: {fedsync.io/object: Deployment.apps/shop/web, fedsync.io/declared: '{"labels":["tier"]}'}
  managedFields:
  - manager: fedsync
    operation: Apply
    apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:selector: {}
        f:template:
          f:spec:
            f:containers:
              k:{"name":"web"}: {.: {}, f:name: {}, f:image: {}, f:resources: {f:requests: {f:cpu: {}}}}
  - manager: mesh
    operation: Update
    apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata: {f:labels: {f:local: {}}}
      f:spec:
        f:minReadySeconds: {}
        f:template:
          f:spec:
            f:nodeSelector: {}
            f:containers:
              k:{"name":"proxy"}: {.: {}, f:name: {}, f:image: {}}
              k:{"name":"web"}:
                f:env: {.: {}, 'k:{"name":"MESH"}': {.: {}, f:name: {}, f:value: {}}}
                f:ports: {'k:{"containerPort":80,"protocol":"TCP"}': {f:name: {}}}
  - {manager: autoscaler, operation: Update, subresource: scale, apiVersion: apps/v1, fieldsType: FieldsV1, fieldsV1: {f:spec: {f:replicas: {}}}}
  - {manager: kube-controller-manager, operation: Update, subresource: status, apiVersion: apps/v1, fieldsType: FieldsV1, fieldsV1: {f:status: {f:replicas: {}}}}
spec:
  replicas: 4
  minReadySeconds: 5
  revisionHistoryLimit: 10
  selector: {matchLabels: {app: web}}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}
  template:
    metadata: {labels: {app: web}}
    spec:
      dnsPolicy: ClusterFirst
      nodeSelector: {pool: mesh}
      securityContext: {}
      containers:
      - {name: proxy, image: proxy, imagePullPolicy: Always}
      - name: web
        image: web:1
        imagePullPolicy: IfNotPresent
        env: [{name: MESH, value: "on"}]
        ports: [{containerPort: 80, protocol: TCP, name: http}]
        resources: {requests: {cpu: 500m}}
status: {replicas: 4}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
  uid: 00000000-0000-0000-0000-000000000002
  resourceVersion: "8"
  labels: {fedsync.io/owner: shop}
  annotations: {fedsync.io/object: Service/shop/web}
spec:
  type: NodePort
  clusterIP: 10.96.0.7
  clusterIPs: [10.96.0.7]
  sessionAffinity: None
  ports: [{port: 80, targetPort: 80, protocol: TCP, nodePort: 30080}]
---
apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: shop
  uid: 00000000-0000-0000-0000-000000000003
  resourceVersion: "9"
  labels: {fedsync.io/owner: shop}
  annotations: {fedsync.io/object: Secret/shop/login}
  managedFields:
  - {manager: operator, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {f:data: {f:token: {}}}}
type: Opaque
data: {password: Y29ycmVjdC1ob3JzZQ==, token: eA==}
