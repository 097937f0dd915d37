// Package controller_test runs examples/controller against real API servers.
package controller_test

import (
	"context"
	"testing"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

var (
	root = fleet.Root()

	// All tests share these, each with namespaces and a shard of its own.
	hub                          *fleet.Server
	cluster1, cluster2, cluster3 *fleet.Server
	members                      fleet.Fleet

	serverNames = []string{"hub", "cluster1", "cluster2", "cluster3"}
)

// memberFlags has the labels of the recorded KubeFed run.
var memberFlags = []string{
	"--cluster=cluster1:region=eu,tier=prod", "--cluster=cluster2:region=us,tier=prod", "--cluster=cluster3:region=us,tier=canary",
}

func TestMain(m *testing.M) { fleet.Main(m, prepare, serverNames...) }

func prepare(ctx context.Context, servers fleet.Fleet) error {
	use(servers)
	return fleet.PrepareHub(ctx, hub)
}

// use makes servers the hub and the members.
func use(servers fleet.Fleet) {
	hub, cluster1, cluster2, cluster3 = servers[0], servers[1], servers[2], servers[3]
	members = servers[1:]
}
