apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
  labels: {fedsync.io/owner: shop, fedsync.io/set: web}
  annotations:
    fedsync.io/object: Service/shop/web
    fedsync.io/declared: '{"keys":{"/spec/selector":["app"]},"kept":["/spec/selector/role"]}'
spec:
  selector: {app: web, role: leader}
  ports: [{port: 80}]
