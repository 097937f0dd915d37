package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"
)

func TestBadInputWritesNothing(t *testing.T) {
	t.Parallel()
	sh := newShell(t, members...)
	traffic := sh.watch()
	folder := t.TempDir()
	bad := filepath.Join(folder, "z.yaml")
	require.NoError(t, os.WriteFile(filepath.Join(folder, "a.yaml"), []byte(sh.expand(configMaps(2, "good"))), 0o600))
	const federated = "apiVersion: types.kubefed.io/v1beta1, metadata: {name: x}"
	for document, cause := range map[string]string{
		"{apiVersion: v1, metadata: {name: x}}":                             "kind",
		"{apiVersion: v1, kind: ConfigMap, kind: Secret}":                   `"kind"`,
		"{apiVersion: example.com/v1, kind: Nothing, metadata: {name: x}}":  "unknown kind Nothing.example.com",
		"{kind: FederatedDeployment, " + federated + "}":                    "the body is empty",
		"{kind: FederatedSecret, " + federated + ", spec: {templet: {}}}":   "templet",
		"{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: n}}": "namespace",
	} {
		require.NoError(t, os.WriteFile(bad, []byte("{apiVersion: v1, kind: Secret, metadata: {name: fine}}\n---\n"+document), 0o600))
		for _, command := range []string{"apply", "diff", "delete"} {
			got := sh.run(2, "", "fedctl "+command+everywhere+" -f", folder)
			_, said, found := strings.Cut(got.stderr, bad+": document 2")
			assert.True(t, found, got.stderr)
			assert.Contains(t, said, cause)
			assert.Empty(t, got.stdout)
		}
	}
	assert.Contains(t, sh.run(2, configMaps(1, "a"), "fedctl apply -f - --cluster eu --cluster mars").stderr, `no context "mars"`)
	sh.assertNoWrites(traffic)
}

func TestNamespaceAndLabelsReachListItems(t *testing.T) {
	t.Parallel()
	const lists = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleList, items: [{metadata: {name: r}}, {metadata: {name: $NS, namespace: default}}]}
---
{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: c}, data: {flag: "yes"}}]}
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}]}
`
	for _, command := range []string{"flatten", "render --cluster eu"} {
		sh := newShell(t, eu)
		output := sh.run(0, lists, "fedctl "+command+" -f - -n $NS --label team=web").stdout
		var places []string
		for _, obj := range sh.parse(sh.run(0, output, "kubectl --context eu create --validate=strict -f - -o yaml").stdout) {
			assert.Equal(t, map[string]string{"team": "web"}, obj.GetLabels())
			places = append(places, obj.GetNamespace())
		}
		assert.Equal(t, []string{sh.namespace, "default", sh.namespace, sh.namespace, ""}, places)
	}
}

// customKind returns a CRD in a group of the test's own, whose objects may hold anything.
func customKind(kind string) string {
	plural := strings.ToLower(kind) + "s"
	return `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ` + plural + `.$NS.example.com}
spec:
  group: $NS.example.com
  names: {kind: ` + kind + `, plural: ` + plural + `}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`
}

func TestTwoKindsOfServiceShareAName(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	federated := sh.run(0, customKind("Service")+`---
{apiVersion: v1, kind: Service, metadata: {name: web, uid: a}, spec: {clusterIP: 192.0.2.1, ports: [{port: 80}]}}
---
{apiVersion: $NS.example.com/v1, kind: Service, metadata: {name: web, uid: b}, spec: {clusterIP: 192.0.2.1}}
`, "fedctl federate -f - -n $NS").stdout
	assert.Len(t, sh.parse(sh.run(0, federated, "fedctl render -f - --cluster eu").stdout), 3)
	assert.Equal(t, counts{"Created": 3}, sh.run(0, federated, "fedctl apply -f - --cluster eu -o json").tally())

	custom := services
	custom.Group = sh.expand("$NS.example.com")
	assert.Equal(t, "192.0.2.1", sh.field(eu, custom, "web", "spec", "clusterIP"))
	assert.Regexp(t, `^10\.`, sh.field(eu, services, "web", "spec", "clusterIP"))
}

func TestLiveObjectsMoveToAnotherCluster(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu, us)
	sh.run(0, deployment("web:1")+job("job:1")+configMaps(1, "a")+`---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: value}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: pod:1}]}}
`, "kubectl --context eu -n $NS apply -f -")
	live := sh.run(0, "", "kubectl --context eu -n $NS get deploy,svc,sa,cm,secret,job,pvc,pod -o yaml").stdout
	federated := sh.run(0, live, "fedctl federate -f -").stdout
	assert.NotContains(t, federated, sh.field(eu, services, "web", "spec", "clusterIP"))
	assert.NotContains(t, federated, "nodePort")

	assert.Equal(t, counts{"Created": 9}, sh.run(0, federated, "fedctl apply -f - --cluster us -o json").tally())
	assert.Equal(t, counts{"Unchanged": 9}, sh.run(0, federated, "fedctl apply -f - --cluster us -o json").tally())
	assert.Equal(t, "None", sh.field(us, services, "headless", "spec", "clusterIP"))
}

func TestOnlyUnknownKindsAreDiscovered(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	traffic := sh.watch()
	sh.run(0, "", "fedctl apply -f testdata/held.yaml"+everywhere)
	requests, _ := traffic.Take()
	assert.Equal(t, 3, requests, "each cluster is asked only which one it is")

	sh.run(0, customKind("Gadget"), "fedctl apply -f - --cluster eu")
	sh.eventually(func(c *assert.CollectT) {
		groups, err := restmapper.GetAPIGroupResources(discovery.NewDiscoveryClientForConfigOrDie(eu.Config))
		require.NoError(c, err)
		_, err = restmapper.NewDiscoveryRESTMapper(groups).RESTMapping(schema.GroupKind{Group: sh.expand("$NS.example.com"), Kind: "Gadget"})
		assert.NoError(c, err)
	})

	// Nothing is placed in the frozen cluster, so only discovery could wait out the hour.
	frozen := sh.relay(lab)
	frozen.Freeze()
	sh.use(frozen.Server, us, eu)
	const gadget = "{apiVersion: types.kubefed.io/v1beta1, kind: FederatedGadget, metadata: {name: g}, spec: {template: {apiVersion: $NS.example.com/v1}}}"
	assert.Equal(t, counts{"Skipped/Held": 3}, sh.run(0, gadget, "fedctl apply -f - -o json --request-timeout 1h"+everywhere).tally())
	assert.Contains(t, sh.run(2, gadget, "fedctl apply -f - --cluster lab --request-timeout 200ms").stderr, "discovery in lab")

	const plain = "{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: g}}"
	assert.Equal(t, counts{"Created": 1}, sh.run(0, plain, "fedctl apply -f - -n $NS --cluster eu -o json").tally())
}
