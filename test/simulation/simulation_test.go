// Package simulation_test runs a Dispatcher through random edits and faults, and
// audits each of its writes against what is really in the clusters.
//
// A seed fixes a run's steps. It does not fix the order in which the Dispatcher's
// workers run, so a failure may take several tries to show again:
//
//	go test ./test/simulation -simulation.seed 17 -count 20
package simulation_test

import (
	"flag"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

var (
	totalSteps = flag.Int("simulation.steps", 4000, "how many steps to take at least")
	onlySeed   = flag.Uint64("simulation.seed", 0, "take only the run with this seed")
)

const stepsPerRun = 40

func TestSimulation(t *testing.T) {
	reached := map[string]int{}
	if *onlySeed != 0 {
		run(t, *onlySeed, reached)
		return
	}
	for done := 0; done < *totalSteps; done += stepsPerRun {
		if !run(t, uint64(done/stepsPerRun+1), reached) {
			return
		}
	}
	t.Log(reached)
	// An audit proves nothing about a situation that never comes up.
	for _, situation := range []string{
		"Deleted/Deselected", "Deleted/Pruned", "Deleted/Terminating", "Released/Deselected", "Released/Pruned", "Updated/Recreated",
		"Skipped/WaveWaiting", "Skipped/RemovalWaiting", "Skipped/RemovalLimit", "Skipped/Ignored", "Skipped/Suspended",
		"Skipped/Expired", "Skipped/JobFailed", "Skipped/Vanished",
		"Failed/NotOwned", "Failed/Forbidden", "Failed/Immutable", "Failed/Unreachable", "Failed/Unhealthy",
		gatePassed, namespaceDeleted, processKilled,
	} {
		assert.Positive(t, reached[situation], "no run came to %s", situation)
	}
}

// These situations have no result of their own.
const (
	gatePassed       = "a change that passed a gate"
	namespaceDeleted = "the deletion of a Namespace"
	processKilled    = "a kill"
)

func run(t *testing.T, seed uint64, reached map[string]int) (passed bool) {
	return t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, seed, reached)
			steps := w.drawSteps()
			for range stepsPerRun {
				pick(w, steps...)(w)
				w.advance(pick(w, pauses...))
			}
			w.converge()
			w.rollOutEverything()
		})
	})
}
