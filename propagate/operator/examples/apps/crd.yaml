apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: apps.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: App, plural: apps}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [image, secretName]
            properties:
              image: {type: string, minLength: 1}
              replicas: {type: integer, format: int32, minimum: 0, default: 1}
              secretName: {type: string, minLength: 1}
              clusters: {type: object, additionalProperties: {type: string}}
              primary: {type: string}
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
