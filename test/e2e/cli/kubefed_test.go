package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// The commands are those of docs/from-kubefed.md.
// It runs alone, since it replaces the hub's CRDs.
func TestKubeFedsCRDsAreUpgradedAndRestored(t *testing.T) {
	sh := newShell(t, hub)
	sh.installHub()
	sh.run(0, sh.run(0, "", "fedctl types -f testdata/stack.yaml -n $NS").stdout, "kubectl --context hub apply -f -")
	const group = "$NS.kubefed.io"
	sh.run(0, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: federatedleases.`+group+`}, spec: {
		group: `+group+`, scope: Namespaced, names: {kind: FederatedLease, plural: federatedleases},
		versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, required: [spec], properties: {spec: {type: object}}}}}]}}`,
		"kubectl --context hub create -f -")
	sh.run(0, `{apiVersion: core.kubefed.io/v1beta1, kind: FederatedTypeConfig, metadata: {name: leases.coordination.k8s.io, namespace: $NS}, spec: {propagation: Enabled,
		targetType: {group: coordination.k8s.io, version: v1, kind: Lease, pluralName: leases, scope: Namespaced},
		federatedType: {group: `+group+`, version: v1alpha1, kind: FederatedLease, pluralName: federatedleases, scope: Namespaced}}}`, "kubectl --context hub create -f -")
	required := func() string {
		return sh.run(0, "", "kubectl --context hub get crd federatedleases."+group+" -o jsonpath={..required}").stdout
	}
	page, err := os.ReadFile(filepath.Join("..", "..", "..", "docs", "from-kubefed.md"))
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.Symlink(filepath.Dir(sh.program("fedctl")), filepath.Join(dir, "bin")))
	runBlockWith := func(text string) {
		blocks := strings.Split(string(page), "```")
		block := blocks[slices.IndexFunc(blocks, func(block string) bool { return strings.HasPrefix(block, "sh") && strings.Contains(block, text) })]
		cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", strings.ReplaceAll(block[len("sh"):], "kube-federation-system", sh.namespace))
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "KUBECONFIG=" + sh.kubeconfig, "PATH=" + filepath.Dir(fleet.Binary("kubectl")) + ":" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s\n%s", block, out)
	}

	runBlockWith("> kubefed-crds.yaml")
	runBlockWith("fedctl crds")
	assert.Empty(t, required())
	runBlockWith("get federated ")
	runBlockWith("-f kubefed-crds.yaml")
	assert.Equal(t, `["spec"]`, required())
}
