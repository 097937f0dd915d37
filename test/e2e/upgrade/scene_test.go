package upgrade_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/e2e/controller"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const shop = "testdata/shop.yaml"

// scene is one test's namespace. Its programs reach the servers through proxies that count writes.
type scene struct {
	*testing.T
	namespace  string
	kubeconfig string
	traffic    fleet.Traffic
}

// newScene prepares the hub as the release does, and creates the namespace everywhere.
func newScene(t *testing.T) *scene {
	s := &scene{T: t, namespace: "test-" + rand.String(8), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	var proxies fleet.Fleet
	for _, server := range append(fleet.Fleet{hub}, members...) {
		proxies = append(proxies, s.traffic.Watch(server).Proxy(t))
		require.NoError(t, controller.Apply(t.Context(), server, controller.Namespace(s.namespace)))
	}
	require.NoError(t, proxies.WriteKubeconfig(s.kubeconfig))
	s.kubectl(s.run(released.fedctl, "", "crds"), "apply -f -")
	s.kubectl("", "wait --for condition=Established crd --all")
	return s
}

func (s *scene) command(program, args string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), program, strings.Fields(strings.ReplaceAll(args, "$NS", s.namespace))...)
	cmd.Env = []string{"HOME=" + filepath.Dir(s.kubeconfig), "KUBECONFIG=" + s.kubeconfig}
	return cmd
}

// run requires that a program succeeds, and returns its standard output.
func (s *scene) run(program, stdin, args string) string {
	s.Helper()
	var stderr strings.Builder
	cmd := s.command(program, args)
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.ReplaceAll(stdin, "$NS", s.namespace)), &stderr
	out, err := cmd.Output()
	require.NoError(s, err, "%s\n%s%s", cmd, out, &stderr)
	return string(out)
}

func (s *scene) kubectl(stdin, args string) string {
	s.Helper()
	return s.run(fleet.Binary("kubectl"), stdin, args)
}

// startController returns a function that stops the controller cleanly.
func (s *scene) startController(program, args string) (stop func()) {
	output, err := os.Create(filepath.Join(s.TempDir(), "log"))
	require.NoError(s, err)
	defer output.Close()
	cmd := s.command(program, "--namespace $NS --cluster eu:tier=canary --cluster us "+args)
	cmd.Stderr = output
	require.NoError(s, cmd.Start())
	s.Cleanup(func() {
		// The test's context has ended it, unless it was stopped.
		_ = cmd.Wait()
		if log, err := os.ReadFile(output.Name()); err == nil && s.Failed() {
			s.Logf("%s:\n%s", program, log)
		}
	})
	return func() {
		require.NoError(s, cmd.Process.Signal(syscall.SIGTERM))
		require.NoError(s, cmd.Wait())
	}
}

// copies returns the resourceVersion of each copy in the members.
func (s *scene) copies() map[string]string {
	return s.describeCopies((*unstructured.Unstructured).GetResourceVersion)
}

// contents returns each copy, without its annotations and versions.
func (s *scene) contents() map[string]string {
	return s.describeCopies(func(obj *unstructured.Unstructured) string {
		identity := fmt.Sprint(obj.GetUID(), obj.GetLabels())
		delete(obj.Object, "metadata")
		return fmt.Sprint(identity, obj.Object)
	})
}

func (s *scene) describeCopies(describe func(*unstructured.Unstructured) string) map[string]string {
	described := map[string]string{}
	for _, member := range members {
		for _, typ := range slices.DeleteFunc(federate.DefaultTypes(), func(t federate.Type) bool { return !t.Namespaced }) {
			list, err := member.Client.Resource(typ.GroupVersionResource()).Namespace(s.namespace).List(s.Context(), metav1.ListOptions{})
			require.NoError(s, err)
			for _, obj := range list.Items {
				key := member.Name + " " + typ.Kind + "/" + obj.GetName()
				described[key] = describe(&obj)
			}
		}
	}
	return described
}

func (s *scene) expireJob() {
	for _, member := range members {
		s.kubectl("", "delete job expired -n $NS --context "+member.Name)
	}
}

// writes returns the programs' writes since the last call.
func (s *scene) writes() []string {
	_, writes := s.traffic.Take()
	return writes
}

func (s *scene) eventually(check func(*assert.CollectT)) {
	s.Helper()
	require.EventuallyWithT(s, check, 2*time.Minute, 100*time.Millisecond)
}
