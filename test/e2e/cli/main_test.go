// Package cli_test runs the built fedctl and mirror against real API servers.
package cli_test

import (
	"context"
	"testing"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// The servers are shared, so each test works in a namespace of its own.
var (
	servers          fleet.Fleet
	hub, eu, us, lab *fleet.Server
	members          fleet.Fleet
)

func TestMain(m *testing.M) { fleet.Main(m, prepare, "hub", "eu", "us", "lab") }

func prepare(_ context.Context, started fleet.Fleet) error {
	servers = started
	hub, eu, us, lab = servers[0], servers[1], servers[2], servers[3]
	members = servers[1:]
	return nil
}
