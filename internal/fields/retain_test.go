package fields_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
)

type retention struct{ desired, live, want string }

func checkRetain(t *testing.T, gk schema.GroupKind, cases map[string]retention) {
	for name, c := range cases {
		t.Run(gk.Kind+"/"+name, func(t *testing.T) {
			desired, live := content(t, c.desired), content(t, c.live)
			fields.Retain(gk, desired, live)
			assert.Equal(t, wanted(t, c.want, c.desired), desired)
			assert.Equal(t, content(t, c.live), live, "live is only read")
		})
	}
}

func TestRetainFillsOnlyWhatTheTemplateOmits(t *testing.T) {
	checkRetain(t, deployment, map[string]retention{
		"omitted replicas":  {"spec: {}", "spec: {replicas: 5, paused: true}", "spec: {replicas: 5}"},
		"declared replicas": {"spec: {replicas: 0}", "spec: {replicas: 5}", unchanged},
		"a restart": {
			"", "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now, other: x}}}}",
			"spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}",
		},
	})
	checkRetain(t, widget, map[string]retention{
		"only the status": {"", "spec: {replicas: 5}, status: {ready: true}", "status: {ready: true}"},
	})
	checkRetain(t, kinds.ClusterRole, map[string]retention{
		"aggregated rules": {"aggregationRule: {}", "rules: [a]", "aggregationRule: {}, rules: [a]"},
		"plain rules":      {"", "rules: [a]", unchanged},
	})
	checkRetain(t, kinds.Secret, map[string]retention{
		"a token":                           {"type: kubernetes.io/service-account-token", "data: {token: a, other: b}", "type: kubernetes.io/service-account-token, data: {token: a}"},
		"a key named token in another type": {"type: Opaque", "data: {token: a}", unchanged},
	})
}

func TestRetainServiceAddresses(t *testing.T) {
	const live = "spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1]}"
	const balancer = "spec: {loadBalancerClass: c, healthCheckNodePort: 30001}"
	checkRetain(t, kinds.Service, map[string]retention{
		"omitted":                 {"", live, live},
		"the same address":        {"spec: {clusterIP: 10.0.0.1}", live, live},
		"another address":         {"spec: {clusterIP: None}", live, unchanged},
		"another one in the list": {"spec: {clusterIPs: [10.0.0.2]}", live, unchanged},
		"ExternalName has none":   {"spec: {type: ExternalName}", live, unchanged},
		"no longer a balancer":    {"spec: {type: NodePort}", balancer, unchanged},
		"a balancer":              {"spec: {type: LoadBalancer}", balancer, "spec: {type: LoadBalancer, loadBalancerClass: c}"},
		"a local balancer": {
			"spec: {type: LoadBalancer, externalTrafficPolicy: Local}", balancer,
			"spec: {type: LoadBalancer, externalTrafficPolicy: Local, loadBalancerClass: c, healthCheckNodePort: 30001}",
		},
	})
}

func TestRetainNodePorts(t *testing.T) {
	ports := func(items string) string { return "spec: {type: NodePort, ports: [" + items + "]}" }
	live := ports("{name: web, port: 80, protocol: TCP, nodePort: 30080}")
	checkRetain(t, kinds.Service, map[string]retention{
		"renamed":               {ports("{name: http, port: 80}"), live, ports("{name: http, port: 80, nodePort: 30080}")},
		"renumbered":            {ports("{name: web, port: 81}"), live, ports("{name: web, port: 81, nodePort: 30080}")},
		"number wins over name": {ports("{name: web, port: 81}, {name: b, port: 80}"), live, ports("{name: web, port: 81}, {name: b, port: 80, nodePort: 30080}")},
		"another protocol":      {ports("{name: dns, port: 80, protocol: UDP}"), live, unchanged},
		"pinned":                {ports("{name: web, port: 80, nodePort: 31000}"), live, unchanged},
		"pinned on another":     {ports("{name: web, port: 80}, {name: b, port: 81, nodePort: 30080}"), live, unchanged},
		"a type without them":   {"spec: {ports: [{name: web, port: 80}]}", live, unchanged},
	})
}

func TestRetainStorage(t *testing.T) {
	size := func(quantity string) string { return "spec: {resources: {requests: {storage: " + quantity + "}}}" }
	checkRetain(t, kinds.Claim, map[string]retention{
		"its volume and class": {"", "spec: {volumeName: v, storageClassName: c}", "spec: {volumeName: v, storageClassName: c}"},
		"grown in the member":  {size("900Mi"), size("1Gi"), size("1Gi")},
		"grown by the author":  {size("2Gi"), size("1Gi"), unchanged},
		"not a quantity":       {size("much"), size("1Gi"), unchanged},
	})
	const bound = "spec: {claimRef: {name: a, uid: u}}"
	checkRetain(t, kinds.Volume, map[string]retention{
		"no claim declared":      {"", bound, bound},
		"the same claim":         {"spec: {claimRef: {name: a}}", bound, bound},
		"another claim declared": {"spec: {claimRef: {name: b}}", bound, unchanged},
	})
}

func TestRetainInjectedCABundles(t *testing.T) {
	checkRetain(t, webhooks, map[string]retention{
		"by the webhook's name": {
			"webhooks: [{name: new, clientConfig: {}}, {name: a, clientConfig: {}}]", "webhooks: [{name: a, clientConfig: {caBundle: ca}}]",
			"webhooks: [{name: new, clientConfig: {}}, {name: a, clientConfig: {caBundle: ca}}]",
		},
	})
	const converted = "spec: {conversion: {webhook: {clientConfig: {caBundle: ca}}}}"
	checkRetain(t, kinds.CRD, map[string]retention{
		"with a webhook":    {"spec: {conversion: {webhook: {clientConfig: {}}}}", converted, converted},
		"without a webhook": {"spec: {conversion: {strategy: None}}", converted, unchanged},
	})
	checkRetain(t, kinds.APIService, map[string]retention{
		"verified":   {"spec: {service: {}}", "spec: {caBundle: ca}", "spec: {service: {}, caBundle: ca}"},
		"unverified": {"spec: {service: {}, insecureSkipTLSVerify: true}", "spec: {caBundle: ca}", unchanged},
		"local":      {"spec: {}", "spec: {caBundle: ca}", unchanged},
	})
}

func TestRetainSecretsThatTheMemberAddedToAnAccount(t *testing.T) {
	once := "metadata: {" + noted(`{"secrets":["old"],"imagePullSecrets":["pull"]}`) + "}, "
	checkRetain(t, kinds.ServiceAccount, map[string]retention{
		"in the member's order":     {"secrets: [{name: new}, {name: a}]", "secrets: [{name: token}, {name: a}]", "secrets: [{name: token}, {name: a}, {name: new}]"},
		"dropped from the template": {"", once + "secrets: [{name: old}, {name: token}], imagePullSecrets: [{name: pull}]", "secrets: [{name: token}]"},
	})
}

func TestRetainWhatAdmissionGaveAPod(t *testing.T) {
	const account = "spec: {serviceAccountName: default, serviceAccount: default}"
	const token = "{name: kube-api-access-x}"
	checkRetain(t, kinds.Pod, map[string]retention{
		"its node":                  {"spec: {}", "spec: {nodeName: a}", "spec: {nodeName: a}"},
		"the default account":       {"spec: {}", account, account},
		"either account field wins": {"spec: {serviceAccount: robot}", account, unchanged},
		"tolerations": {
			"spec: {tolerations: [{key: new}, {key: a, tolerationSeconds: 1}]}", "spec: {tolerations: [{key: a, tolerationSeconds: 300}, {key: added}]}",
			"spec: {tolerations: [{key: a, tolerationSeconds: 1}, {key: added}, {key: new}]}",
		},
		"the token volume": {
			"spec: {containers: [{name: a}]}", "spec: {volumes: [{name: other}, " + token + "], containers: [{name: a, volumeMounts: [" + token + "]}]}",
			"spec: {volumes: [" + token + "], containers: [{name: a, volumeMounts: [" + token + "]}]}",
		},
		"a declared token volume": {"spec: {volumes: [{name: kube-api-access-own}]}", "spec: {volumes: [" + token + "]}", unchanged},
	})
}

func TestRetainAnAdmittedPodSpecWhileItsImmutablePartIsTheSame(t *testing.T) {
	sent := fields.PodSpecDigest(content(t, "spec: {containers: [{name: a, image: v1}]}"))
	live := "metadata: {" + noted(`{"podSpec":"`+sent+`"}`) + "}, spec: {containers: [{name: sidecar}, {name: a, image: v1}]}"
	checkRetain(t, kinds.Pod, map[string]retention{
		"mutable fields changed": {
			"spec: {activeDeadlineSeconds: 5, tolerations: [{key: k}], containers: [{name: a, image: v2}]}", live,
			"spec: {activeDeadlineSeconds: 5, tolerations: [{key: k}], containers: [{name: sidecar}, {name: a, image: v2}]}",
		},
		"an immutable field changed": {"spec: {containers: [{name: a, image: v1, args: [x]}]}", live, unchanged},
	})
}

func TestRetainWhatAServerGaveAJob(t *testing.T) {
	const generated = "spec: {selector: {matchLabels: {controller-uid: u}}, template: {metadata: {labels: {controller-uid: u}}}}"
	const template, admitted = "spec: {template: {spec: {containers: [a]}}}", "spec: {template: {spec: {containers: [a, sidecar]}}}"
	live := "metadata: {" + noted(`{"podSpec":"`+fields.JobTemplateDigest(content(t, template))+`"}`) + "}, " + admitted
	checkRetain(t, kinds.Job, map[string]retention{
		"a generated selector": {"", generated, generated},
		"a manual selector":    {"spec: {manualSelector: true}", generated, unchanged},
		"the same template":    {template, live, admitted},
		"another template":     {"spec: {template: {spec: {containers: [b]}}}", live, unchanged},
	})
}

func TestItemIDs(t *testing.T) {
	assert.Equal(t, []string{"a", "b", ""}, fields.ItemIDs([]any{"a", content(t, "uid: b"), content(t, "name: c")}, "uid"))
}
