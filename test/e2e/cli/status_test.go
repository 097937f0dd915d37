package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestStatusSetsAndADryRunWriteNothing(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]string{"replace": "", "apply": " --server-side"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testStatus(t, mode)
		})
	}
}

func testStatus(t *testing.T, mode string) {
	sh := newShell(t, hub, eu, us)
	sh.installHub()
	const (
		where   = " --cluster eu --cluster us --owner $NS"
		service = "---\n{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS, labels: {app: web}}, spec: {ports: [{port: 80}]}}\n"
		secret  = "---\n{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: $NS}, stringData: {password: hunter2}}\n"
		web     = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: $NS}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}}`
	)
	manifest := configMaps(3, "a") + service + secret
	sh.run(0, manifest, "fedctl apply -f - --set shop --hub hub"+where+mode)
	sh.run(0, web, "fedctl apply -f - --set web"+where+mode)
	traffic := sh.watch()
	// The columns' widths do not matter.
	read := func(status int, stdin, line string) string {
		t.Helper()
		traffic.Take()
		got := sh.run(status, stdin, line)
		sh.assertNoWrites(traffic)
		assert.NotContains(t, got.stdout, "hunter")
		return strings.ReplaceAll(strings.Join(strings.Fields(got.stdout), " "), sh.namespace+"/", "")
	}

	assert.Contains(t, read(0, manifest, "fedctl status -f - --set shop"+where+mode), "Total: 10 Current")
	assert.Contains(t, read(0, "", "fedctl status --set shop"+where), "Total: 10 Current")
	assert.Contains(t, read(1, "", "fedctl status --set web"+where), "eu Deployment.apps/web Current Progressing")
	assert.Contains(t, read(1, "", "fedctl status --set typo"+where), "no copies")
	assert.Equal(t, "SET CLUSTER OBJECTS WELL shop eu 5 5 shop us 5 5 web eu 1 0 web us 1 0", read(0, "", "fedctl sets"+where))
	assert.Contains(t, read(0, "", "fedctl delete --dry-run --set shop --prune --hub hub"+where), "Plan: 10 Deleted")
	for command, exit := range map[string]int{"status": 0, "delete --prune --dry-run": 2} {
		assert.Contains(t, sh.run(exit, "", "fedctl "+command+" --set shop --hub hub --hub-namespace typo"+where).stderr, `the hub has no record of set "shop"`)
	}

	for _, edit := range []string{
		`patch configmap c0 -p {"data":{"key":"b"}}`, "delete configmap c1", "label service web app=other --overwrite",
		`patch secret login -p {"stringData":{"password":"hunter3"}}`, "set image deployment/web web=other", "annotate configmap c2 note=harmless",
	} {
		sh.run(0, "", "kubectl --context eu -n $NS "+edit)
	}
	byManifests := read(1, configMaps(2, "a")+service+secret, "fedctl status -f - --set shop --prune"+where+mode)
	bySet := read(1, "", "fedctl status --set shop --hub hub"+where)
	for _, row := range []string{"eu ConfigMap/c0 Drifted", "eu ConfigMap/c1 Missing", "eu Secret/login Drifted", "eu Service/web Drifted", "us ConfigMap/c0 Current"} {
		assert.Contains(t, byManifests, row)
		assert.Contains(t, bySet, row)
	}
	assert.Contains(t, byManifests, "it differs at /data/key")
	assert.Contains(t, byManifests, "eu ConfigMap/c2 Extra")
	assert.Contains(t, bySet, "eu ConfigMap/c2 Current")
	assert.Contains(t, read(1, "", "fedctl status --set web"+where), `eu Deployment.apps/web Drifted Progressing "kubectl-set" wrote /spec/template/spec/containers/[name=web]/image`)
}
