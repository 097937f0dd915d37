package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/test/fixture"
)

// asProgram makes the test binary run main, which exits and handles signals.
const asProgram = "FEDCTL_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	m.Run()
}

func fedctl(t *testing.T, args ...string) (cmd *exec.Cmd, stdout, stderr *strings.Builder) {
	cmd, stdout, stderr = exec.CommandContext(t.Context(), os.Args[0], args...), new(strings.Builder), new(strings.Builder)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), asProgram+"=1"), stdout, stderr
	return cmd, stdout, stderr
}

func TestStreamsAndExitStatus(t *testing.T) {
	for name, c := range map[string]struct {
		stdin, stdout, stderr string
		status                int
	}{
		"success": {fixture.ConfigMaps(1, "a"), "ConfigMap/cm-0\n", "", 0},
		"failure": {"a: b", "", "error: standard input: document 1, line 1: the object has no kind\n", 2},
	} {
		t.Run(name, func(t *testing.T) {
			cmd, stdout, stderr := fedctl(t, "flatten", "-f", "-", "-o", "name")
			cmd.Stdin = strings.NewReader(c.stdin)
			err := cmd.Run()
			assert.Equal(t, c.status, cmd.ProcessState.ExitCode(), err)
			assert.Equal(t, c.stdout, stdout.String())
			assert.Equal(t, c.stderr, stderr.String())
		})
	}
}

func TestASignalEndsTheCommandWithAMessage(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			cmd, _, stderr := fedctl(t, "flatten", "-f", "-")
			stdin, err := cmd.StdinPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			// This is more than a pipe holds, so the write ends only once fedctl is reading.
			_, err = stdin.Write([]byte(strings.Repeat("\n", 2<<20)))
			require.NoError(t, err)

			require.NoError(t, cmd.Process.Signal(signal))
			require.EqualError(t, cmd.Wait(), "exit status 2")
			assert.Equal(t, "error: interrupted\n", stderr.String())
		})
	}
}
