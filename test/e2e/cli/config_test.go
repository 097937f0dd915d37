package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const (
	vendorPolicies = `
apiVersion: fedsync.io/v1alpha1
kind: FleetPolicy
metadata: {name: mirror}
spec:
  overrides: [{clusterSelector: {}, images: [{registry: "${cluster.values.registry}"}]}]
---
apiVersion: fedsync.io/v1alpha1
kind: FleetPolicy
metadata: {name: hostname}
spec:
  objects: [{kind: Service, name: adapter}, {kind: Service, name: ingress-nginx-controller}]
  overrides:
  - clusterSelector: {}
    clusterOverrides: [{path: /metadata/annotations/hostname, value: "shop.${cluster.values.region}.example"}]
`
	// kube-prometheus also names images outside any pod spec.
	prometheusPolicies = `---
apiVersion: fedsync.io/v1alpha1
kind: FleetPolicy
metadata: {name: mirror-custom-resources}
spec:
  objects: [{kind: Prometheus}, {kind: Alertmanager}]
  overrides: [{clusterSelector: {}, images: [{path: /spec/image, registry: "${cluster.values.registry}"}]}]
---
apiVersion: fedsync.io/v1alpha1
kind: FleetPolicy
metadata: {name: mirror-reloader}
spec:
  objects: [{kind: Deployment, name: prometheus-operator}]
  overrides:
  - clusterSelector: {}
    images: [{path: /spec/template/spec/containers/*/args/*, match: quay.io/*, registry: "${cluster.values.registry}"}]
`
)

// write puts a file beside the kubeconfig, and returns its path.
func (sh *shell) write(name, content string) string {
	path := filepath.Join(filepath.Dir(sh.kubeconfig), name)
	require.NoError(sh, os.WriteFile(path, []byte(sh.expand(content)), 0o600))
	return path
}

func TestVendorsManifestsReachEachClusterWithItsOwnValues(t *testing.T) {
	t.Parallel()
	// Other tests install the same cluster-scoped objects.
	own := fleet.StartFor(t, "prod-eu", "us")
	sh, traffic := newShell(t), new(fleet.Traffic)
	sh.use(traffic.Watch(own[0]).Proxy(sh), traffic.Watch(own[1]).Proxy(sh))

	stack, _ := corpus()
	_, ingress := ingressNginx()
	policies, isRealStack := vendorPolicies, os.Getenv("FEDSYNC_CORPUS") != ""
	if isRealStack {
		policies += prometheusPolicies
	}
	sh.write("policy.yaml", policies)
	stack, _ = filepath.Abs(stack)
	ingress, _ = filepath.Abs(ingress)
	configure := func(region string) string {
		return sh.write("fleet.yaml", fmt.Sprintf(`clusters:
- {name: eu, context: prod-eu, values: {registry: mirror.eu.example, region: %s}}
- {name: us, values: {registry: "mirror.us.example:5000", region: 004}}
paths: [%q, %q, policy.yaml]
set: vendors
prune: true
serverSide: true
requestTimeout: 2m # A server that shares its cores is slow to store the largest CRDs.
`, region, stack, ingress))
	}
	config := configure("paris")
	sh.run(0, "", "fedctl apply --config", config)

	resources, err := federate.Load(sh.parse(sh.run(0, "", "fedctl flatten -o json -f", stack, "-f", ingress).stdout), federate.Options{})
	require.NoError(t, err)
	for i, want := range [][2]string{{"mirror.eu.example/", "shop.paris.example"}, {"mirror.us.example:5000/", "shop.004.example"}} {
		everything := sh.copiesAsText(own[i], resources)
		images := regexp.MustCompile(`"image":"([^"]+)"`).FindAllStringSubmatch(everything, -1)
		require.NotEmpty(t, images)
		for _, image := range images {
			assert.True(t, strings.HasPrefix(image[1], want[0]), image[1])
		}
		assert.NotContains(t, everything, "=quay.io/")
		assert.Contains(t, everything, `"hostname":"`+want[1]+`"`)
		if isRealStack {
			assert.Contains(t, everything, "${datasource}")
		}
	}

	traffic.Take()
	sh.run(0, "", "fedctl apply --config", config)
	sh.assertNoWrites(traffic)

	sh.run(0, "", "fedctl apply --config", configure("lyon"))
	_, writes := traffic.Take()
	writes = slices.DeleteFunc(writes, isLocking)
	require.Len(t, writes, 1)
	assert.Regexp(t, `^prod-eu PATCH .*/services/(adapter|ingress-nginx-controller)$`, writes[0])
}

// copiesAsText returns the copies as JSON, and checks that each ConfigMap has its data byte for byte.
func (sh *shell) copiesAsText(server *fleet.Server, resources []*federate.Resource) string {
	var text strings.Builder
	for _, resource := range resources {
		live, err := sh.copyOf(server, resource)
		require.NoError(sh, err)
		if resource.Ref().Kind == "ConfigMap" {
			written, err := resource.Render(federate.Cluster{})
			require.NoError(sh, err)
			assert.Equal(sh, written.Object["data"], live.Object["data"], resource.Ref())
		}
		if resource.Ref().Kind != "CustomResourceDefinition" {
			require.NoError(sh, json.NewEncoder(&text).Encode(live))
		}
	}
	return text.String()
}

func TestNarrowingAConfigKeepsItsWavesAndAMissingValueStopsAll(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu, us)
	traffic := sh.watch()
	sh.write("a.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS, annotations: {fedsync.io/expand: "true"}}, data: {a: "${cluster.values.a}"}}`)
	const settings = "paths: a.yaml\nwaves: ring=canary\nclusters:\n- {name: eu, labels: {ring: canary}, values: {a: 1}}\n- {name: elsewhere}\n"
	config := sh.write("fleet.yaml", settings+"- {name: us}")
	assert.Contains(t, sh.run(2, "", "fedctl apply --cluster eu --cluster us --config", config).stderr, `cluster "us" has no value "a"`)
	sh.assertNoWrites(traffic)

	sh.write("fleet.yaml", settings+"- {name: us, values: {a: 2}}")
	assert.Equal(t, counts{"Skipped/WaveWaiting": 1}, sh.run(2, "", "fedctl apply -o json --cluster us --config", config).tally())
	for _, name := range []string{"eu", "us"} {
		assert.Equal(t, counts{"Created": 1}, sh.run(0, "", "fedctl apply -o json --cluster "+name+" --config", config).tally())
	}
	assert.Equal(t, "2", sh.field(us, configs, "a", "data", "a"))
}
