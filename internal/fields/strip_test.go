package fields_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

func TestIsLive(t *testing.T) {
	for metadata, want := range map[string]bool{"uid: u": true, "resourceVersion: '1'": true, "name: a, creationTimestamp: null": false} {
		assert.Equal(t, want, fields.IsLive(content(t, "metadata: {"+metadata+"}")), metadata)
	}
}

func TestIsClusterMade(t *testing.T) {
	for name, c := range map[string]struct {
		gk       schema.GroupKind
		metadata string
		want     bool
	}{
		"the root CA":            {kinds.ConfigMap, "name: kube-root-ca.crt", true},
		"another ConfigMap":      {kinds.ConfigMap, "name: settings", false},
		"a system priority":      {schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}, "name: system-node-critical", true},
		"the API's Service":      {kinds.Service, "namespace: default, name: kubernetes", true},
		"its namesake elsewhere": {kinds.Service, "namespace: shop, name: kubernetes", false},
		"a bootstrapped role":    {kinds.ClusterRole, "labels: {kubernetes.io/bootstrapping: rbac-defaults}", true},
		"another role":           {kinds.ClusterRole, "name: reader", false},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, fields.IsClusterMade(c.gk, content(t, "metadata: {"+c.metadata+"}")))
		})
	}
}

func TestStripSystem(t *testing.T) {
	for name, c := range map[string]struct{ obj, want string }{
		"what a server sets":      {"metadata: {name: a, uid: u, resourceVersion: '1', generation: 1, managedFields: [{}]}", "metadata: {name: a}"},
		"markers":                 {"metadata: {labels: {fedsync.io/owner: a}, annotations: {kubectl.kubernetes.io/last-applied-configuration: a}}", "metadata: {}"},
		"a status of zero values": {"status: {replicas: 0, phase: '', loadBalancer: {}}", ""},
		"a status with a value":   {"status: {capacity: {cpu: 1}}", unchanged},
	} {
		t.Run(name, func(t *testing.T) {
			obj := content(t, c.obj)
			fields.StripSystem(obj)
			assert.Equal(t, wanted(t, c.want, c.obj), obj)
		})
	}
}

func TestStripAssigned(t *testing.T) {
	const injected = "metadata: {annotations: {cert-manager.io/inject-ca-from: a}}, "
	const token = "{name: kube-api-access-x}"
	for name, c := range map[string]struct {
		gk         schema.GroupKind
		live, want string
	}{
		"what any object has": {widget, "metadata: {ownerReferences: [a], finalizers: [a], generateName: a, labels: {kubefed.io/managed: a, app: a}}, status: {a: 1}", "metadata: {labels: {app: a}}"},
		"replicas stay":       {deployment, "metadata: {annotations: {deployment.kubernetes.io/revision: '2'}}, spec: {replicas: 3}", "metadata: {annotations: {}}, spec: {replicas: 3}"},
		"addresses":           {kinds.Service, "spec: {type: NodePort, clusterIP: a, clusterIPs: [a], ports: [{port: 80, nodePort: 30080}]}", "spec: {type: NodePort, ports: [{port: 80}]}"},
		"headless stays":      {kinds.Service, "spec: {clusterIP: None, clusterIPs: [None]}", "spec: {clusterIP: None}"},
		"generated Secrets":   {kinds.ServiceAccount, "metadata: {name: a}, secrets: [{name: a-token-x}, {name: own}], imagePullSecrets: [{name: a-dockercfg-x}]", "metadata: {name: a}, secrets: [{name: own}]"},
		"node and token":      {kinds.Pod, "spec: {nodeName: a, volumes: [" + token + "], containers: [{volumeMounts: [" + token + ", {name: own}]}]}", "spec: {containers: [{volumeMounts: [{name: own}]}]}"},
		"a claim's instance":  {kinds.Volume, "spec: {claimRef: {name: a, uid: u, resourceVersion: '1'}}", "spec: {claimRef: {name: a}}"},
		"an injected bundle":  {webhooks, injected + "webhooks: [{clientConfig: {caBundle: ca}}]", injected + "webhooks: [{clientConfig: {}}]"},
		"an author's bundle":  {webhooks, "webhooks: [{clientConfig: {caBundle: ca}}]", unchanged},
		"an APIService's":     {kinds.APIService, injected + "spec: {service: {}, caBundle: ca}", injected + "spec: {service: {}}"},
	} {
		t.Run(name, func(t *testing.T) {
			obj := content(t, c.live)
			fields.StripAssigned(c.gk, obj)
			assert.Equal(t, wanted(t, c.want, c.live), obj)
		})
	}
}

func TestStripAssignedKeepsAddressesThatAnAuthorWrote(t *testing.T) {
	const live = "spec: {type: NodePort, clusterIP: a, clusterIPs: [a], ports: [{port: 80, nodePort: 30080}, {port: 81, nodePort: 30081}]}"
	const want = "spec: {type: NodePort, clusterIP: a, ports: [{port: 80, nodePort: 30080}, {port: 81}]}"
	for name, metadata := range map[string]string{
		"by the last-applied annotation": `annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"clusterIP":"a","ports":[{"port":80,"nodePort":30080},{"port":81}]}}'}`,
		"by managed fields":              writtenBy("helm", `f:spec: {f:clusterIP: {}, f:ports: {'k:{"port":80}': {f:nodePort: {}}, 'k:{"port":81}': {f:port: {}}}}`),
	} {
		t.Run(name, func(t *testing.T) {
			obj := content(t, "metadata: {"+metadata+"}, "+live)
			fields.StripAssigned(kinds.Service, obj)
			assert.Equal(t, content(t, want), tree.Without(obj, "metadata"))
		})
	}
}

func TestStripInstance(t *testing.T) {
	const extended = "metadata: {annotations: {fedsync.io/ttl: '5'}}"
	for name, c := range map[string]struct {
		gk                   schema.GroupKind
		live, template, want string
	}{
		"a Service keeps its address": {kinds.Service, "metadata: {uid: u}, spec: {clusterIP: a}, status: {a: 1}", "", "metadata: {}, spec: {clusterIP: a}"},
		"the template's status":       {kinds.Node, "status: {a: 1}", "status: {b: 2}", "status: {b: 2}"},
		"a Pod's assigned node":       {kinds.Pod, "spec: {nodeName: a}", "", "spec: {}"},
		"a Pod's declared node":       {kinds.Pod, "spec: {nodeName: a}", "spec: {nodeName: a}", unchanged},
		"a Job's selector":            {kinds.Job, "spec: {selector: {a: b}}", "", "spec: {}"},
		"a Job's extended TTL":        {kinds.Job, extended + ", spec: {ttlSecondsAfterFinished: 600}", "", extended + ", spec: {ttlSecondsAfterFinished: 5}"},
		"a TTL that stays extended":   {kinds.Job, extended + ", spec: {ttlSecondsAfterFinished: 600}", extended, unchanged},
	} {
		t.Run(name, func(t *testing.T) {
			obj := content(t, c.live)
			fields.StripInstance(c.gk, obj, content(t, c.template))
			assert.Equal(t, wanted(t, c.want, c.live), obj)
		})
	}
}
