package upgrade_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// tenants is enough that their three copies each are past the removal limit.
const tenants = 20

func testReconcilerWithRemovalsHeld(s *scene) {
	s.kubectl(s.read(filepath.Join(fleet.Root(), "examples", "reconciler", "crd.yaml")), "apply -f -")
	s.kubectl("", "wait crd tenants.example.com --for condition=Established")
	require.NoError(s, fleet.Apply(s.Context(), hub, fleet.Namespace("tenant-system")))
	for _, member := range s.proxies[1:] {
		s.join(member)
	}
	var manifest strings.Builder
	for i := range tenants {
		fmt.Fprintf(&manifest, `---
{apiVersion: example.com/v1, kind: Tenant, metadata: {name: team-%d},
 spec: {clusterSelector: {matchLabels: {tier: prod}}, quota: {pods: 10}, adminGroup: admins}}
`, i)
	}
	s.kubectl(manifest.String(), "apply -f -")
	quotasIn := func(member string) []string {
		return strings.Fields(s.kubectl("", "get quota -A --context "+member+" -o jsonpath={.items[*].metadata.uid}"))
	}

	stop := s.start(s.released("reconciler"), "")
	s.kubectl("", "wait tenants --all --for condition=Ready --timeout 2m")
	before := quotasIn("us")
	require.Len(s, before, tenants)
	s.kubectl("", "label secret us -n tenant-system --overwrite tier=prdo")
	s.kubectl("", "wait tenants --all --for condition=Stalled --timeout 2m")
	stop()

	// The repair of one drift shows that the new reconciler is at work.
	s.kubectl("", "delete quota quota -n tenant-team-0 --context eu")
	s.writes()
	stop = s.start(s.current("reconciler"), "")
	s.eventually(func(c *assert.CollectT) { assert.Len(c, quotasIn("eu"), tenants) })
	stop()
	assert.Equal(s, []string{"eu POST /api/v1/namespaces/tenant-team-0/resourcequotas"}, s.writes())

	s.start(s.current("reconciler"), "")
	s.kubectl(strings.ReplaceAll(manifest.String(), "pods: 10", "pods: 20"), "apply -f -")
	s.eventually(func(c *assert.CollectT) {
		assert.Equal(c, tenants, strings.Count(s.kubectl("", "get quota -A --context eu -o jsonpath={..spec.hard.pods}"), "20"))
		assert.Equal(c, tenants, strings.Count(s.kubectl("", "get tenants -o jsonpath={..status.observedGeneration}"), "2"))
	})
	s.kubectl("", "wait tenants --all --for condition=Stalled --timeout 2m")
	assert.Equal(s, before, quotasIn("us"))

	s.kubectl("", "annotate tenants --all fedsync.io/confirm-removals=us")
	s.eventually(func(c *assert.CollectT) { assert.Empty(c, quotasIn("us")) })
	assert.Len(s, quotasIn("eu"), tenants)
}

// join gives the reconciler a member with the label tier=prod.
func (s *scene) join(member *fleet.Server) {
	kubeconfig := filepath.Join(s.TempDir(), "kubeconfig")
	require.NoError(s, fleet.Fleet{member}.WriteKubeconfig(kubeconfig))
	secret := "secret " + member.Name + " -n tenant-system"
	s.kubectl(s.read(kubeconfig), "create secret generic "+member.Name+" -n tenant-system --from-file kubeconfig=/dev/stdin")
	s.kubectl("", "label "+secret+" sigs.k8s.io/multicluster-runtime-kubeconfig=true tier=prod")
}

func (s *scene) read(path string) string {
	content, err := os.ReadFile(path)
	require.NoError(s, err)
	return string(content)
}
