// Package mishaps_test runs a Fleet through the slips of its operators and the faults of its network.
// It uses the public API alone, and judges each request by what the authors want.
//
// A seed fixes the steps of a run, but not the order in which goroutines run:
//
//	go test ./test/simulation/mishaps -simulation.seed 17 -count 20
package mishaps_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/fedsync/fedsync/test/fixture"
)

var runs = fixture.NewRuns(12)

const stepsPerRun = 30

// These situations have to come up, or the audits prove nothing.
const (
	failedCanary  = "a failed revision"
	lostCanary    = "a failed revision whose canary has left its wave"
	deleted       = "a delete"
	handedOver    = "a copy that has changed its bundle"
	finalized     = "the end of a deletion"
	leftNoOrphans = "a run that can have left no orphan"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMishaps(t *testing.T) {
	runs.Take(t, run, failedCanary, lostCanary, deleted, handedOver, finalized, leftNoOrphans)
}

type step func(*world)

// Each run has the routine steps, and about half of the mishaps. With all at once, most would hide the others.
var (
	routine = []step{
		(*world).release, (*world).release, (*world).releaseBadly, (*world).releaseBadly,
		(*world).mendOne, (*world).mendAll, (*world).restart,
	}
	mishaps = []step{
		(*world).mistypeLabel, (*world).dropMember, (*world).dropAllMembers, (*world).renameMember, (*world).swapMembers,
		(*world).replaceCluster, (*world).breakNetwork, (*world).overload, (*world).revertMidway, (*world).moveObject,
		(*world).failToRender, (*world).deleteApp, (*world).restoreHub, (*world).overlapReplicas, (*world).loseFailedCanary,
		(*world).retireCluster,
	}
)

func run(t *testing.T, seed uint64, reached map[string]int) (passed bool) {
	return t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, seed, reached)
			steps := slices.Clone(routine)
			for _, mishap := range mishaps {
				if pick(w, true, false) {
					steps = append(steps, mishap, mishap)
				}
			}
			for range stepsPerRun {
				pick(w, steps...)(w)
				w.pass(pick(w, 0, 15*time.Millisecond, time.Second, 4*time.Second, 10*time.Second, 30*time.Second, 70*time.Second))
			}
			w.finish()
			w.auditEnd()
			w.auditRest()
		})
	})
}

// finish ends all mishaps, and releases a good revision of each app.
func (w *world) finish() {
	w.mendAll()
	w.change("the mishaps stop", func() {
		for _, a := range w.apps {
			w.revise(a, false)
		}
	})
	for range 3 {
		w.pass(2 * time.Minute)
		w.reconcile()
		for _, s := range w.sites {
			w.replicas[0].ConfirmRemovals(s.name)
		}
	}
	w.pass(2 * time.Minute)
}
