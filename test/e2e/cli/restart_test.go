package cli_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// configured returns a Deployment, and the ConfigMap and the Secret that its Pods read. The region is the setting in us.
func configured(setting, region, password string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {automountServiceAccountToken: false, terminationGracePeriodSeconds: 0,
    containers: [{name: web, image: web, envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: login}}]}]}}}}
---
{apiVersion: types.kubefed.io/v1beta1, kind: FederatedConfigMap, metadata: {name: settings}, spec: {placement: {clusterSelector: {}},
  template: {data: {value: %q, region: none}}, overrides: [{clusterName: us, clusterOverrides: [{path: /data/region, value: %q}]}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: %q}}
`, setting, region, password)
}

// runPods plays a kubelet, whose Pods crash if their ConfigMap or their Secret is bad when they start.
func (sh *shell) runPods(server *fleet.Server) {
	server.PlayKubelet(sh, sh.namespace, func(*corev1.Pod) bool {
		setting, settingErr := sh.client(server, configs).Get(sh.Context(), "settings", metav1.GetOptions{})
		login, loginErr := sh.client(server, secrets).Get(sh.Context(), "login", metav1.GetOptions{})
		if settingErr != nil || loginErr != nil {
			return true
		}
		return tree.String(setting.Object, "data", "value") == "bad" || tree.String(login.Object, "data", "password") == "YmFk"
	})
}

// restarts returns how many pod templates lab, eu and us have had since the first.
func (sh *shell) restarts() (counts []int) {
	replicaSets := deployments.GroupVersion().WithResource("replicasets")
	for _, server := range []*fleet.Server{lab, eu, us} {
		counts = append(counts, len(sh.names(server, replicaSets))-1)
	}
	return counts
}

// It runs alone, since Kubernetes' controllers act on every test's objects.
func TestACanaryTriesItsConfiguration(t *testing.T) {
	for _, server := range members {
		server.RunControllers(t, "deployment", "replicaset", "serviceaccount")
	}
	for name, mode := range map[string]string{"replace": "", "apply": " --server-side"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testACanaryTriesItsConfiguration(newShell(t, members...), mode)
		})
	}
}

func testACanaryTriesItsConfiguration(sh *shell, mode string) {
	for _, server := range members {
		sh.runPods(server)
	}
	apply := "fedctl apply -f - -o json -n $NS --cluster lab:ring=canary --cluster eu --cluster us --wave ring=canary" + mode
	patient := apply + " --wait 2m"
	sh.run(0, configured("1", "east", "1"), patient)

	// A crashing Pod is never ready, so the wait's length does not matter.
	for _, bad := range []string{configured("bad", "east", "1"), configured("1", "east", "bad")} {
		stopped := sh.run(2, bad, apply+" --wait 2s --rollback")
		assert.Equal(sh, counts{"Failed/RolledBack": 1, "Updated/RolledBack": 1, "Unchanged": 1}, stopped.tally("lab"))
		assert.Equal(sh, counts{"Skipped/WaveWaiting": 1, "Unchanged": 2}, stopped.tally("eu"))
	}
	assert.Equal(sh, []int{2, 0, 0}, sh.restarts())

	good := sh.run(0, configured("2", "east", "2"), patient)
	assert.Equal(sh, counts{"Updated/Restarted": 3, "Updated": 6}, good.tally())
	assert.Equal(sh, []int{3, 1, 1}, sh.restarts())
	sh.run(0, configured("2", "west", "2"), patient)
	assert.Equal(sh, []int{3, 1, 2}, sh.restarts())

	sh.killBeforeRestart(configured("2", "west", "3"), patient)
	assert.Equal(sh, "Mw==", sh.field(lab, secrets, "login", "data", "password"))
	assert.Equal(sh, []int{3, 1, 2}, sh.restarts())
	sh.run(0, configured("2", "west", "3"), patient)
	assert.Equal(sh, []int{4, 2, 3}, sh.restarts())

	traffic := sh.watch()
	sh.run(0, configured("2", "west", "3"), patient)
	sh.assertNoWrites(traffic)
}

// killBeforeRestart runs a command, and kills it when it is about to write the canary's Deployment.
func (sh *shell) killBeforeRestart(stdin, line string) {
	reached := make(chan struct{})
	canary := lab.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodGet || !strings.Contains(req.URL.Path, "/deployments/") {
			return next.RoundTrip(req)
		}
		close(reached)
		<-req.Context().Done()
		return nil, errors.New("its sender was killed")
	})
	sh.use(hub, eu, us, canary.Proxy(sh))
	defer sh.use(servers...)
	killed := sh.start(stdin, line)
	<-reached
	require.NoError(sh, killed.cmd.Process.Kill())
	killed.exits(-1)
}
