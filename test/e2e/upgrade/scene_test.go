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
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const shop = "testdata/shop.yaml"

// scene is one test's namespace. Its programs reach the servers through proxies that count writes.
type scene struct {
	*testing.T
	release    fleet.Version
	namespace  string
	kubeconfig string
	proxies    fleet.Fleet
	traffic    fleet.Traffic
}

// newScene creates its namespace everywhere.
func newScene(t *testing.T, release fleet.Version) *scene {
	s := &scene{T: t, release: release, namespace: "test-" + rand.String(8), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	for _, server := range append(fleet.Fleet{hub}, members...) {
		s.proxies = append(s.proxies, s.traffic.Watch(server).Proxy(t))
		require.NoError(t, fleet.Apply(t.Context(), server, fleet.Namespace(s.namespace)))
	}
	require.NoError(t, s.proxies.WriteKubeconfig(s.kubeconfig))
	return s
}

// installCRDs prepares the hub as the release does.
func (s *scene) installCRDs() {
	s.kubectl(s.run(s.released("fedctl"), "", "crds"), "apply -f -")
	s.kubectl("", "wait --for condition=Established crd --all")
}

func (s *scene) released(name string) string { return s.release.Program(s, name) }

func (s *scene) current(name string) string { return fleet.WorkTree.Program(s, name) }

func (s *scene) command(program, args string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), program, strings.Fields(strings.ReplaceAll(args, "$NS", s.namespace))...)
	cmd.Env = fleet.Env("HOME="+filepath.Dir(s.kubeconfig), "KUBECONFIG="+s.kubeconfig)
	return cmd
}

// run requires that a program succeeds, and returns its standard output.
func (s *scene) run(program, stdin, args string) string {
	s.Helper()
	return s.exits(0, program, stdin, args)
}

func (s *scene) exits(status int, program, stdin, args string) string {
	s.Helper()
	var stderr strings.Builder
	cmd := s.command(program, args)
	cmd.Stdin = strings.NewReader(strings.ReplaceAll(stdin, "$NS", s.namespace))
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.Equal(s, status, cmd.ProcessState.ExitCode(), "%s: %v\n%s%s", cmd, err, out, &stderr)
	return string(out)
}

func (s *scene) kubectl(stdin, args string) string {
	s.Helper()
	return s.run(fleet.Binary("kubectl"), stdin, args)
}

// start runs a program until the test ends, or until the result stops it cleanly.
func (s *scene) start(program, args string) (stop func()) {
	output, err := os.Create(filepath.Join(s.TempDir(), "log"))
	require.NoError(s, err)
	defer output.Close()
	cmd := s.command(program, args)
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

// web returns a Deployment, as a YAML map.
func web(image string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
 template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "` + image + `"}]}}}}`
}

func (s *scene) imageIn(member string) string {
	return s.kubectl("", "get deployment web -n $NS -o jsonpath={..image} --context "+member)
}

// becomeHealthy plays the Deployment controller.
func (s *scene) becomeHealthy(member string) {
	deployment := "deployment web -n $NS --context " + member
	generation := s.kubectl("", "get "+deployment+" -o jsonpath={.metadata.generation}")
	status := `{"observedGeneration":` + generation + `,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1,` +
		`"conditions":[{"type":"Available","status":"True"},{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}`
	s.kubectl("", "patch "+deployment+` --subresource status --type merge -p {"status":`+status+"}")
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
	require.EventuallyWithT(s, check, 2*time.Minute, 300*time.Millisecond)
}
