package fleet

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// JobControllers run Jobs, and clean them up after their TTL.
var JobControllers = []string{"job", "ttl-after-finished", "garbage-collector", "serviceaccount"}

// RunControllers runs some of Kubernetes' own controllers, such as "job", until
// the test ends. It skips the test where setup-envtest supplied the programs,
// since that has no controller manager.
func (s *Server) RunControllers(t testing.TB, names ...string) {
	t.Helper()
	manager := Binary("kube-controller-manager")
	if _, err := os.Stat(manager); err != nil {
		t.Skipf("needs kube-controller-manager: %v", err)
	}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, Fleet{s}.WriteKubeconfig(kubeconfig))
	cmd := exec.CommandContext(t.Context(), manager, ControllerManagerArgs(kubeconfig, names...)...)
	cmd.Env = Env(os.Environ()...)
	require.NoError(t, cmd.Start())
	// The test's context ends it.
	t.Cleanup(func() { _ = cmd.Wait() })
}

// ControllerManagerArgs returns the flags with which kube-controller-manager runs only some controllers.
func ControllerManagerArgs(kubeconfig string, names ...string) []string {
	return []string{
		"--kubeconfig", kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500",
		"--controllers=" + strings.Join(names, "-controller,") + "-controller",
	}
}
