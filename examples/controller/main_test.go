package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// asProgram makes the test binary run main, which exits and sets global state.
const asProgram = "CONTROLLER_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// emptyHub is an API server that has only its identity. It calls onWatch for each watch.
func emptyHub(t *testing.T, onWatch func()) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method, r.URL)
		w.Header().Set("Content-Type", "application/json")
		switch query := r.URL.Query(); {
		case r.URL.Path == "/api/v1/namespaces/kube-system":
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system", "uid": "hub"}}`)
		case query.Has("sendInitialEvents"):
			http.Error(w, "this server cannot stream a list", http.StatusBadRequest)
		case query.Has("watch"):
			onWatch()
			<-r.Context().Done()
		default:
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "List", "items": []}`)
		}
	}
}

// controller returns a command whose kubeconfig has one context, "hub".
func controller(t *testing.T, hub http.Handler, args ...string) *exec.Cmd {
	server := httptest.NewServer(hub)
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: hub,
		contexts: [{name: hub, context: {cluster: hub}}], clusters: [{name: hub, cluster: {server: %q}}]}`, server.URL), 0o600))
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"--kubeconfig", kubeconfig}, args...)...)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	return cmd
}

func TestExitStatusAndMessage(t *testing.T) {
	hub := emptyHub(t, func() {})
	for name, c := range map[string]struct {
		hub    http.Handler
		args   string
		status int
		want   string
	}{
		"help":                    {hub, "--help", 0, "--max-removals"},
		"a bad flag":              {hub, "--workers 0", 2, "controller: --workers"},
		"an unknown hub":          {hub, "--context other", 2, "controller: finding the hub"},
		"a hub that is no server": {http.NotFoundHandler(), "", 2, "controller: reaching the hub"},
		"an unknown member":       {hub, "--cluster other", 2, `controller: cluster "other"`},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := controller(t, c.hub, strings.Fields(c.args)...)
			output, err := cmd.CombinedOutput()
			assert.Equal(t, c.status, cmd.ProcessState.ExitCode(), err)
			assert.Regexp(t, c.want, string(output))
		})
	}
}

func TestADryRunOnAnEmptyHubPrintsNothingAndEnds(t *testing.T) {
	stdout, err := controller(t, emptyHub(t, func() {}), "--dry-run", "--cluster", "hub").Output()
	require.NoError(t, err)
	assert.Empty(t, stdout)
}

func TestRunsUntilItIsTerminated(t *testing.T) {
	watching, exited := make(chan struct{}), make(chan error, 1)
	cmd := controller(t, emptyHub(t, sync.OnceFunc(func() { close(watching) })))
	var log strings.Builder
	cmd.Stderr = &log
	require.NoError(t, cmd.Start())
	go func() { exited <- cmd.Wait() }()
	select {
	case <-watching:
	case err := <-exited:
		require.FailNow(t, "it ended before it watched the hub", "%v: %s", err, &log)
	}
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, <-exited, &log)
}
