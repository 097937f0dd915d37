// Package revisions_test releases good and bad revisions through a gate, among drift, outages and restarts.
// A seed fixes a run's steps, but not the order in which goroutines run:
//
//	go test ./test/simulation/revisions -simulation.seed 17 -count 20
package revisions_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/fedsync/fedsync/test/fixture"
)

var runs = fixture.NewRuns(8)

const stepsPerRun = 16

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRevisions(t *testing.T) {
	runs.Take(t, run, restoredWhileWaiting, restoredOutsideWindow, rolledBack, overtook)
}

// run lets one release overtake another only with an even seed.
func run(t *testing.T, seed uint64, reached map[string]int) (passed bool) {
	return t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, seed, reached)
			defer func() { w.stop() }()
			w.finish()
			release := func() {
				if seed%2 == 1 {
					w.finish()
				}
				w.release()
			}
			for range stepsPerRun {
				pick(w, release, release, w.approve, w.toggleWindow, w.drift, w.lose, w.rebuild, w.takeDown, w.mend, w.restart)()
				w.pass(pick(w, 5*time.Second, 20*time.Second))
				if pick(w, true, false) {
					w.checkAtRest()
				}
			}
			w.finish()
		})
	})
}
