package cli_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

func (sh *shell) editKubeconfig(edit func(*clientcmdapi.Config)) {
	config, err := clientcmd.LoadFromFile(sh.kubeconfig)
	require.NoError(sh, err)
	edit(config)
	require.NoError(sh, clientcmd.WriteToFile(*config, sh.kubeconfig))
}

// usePlugin has eu's credentials come from a shell script, which runs in a folder of its own.
func (sh *shell) usePlugin(script string) {
	dir := sh.TempDir()
	sh.editKubeconfig(func(config *clientcmdapi.Config) {
		config.AuthInfos["eu"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command: "/bin/sh", Args: []string{"-c", "cd " + dir + "; " + script},
		}}
	})
}

func TestHangingCredentialPluginMeetsTheDeadline(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	// It ends when its folder goes, with the test.
	sh.usePlugin(`exec 2>&-; touch running; while [ -e running ]; do sleep 0.1; done`)
	assert.Equal(t, counts{"Failed/Unreachable": 3}, sh.run(2, configMaps(3, "a"), applyToEU+" --request-timeout 1s").tally())
}

func TestExpiredTokenIsRenewed(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	sh.run(0, "", "kubectl --context eu -n $NS create serviceaccount robot")
	sh.run(0, "", "kubectl --context eu -n $NS create rolebinding robot --clusterrole cluster-admin --serviceaccount $NS:robot")
	sh.run(0, "", "kubectl --context eu -n $NS create configmap probe")
	token := strings.TrimSpace(sh.run(0, "", "kubectl --context eu -n $NS create token robot").stdout)
	sh.eventually(func(c *assert.CollectT) {
		assert.NoError(c, sh.start("", "kubectl --context eu -n $NS get configmap probe --as system:serviceaccount:$NS:robot").cmd.Wait())
	})
	sh.usePlugin(`token=expired; [ -e asked ] && token=` + token + `; touch asked
		echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"'$token'"}}'`)
	assert.Equal(t, counts{"Created": 5}, sh.run(0, configMaps(5, "a"), applyToEU).tally())
}

func TestFrozenHubHoldsNoMemberBack(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	// Nothing ends a request to this hub before the test does.
	frozen := hub.Intercept(func(req *http.Request, _ http.RoundTripper) (*http.Response, error) {
		<-req.Context().Done()
		return nil, req.Context().Err()
	}).Proxy(t)
	sh.use(frozen, eu)
	apply := sh.start(configMaps(40, "a"), applyToEU+" --hub hub --set $NS --request-timeout 1h")
	sh.eventually(func(c *assert.CollectT) { assert.Len(c, sh.names(eu, configs), 40) })
	require.NoError(t, apply.cmd.Process.Signal(os.Interrupt))
	apply.exits(2)
}

func TestOneClusterUnderTwoNamesIsRefused(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	sh.use(eu, &fleet.Server{Name: "alias", Config: eu.Proxy(t).Config})
	assert.Contains(t, sh.run(2, configMaps(1, "a"), applyToEU+" --cluster alias").stderr, `contexts "alias" and "eu" are the same cluster`)
	assert.Empty(t, sh.names(eu, configs))
}

func TestOthersBrokenCRDIsOnlyAWarning(t *testing.T) {
	t.Parallel()
	// The CRD would slow down every list of all kinds, and takes a minute to delete.
	own := fleet.StartFor(t, "eu")
	sh := newShell(t, own...)
	sh.use(own...)
	sh.run(0, widgetCRD("v1")+widget, applyToEU+" --set theirs")
	const crd = "crd widgets.$NS.example.com --context eu"
	// The object is stored at v1, and can no longer be converted to what is served.
	sh.run(0, "", "kubectl patch "+crd+" --type json -p", `[{"op":"replace","path":"/spec/versions/0/served","value":false},
		{"op":"add","path":"/spec/versions/-","value":{"name":"v2","served":true,"storage":false,"schema":{"openAPIV3Schema":{"type":"object"}}}},
		{"op":"add","path":"/spec/conversion","value":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"url":"https://127.0.0.1:1"}}}}]`)
	sh.eventually(func(c *assert.CollectT) {
		assert.Contains(c, sh.run(0, "", "kubectl --context eu get --raw /apis").stdout, sh.expand("$NS.example.com/v2"))
	})
	const prune = applyToEU + " --set $NS --prune --request-timeout 3s"
	assert.Contains(t, sh.run(0, configMaps(1, "a"), prune).stderr, sh.expand("warning: eu could not list Widget.$NS.example.com"))
	another := strings.NewReplacer("/v1", "/v2", "name: one", "name: two").Replace(widget)
	assert.Contains(t, sh.run(2, another, prune).stdout, "listing to prune")
}
