package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

var claims = core("persistentvolumeclaims")

func claim(name string) string {
	return "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + ", namespace: $NS}," +
		" spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"
}

func policyFor(tier string) string {
	return "---\n{apiVersion: fedsync.io/v1alpha1, kind: FleetPolicy, metadata: {name: place}, spec: {placement: {clusterSelector: {matchLabels: {tier: " + tier + "}}}}}\n"
}

func TestARenamedClaimIsReleased(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	const prune = applyToEU + " --set $NS --prune"
	sh.run(0, claim("first"), prune)
	renamed := sh.run(0, claim("second"), prune)
	assert.Equal(t, counts{"Created": 1, "Released/Pruned": 1}, renamed.tally())
	assert.Contains(t, renamed.stdout, "--delete-data")
	assert.Nil(t, sh.get(eu, claims, "first").GetDeletionTimestamp())

	sh.run(0, claim("third"), prune+" --delete-data")
	assert.NotNil(t, sh.get(eu, claims, "second").GetDeletionTimestamp())
}

func TestDeleteSparesWhatAUserHasMadeInOurNamespaceAndCRD(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	ours := "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}\n" + widgetCRD("v1")
	sh.run(0, ours, applyToEU)
	sh.run(0, widget+claim("theirs"), "kubectl create --context eu -f -")

	const remove = "fedctl delete -f - -o json --cluster eu"
	for _, flags := range []string{" --dry-run", ""} {
		spared := sh.run(0, ours, remove+flags)
		assert.Equal(t, counts{"Released": 2}, spared.tally())
		assert.Contains(t, spared.stdout, sh.expand("would take Widget.$NS.example.com/$NS/one with it; if it is to go, delete it by hand (--delete-data"))
	}
	assert.Nil(t, sh.get(eu, namespaces, sh.namespace).GetDeletionTimestamp())

	sh.run(0, ours, remove+" --delete-data")
	assert.NotNil(t, sh.get(eu, namespaces, sh.namespace).GetDeletionTimestamp())
}

func TestACommandWithoutTheRightSetTouchesNothing(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	sh.run(0, configMaps(2, "a"), applyToEU+" --set $NS")
	assert.Contains(t, sh.run(2, configMaps(1, "b"), applyToEU).stdout, "name it in --set")
	for _, flags := range []string{"", " --set typo"} {
		assert.Contains(t, sh.run(2, configMaps(1, "a"), "fedctl delete -f - --cluster eu"+flags).stderr, sh.expand(`it is in set "$NS"`))
	}
	assert.Contains(t, sh.run(2, "", "fedctl delete --cluster eu --set typo --prune").stderr, `set "typo" has no copies`)
	assert.Contains(t, sh.run(2, configMaps(1, "a"), "fedctl delete -f - --cluster eu --set $NS --prune").stderr, "--prune deletes the whole set")
	assert.Equal(t, []string{"c0", "c1"}, sh.names(eu, configs))
	assert.Equal(t, "a", sh.field(eu, configs, "c0", "data", "key"))
}

func TestAnEmptiedPolicyFileIsRefused(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu, lab)
	policy := sh.write("policy.yaml", "")
	assert.Contains(t, sh.run(2, configMaps(1, "a"), "fedctl apply -f - --cluster eu:tier=prod --cluster lab -f", policy).stderr, "no objects in "+policy)
	assert.Empty(t, sh.names(lab, configs))
}

func TestAForgottenOrMistypedLabelRemovesNothing(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu, us)
	const apply = "fedctl apply -f - -o json --cluster us:tier=prod --cluster eu"
	sh.run(0, configMaps(1, "a")+policyFor("prod"), apply+":tier=prod")

	forgotten := sh.run(2, configMaps(1, "a")+policyFor("prod"), apply)
	assert.Equal(t, counts{"Unchanged": 1, "Skipped/RemovalLimit": 1}, forgotten.tally())
	assert.Contains(t, forgotten.stdout, "--cluster NAME:key=value")
	mistyped := sh.run(2, configMaps(1, "a")+policyFor("prdo"), apply+":tier=prod")
	assert.Equal(t, counts{"Skipped/RemovalLimit": 2}, mistyped.tally())
	assert.Contains(t, mistyped.stdout, "--max-removals")

	assert.Equal(t, counts{"Deleted/Deselected": 1}, sh.run(0, configMaps(1, "a")+policyFor("prod"), apply+":tier=lab").tally("eu"))
	assert.Equal(t, counts{"Deleted/Deselected": 1}, sh.run(0, configMaps(1, "a")+policyFor("prdo"), apply+":tier=lab --max-removals 1").tally("us"))
}

func TestOneFailurePrintsOneError(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	const prune = applyToEU + " --set $NS --prune -n $NS"
	sh.run(0, configMaps(1, "a")+"---\n"+deployment("web:1"), prune)
	failed := sh.run(2, strings.ReplaceAll(deployment("web:1"), "app: web", "app: next"), prune)
	assert.Equal(t, 1, strings.Count(failed.stderr, "error:"), failed.stderr)
	assert.Contains(t, failed.stderr, "--recreate")
}

func TestAKubeconfigWithOIDCWorks(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	require.NoError(t, fleet.AddOIDC(sh.kubeconfig))
	assert.Equal(t, counts{"Created": 1}, sh.run(0, configMaps(1, "a"), applyToEU).tally())
}
