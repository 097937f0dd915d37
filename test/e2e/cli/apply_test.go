package cli_test

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
)

const applyToEU = "fedctl apply -f - -o json --cluster eu"

func deployment(image string) string {
	return `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: $NS, annotations: {image: "` + image + `"}}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: "` + image + `"}]}}
`
}

func job(image string) string {
	return `---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: $NS}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "` + image + `"}]}}}
`
}

func TestDiff(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	traffic := sh.watch()
	const namespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}\n"
	stack := namespace + deployment("web:1") + configMaps(1, "old")

	fresh := sh.run(1, stack, "fedctl diff -f -"+everywhere).stdout
	assert.Contains(t, fresh, "unverified")
	assert.Contains(t, fresh, "Plan: 9 Created\n")
	sh.assertNoWrites(traffic)

	sh.run(0, stack, "fedctl apply -f - --set s"+everywhere)
	traffic.Take()
	assert.Equal(t, "Plan: 9 Unchanged\n", sh.run(0, stack, "fedctl diff -f - --set s"+everywhere).stdout)

	edited := namespace + configMaps(1, "new")
	changed := sh.run(1, edited, "fedctl diff -f - --cluster eu --set s").stdout
	assert.Contains(t, changed, "-  key: old\n+  key: new\n")
	assert.Equal(t, counts{"Unchanged": 1, "Updated": 1, "Deleted/Pruned": 1},
		sh.run(1, edited, "fedctl diff -f - --cluster eu --set s --prune -o json").tally())

	// Only the server can tell that this one is invalid.
	invalid := edited + deployment("")
	assert.Equal(t, counts{"Unchanged": 1, "Updated": 1, "Failed/Invalid": 1}, sh.run(2, invalid, "fedctl diff -f - --cluster eu --set s -o json").tally())
	sh.assertNoWrites(traffic)
}

func TestWhatIsReportedButNoFailure(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	assert.Equal(t, counts{"Skipped/Held": 1, "Skipped/Suspended": 1, "Skipped/UnknownCluster": 1}, sh.run(0, `
{apiVersion: types.kubefed.io/v1beta1, kind: FederatedServiceAccount, metadata: {name: held}, spec: {template: {}}}
---
{apiVersion: types.kubefed.io/v1beta1, kind: FederatedServiceAccount, metadata: {name: suspended},
  spec: {suspend: true, placement: {clusters: [{name: eu}, {name: mars}]}}}
`, applyToEU+" -n $NS").tally())
	assert.Empty(t, sh.names(eu, accounts))
}

func TestAdopt(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	sh.create(eu, configs, configMaps(1, "local"))
	assert.Equal(t, counts{"Failed/NotOwned": 1}, sh.run(2, configMaps(1, "ours"), applyToEU).tally())
	assert.Equal(t, "local", sh.field(eu, configs, "c0", "data", "key"))
	assert.Equal(t, counts{"Updated/Adopted": 1}, sh.run(0, configMaps(1, "ours"), applyToEU+" --adopt=unowned").tally())

	assert.Equal(t, counts{"Failed/NotOwned": 1}, sh.run(2, configMaps(1, "theirs"), applyToEU+" --owner other --adopt=unowned").tally())
	assert.Equal(t, counts{"Updated/Adopted": 1}, sh.run(0, configMaps(1, "theirs"), applyToEU+" --owner other --adopt=any").tally())
	assert.Equal(t, "theirs", sh.field(eu, configs, "c0", "data", "key"))
}

func TestRecreate(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	sh.run(0, job("job:1"), applyToEU)
	assert.Equal(t, counts{"Failed/Immutable": 1}, sh.run(2, job("job:2"), applyToEU).tally())
	assert.Equal(t, counts{"Updated/Recreated": 1}, sh.run(0, job("job:2"), applyToEU+" --recreate").tally())
	assert.Contains(t, sh.run(0, "", "kubectl --context eu -n $NS get job migrate -o yaml").stdout, "image: job:2")
}

func TestServerSideLeavesAPersonsFields(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	sh.run(0, configMaps(1, "a"), applyToEU+" --server-side")
	sh.run(0, "", `kubectl --context eu -n $NS patch configmap c0 -p {"data":{"local":"kept"}}`)
	assert.Equal(t, counts{"Updated": 1}, sh.run(0, configMaps(1, "b"), applyToEU+" --server-side").tally())
	assert.Equal(t, "kept", sh.field(eu, configs, "c0", "data", "local"))

	sh.run(0, configMaps(1, "b"), applyToEU)
	assert.Empty(t, sh.field(eu, configs, "c0", "data", "local"))
}

func TestNoSecretValueIsPrinted(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	const before, after, number = "first-password", "second-password", "8675309123"
	secret := func(fields string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}, " + fields + "}"
	}
	check := func(status int, manifest, line string) {
		for _, format := range []string{"", " -o json", " -o yaml", " -o name"} {
			got := sh.run(status, manifest, "fedctl "+line+" -f - --cluster eu"+format)
			for _, value := range []string{before, after, number} {
				assert.NotContains(t, got.stdout+got.stderr, value, line)
				assert.NotContains(t, got.stdout+got.stderr, base64.RawStdEncoding.EncodeToString([]byte(value)), line)
			}
		}
	}
	// kubectl leaves the value in an annotation too.
	sh.run(0, secret("stringData: {key: "+before+"}"), "kubectl --context eu apply -f -")
	changed := secret("stringData: {key: " + after + "}")
	check(1, changed, "diff --adopt=unowned")
	check(0, changed, "apply --adopt=unowned")
	for _, rejected := range []string{
		secret("stringData: {key: " + number + "}"),
		secret("data: {key: " + after + "}"),
		secret("stringData: " + after),
		secret("stringData: {key: [" + after + "}"),
		secret("immutable: " + after),
		secret("type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: " + after + "}"),
	} {
		check(2, rejected, "diff")
		check(2, rejected, "apply")
		check(2, rejected, "apply --server-side")
	}
	check(0, changed, "delete")
	assert.Empty(t, sh.names(eu, secrets))
}

func TestALargeInputCostsOneRequestAnObject(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	traffic := sh.watch()
	assert.Equal(t, counts{"Created": 100}, sh.run(0, configMaps(100, "a"), applyToEU).tally())
	requests, writes := traffic.Take()
	assert.Len(t, writes, 100)
	assert.Equal(t, 101, requests, "one list, and the writes")
}
