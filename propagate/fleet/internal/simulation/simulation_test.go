// Package simulation_test runs a Fleet through random edits, faults and kills, and
// audits each of its writes and saves against what the authors have asked for.
//
// A seed fixes a run's steps, but not the order in which goroutines run:
//
//	go test ./propagate/fleet/internal/simulation -simulation.seed 17 -count 20
package simulation_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fedsync/fedsync/test/fixture"
)

var runs = fixture.NewRuns(20)

const stepsPerRun = 50

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSimulation(t *testing.T) {
	runs.Take(t, run, killed, passedGate, clearedUnasked, finalized, "delete", "RemovalLimit", "WaveWaiting", "Unreachable")
}

func run(t *testing.T, seed uint64, reached map[string]int) (passed bool) {
	return t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, seed, reached)
			for range stepsPerRun {
				w.locked(func() { pick(w, steps...)(w) })
				w.advance(pick(w, 0, 5*time.Millisecond, 30*time.Millisecond, time.Second, 8*time.Second, 20*time.Second))
			}
			w.converge()

			w.locked(w.kill)
			w.writes = 0
			w.advance(time.Second)
			w.advance(time.Minute)
			require.Zero(t, w.writes, "a restart wrote to a converged fleet, or saved a state")
		})
	})
}

// steps has each step once for each share of the picks. They run with the world's lock held.
var steps = slices.Concat(
	slices.Repeat([]func(*world){(*world).edit, (*world).relabel, (*world).mendOne, (*world).armKill, (*world).finishRollouts}, 3),
	[]func(*world){
		(*world).edit, (*world).place, (*world).place, (*world).delete, (*world).drift, (*world).confirm, (*world).mendAll, (*world).mendAll,
		(*world).strike, (*world).strike, (*world).strike, (*world).upsetHub, (*world).kill,
	},
)

// converge ends all faults, and requires that every member gets exactly what is wanted.
func (w *world) converge() {
	for range 4 {
		w.locked(func() {
			w.mendAll()
			w.finishRollouts()
			w.toConfirm = memberNames
		})
		w.advance(40 * time.Second)
	}
	// A fight's backoff may still be running.
	w.advance(5 * time.Minute)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.apps {
		require.False(w.t, a.deleting, "%s is not finalized", a.key)
		status, exists := w.process.fleet.Status(a.key)
		require.Equal(w.t, a.exists, exists)
		require.True(w.t, !exists || status.Healthy, "%s: %+v", a.key, status)
		for _, m := range w.members {
			for _, ref := range a.pool() {
				want := ""
				if a.wants(ref, m) {
					want = a.revision
				}
				require.Equal(w.t, want, m.valueOf(ref), "%s in %s", ref, m.name)
			}
		}
	}
}
