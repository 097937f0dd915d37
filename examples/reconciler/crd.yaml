apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenants.example.com
spec:
  group: example.com
  names: {kind: Tenant, plural: tenants}
  scope: Cluster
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
        properties:
          # The name becomes part of a namespace's.
          metadata:
            type: object
            properties:
              name: {type: string, maxLength: 56, pattern: '^[^.]+$'}
          spec:
            type: object
            properties:
              clusterSelector: {type: object, x-kubernetes-preserve-unknown-fields: true}
              canary: {type: object, additionalProperties: {type: string}}
              quota: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
              adminGroup: {type: string}
          status:
            type: object
            properties:
              observedGeneration: {type: integer}
              conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
