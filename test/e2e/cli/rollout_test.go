package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const rollout = "fedctl apply -f - -o json --cluster lab:tier=canary --cluster eu:tier=prod --cluster us --wave tier=canary --wave tier=prod"

// becomeHealthy plays the Deployment controller, once the copy has an image.
func (sh *shell) becomeHealthy(server *fleet.Server, image string) {
	sh.awaitImage(server, image)
	sh.patch(server, deployments, "web", fmt.Sprintf(`{"status":{"observedGeneration":%d,
		"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1,"conditions":[
		{"type":"Available","status":"True"},{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}}`,
		sh.get(server, deployments, "web").GetGeneration()), "status")
}

func TestWaves(t *testing.T) {
	t.Parallel()
	sh := newShell(t, members...)
	assert.Equal(t, counts{"Created": 1, "Skipped/WaveWaiting": 2}, sh.run(2, deployment("web:1"), rollout).tally())
	assert.Equal(t, counts{"Failed/Unhealthy": 1, "Skipped/WaveWaiting": 2}, sh.run(2, deployment("web:1"), rollout+" --wait 200ms").tally())
	assert.Empty(t, sh.names(eu, deployments))

	sh.becomeHealthy(lab, "web:1")
	assert.Equal(t, counts{"Unchanged": 1, "Created": 1, "Skipped/WaveWaiting": 1}, sh.run(2, deployment("web:1"), rollout).tally())
	assert.Empty(t, sh.names(us, deployments))
	sh.becomeHealthy(eu, "web:1")
	assert.Equal(t, counts{"Unchanged": 2, "Created": 1}, sh.run(0, deployment("web:1"), rollout).tally())

	// The canary's status still says healthy, but of the previous version.
	assert.Equal(t, counts{"Updated": 1, "Skipped/WaveWaiting": 2}, sh.run(2, deployment("web:2"), rollout).tally())
	assert.Equal(t, counts{"Unchanged": 1, "Skipped/WaveWaiting": 2}, sh.run(2, deployment("web:2"), rollout).tally())
	assert.Equal(t, "web:1", sh.field(eu, deployments, "web", "metadata", "annotations", "image"))

	waiting := sh.start(deployment("web:2"), rollout+" --wait 5m")
	for _, server := range []*fleet.Server{lab, eu, us} {
		sh.becomeHealthy(server, "web:2")
	}
	assert.Equal(t, counts{"Unchanged": 1, "Updated": 2}, waiting.exits(0).tally())
}

func TestInterruptReportsWhatWasDone(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	frozen := sh.relay(lab)
	frozen.Freeze()
	// A workload is written only after the ConfigMaps' replies have been read.
	reached := make(chan struct{}, 1)
	stalling := eu.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method != http.MethodPost || req.URL.Path != sh.expand("/apis/apps/v1/namespaces/$NS/deployments") {
			return next.RoundTrip(req)
		}
		reached <- struct{}{}
		<-req.Context().Done()
		return nil, req.Context().Err()
	}).Proxy(t)
	sh.use(stalling, frozen.Server)

	apply := sh.start(configMaps(3, "a")+deployment("web:1"), applyToEU+" --cluster lab --request-timeout 1h")
	sh.eventually(func(c *assert.CollectT) { assert.Len(c, reached, 1) })
	require.NoError(t, apply.cmd.Process.Signal(os.Interrupt))
	got := apply.exits(2)
	assert.Equal(t, counts{"Created": 3, "Failed/Cancelled": 1}, got.tally("eu"))
	assert.Equal(t, counts{"Failed/Cancelled": 4}, got.tally("lab"))
	assert.Equal(t, "Total: 3 Created, 5 Failed\nerror: interrupted\n", got.stderr)
}

func TestPacingFromAConfigFile(t *testing.T) {
	t.Parallel()
	sh := newShell(t, members...)
	config := filepath.Join(t.TempDir(), "fleet.yaml")
	require.NoError(t, os.WriteFile(config, []byte(`
clusters: [{name: lab, labels: {ring: canary}}, {name: eu}, {name: us}]
waves: [ring=canary]
maxInFlight: 50%
soak: 1s
stopAfterWave: 1
wait: 5m
`), 0o600))
	apply := "fedctl apply -f - -o json --config " + config
	stopping := sh.start(deployment("web:1"), apply)
	sh.becomeHealthy(lab, "web:1")
	stopped := stopping.exits(0)
	assert.Equal(t, counts{"Created": 1, "Skipped/WaveWaiting": 2}, stopped.tally())
	assert.Contains(t, stopped.stderr, "Rollout: wave 1 of 2, 1 of 3 clusters done: the rollout stops after wave 1")

	going := sh.start(deployment("web:1"), apply+" --stop-after-wave 2")
	sh.awaitImage(eu, "web:1")
	assert.Empty(t, sh.names(us, deployments))
	sh.becomeHealthy(eu, "web:1")
	sh.becomeHealthy(us, "web:1")
	assert.Contains(t, going.exits(0).stderr, "waits for wave 1 to stay healthy until")
}
