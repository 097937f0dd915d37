package command

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	twoClusters = "clusters: [{name: eu, context: prod-eu, values: {zone: 004}}, {name: us}]\nkubeconfig: kubeconfig\n"
	zonePolicy  = `{apiVersion: fedsync.io/v1alpha1, kind: FleetPolicy, metadata: {name: zone}, spec: {overrides: [
		{clusterSelector: {}, clusterOverrides: [{path: /data/zone, value: "${cluster.values.zone}"}]}]}}`
)

// project writes a folder with manifests and a config file, and returns the flag for that.
func project(t *testing.T, config string) string {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"fleet.yaml": config, "a.yaml": configMap("a"), "policy.yaml": zonePolicy,
		"kubeconfig": "{clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}], contexts: [{name: prod-eu, context: {cluster: c}}, {name: us, context: {cluster: c}}]}",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return "--config=" + filepath.Join(dir, "fleet.yaml")
}

func TestAConfigFileSetsFlagsAndAFlagBeatsIt(t *testing.T) {
	config := project(t, twoClusters+"paths: .\nnamespace: shop\nlabels: {team: web}\noutput: json\nserverSide: yes\nwaves: [ring=canary]\nwait: 5m\n")
	assert.JSONEq(t, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","namespace":"shop","labels":{"team":"web"}},"data":{"zone":"004"}}`,
		succeed(t, "", "render --cluster eu", config).stdout)
	assert.Equal(t, "ConfigMap/other/b\n", succeed(t, configMap("b"), "render --cluster us -f - -n other -o name", config).stdout)
	assert.NotContains(t, succeed(t, "", "types", config).stdout, `"shop"`)
	assert.Contains(t, succeed(t, "", "flatten -o name", config).stdout, "FleetPolicy.fedsync.io/zone\n")
}

func TestEveryFlagHasAKey(t *testing.T) {
	keys := flagsByKey(newRoot().Commands()...)
	for _, key := range []string{"paths", "clusters", "waves", "labels", "hubNamespace", "deleteNamespacesAndCrds", "dryRun"} {
		assert.Contains(t, keys, key)
	}
}

func TestExplain(t *testing.T) {
	config := project(t, twoClusters+"paths: [a.yaml, policy.yaml]")
	assert.Equal(t, "OBJECT               PATH        BY\nConfigMap/default/a  /data/zone  FleetPolicy \"zone\": overrides[0].clusterOverrides[0]\n",
		succeed(t, "", "render --cluster eu --explain", config).stdout)
	assert.JSONEq(t, `{"group":"","kind":"ConfigMap","namespace":"default","name":"a","path":"/data/zone","by":"FleetPolicy \"zone\": overrides[0].clusterOverrides[0]"}`,
		succeed(t, "", "render --cluster eu --explain -o json", config).stdout)
}

func TestMistakesWithAConfigFileStopBeforeAnyRequest(t *testing.T) {
	for _, c := range []struct{ line, settings, want string }{
		{"render --cluster eu", "server-side: true", "line 4: server-side is an unknown key: did you mean serverSide?"},
		{"apply", "prun: true", "prun is an unknown key"},
		{"render --cluster eu", "wait: hunter2", "line 4: wait must be a duration"},
		{"apply", "prune: hunter2", "prune must be true or false"},
		{"apply", "waves: [a=b, 'hunter2 !']", "waves[1] must be a label selector"},
		{"apply", "adopt: hunter2", "adopt must be one of never|unowned|any"},
		{"apply", "dryRun: true", "dryRun is only for delete"},
		{"apply", "set:", "set has no value"},
		{"apply --cluster eu:tier=prod", "", "give only the name of one of its clusters (eu, us)"},
		{"render", "", "exactly one --cluster"},
		{"render --cluster eu --fleet lab", "", "--fleet cannot add"},
		{"delete -f -", "set: s\nprune: true", "add --prune=false"},
		{"apply -f -", "set: s\nprune: true", "add --prune=false"},
		{"apply", "", `us: ConfigMap/default/a: FleetPolicy "zone": overrides[0].clusterOverrides[0]: cluster "us" has no value "zone"`},
	} {
		got := run(t, configMap("b"), c.line, project(t, twoClusters+"paths: [a.yaml, policy.yaml]\n"+c.settings))
		assert.Equal(t, exitFailure, got.status)
		assert.Contains(t, got.stderr, c.want)
		assert.NotContains(t, got.stderr, "hunter2")
		assert.Empty(t, got.stdout)
	}
}

func TestTyposInAPlacementAreWarnedOf(t *testing.T) {
	const typo = "---\n{apiVersion: fedsync.io/v1alpha1, kind: FleetPolicy, metadata: {name: p}, spec: {placement: {clusters: [{name: ue}]}}}"
	assert.Regexp(t, `names the cluster "ue".*\n.*placed in no cluster.*ConfigMap/default/b`, succeed(t, configMap("b")+typo, "render --cluster eu -f -", project(t, twoClusters)).stderr)
}

func TestCompletionOffersContextsOrTheFilesClusters(t *testing.T) {
	config := project(t, twoClusters)
	kubeconfig := strings.NewReplacer("--config", "--kubeconfig", "fleet.yaml", "kubeconfig").Replace(config)
	assert.Equal(t, "prod-eu\n:4\n", succeed(t, "", "__complete apply", kubeconfig, "--cluster", "p").stdout)
	assert.Equal(t, "eu\nus\n:4\n", succeed(t, "", "__complete status", config, "--cluster", "").stdout)
	assert.Equal(t, "prod-eu\nus\n:4\n", succeed(t, "", "__complete sets", config, "--hub", "").stdout)
}

func TestVersion(t *testing.T) {
	assert.Regexp(t, `^fedctl \S+\ngo go1\.`, succeed(t, "", "version").stdout)
}
