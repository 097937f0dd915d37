// Package operator_test tests packages fleet and inventory, and examples/reconciler, on real API servers.
package operator_test

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	servers "github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/fixture"
)

var (
	hub, canary, prod *servers.Server
	scenes            atomic.Int64

	configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
)

func TestMain(m *testing.M) { servers.Main(m, prepare, "hub", "canary", "prod") }

func prepare(_ context.Context, all servers.Fleet) error {
	hub, canary, prod = all[0], all[1], all[2]
	return nil
}

// scene is one test's namespace in every server. In its manifests, $NS stands for that name.
type scene struct {
	*testing.T
	namespace string
}

func newScene(t *testing.T) *scene {
	s := &scene{T: t, namespace: fmt.Sprint("scene-", scenes.Add(1))}
	for _, server := range []*servers.Server{hub, canary, prod} {
		s.apply(server, "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	}
	return s
}

func (s *scene) parse(format string, args ...any) []*unstructured.Unstructured {
	s.Helper()
	return fixture.Objects(s, "---\n"+strings.ReplaceAll(fmt.Sprintf(format, args...), "$NS", s.namespace))
}

func (s *scene) apply(server *servers.Server, format string, args ...any) {
	s.Helper()
	require.NoError(s, servers.Apply(s.Context(), server, s.parse(format, args...)...))
}

func (s *scene) kubeconfig(server *servers.Server) string {
	path := filepath.Join(s.TempDir(), "kubeconfig")
	require.NoError(s, servers.Fleet{server}.WriteKubeconfig(path))
	return path
}

func (s *scene) kubectl(server *servers.Server, args ...string) string {
	s.Helper()
	args = append([]string{"--kubeconfig", s.kubeconfig(server), "--cache-dir", s.TempDir(), "-n", s.namespace}, args...)
	out, err := exec.CommandContext(s.Context(), servers.Binary("kubectl"), args...).CombinedOutput()
	require.NoError(s, err, "%s", out)
	return strings.TrimSpace(string(out))
}

// values returns the ConfigMaps in a server, by name.
func (s *scene) values(server *servers.Server) map[string]string {
	list, err := server.Client.Resource(configMaps).Namespace(s.namespace).List(s.Context(), metav1.ListOptions{})
	require.NoError(s, err)
	values := map[string]string{}
	for _, obj := range list.Items {
		values[obj.GetName()], _, _ = unstructured.NestedString(obj.Object, "data", "value")
	}
	return values
}

// await polls until look gives want.
func await[T any](s *scene, what string, want T, look func() T) {
	s.Helper()
	require.EventuallyWithT(s, func(c *assert.CollectT) { assert.Equal(c, want, look()) }, time.Minute, 50*time.Millisecond, what)
}

// refusing returns a server that treats our credentials as nobody's while on is set.
func refusing(server *servers.Server, on *atomic.Bool, refusals *atomic.Int32) *servers.Server {
	return server.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if on.Load() {
			defer refusals.Add(1)
			req.Header.Set("Impersonate-User", "nobody")
		}
		return next.RoundTrip(req)
	})
}
