package propagate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
)

func objectOf(t *testing.T, kind, body string) *unstructured.Unstructured {
	apiVersion, kind, _ := strings.Cut(kind, " ")
	return fixture.Object(t, "---\n{apiVersion: "+apiVersion+", kind: "+kind+", metadata: {name: it}, "+body+"}")
}

func TestMergeRetains(t *testing.T) {
	opts := propagate.MergeOptions{Retain: []propagate.Retention{{
		Kind:  schema.GroupKind{Group: "example.com", Kind: "Widget"},
		Paths: []string{"/spec/a~1b", "/spec/list/0/id", "/spec/absent/deep"},
		Func:  func(merged, live *unstructured.Unstructured) { merged.Object["copied"] = live.Object["copied"] },
	}}}
	const conversion = "spec: {conversion: {webhook: {clientConfig: {caBundle: eA==}}}}"
	for _, c := range []struct{ kind, desired, live, want string }{
		{"serving.knative.dev/v1 Service", "spec: {}", "spec: {clusterIP: a}", "spec: {}"},
		{"v1 Service", "spec: {clusterIP: b}", "spec: {clusterIP: a, clusterIPs: [a]}", "spec: {clusterIP: b}"},
		{
			"v1 Service", "spec: {type: NodePort, ports: [{name: u, port: 53, protocol: UDP}, {name: t, port: 53}, {name: moved, port: 2}, {name: x, port: 3}, {name: w, port: 4, nodePort: 33}]}",
			"spec: {ports: [{name: t, port: 53, protocol: TCP, nodePort: 30}, {name: u, port: 53, protocol: UDP, nodePort: 31}, {name: moved, port: 1, nodePort: 32}, {name: x, port: 3, nodePort: 33}]}",
			"spec: {type: NodePort, ports: [{name: u, port: 53, protocol: UDP, nodePort: 31}, {name: t, port: 53, nodePort: 30}, {name: moved, port: 2, nodePort: 32}, {name: x, port: 3}, {name: w, port: 4, nodePort: 33}]}",
		},
		{"v1 Service", "spec: {type: LoadBalancer}", "spec: {loadBalancerClass: a}", "spec: {type: LoadBalancer, loadBalancerClass: a}"},
		{"apps/v1 StatefulSet", "spec: {replicas: 0}", "spec: {replicas: 3}", "spec: {replicas: 0}"},
		{"rbac.authorization.k8s.io/v1 ClusterRole", "", "rules: [a]", ""},
		{"apiextensions.k8s.io/v1 CustomResourceDefinition", "spec: {conversion: {webhook: {clientConfig: {}}}}", conversion, conversion},
		{"apiextensions.k8s.io/v1 CustomResourceDefinition", "spec: {}", conversion, "spec: {}"},
		{"apiregistration.k8s.io/v1 APIService", "spec: {service: {}}", "spec: {caBundle: a}", "spec: {service: {}, caBundle: a}"},
		{"apiregistration.k8s.io/v1 APIService", "spec: {}", "spec: {caBundle: a}", "spec: {}"},
		{"example.com/v1 Widget", "spec: {list: [{}]}", "spec: {a/b: 1, c: 2, list: [{id: 3}]}, copied: 4", "spec: {a/b: 1, list: [{id: 3}]}, copied: 4"},
	} {
		desired, live := objectOf(t, c.kind, c.desired), objectOf(t, c.kind, c.live)
		merged, err := propagate.Merge(desired, live, opts)
		require.NoError(t, err)
		assert.Equal(t, objectOf(t, c.kind, c.want), merged, c)
		assert.Equal(t, objectOf(t, c.kind, c.desired), desired)
		assert.Equal(t, objectOf(t, c.kind, c.live), live)
	}
}

func TestDiffHidesSecrets(t *testing.T) {
	for kind, body := range map[string]string{
		"v1 Secret": "data: {same: hunter0, changed: hunter%[1]d, only%[1]d: hunter%[1]d}, stringData: hunter%[1]d, stringdata: {a: hunter0}, spec: {stringData: {type: hunter0}, b: [hunter0]}",
		"types.kubefed.io/v1beta1 FederatedSecret": "spec: {template: {stringData: {a: hunter%[1]d}}, overrides: [{value: hunter%[1]d}]}",
	} {
		from, to := objectOf(t, kind, fmt.Sprintf(body, 1)), objectOf(t, kind, fmt.Sprintf(body, 2))
		from.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "hunter1"})
		for _, diff := range []propagate.Difference{propagate.Diff(from, to), propagate.Diff(nil, to), propagate.Diff(from, nil)} {
			assert.Contains(t, diff.Unified, "hidden")
			assert.NotContains(t, fmt.Sprint(diff), "hunter")
		}
		assert.Empty(t, propagate.Diff(from, from))
		assert.Contains(t, fmt.Sprint(from.Object), "hunter1", "the argument is left alone")
	}
}
