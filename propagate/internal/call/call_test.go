package call_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestADriverReportsEachCopyOfADeadClusterWithoutVisitingIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := []federate.Cluster{{Name: "eu"}}
		revision := plan.NewRevision(fixture.Resources(t, fixture.ConfigMaps(2, "a")), decide.Rollout{}, decide.Policy{})
		planner, err := plan.New(plan.Situation{Revision: revision, Members: members, Scope: members}, plan.Options{})
		require.NoError(t, err)
		planner.Start(nil, nil, time.Now())
		planner.SetOutage("eu", assert.AnError, time.Now())

		var reasons []outcome.Reason
		driver := call.Driver{Planner: planner, OnResult: func(result work.Result) { reasons = append(reasons, result.Reason) }}
		driver.Visit = func(string) *engine.Visit {
			t.Error("it is visited")
			return nil
		}
		driver.Run(t.Context())
		assert.Equal(t, []outcome.Reason{outcome.Unreachable, outcome.Unreachable}, reasons)
	})
}
