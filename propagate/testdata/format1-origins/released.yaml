apiVersion: v1
kind: Namespace
metadata:
  name: shop
  annotations:
    fedsync.io/released: shop Namespace/shop
    fedsync.io/origin: created web
