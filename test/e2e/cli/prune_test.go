package cli_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const robot = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: $NS}}\n"

// It runs alone, since other tests' CRDs come and go, which gives warnings.
func TestPruneFindsAKindThatHasLeftTheInput(t *testing.T) {
	sh := newShell(t, eu)
	sh.run(0, configMaps(2, "a")+deployment("web:1"), applyToEU+" --set $NS")
	sh.run(0, robot, applyToEU+" --set $NS-other")

	pruned := sh.run(0, configMaps(1, "a"), applyToEU+" --set $NS --prune")
	assert.Equal(t, counts{"Unchanged": 1, "Deleted/Pruned": 2}, pruned.tally())
	// Listing every kind draws deprecation warnings from the server. A note
	// would be about another test's APIService.
	assert.Regexp(t, `^(note: .*\n)*Total: 1 Unchanged, 2 Deleted\n$`, pruned.stderr)
	assert.Equal(t, []string{"c0"}, sh.names(eu, configs))
	assert.Empty(t, sh.names(eu, deployments))

	sh.run(0, "", "fedctl delete --cluster eu --set $NS --prune")
	assert.Empty(t, sh.names(eu, configs))
	assert.Equal(t, []string{"robot"}, sh.names(eu, accounts))
}

func TestRemovalLimit(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	const prune = applyToEU + " --set $NS --prune"
	sh.run(0, configMaps(52, "a"), prune)

	held := sh.run(2, configMaps(1, "a"), prune)
	assert.Equal(t, counts{"Unchanged": 1, "Skipped/RemovalLimit": 51}, held.tally())
	assert.Contains(t, held.stderr, "--max-removals")
	sh.run(2, configMaps(51, "a"), prune+" --max-removals 0")
	assert.Len(t, sh.names(eu, configs), 52)

	sh.run(0, configMaps(1, "a"), prune+" --max-removals 51")
	assert.Equal(t, []string{"c0"}, sh.names(eu, configs))
}

func TestRelease(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	sh.run(0, configMaps(2, "a"), applyToEU+" --set $NS")
	assert.Equal(t, counts{"Unchanged": 1, "Released/Pruned": 1}, sh.run(0, configMaps(1, "a"), applyToEU+" --set $NS --prune --release").tally())
	assert.Equal(t, counts{"Released": 1}, sh.run(0, configMaps(1, "a"), "fedctl delete -f - --cluster eu --set $NS --release -o json").tally())
	for _, name := range []string{"c0", "c1"} {
		assert.Empty(t, sh.field(eu, configs, name, "metadata", "labels", "fedsync.io/owner"))
	}
}

func TestPrunedNamespacesAreDeletedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	for flag, phase := range map[string]string{"": "Active", "--delete-namespaces-and-crds": "Terminating"} {
		sh := newShell(t)
		sh.run(0, "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}", applyToEU+" --set $NS")
		sh.run(0, "", "fedctl apply -f testdata/nowhere.yaml --cluster eu --set $NS --prune "+flag)
		assert.Equal(t, phase, sh.field(eu, namespaces, "$NS", "status", "phase"))
	}
}

func TestAFrozenMemberDelaysNoPruning(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	sh.run(0, robot, applyToEU+" --set $NS")
	frozen := sh.relay(lab)
	frozen.Freeze()
	sh.use(eu, frozen.Server)

	const prune = "fedctl delete --set $NS --prune --cluster eu --cluster lab --request-timeout "
	waiting := sh.start("", prune+"1h")
	sh.eventually(func(c *assert.CollectT) { assert.Empty(c, sh.names(eu, accounts)) })
	require.NoError(t, waiting.cmd.Process.Signal(os.Interrupt))
	waiting.exits(2)

	assert.Regexp(t, `lab +\(all kinds\) +Failed`, sh.run(2, "", prune+"1s").stdout)
}
