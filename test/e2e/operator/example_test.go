package operator_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	servers "github.com/fedsync/fedsync/test/e2e/fleet"
)

// startExample builds and runs examples/reconciler, with its CRD installed.
func (s *scene) startExample() {
	binary := servers.WorkTree.Program(s, "reconciler")
	s.kubectl(hub, "apply", "-f", filepath.Join(servers.Root(), "examples", "reconciler", "crd.yaml"))
	s.kubectl(hub, "wait", "crd", "tenants.example.com", "--for=condition=Established")

	var log strings.Builder
	cmd := exec.CommandContext(s.Context(), binary)
	cmd.Env, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+s.kubeconfig(hub)), &log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	require.NoError(s, cmd.Start())
	s.Cleanup(func() {
		_ = cmd.Wait() // It reports that the context has ended.
		assert.Zero(s, cmd.ProcessState.ExitCode(), log.String())
	})
}

func TestTheExampleOperator(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.apply(hub, "{apiVersion: v1, kind: Namespace, metadata: {name: tenant-system}}")
	join := func(server *servers.Server) {
		content, err := os.ReadFile(s.kubeconfig(server))
		require.NoError(t, err)
		s.applyKubeconfigSecret("tenant-system", server.Name, "ring: "+server.Name, string(content))
	}
	join(prod)
	s.applyKubeconfigSecret("tenant-system", "canary", "ring: canary", "garbled")
	s.startExample()
	awaitKStatus := func(want kstatus.Status) {
		await(s, "kstatus", want, func() kstatus.Status {
			tenants := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "tenants"}
			tenant, err := hub.Client.Resource(tenants).Get(t.Context(), "red", metav1.GetOptions{})
			require.NoError(t, err)
			result, err := kstatus.Compute(tenant)
			require.NoError(t, err)
			return result.Status
		})
	}
	const tenant = "{apiVersion: example.com/v1, kind: Tenant, metadata: {name: red}, spec: {canary: {ring: canary}, quota: {pods: %s}, adminGroup: reds}}"
	pods := func() string {
		return s.kubectl(prod, "get", "quota", "-n", "tenant-red", "-o", "jsonpath={..spec.hard.pods}")
	}

	s.apply(hub, tenant, "10")
	s.kubectl(hub, "wait", "tenant", "red", `--for=jsonpath={.status.conditions[0].reason}=Unreachable`, "--timeout=1m")
	awaitKStatus(kstatus.FailedStatus)
	assert.Empty(t, pods())

	join(canary)
	s.kubectl(hub, "wait", "tenant", "red", "--for", "condition=Ready", "--timeout=1m")
	assert.Equal(t, "10", pods())
	awaitKStatus(kstatus.CurrentStatus)
	s.apply(hub, tenant, "20")
	s.kubectl(hub, "wait", "tenant", "red", "--for", "condition=Ready", "--timeout=1m")
	assert.Equal(t, "20", pods(), "Ready was of this generation")
	s.apply(hub, tenant, "many")
	awaitKStatus(kstatus.FailedStatus)

	canary.RunControllers(t, "namespace")
	prod.RunControllers(t, "namespace")
	s.kubectl(hub, "delete", "tenant", "red", "--timeout=2m")
	_, err := prod.Client.Resource(namespaces).Get(t.Context(), "tenant-red", metav1.GetOptions{})
	assert.ErrorContains(t, err, "not found")
}
