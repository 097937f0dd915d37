apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-federation-system
resources:
- rbac.yaml
- deployment.yaml
images:
# No image is published: build one from the Dockerfile, and name it here.
- name: fedsync-controller
  newTag: dev
