package propagate_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
)

// In these tests a is healthy after ten seconds, and b after twenty.
const meanwhile = startup * 3 / 2

var inTurns = propagate.SyncOptions{Wait: time.Minute, Pacing: federate.Pacing{MaxInFlight: one}}

func TestARelapseWithoutASoakStopsWhatComesNext(t *testing.T) {
	for name, c := range map[string]struct {
		opts propagate.SyncOptions
		want string
	}{
		"the next wave": {propagate.SyncOptions{Waves: wavesOf("ab"), Wait: time.Minute}, "a=Unhealthy b=Updated c=WaveWaiting"},
		"the next turn": {inTurns, "a=Unhealthy b=Updated c=WaveWaiting"},
		"a rollback":    {propagate.SyncOptions{Waves: wavesOf("ab"), Wait: time.Minute, Rollback: true}, "a=RolledBack b=RolledBack c=WaveWaiting"},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "abc", func(s *stage) {
				s.install(webAt("1"))
				time.AfterFunc(meanwhile, func() { assert.NoError(s, s.clusters["a"].MarkFailed(webRef, "it leaks")) })
				assert.Equal(s, c.want, s.sync(webAt("2"), c.opts))
				assert.ErrorContains(s, s.report.Results[0].Err, "did not stay healthy")
				assert.Equal(s, "1", s.version("c", webRef))
			})
		})
	}
}

func TestARelapseCountsWhileTheGateHoldsAWave(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(webAt("1"))
		approvedAt := time.Now().Add(45 * time.Second)
		gate := func(_ context.Context, r propagate.GateRequest) (propagate.GateAnswer, error) {
			return propagate.GateAnswer{Go: r.Wave == 1 || time.Now().After(approvedAt)}, nil
		}
		time.AfterFunc(30*time.Second, func() { assert.NoError(s, s.clusters["a"].MarkFailed(webRef, "it leaks")) })
		assert.Equal(s, "a=Unhealthy b=WaveWaiting", s.sync(webAt("2"), propagate.SyncOptions{Waves: firstIsA, Wait: time.Minute, Gate: gate}))
	})
}

func TestARolloutGoesOnOnceARelapseHasPassed(t *testing.T) {
	for name, mishap := range map[string]struct{ begin, end func(*stage) }{
		"a dip":     {func(s *stage) { s.scale("a", 1, 0) }, func(s *stage) { s.settle("a", webRef) }},
		"an outage": {func(s *stage) { s.clusters["a"].TakeDown() }, func(s *stage) { s.clusters["a"].Resume() }},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "abcd", func(s *stage) {
				s.install(webAt("1"))
				opts := inTurns
				opts.Waves = firstIsA
				opts.Pacing.Soak = 2 * time.Second
				opts.Rollback = true
				time.AfterFunc(meanwhile, func() { mishap.begin(s) })
				time.AfterFunc(5*startup, func() {
					assert.Equal(s, "1", s.version("c", webRef))
					mishap.end(s)
				})
				assert.Equal(s, "a=Updated b=Updated c=Updated d=Updated", s.sync(webAt("2"), opts))
			})
		})
	}
}

func TestARelapseThatLastsFailsTheCall(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(webAt("1"))
		time.AfterFunc(meanwhile, func() { s.scale("a", 1, 0) })
		assert.Equal(s, "a=Unhealthy b=Updated c=WaveWaiting", s.sync(webAt("2"), inTurns))
	})
}

func TestAToleratedOutageOfAFinishedClusterHoldsNoTurn(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(webAt("1"))
		opts := inTurns
		opts.Pacing.MaxFailures = one
		started := time.Now()
		time.AfterFunc(meanwhile, s.clusters["a"].TakeDown)
		assert.Equal(s, "a=Unreachable b=Updated c=Updated", s.sync(webAt("2"), opts))
		assert.Less(s, time.Since(started), opts.Wait)
	})
}

func TestDriftInAFinishedClusterIsNoRelapse(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(webAt("1"))
		time.AfterFunc(meanwhile, func() {
			s.patch("a", webRef, `{"spec":{"revisionHistoryLimit":5}}`)
			s.settle("a", webRef)
		})
		assert.Equal(s, "a=Updated b=Updated c=Updated", s.sync(webAt("2"), inTurns))
	})
}

func TestACallThatIsCancelledDuringARelapseSaysSo(t *testing.T) {
	for name, mishap := range map[string]func(*stage){
		"between two looks": func(s *stage) { s.scale("a", 1, 0) },
		"during a look":     func(s *stage) { s.clusters["a"].Freeze() },
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "abc", func(s *stage) {
				s.install(webAt("1"))
				time.AfterFunc(meanwhile, func() { mishap(s) })
				ctx, cancel := context.WithTimeout(s.Context(), meanwhile+startup)
				defer cancel()
				opts := inTurns
				opts.Set = "shop"
				_, err := s.Sync(ctx, fixture.Resources(s, webAt("2")), opts)
				assert.ErrorIs(s, err, context.DeadlineExceeded)
				assert.Equal(s, "1", s.version("c", webRef))
			})
		})
	}
}
