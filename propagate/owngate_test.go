package propagate_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestAGateIsAskedAboutEachWaveAndThenItsClusters(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(webAt("1"))
		var asked []string
		opens := time.Now().Add(40 * time.Second)
		opts := propagate.SyncOptions{Waves: firstIsA, Wait: time.Minute}
		opts.Gate = func(_ context.Context, request propagate.GateRequest) (propagate.GateAnswer, error) {
			asked = append(asked, fmt.Sprint(request.Wave, request.Cluster.Name))
			return propagate.GateAnswer{Go: request.Wave == 1 || !time.Now().Before(opens), Until: opens}, nil
		}
		assert.Equal(s, "a=Updated b=Updated", s.sync(webAt("2"), opts))
		assert.Equal(s, []string{"1", "1a", "2", "2", "2b"}, asked)
		assert.Equal(s, []string{"0s a update web", "40s b update web"}, s.takeLog())

		asked = nil
		s.remove("b", webRef)
		assert.Equal(s, "a=Unchanged b=Created", s.sync(webAt("2"), opts))
		assert.Empty(s, asked, "a repair has asked")
	})
}

func TestAGateThatDoesNotSayGoHoldsTheCall(t *testing.T) {
	for why, gate := range map[string]propagate.Gate{
		"nobody has approved it": func(context.Context, propagate.GateRequest) (propagate.GateAnswer, error) {
			return propagate.GateAnswer{Why: "nobody has approved it"}, nil
		},
		"no metrics": func(context.Context, propagate.GateRequest) (propagate.GateAnswer, error) {
			return propagate.GateAnswer{Go: true}, errors.New("no metrics")
		},
		"panic: oops": func(context.Context, propagate.GateRequest) (propagate.GateAnswer, error) { panic("oops") },
		"it has not answered within 15s": func(ctx context.Context, _ propagate.GateRequest) (propagate.GateAnswer, error) {
			<-ctx.Done()
			return propagate.GateAnswer{}, ctx.Err()
		},
	} {
		t.Run(why, func(t *testing.T) {
			onStage(t, "a", func(s *stage) {
				opts := propagate.SyncOptions{Wait: time.Minute, Rollback: true}
				opts.Gate = gate
				assert.Equal(s, "a=WaveWaiting", s.sync(webAt("1"), opts))
				assert.Equal(s, "the gate holds wave 1: "+why, s.report.Results[0].Message)
				assert.Equal(s, "the gate holds wave 1: "+why, s.report.Rollouts[0].WaitsFor)
			})
		})
	}
}

func TestAGateCanFailARevision(t *testing.T) {
	inBothRollbacks(t, "ab", func(s *stage) {
		s.install(webAt("1"))
		opts := withRollback
		opts.Gate = func(_ context.Context, request propagate.GateRequest) (propagate.GateAnswer, error) {
			return propagate.GateAnswer{Go: true, Fail: request.Wave == 2, Why: "too many errors"}, nil
		}
		s.takeLog()
		_, err := s.Sync(s.Context(), fixture.Resources(s, webAt("2")), opts)
		assert.ErrorContains(s, err, "the gate has failed it before wave 2: too many errors")
		assert.Equal(s, []string{"0s a update web", "10s a update web"}, s.takeLog())
	})
}

func TestOneClustersWindowTakesNoTurnFromTheOthers(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(webAt("1"))
		opts := propagate.SyncOptions{Wait: time.Minute, Pacing: federate.Pacing{MaxInFlight: one}}
		opts.Gate = func(_ context.Context, request propagate.GateRequest) (propagate.GateAnswer, error) {
			return propagate.GateAnswer{Go: request.Cluster.Name != "a", Until: time.Now().Add(time.Hour)}, nil
		}
		assert.Equal(s, "a=WaveWaiting b=Updated c=Updated", s.sync(webAt("2"), opts))
		assert.Equal(s, []string{"0s b update web", "10s c update web"}, s.takeLog())
	})
}

func TestOnlyTheSameSecretKeepsADigest(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		opts := propagate.SyncOptions{Gate: func(context.Context, propagate.GateRequest) (propagate.GateAnswer, error) {
			return propagate.GateAnswer{}, nil
		}}
		digestOf := func(manifest string) string {
			s.sync(manifest, opts)
			return s.report.Digest
		}
		first := digestOf(password("one") + webAt("1"))
		assert.Equal(s, first, digestOf(webAt("1")+password("one")))
		assert.NotEqual(s, first, digestOf(password("two")+webAt("1")))
		s.restart(propagate.Options{})
		assert.NotEqual(s, first, digestOf(password("one")+webAt("1")), "a digest that can be computed lets the value be guessed")
	})
}
