// Package parity_test gives Sync and a Fleet the same seeded scenarios, each in clusters of its own.
// They have to end alike, and where their plans have said.
package parity_test

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fedsync/fedsync/test/fixture"
)

var runs = fixture.NewRuns(15)

const changesPerRun = 10

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestParity(t *testing.T) {
	runs.Take(t, run,
		"Created", "Updated", "Deleted", "Released", "WaveWaiting", "RemovalWaiting", "RemovalLimit", "Unreachable", "Forbidden", "NotOwned", "Suspended",
	)
}

func run(t *testing.T, seed uint64, reached map[string]int) (passed bool) {
	return t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := newScenario(t, seed)
			calls := newCalls(s)
			loop := newLoop(s)
			defer func() { loop.stop() }()
			for range changesPerRun {
				resources := s.resources()
				before := calls.contents()
				planned := calls.plan(resources)
				require.Equal(t, planned, loop.plan(resources), "the plans")

				waiting := calls.converge(resources)
				require.Equal(t, waiting, loop.converge(resources), "what is not done")
				after := calls.contents()
				require.Equal(t, after, loop.contents(), "the clusters")
				s.requirePredicted(planned, waiting, before, after)
				for _, word := range slices.Concat(slices.Collect(maps.Values(planned.words)), slices.Collect(maps.Values(waiting))) {
					reached[word]++
				}

				// A running Fleet would act on news of its members before it could be asked for a plan.
				if pick(s, true, false) {
					s.edit()
				} else {
					loop.stop()
					s.upset(calls.clusters, loop.clusters)
					loop.start()
				}
			}
		})
	})
}

// requirePredicted passes over what waits, since a plan shows where a rollout ends.
func (s *scenario) requirePredicted(planned prediction, waiting, before, after map[place]string) {
	t := s.T
	want := maps.Clone(before)
	for at, word := range planned.words {
		isChange := word == "Created" || word == "Updated" || word == "Deleted" || word == "Released"
		isDamaged := before[at] == "" || strings.HasPrefix(before[at], "drifted")
		// Another object's suspension holds up its pruning, but not its repair.
		awaitsPruning := waiting[at] == "Suspended" && s.objects[path.Base(string(at))] == nil
		isWaiting := awaitsPruning || slices.Contains([]string{"WaveWaiting", "RemovalWaiting", "RemovalLimit"}, waiting[at])
		switch {
		case isWaiting && isDamaged && after[at] != "":
			// It may be restored to an earlier revision, but must not get this one.
			require.NotEqual(t, planned.contents[at], after[at], "%v waits", at)
			want[at] = after[at]
		case waiting[at] == "WaveWaiting", waiting[at] == "RemovalWaiting":
		case !isChange:
			require.Equal(t, word, waiting[at], "the plan's reason for %v", at)
		case word == "Deleted":
			delete(want, at)
		default:
			want[at] = planned.contents[at]
		}
	}
	require.Equal(t, want, after, "the plan's changes")
}
