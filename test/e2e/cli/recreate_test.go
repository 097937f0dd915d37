package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (sh *shell) read(name string) string {
	content, err := os.ReadFile("testdata/" + name)
	require.NoError(sh, err)
	return string(content)
}

// It runs alone, since Kubernetes' controllers act on every test's objects.
func TestRecreatedStatefulSetKeepsItsPodsAndClaims(t *testing.T) {
	eu.RunControllers(t, "statefulset", "garbage-collector", "serviceaccount")
	for name, mode := range map[string]string{"replace": "", "apply": " --server-side"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t, eu)
			eu.PlayKubelet(t, sh.namespace, neverCrashes)
			database, apply := sh.read("database.yaml"), applyToEU+" -n $NS --recreate --wait 1m"+mode
			sh.run(0, database, apply)
			sh.run(0, "", "kubectl --context eu -n $NS scale statefulset db --replicas 2")
			sh.run(0, "", "kubectl --context eu -n $NS wait statefulset db --for jsonpath={.status.readyReplicas}=2 --timeout 1m")
			show := func(what string) string { return sh.run(0, "", "kubectl --context eu -n $NS get "+what).stdout }
			const survivors = "pods,pvc -o jsonpath={.items[*].metadata['uid','deletionTimestamp']}"
			before := show(survivors)
			require.Len(t, strings.Fields(before), 4)

			grown := strings.Replace(database, "1Gi", "2Gi", 1)
			assert.Equal(t, counts{"Updated/Recreated": 1}, sh.run(0, grown, apply).tally())
			assert.Equal(t, "2 2Gi", show("statefulset db -o jsonpath={.spec.replicas}")+" "+show("statefulset db -o jsonpath={.spec..storage}"))
			assert.Equal(t, before, show(survivors))

			refused := sh.run(2, strings.ReplaceAll(grown, "app: db", "app: other"), apply)
			assert.Contains(t, refused.stdout, "the new selector would not take over its Pods")
			assert.Contains(t, refused.stdout, "--cascade=orphan")
			assert.Equal(t, before, show(survivors))

			sh.eventually(func(c *assert.CollectT) {
				assert.Equal(c, "db", show("pvc data-db-0 -o jsonpath={..ownerReferences[0].name}"))
			})
			sh.run(0, "", "kubectl --context eu -n $NS annotate pvc data-db-0 fedsync.io/keep=true")
			assert.Equal(t, counts{"Released": 1}, sh.run(0, grown, "fedctl delete -f - -o json -n $NS --cluster eu").tally())
		})
	}
}
