package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const everywhere = " --cluster eu --cluster us --cluster lab"

// shell runs programs as a user would. "$NS" in their arguments and input stands
// for a namespace of the test's own.
type shell struct {
	*testing.T
	namespace  string
	home       string
	kubeconfig string
}

// newShell returns a shell whose namespace exists in each of the servers.
func newShell(t *testing.T, in ...*fleet.Server) *shell {
	sh := &shell{T: t, namespace: "test-" + rand.String(8), home: t.TempDir()}
	sh.kubeconfig = filepath.Join(sh.home, "kubeconfig")
	sh.use(servers...)
	for _, server := range in {
		sh.create(server, namespaces, "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	}
	return sh
}

// use makes these servers the kubeconfig's contexts.
func (sh *shell) use(contexts ...*fleet.Server) {
	require.NoError(sh, fleet.Fleet(contexts).WriteKubeconfig(sh.kubeconfig))
}

// watch has the programs reach every server through a proxy that counts their requests.
func (sh *shell) watch() *fleet.Traffic {
	traffic := new(fleet.Traffic)
	var proxies fleet.Fleet
	for _, server := range servers {
		proxies = append(proxies, traffic.Watch(server).Proxy(sh))
	}
	sh.use(proxies...)
	return traffic
}

func (sh *shell) relay(server *fleet.Server) *fleet.Relay {
	relay, err := fleet.NewRelay(server)
	require.NoError(sh, err)
	sh.Cleanup(relay.Close)
	return relay
}

func (sh *shell) expand(text string) string { return strings.ReplaceAll(text, "$NS", sh.namespace) }

type process struct {
	*shell
	cmd            *exec.Cmd
	stdout, stderr transcript
}

// transcript can be read while a process writes to it.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func (p *process) awaitStderr(text string) {
	p.eventually(func(c *assert.CollectT) { assert.Contains(c, p.stderr.String(), text) })
}

// start starts a command line, which is split at spaces, followed by verbatim arguments.
func (sh *shell) start(stdin, line string, verbatim ...string) *process {
	args := append(strings.Fields(sh.expand(line)), verbatim...)
	// An older kubectl takes YAML that starts with a brace for JSON.
	if args[0] == "kubectl" && strings.HasPrefix(stdin, "{apiVersion") {
		stdin = "---\n" + stdin
	}
	p := &process{shell: sh, cmd: exec.CommandContext(sh.Context(), sh.program(args[0]), args[1:]...)}
	p.cmd.Env = fleet.Env("HOME="+sh.home, "KUBECONFIG="+sh.kubeconfig)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(sh.expand(stdin)), &p.stdout, &p.stderr
	require.NoError(sh, p.cmd.Start())
	return p
}

func (sh *shell) program(name string) string {
	if name == "kubectl" {
		return fleet.Binary(name)
	}
	return fleet.WorkTree.Program(sh, name)
}

// exits waits for the process, and requires its exit status.
func (p *process) exits(status int) printed {
	p.Helper()
	if err := p.cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(p, err)
	}
	require.Equal(p, status, p.cmd.ProcessState.ExitCode(), "%s\n%s%s", p.cmd, &p.stdout, &p.stderr)
	return printed{t: p.T, stdout: p.stdout.String(), stderr: p.stderr.String()}
}

func (sh *shell) run(status int, stdin, line string, verbatim ...string) printed {
	sh.Helper()
	return sh.start(stdin, line, verbatim...).exits(status)
}

type printed struct {
	t              *testing.T
	stdout, stderr string
}

// counts counts the results that -o json printed, by "Action" or "Action/Reason".
type counts map[string]int

// tally counts the results in the named cluster, or in all.
func (p printed) tally(cluster ...string) counts {
	tally := counts{}
	for line := range strings.Lines(p.stdout) {
		var result struct{ Cluster, Action, Reason string }
		require.NoError(p.t, json.Unmarshal([]byte(line), &result), line)
		if len(cluster) == 0 || cluster[0] == result.Cluster {
			tally[strings.TrimSuffix(result.Action+"/"+result.Reason, "/")]++
		}
	}
	return tally
}

func (sh *shell) eventually(condition func(*assert.CollectT)) {
	sh.Helper()
	require.EventuallyWithT(sh, condition, time.Minute, 50*time.Millisecond)
}

func (sh *shell) assertNoWrites(traffic *fleet.Traffic) {
	sh.Helper()
	_, writes := traffic.Take()
	assert.Empty(sh, writes)
}

// configMaps returns a manifest of ConfigMaps c0, c1... that hold a value.
func configMaps(count int, value string) string {
	var manifest strings.Builder
	for i := range count {
		fmt.Fprintf(&manifest, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d, namespace: $NS}, data: {key: %s}}\n", i, value)
	}
	return manifest.String()
}

// isLocking reports whether a request, or its path, is for the Lease of a set.
func isLocking(request string) bool { return strings.Contains(request, "/namespaces/default/leases") }
