package cli_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

func TestWarningsGoToStderr(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu, us)
	for _, server := range []*fleet.Server{eu, us} {
		sh.patch(server, namespaces, sh.namespace, `{"metadata":{"labels":{"pod-security.kubernetes.io/warn":"restricted"}}}`)
	}
	sh.eventually(func(c *assert.CollectT) {
		assert.Contains(c, sh.run(1, deployment("web:1"), "fedctl diff -f - --cluster eu --cluster us").stderr,
			sh.expand("warning: eu, us: Deployment.apps/$NS/web: would violate PodSecurity"))
	})
	assert.Contains(t, sh.run(0, deployment("web:1"), applyToEU).stdout, `"warnings":["would violate PodSecurity`)
}

func TestAContextsNamespaceIsNotPassedOver(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	sh.editKubeconfig(func(config *clientcmdapi.Config) { config.Contexts["eu"].Namespace = "team" })
	const homeless = "{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS}}"
	assert.Contains(t, sh.run(2, homeless, applyToEU).stderr, `context "eu" has "team" where fedctl would use "default"`)
	assert.Equal(t, counts{"Created": 1}, sh.run(0, homeless, applyToEU+" -n default").tally())
	sh.run(0, configMaps(1, "a"), applyToEU)
}

func TestTableNamesTheImmutableField(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	sh.run(0, job("job:1"), applyToEU)
	refused := sh.run(2, job("job:2"), "fedctl apply -f - --cluster eu")
	assert.Contains(t, refused.stdout, "the server refuses spec.template")
	assert.Less(t, len(refused.stdout), 400)
	assert.Contains(t, refused.stderr, "--recreate")
	assert.Contains(t, sh.run(2, job("job:2"), applyToEU).stdout, "field is immutable")
}

func TestForeignAnnotationsAndInvalidKeysOfASecretAreHidden(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS%s}, stringData: {%s}}"
	sh.create(eu, secrets, fmt.Sprintf(secret, ", annotations: {kapp.k14s.io/original: 'password=hunter2'}", "password: hunter2"))
	for status, data := range map[int]string{1: "password: other", 2: "password:hunter2"} {
		got := sh.run(status, fmt.Sprintf(secret, "", data), "fedctl diff -f - --cluster eu --adopt unowned")
		assert.NotContains(t, got.stdout+got.stderr, "hunter2")
	}
}

// It runs alone, since Kubernetes' controllers act on every test's objects.
func TestFederatingEverythingLeavesOutWhatControllersMade(t *testing.T) {
	sh := newShell(t, eu)
	eu.RunControllers(t, "deployment", "replicaset", "serviceaccount", "endpoints", "endpointslice")
	sh.run(0, deployment("web:1")+"---\n{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS}, spec: {selector: {app: web}, ports: [{port: 80}]}}", applyToEU)
	sh.run(0, "", "kubectl --context eu -n $NS create configmap kube-root-ca.crt")
	sh.eventually(func(c *assert.CollectT) {
		assert.NotEmpty(c, sh.names(eu, pods))
		assert.NotEmpty(c, sh.names(eu, core("endpoints")))
	})
	got := sh.run(0, sh.run(0, "", "kubectl --context eu -n $NS get all,cm,endpoints,endpointslices -o yaml").stdout, "fedctl federate -f - -o name")
	assert.Equal(t, sh.expand("FederatedService.types.kubefed.io/$NS/web\nFederatedDeployment.types.kubefed.io/$NS/web\n"), got.stdout)
	assert.Contains(t, got.stderr, sh.expand("is left out: Deployment.apps/$NS/web makes it"))
	assert.Contains(t, got.stderr, "kube-root-ca.crt is left out: every cluster makes its own")
}
