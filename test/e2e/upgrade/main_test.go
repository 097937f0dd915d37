// Package upgrade_test lets the programs of each release fill a hub and its members,
// and then hands over to those of the work tree.
package upgrade_test

import (
	"context"
	"testing"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

var (
	hub     *fleet.Server
	members fleet.Fleet
)

func TestMain(m *testing.M) { fleet.Main(m, prepare, "hub", "eu", "us") }

func prepare(_ context.Context, servers fleet.Fleet) error {
	hub, members = servers[0], servers[1:]
	return nil
}

func TestHandOverFromTheFirstRelease(t *testing.T) {
	handOver(t, fleet.FirstRelease)
}

func TestHandOverFromTheSecondRelease(t *testing.T) {
	const release = fleet.SecondRelease
	handOver(t, release)
	t.Run("the controller in mid-rollout", func(t *testing.T) { testControllerInMidRollout(newScene(t, release)) })
	t.Run("the controller with removals held", func(t *testing.T) { testControllerWithRemovalsHeld(newScene(t, release)) })
	t.Run("fedctl in mid-rollout", func(t *testing.T) {
		t.Parallel()
		testFedctlInMidRollout(newScene(t, release))
	})
	t.Run("the reconciler with removals held", func(t *testing.T) {
		t.Parallel()
		testReconcilerWithRemovalsHeld(newScene(t, release))
	})
}

// handOver has the cases that hold for every release. The hub keeps that release's CRDs throughout.
// A controller runs alone, since it acts on every test's objects.
func handOver(t *testing.T, release fleet.Version) {
	newScene(t, release).installCRDs()
	t.Run("the controller", func(t *testing.T) { testController(newScene(t, release)) })
	for mode, modeFlag := range map[string]string{"replace": "", "apply": " --server-side"} {
		for records, recordsFlag := range map[string]string{"without records": "", "with records": " --hub hub"} {
			t.Run("fedctl, "+mode+", "+records, func(t *testing.T) {
				t.Parallel()
				testFedctl(newScene(t, release), modeFlag, recordsFlag)
			})
			t.Run("nothing restarts, "+mode+", "+records, func(t *testing.T) {
				t.Parallel()
				testNothingRestarts(newScene(t, release), modeFlag+recordsFlag)
			})
		}
		t.Run("a copy that the release rewrote, "+mode, func(t *testing.T) {
			t.Parallel()
			testCopyThatTheReleaseRewrote(newScene(t, release), modeFlag)
		})
	}
}
