package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEmptyFirstWaveHoldsEverything(t *testing.T) {
	t.Parallel()
	sh := newShell(t, members...)
	const mistyped = "fedctl apply -f - -o json --cluster lab:ring=canary --cluster eu --wave ring=canry"
	held := sh.run(2, configMaps(1, "a"), mistyped)
	assert.Equal(t, counts{"Skipped/WaveWaiting": 2}, held.tally())
	assert.Contains(t, held.stderr, "warning: wave 1 (ring=canry) has no cluster")
	assert.Contains(t, held.stderr, "--allow-empty-waves")
	assert.Equal(t, counts{"Created": 2}, sh.run(0, configMaps(1, "a"), mistyped+" --allow-empty-waves").tally())

	later := sh.run(0, configMaps(1, "b"), "fedctl apply -f -"+behindCanary+" --wave ring=early")
	assert.Contains(t, later.stderr, "warning: wave 2 (ring=early) has no cluster")
}

// It runs alone, since its APIService breaks discovery.
func TestWaitKnowsWhatIsHealthy(t *testing.T) {
	const (
		storageClass = "---\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/disk, volumeBindingMode: "
		claim        = `---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
 spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	)
	for name, c := range map[string]struct{ manifest, unhealthy string }{
		"an APIService without a backend": {`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.$NS.example.com}, spec: {
			group: $NS.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true,
			service: {name: absent, namespace: $NS}}}`, "vailable"},
		"a Gateway that is not programmed": {`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gateways.$NS.example.com}, spec: {
			group: $NS.example.com, scope: Namespaced, names: {kind: Gateway, plural: gateways}, versions: [{name: v1, served: true, storage: true,
			schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
---
{apiVersion: $NS.example.com/v1, kind: Gateway, metadata: {name: edge}, status: {conditions: [{type: Programmed, status: "False"}]}}`, "Programmed=False"},
		"a claim that should bind":     {storageClass + "Immediate}\n" + claim, "not bound"},
		"a claim that waits for a Pod": {storageClass + "WaitForFirstConsumer}\n" + claim, ""},
		"a suspended Job": {`{apiVersion: batch/v1, kind: Job, metadata: {name: later},
			spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: run, image: run}]}}}}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t, eu)
			manifest := "---\n" + c.manifest
			if c.unhealthy == "" {
				sh.run(0, manifest, applyToEU+" -n $NS --wait 20s")
			} else {
				assert.Contains(t, sh.run(2, manifest, applyToEU+" -n $NS --wait 500ms").stdout, c.unhealthy)
			}
			sh.run(0, manifest, "fedctl delete -f - -n $NS --cluster eu")
		})
	}

	t.Run("a copy in a terminating Namespace", func(t *testing.T) {
		sh := newShell(t, eu)
		sh.run(0, configMaps(1, "a"), applyToEU)
		sh.run(0, "", "kubectl --context eu delete namespace $NS --wait=false")
		assert.Contains(t, sh.run(2, configMaps(1, "a"), applyToEU+" --wait 1m").stdout, "its namespace is being deleted")
	})
}

func TestTerminatingCopyIsNotInPlace(t *testing.T) {
	t.Parallel()
	sh := newShell(t, members...)
	const apply = "fedctl apply -f - --set $NS --prune" + behindCanary
	finalizers := func(name, list string) { sh.patch(lab, configs, name, `{"metadata":{"finalizers":`+list+`}}`) }
	sh.run(0, configMaps(2, "a"), apply)

	finalizers("c1", `["example.com/hold"]`)
	assert.Equal(t, counts{"Unchanged": 1, "Skipped/WaveWaiting": 1}, sh.run(2, configMaps(1, "a"), apply+" --finalizer-wait 100ms").tally("eu"))
	assert.Equal(t, counts{"Unchanged": 1, "Failed/Unhealthy": 1}, sh.run(2, configMaps(2, "a"), apply+" --wait 100ms").tally("lab"))
	waiting := sh.start(configMaps(2, "a"), apply+" --wait 1m")
	finalizers("c1", "null")
	assert.Equal(t, counts{"Unchanged": 1, "Created": 1}, waiting.exits(0).tally("lab"))
}
