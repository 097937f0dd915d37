package cli_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var records = schema.GroupVersionResource{Group: "core.kubefed.io", Version: "v1alpha1", Resource: "propagatedversions"}

var hubIsInstalled sync.Once

// installHub applies the CRDs for testdata/stack.yaml, unless another test has.
func (sh *shell) installHub() {
	hubIsInstalled.Do(func() {
		crds := sh.run(0, "", "fedctl crds -f testdata/stack.yaml").stdout
		sh.run(0, crds, "kubectl --context hub apply -f -")
		sh.run(0, crds, "kubectl --context hub wait --for condition=Established --timeout 1m -f -")
	})
}

func TestHub(t *testing.T) {
	t.Parallel()
	sh := newShell(t, servers...)
	sh.installHub()

	t.Run("holds federated objects", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t, hub)
		federated := sh.run(0, deployment("web:1")+"---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: 'a:b'}}", "fedctl federate -f - -n $NS").stdout
		sh.run(0, federated, "kubectl --context hub apply -f -")
		stored := sh.run(0, "", "kubectl --context hub -n $NS get federateddeployments,federatedroles -o yaml").stdout
		assert.Equal(t, sh.run(0, federated, "fedctl render -f - --cluster eu").stdout, sh.run(0, stored, "fedctl render -f - --cluster eu").stdout)
	})

	t.Run("spares a second process every write", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t, servers...)
		traffic := sh.watch()
		const apply = "fedctl apply -f - -o json --hub hub --set $NS --prune" + everywhere
		stack := configMaps(1, "a") + deployment("web:1") + "---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}, stringData: {a: b}}"
		sh.run(0, stack, apply)
		assert.Equal(t, []string{"configmap-c0", "deployment-web", "secret-s"}, sh.names(hub, records))
		_, writes := traffic.Take()
		assert.NotEmpty(t, writes)

		assert.Equal(t, counts{"Unchanged": 9}, sh.run(0, stack, apply).tally())
		sh.run(1, configMaps(1, "b"), "fedctl diff -f - --hub hub --set $NS"+everywhere)
		sh.assertNoWrites(traffic)

		assert.Equal(t, counts{"Unchanged": 3, "Deleted/Pruned": 6}, sh.run(0, configMaps(1, "a"), apply).tally())
		sh.run(0, "", "fedctl delete --hub hub --set $NS --prune"+everywhere)
		assert.Empty(t, sh.names(eu, configs))
		assert.Empty(t, sh.names(hub, records))
	})

	t.Run("keeps records in one namespace", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t, hub)
		sh.run(0, "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}", applyToEU+" --hub hub --hub-namespace $NS")
		assert.Len(t, sh.names(hub, records), 1)
	})
}

func TestMembersConvergeWithoutTheirRecords(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	withoutCRDs := sh.run(2, configMaps(1, "a"), applyToEU+" --hub lab")
	assert.Equal(t, counts{"Created": 1}, withoutCRDs.tally())
	assert.Contains(t, withoutCRDs.stderr, "fedctl crds")

	down := sh.relay(hub)
	down.Cut()
	sh.use(down.Server, eu)
	withoutHub := sh.run(2, configMaps(1, "b"), applyToEU+" --hub hub --request-timeout 3s")
	assert.Equal(t, counts{"Updated": 1}, withoutHub.tally())
	assert.Contains(t, withoutHub.stderr, "the hub's records failed")
}
