# Records, and what format 1 stores for them. Never edit.
- record:
    key: {group: apps, kind: Deployment, namespace: shop, name: web}
    source:
      templateVersion: 6e85105f4be1c9757b8a2a292531c3bf
      overridesVersion: 83ae1681a837d53528fe78b9423cfab9
      object: {apiVersion: types.kubefed.io/v1beta1, kind: FederatedDeployment, name: web, uid: 7e61dc60-756b-4f52-b44a-12a7c940f4a3}
      namespace: shop
    clusters:
      us: {}
      eu:
        resource: {group: apps, version: v1, resource: deployments}
        owner: shop
        set: front
        version: gen:3
        uid: 0b7c1d0e-5c1a-4f6e-9a57-3f1f4a8e2d10
        desiredHash: 9f86d081884c7d65
        storedHash: 60303ae22b998861
        state: {example.com/wave: "2"}
  stored:
    apiVersion: core.kubefed.io/v1alpha1
    kind: PropagatedVersion
    metadata:
      name: deployment-web
      namespace: shop
      ownerReferences:
      - {apiVersion: types.kubefed.io/v1beta1, kind: FederatedDeployment, name: web, uid: 7e61dc60-756b-4f52-b44a-12a7c940f4a3}
    status:
      formatVersion: 1
      target: {group: apps, kind: Deployment, namespace: shop, name: web}
      templateVersion: 6e85105f4be1c9757b8a2a292531c3bf
      overridesVersion: 83ae1681a837d53528fe78b9423cfab9
      sourceScope: Namespaced
      clusterVersions:
      - clusterName: eu
        version: gen:3
        resource: {group: apps, version: v1, resource: deployments}
        owner: shop
        set: front
        uid: 0b7c1d0e-5c1a-4f6e-9a57-3f1f4a8e2d10
        desiredHash: 9f86d081884c7d65
        storedHash: 60303ae22b998861
        state: {example.com/wave: "2"}
      - {clusterName: us, version: ""}

- record:
    key: {kind: Secret, namespace: shop, name: password}
    clusters:
      eu: {resource: {version: v1, resource: secrets}, owner: shop, version: "rv:12", desiredHash: fd61a03af4f77d87, storedHash: a4e624d686e03ed2}
  stored:
    apiVersion: core.kubefed.io/v1alpha1
    kind: PropagatedVersion
    metadata: {name: secret-password, namespace: shop}
    status:
      formatVersion: 1
      target: {kind: Secret, namespace: shop, name: password}
      templateVersion: ""
      overridesVersion: ""
      clusterVersions:
      - {clusterName: eu, resource: {version: v1, resource: secrets}, owner: shop, version: "rv:12", desiredHash: fd61a03af4f77d87, storedHash: a4e624d686e03ed2}

- record:
    key: {group: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:view"}
  stored:
    apiVersion: core.kubefed.io/v1alpha1
    kind: ClusterPropagatedVersion
    metadata: {name: clusterrole.system-view-d3014b394de71aa48745211786d54339}
    status:
      formatVersion: 1
      target: {group: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:view"}
      templateVersion: ""
      overridesVersion: ""

- options: {namespace: records}
  record:
    key: {group: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
    source:
      object: {apiVersion: types.kubefed.io/v1beta1, kind: FederatedClusterRole, name: reader, uid: e72884f6-8a15-4e54-864d-d9c1c1625f1e}
  stored:
    apiVersion: core.kubefed.io/v1alpha1
    kind: PropagatedVersion
    metadata:
      name: clusterrole.reader-f32329269b1350070fa44b053e75ad4c
      namespace: records
      ownerReferences:
      - {apiVersion: types.kubefed.io/v1beta1, kind: FederatedClusterRole, name: reader, uid: e72884f6-8a15-4e54-864d-d9c1c1625f1e}
    status:
      formatVersion: 1
      target: {group: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
      templateVersion: ""
      overridesVersion: ""
      sourceScope: Cluster
