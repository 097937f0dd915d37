// Package rollouts_test takes random revisions through 50 clusters, with outages, relapses and
// restarts, and audits each write against the pacing. It does so for a Fleet, and for Sync
// with and without a wait. A seed fixes a run's steps, but not the order in which goroutines run:
//
//	go test ./test/simulation/rollouts -simulation.seed 17 -count 20
package rollouts_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fedsync/fedsync/test/fixture"
)

var runs = fixture.NewRuns(9)

const stepsPerRun = 20

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRollouts(t *testing.T) {
	runs.Take(t, run, fullBudget, afterSoak, fixOutsideBudget, passedOver, restartedMidway, revisedMidway)
}

func run(t *testing.T, seed uint64, reached map[string]int) (passed bool) {
	d := drivers[seed%uint64(len(drivers))]
	return t.Run(fmt.Sprint("seed ", seed, " ", d.name), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, seed, reached)
			stop := d.start(w)
			defer func() { stop() }()
			for range stepsPerRun {
				w.pass(pick(w, 2*time.Second, 10*time.Second, 30*time.Second))
				pick(w, w.revise, w.takeDown, w.relapse, w.mend, w.mend, func() {}, func() {
					w.noteMidway(restartedMidway)
					stop()
					stop = d.start(w)
				})()
			}
			// The clusters that a bad revision has broken stay so until the fix reaches them.
			// Where a failure is tolerated, the fix has a dead cluster to pass too.
			w.mend()
			if w.tolerated(1) > 0 {
				w.clusters[waveSizes[0]].TakeDown()
			}
			w.release(good)
			w.awaitDone(len(w.clusters) - 1)
			w.mend()
			w.awaitDone(len(w.clusters))
		})
	})
}

func (w *world) awaitDone(clusters int) {
	for deadline := time.Now().Add(time.Hour); w.countDone() < clusters; w.pass(10 * time.Second) {
		require.True(w.t, time.Now().Before(deadline), "the fix has reached %d clusters", w.countDone())
	}
}
