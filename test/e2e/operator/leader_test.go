package operator_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/internal/tree"
	servers "github.com/fedsync/fedsync/test/e2e/fleet"
)

const trials = 20

// replica is one process of the example operator. Its name is in its requests.
type replica struct {
	*exec.Cmd
	name, logFile string
}

func (s *scene) startReplica(name string) replica {
	r := replica{name: name, logFile: filepath.Join(s.TempDir(), "log")}
	r.Cmd = exec.CommandContext(s.Context(), servers.WorkTree.Program(s, "apps"), "--kubeconfig", s.kubeconfig(hub), "--namespace", s.namespace, "--lease-duration", "4s")
	r.Args[0] = name
	log, err := os.Create(r.logFile)
	require.NoError(s, err)
	defer log.Close()
	r.Stderr = log
	r.Env = servers.Env(os.Environ()...)
	require.NoError(s, r.Start())
	s.Cleanup(func() {
		_ = r.Wait() // It has ended, or is killed with the test's context.
		assert.NotContains(s, r.log(), "DATA RACE")
	})
	return r
}

func (r replica) log() string {
	text, _ := os.ReadFile(r.logFile)
	return string(text)
}

func TestALeaderThatWasPausedWritesNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	var writers sync.Map
	member := canary.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if name, _, _ := strings.Cut(req.UserAgent(), "/"); req.Method != http.MethodGet {
			writers.Store(name, req.Method+" "+req.URL.Path)
		}
		return next.RoundTrip(req)
	}).Proxy(t)
	content, err := os.ReadFile(s.kubeconfig(member))
	require.NoError(t, err)
	s.applyKubeconfigSecret("$NS", "canary", "ring: canary", string(content))
	s.kubectl(canary, "create", "rolebinding", "deployer", "--clusterrole", "cluster-admin", "--serviceaccount", s.namespace+":deployer")
	s.kubectl(hub, "apply", "-f", filepath.Join(servers.Root(), "propagate", "operator", "examples", "apps", "crd.yaml"))
	s.kubectl(hub, "wait", "crd", "apps.example.com", "--for=condition=Established")
	s.apply(hub, "{apiVersion: v1, kind: Secret, metadata: {name: shop, namespace: $NS}}")
	s.apply(hub, "{apiVersion: example.com/v1, kind: App, metadata: {name: shop, namespace: $NS}, spec: {image: shop, secretName: shop}}")
	secrets := schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	release := func(value string) {
		patch := fmt.Appendf(nil, `{"stringData":{"value":%q}}`, value)
		_, err := hub.Client.Resource(secrets).Namespace(s.namespace).Patch(t.Context(), "shop", types.MergePatchType, patch, metav1.PatchOptions{})
		require.NoError(t, err)
		await(s, "the Secret", base64.StdEncoding.EncodeToString([]byte(value)), func() string {
			secret, err := canary.Client.Resource(secrets).Namespace(s.namespace).Get(t.Context(), "shop", metav1.GetOptions{})
			if err != nil {
				return err.Error()
			}
			return tree.String(secret.Object, "data", "value")
		})
	}

	leader := s.startReplica("replica-0")
	release("first")
	var ending sync.WaitGroup
	var deposed []replica
	for trial := 1; trial <= trials; trial++ {
		successor := s.startReplica(fmt.Sprint("replica-", trial))
		await(s, "the standby", true, func() bool { return strings.Contains(successor.log(), "acquire leader lease") })
		require.NoError(t, leader.Process.Signal(syscall.SIGSTOP))
		release(successor.name)
		_, hasWritten := writers.LoadAndDelete(leader.name)
		require.True(t, hasWritten, "the test cannot tell the writers apart")
		require.NoError(t, leader.Process.Signal(syscall.SIGCONT))
		deposed = append(deposed, leader)
		old := leader
		ending.Go(func() { assert.Error(t, old.Wait()) })
		leader = successor
	}
	ending.Wait()
	for _, old := range deposed {
		write, hasWritten := writers.Load(old.name)
		assert.False(t, hasWritten, "%s: %s", old.name, write)
		assert.Contains(t, old.log(), "was lost")
	}
	assert.Contains(t, s.kubectl(hub, "get", "events", "-o", "jsonpath={..reportingComponent}"), "apps.example.com")
}
