apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-federation-system
resources:
- rbac.yaml
