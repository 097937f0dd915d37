package fleet_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

var namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}

// agreeable returns a server that answers every request with a success.
func agreeable(t *testing.T) *fleet.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Status", "status": "Success"}`)
	}))
	t.Cleanup(server.Close)
	return &fleet.Server{Name: "m1", Config: &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}}
}

// Many tests assert that there was no write, which proves nothing if none is counted.
func TestTrafficCountsWritesButNoDryRuns(t *testing.T) {
	var traffic fleet.Traffic
	api := traffic.Watch(agreeable(t)).Client.Resource(namespaces)
	_, err := api.Get(t.Context(), "a", metav1.GetOptions{})
	require.NoError(t, err)
	_, err = api.Patch(t.Context(), "b", "application/merge-patch+json", []byte("{}"), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)
	require.NoError(t, api.Delete(t.Context(), "c", metav1.DeleteOptions{}))

	requests, writes := traffic.Take()
	assert.Equal(t, 3, requests)
	assert.Equal(t, []string{"m1 DELETE /api/v1/namespaces/c"}, writes)
	requests, _ = traffic.Take()
	assert.Zero(t, requests)
}

func TestRelayFreezesAndCuts(t *testing.T) {
	relay, err := fleet.NewRelay(agreeable(t))
	require.NoError(t, err)
	defer relay.Close()
	remove := func(ctx context.Context) error {
		return relay.Client.Resource(namespaces).Delete(ctx, "a", metav1.DeleteOptions{})
	}
	require.NoError(t, remove(t.Context()))

	relay.Freeze()
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, remove(brief), context.DeadlineExceeded)

	relay.Cut()
	err = remove(t.Context())
	require.Error(t, err)
	require.NotErrorIs(t, err, context.DeadlineExceeded)

	relay.Restore()
	require.NoError(t, remove(t.Context()))
}

func TestAServerEndsWithItsStarter(t *testing.T) {
	t.Parallel()
	assets := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(assets, "etcd"), []byte("#!/bin/sh\necho started; echo >&3; exec sleep 600\n"), 0o700))
	const starter = `mkfifo "$1/up"; "$0" 3>"$1/up" & read -r _ <"$1/up"`
	cmd := exec.CommandContext(t.Context(), "sh", "-c", starter, filepath.Join(fleet.Root(), "test", "e2e", "fleet", "wrappers", "etcd"), assets)
	cmd.Env = append(os.Environ(), "KUBEBUILDER_ASSETS="+assets)
	// The output is closed only once the server has ended too.
	cmd.WaitDelay = time.Minute
	out, err := cmd.Output()
	require.NoError(t, err)
	assert.Equal(t, "started\n", string(out))
}
