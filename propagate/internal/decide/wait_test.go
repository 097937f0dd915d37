package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

func TestWhatRemovalsWaitFor(t *testing.T) {
	terminating := outcome.Outcome{Action: outcome.Deleted, Reason: outcome.Terminating}
	const waiting, suspended, wave = outcome.RemovalWaiting, outcome.Suspended, outcome.WaveWaiting
	for _, c := range []struct {
		result outcome.Outcome
		// The reasons with which pruning waits for a write, and later stages for a removal.
		pruning, despiteFailures, afterCustomResource, afterWorkload outcome.Reason
	}{
		{outcome.Outcome{Action: outcome.Updated}, "", "", "", ""},
		{outcome.Skip(outcome.Held, ""), "", "", "", ""},
		{outcome.Skip(outcome.Ignored, ""), "", "", "", ""},
		{failed(outcome.Invalid), waiting, "", waiting, waiting},
		{failed(outcome.Unhealthy), waiting, "", waiting, waiting},
		{terminating, waiting, "", waiting, ""},
		{outcome.Skip(suspended, ""), suspended, "", suspended, ""},
		{outcome.Skip(wave, ""), wave, wave, wave, ""},
	} {
		after := func(stage decide.RemovalStage, recorded bool) outcome.Reason {
			return decide.WaitForEarlier([]*decide.Removal{{Stage: stage, Result: c.result, History: decide.History{Recorded: recorded}}}).Reason
		}
		var ref federate.Ref
		assert.Equal(t, c.pruning, policy.PruningWaitsFor(ref, c.result).Reason, c)
		assert.Equal(t, c.despiteFailures, decide.Policy{PruneDespiteFailures: true}.PruningWaitsFor(ref, c.result).Reason, c)
		assert.Equal(t, c.afterCustomResource, after(decide.CustomResources, true), c)
		assert.Equal(t, c.afterWorkload, after(decide.Workloads, true), c)
		assert.Empty(t, after(decide.Referents, true), c)
		assert.Empty(t, after(decide.CustomResources, false), "nothing shows that it was there: %v", c)
	}
}

func TestTheMoreUrgentWaitWins(t *testing.T) {
	asked, broken := decide.Wait{Reason: outcome.Suspended, Message: "a"}, decide.Wait{Reason: outcome.RemovalWaiting, Message: "b"}
	assert.Equal(t, broken, asked.Or(broken))
	assert.Equal(t, broken, broken.Or(asked).Or(decide.Wait{}))
	assert.Zero(t, decide.Wait{}.Outcome(&decide.Removal{}))
}

func TestSuspendedRemovals(t *testing.T) {
	deletes := decide.Decision{Op: decide.Delete}
	for name, c := range map[string]struct {
		removal             decide.Removal
		waits, pruningWaits bool
	}{
		"not suspended": {decide.Removal{Decision: deletes}, false, false},
		"deselected":    {decide.Removal{Suspended: true, Decision: deletes}, true, true},
		"unread":        {decide.Removal{Suspended: true, ReadFault: fault(outcome.Timeout)}, true, true},
		"absent":        {decide.Removal{Suspended: true}, false, false},
		"to be deleted": {decide.Removal{Suspended: true, Decision: deletes, Cause: decide.Deletion}, true, false},
	} {
		c.removal.Result = decide.WaitForResume(&c.removal).Outcome(&c.removal)
		assert.Equal(t, c.waits, c.removal.Result.Reason == outcome.Suspended, name)
		assert.Equal(t, c.pruningWaits, policy.PruningWaitsForDeselected([]*decide.Removal{&c.removal}).Reason == outcome.Suspended, name)
	}
}

func TestWhatCountsTowardsTheLimit(t *testing.T) {
	deletes := decide.Decision{Op: decide.Delete}
	for name, c := range map[string]struct {
		removal decide.Removal
		counts  bool
	}{
		"to be deleted":     {decide.Removal{Decision: deletes}, true},
		"to be released":    {decide.Removal{Decision: decide.Decision{Op: decide.Release}}, true},
		"unread":            {decide.Removal{ReadFault: fault(outcome.Timeout)}, true},
		"waits for a write": {decide.Removal{Decision: deletes, Result: outcome.Skip(outcome.RemovalWaiting, "")}, true},
		"waits for a wave":  {decide.Removal{Decision: deletes, Result: outcome.Skip(outcome.WaveWaiting, "")}, true},
		"suspended":         {decide.Removal{Decision: deletes, Result: outcome.Skip(outcome.Suspended, "")}, false},
		"absent":            {decide.Removal{}, false},
	} {
		two := []*decide.Removal{&c.removal, &c.removal}
		assert.Equal(t, c.counts, decide.Policy{MaxRemovals: 1}.WaitForLimit(two).Reason == outcome.RemovalLimit, name)
		assert.Zero(t, decide.Policy{MaxRemovals: 2}.WaitForLimit(two), name)
	}
}
