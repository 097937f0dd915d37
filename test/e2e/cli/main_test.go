// Package cli_test runs the built fedctl and mirror against real API servers.
package cli_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// The servers are shared, so each test works in a namespace of its own.
var (
	servers          fleet.Fleet
	hub, eu, us, lab *fleet.Server
	members          fleet.Fleet

	// workDir holds the binaries, and is their home.
	workDir string
)

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	if workDir, err = os.MkdirTemp("", "fedsync-cli"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(workDir)) }()

	// From the root module, for the dependencies that `go install` would use.
	build := exec.Command("go", "build", "-C", filepath.Join("..", "..", ".."), "-o", workDir, "./examples/fedctl", "./examples/mirror")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the examples: %w\n%s", err, out)
	}
	if servers, err = fleet.Start("hub", "eu", "us", "lab"); err != nil {
		return err
	}
	hub, eu, us, lab, members = servers[0], servers[1], servers[2], servers[3], servers[1:]
	m.Run()
	return servers.Stop()
}
