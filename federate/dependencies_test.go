package federate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestDependencies(t *testing.T) {
	const inShop = "metadata: {name: it, namespace: shop}\n"
	for manifest, want := range map[string][]string{
		"apiVersion: batch/v1\nkind: CronJob\n" + inShop + `spec: {jobTemplate: {spec: {template: {spec: {
  serviceAccount: old, priorityClassName: high, runtimeClassName: safe, imagePullSecrets: [{name: pull}],
  initContainers: [{envFrom: [{configMapRef: {name: both, optional: true}}, {secretRef: {name: maybe, optional: true}}]}],
  containers: [{env: [{valueFrom: {configMapKeyRef: {name: both}}}]}],
  volumes: [{name: a, secret: {secretName: tls}}, {persistentVolumeClaim: {claimName: data}}, {csi: {nodePublishSecretRef: {name: csi}}},
    {projected: {sources: [{configMap: {name: projected, optional: true}}]}}]}}}}}`: {
			"ConfigMap/shop/both", "ConfigMap/shop/projected?", "Namespace/shop", "PersistentVolumeClaim/shop/data", "PriorityClass.scheduling.k8s.io/high",
			"RuntimeClass.node.k8s.io/safe", "Secret/shop/csi", "Secret/shop/maybe?", "Secret/shop/pull?", "Secret/shop/tls", "ServiceAccount/shop/old",
		},
		"apiVersion: serving.knative.dev/v1\nkind: Service\n" + inShop + "spec: {template: {spec: {serviceAccountName: robot, containers: []}}}": {
			"Namespace/shop", "ServiceAccount/shop/robot",
		},
		"apiVersion: networking.k8s.io/v1\nkind: Ingress\n" + inShop + "spec: {tls: [{secretName: tls}, {}]}": {"Namespace/shop", "Secret/shop/tls"},
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\n" + inShop + `roleRef: {kind: Role, name: r}
subjects: [{kind: ServiceAccount, name: near}, {kind: ServiceAccount, name: far, namespace: ops}, {kind: User, name: u}]`: {
			"Namespace/shop", "Role.rbac.authorization.k8s.io/shop/r", "ServiceAccount/ops/far", "ServiceAccount/shop/near",
		},
		`apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
spec:
  priorityLevelConfiguration: {name: low}
  rules: [{subjects: [{kind: ServiceAccount, serviceAccount: {name: robot, namespace: ops}}, {kind: ServiceAccount, serviceAccount: {name: "*", namespace: ops}}]}]`: {
			"PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io/low", "ServiceAccount/ops/robot",
		},
	} {
		var got []string
		for _, dependency := range federate.Dependencies(fixture.Object(t, manifest)) {
			got = append(got, dependency.Ref.String()+map[bool]string{true: "?"}[dependency.Optional])
		}
		assert.Equal(t, want, got)
	}
}
