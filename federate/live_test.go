package federate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestLiveObjectsLoseWhatTheirClusterAssigned(t *testing.T) {
	const ports = "spec: {type: NodePort, clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ipFamilies: [IPv4], ports: [{port: 80, protocol: TCP, nodePort: 30080}, {port: 81, nodePort: 31111}]}"
	const pinned = "spec: {type: NodePort, ports: [{port: 80, protocol: TCP, nodePort: 30080}, {port: 81}]}"
	for _, c := range []struct{ kind, metadata, body, want string }{
		{"v1 ConfigMap", "ownerReferences: [{uid: x}], finalizers: [x], generation: 3, labels: {kubefed.io/managed: 'true', fedsync.io/owner: x, fedsync.io/ignore: 'true'}", "status: {a: b}", ""},
		{"v1 Service", "", "spec: {clusterIP: None, clusterIPs: [None]}", "spec: {clusterIP: None}"},
		{"v1 Service", `annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"ports":[{"port":80,"nodePort":30080}]}}'}`, ports, pinned},
		{"v1 Service", `managedFields: [{fieldsV1: {"f:spec": {"f:ports": {'k:{"port":80,"protocol":"TCP"}': {"f:nodePort": {}}}}}}]`, ports, pinned},
		{"v1 PersistentVolumeClaim", "annotations: {pv.kubernetes.io/bind-completed: 'yes'}", "spec: {volumeName: pv-1, storageClassName: fast}", "spec: {storageClassName: fast}"},
		{"v1 Secret", "annotations: {kubernetes.io/service-account.uid: x}", "type: kubernetes.io/service-account-token, data: {token: eA==}", "type: kubernetes.io/service-account-token, data: {}"},
		{"v1 ServiceAccount", "", "secrets: [{name: it-token-abcde}, {name: own}]", "secrets: [{name: own}]"},
		{
			"batch/v1 Job", "labels: {controller-uid: x}", "spec: {selector: {matchLabels: {a: x}}, template: {metadata: {labels: {job-name: it, app: own}}}}",
			"spec: {template: {metadata: {labels: {app: own}}}}",
		},
		{"batch/v1 Job", "", "spec: {manualSelector: true, selector: {matchLabels: {a: x}}}", "spec: {manualSelector: true, selector: {matchLabels: {a: x}}}"},
		{
			"v1 Pod", "", "spec: {nodeName: n1, priority: 0, volumes: [{name: kube-api-access-x}, {name: own}], containers: [{name: a, volumeMounts: [{name: kube-api-access-x}]}]}",
			"spec: {volumes: [{name: own}], containers: [{name: a}]}",
		},
	} {
		apiVersion, kind, _ := strings.Cut(c.kind, " ")
		head := "---\n{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: it, namespace: shop, "
		assert.Equal(t, fixture.Object(t, head+"}, "+c.want+"}"), render(t, last(t, head+"uid: x, "+c.metadata+"}, "+c.body+"}"), eu), c)

		written := head + "}, " + c.body + "}"
		assert.Equal(t, fixture.Object(t, written), render(t, last(t, written), eu), "an author's values stay")
	}
}

func TestKeep(t *testing.T) {
	live := fixture.Object(t, "{apiVersion: v1, kind: Pod, metadata: {name: it, uid: x}, spec: {nodeName: n1, priority: 0}}")
	resource, err := federate.New(live, federate.Spec{}, federate.Options{Keep: map[schema.GroupKind][]string{{Kind: "Pod"}: {"/spec/nodeName"}}})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"nodeName": "n1"}, render(t, resource, eu).Object["spec"])
}
