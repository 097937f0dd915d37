package controller_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// process is a program that ends with the test.
type process struct {
	scene   *scene
	cmd     *exec.Cmd
	logFile string
	// metricsAddr is set for a controller.
	metricsAddr string
}

func (s *scene) spawn(program string, args ...string) *process {
	s.Helper()
	p := &process{scene: s, cmd: exec.CommandContext(s.Context(), program, args...), logFile: filepath.Join(s.TempDir(), "log")}
	output, err := os.Create(p.logFile)
	require.NoError(s, err)
	defer output.Close()
	p.cmd.Stdout, p.cmd.Stderr = output, output
	// The Makefile's setting is for the servers. The controller collects garbage as it is shipped.
	p.cmd.Env = fleet.Env(append(os.Environ(), "GOGC=", "GOMEMLIMIT=900MiB")...)
	require.NoError(s, p.cmd.Start())
	s.Cleanup(func() {
		p.kill()
		assert.NotContains(s, p.log(), "DATA RACE")
		if text := p.log(); s.Failed() {
			s.Logf("the end of the log of %s:\n%s", filepath.Base(program), text[max(0, len(text)-5000):])
		}
	})
	return p
}

func (s *scene) flags(args ...string) []string {
	return append([]string{"--kubeconfig", s.kubeconfig, "--namespace", s.system, "--shard", s.shard}, args...)
}

// start runs a controller over the three contexts.
func (s *scene) start(args ...string) *process {
	s.Helper()
	return s.startWith(slices.Concat(memberFlags, args)...)
}

// startWith runs a controller with no members but those in args.
func (s *scene) startWith(args ...string) *process {
	s.Helper()
	addr := s.freeAddr()
	p := s.spawn(s.program, append(s.flags("--probe-interval=500ms"), append(args, "--metrics-addr", addr)...)...)
	p.metricsAddr = addr
	return p
}

// freeAddr picks from below the ephemeral range, where no outgoing connection
// can take the port before the controller does.
func (s *scene) freeAddr() string {
	for {
		addr := "127.0.0.1:" + strconv.Itoa(20000+(os.Getpid()*101+int(ports.Add(1)))%10000)
		if listener, err := new(net.ListenConfig).Listen(s.Context(), "tcp", addr); err == nil {
			require.NoError(s, listener.Close())
			return addr
		}
	}
}

func (p *process) kill() {
	// Both fail if it has ended already.
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// stop asks the process to end, and requires that it does so cleanly.
func (p *process) stop() {
	p.scene.Helper()
	require.NoError(p.scene, p.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(p.scene, p.cmd.Wait())
}

func (p *process) log() string {
	text, err := os.ReadFile(p.logFile)
	require.NoError(p.scene, err)
	return string(text)
}

func (p *process) awaitLog(text string) {
	p.scene.Helper()
	await(p.scene, "the log to have "+text, true, func() bool { return strings.Contains(p.log(), text) })
}

// metric adds up the series of a name that have all of labels, each given as key="value".
func (p *process) metric(name string, labels ...string) int {
	var sum float64
	for line := range strings.Lines(p.scene.fetch(p.metricsAddr, "/metrics")) {
		isNamed := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		if isNamed && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			require.NoError(p.scene, err)
			sum += value
		}
	}
	return int(sum)
}

func (p *process) awaitMetric(want int, name string) {
	p.scene.Helper()
	await(p.scene, name, want, func() int { return p.metric(name) })
}

// fetch returns a page, or "" if nothing listens yet.
func (s *scene) fetch(addr, path string) string {
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, "http://"+addr+path, nil)
	require.NoError(s, err)
	// Compression would cost a benchmark's controller more than the page itself.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	return string(body)
}

// tap routes later controllers through proxies, and returns what passes them.
func (s *scene) tap() *fleet.Traffic {
	traffic := &fleet.Traffic{}
	var tapped fleet.Fleet
	for _, server := range append(fleet.Fleet{hub}, members...) {
		tapped = append(tapped, traffic.Watch(server).Proxy(s))
	}
	s.connect(tapped...)
	return traffic
}
