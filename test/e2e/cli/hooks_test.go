package cli_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// It runs alone, since Kubernetes' controllers act on every test's objects.
func TestAChartWithHooks(t *testing.T) {
	content, err := os.ReadFile("testdata/chart.yaml")
	require.NoError(t, err)
	chart, sh := string(content), newShell(t, eu, us)
	for _, member := range []*fleet.Server{eu, us} {
		member.RunControllers(t, slices.Concat(fleet.JobControllers, []string{"deployment", "replicaset"})...)
		member.PlayKubelet(t, sh.namespace, neverCrashes)
	}
	traffic := sh.watch()
	const input = " -f - -n $NS --cluster eu --cluster us --set chart -o json"
	const apply = "fedctl apply --prune --wait 2m" + input
	// order returns what was created, updated or deleted in eu.
	order := func() (verbs []string) {
		_, writes := traffic.TakeInOrder()
		for _, write := range writes {
			if rest, isEU := strings.CutPrefix(write, "eu "); isEU && !isLocking(write) {
				verb, path, _ := strings.Cut(rest, " ")
				_, object, _ := strings.Cut(path, sh.namespace+"/")
				verbs = append(verbs, verb+" "+object)
			}
		}
		return verbs
	}

	installed := sh.run(0, chart, apply)
	assert.Equal(t, counts{"Created": 10}, installed.tally())
	assert.Contains(t, installed.stderr, `uninstall is left out: it is a hook for "pre-delete"`)
	assert.Contains(t, installed.stderr, `smoke-test is left out: it is a hook for "test"`)
	assert.Equal(t, []string{"POST jobs", "POST deployments", "POST jobs"}, order()[2:])

	assert.Equal(t, counts{"Unchanged": 10}, sh.run(0, chart, apply).tally())
	sh.assertNoWrites(traffic)

	upgrade := strings.ReplaceAll(chart, "app:1", "app:2")
	assert.Equal(t, counts{"Updated/Recreated": 4, "Updated": 2, "Unchanged": 4}, sh.run(1, upgrade, "fedctl diff"+input).tally())
	order()
	assert.Equal(t, counts{"Updated/Recreated": 4, "Updated": 2, "Unchanged": 4}, sh.run(0, upgrade, apply).tally())
	changes := slices.Compact(slices.DeleteFunc(order(), func(write string) bool { return write == "POST jobs" }))
	assert.Equal(t, []string{"DELETE jobs/migrate", "PUT deployments/app", "DELETE jobs/announce"}, changes)
	sh.run(0, upgrade, apply)
	sh.assertNoWrites(traffic)

	assert.Equal(t, counts{"Deleted": 10}, sh.run(0, upgrade, "fedctl delete"+input).tally())
	sh.awaitNoJobs(eu)
	sh.awaitNoJobs(us)
}
