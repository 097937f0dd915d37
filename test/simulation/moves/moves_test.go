// Package moves_test changes weights, totals, labels and members at random, with outages and restarts,
// and audits each write for a dip in capacity. A seed fixes a run's steps, but not the order in which goroutines run:
//
//	go test ./test/simulation/moves -simulation.seed 17 -count 20
package moves_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/fedsync/fedsync/test/fixture"
)

var runs = fixture.NewRuns(8)

const stepsPerRun = 12

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMoves(t *testing.T) { runs.Take(t, run, shrank, leftCluster, groupMoved, grewBesideOutage) }

func run(t *testing.T, seed uint64, reached map[string]int) (passed bool) {
	d := drivers[seed%uint64(len(drivers))]
	return t.Run(fmt.Sprint("seed ", seed, " ", d.name), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, seed, reached)
			stop := d.start(w)
			defer func() { stop() }()
			restart := func() {
				stop()
				stop = d.start(w)
			}
			w.awaitRest()
			for range stepsPerRun {
				pick(w, w.reweigh, w.reweigh, w.resize, w.relabel, w.relabel, w.join, w.leave, w.takeDown, w.mend, restart)()
				w.onChange()
				w.pass(pick(w, time.Second, 8*time.Second, 40*time.Second))
			}
			w.mend()
			w.awaitRest()
		})
	})
}
