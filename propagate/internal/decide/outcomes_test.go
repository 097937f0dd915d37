package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

var ourEntry, rivalEntry = version.Entry{Owner: "me"}, version.Entry{Owner: "rival"}

func TestNotWritten(t *testing.T) {
	for _, c := range []struct {
		decision decide.Decision
		action   outcome.Action
		forgets  bool
	}{
		{decide.Decision{Op: decide.Keep}, outcome.Unchanged, false},
		{decide.Decision{Op: decide.Keep, Reason: outcome.Shared}, outcome.Unchanged, true},
		{decide.Decision{Op: decide.Skip, Reason: outcome.Ignored}, outcome.Skipped, false},
		{decide.Decision{Op: decide.Refuse, Reason: outcome.NotOwned}, outcome.Failed, true},
	} {
		result := policy.NotWritten(c.decision, nil, ourEntry)
		assert.Equal(t, c.action, result.Action, c)
		assert.Equal(t, c.decision.Reason, result.Reason, c)
		assert.Equal(t, c.forgets, result.Forget, c)
		assert.False(t, policy.NotWritten(c.decision, nil, rivalEntry).Forget, "another owner's entry stays: %v", c)
	}
}

func TestNotRemoved(t *testing.T) {
	for _, c := range []struct {
		cause         decide.Cause
		entry         version.Entry
		decided, want outcome.Reason
		forgets       bool
	}{
		{decide.Deletion, ourEntry, outcome.Absent, outcome.Absent, true},
		{decide.Deletion, ourEntry, outcome.NotOwned, outcome.NotOwned, true},
		{decide.Deletion, rivalEntry, outcome.NotOwned, outcome.NotOwned, false},
		{decide.Deletion, ourEntry, outcome.Ignored, outcome.Ignored, true},
		{decide.Pruning, ourEntry, outcome.Ignored, outcome.Ignored, false},
		{decide.Pruning, ourEntry, outcome.Terminating, outcome.Terminating, false},
		{decide.Deselection, ourEntry, outcome.Absent, outcome.NotSelected, true},
		{decide.Deselection, rivalEntry, outcome.NotOwned, outcome.NotSelected, false},
	} {
		result := policy.NotRemoved(&decide.Removal{Cause: c.cause, History: decide.History{Entry: c.entry}, Decision: decide.Decision{Reason: c.decided}})
		assert.Equal(t, outcome.Outcome{Action: outcome.Skipped, Reason: c.want, Forget: c.forgets}, result, c)
	}
	assert.Equal(t, failed(outcome.Timeout), policy.NotRemoved(&decide.Removal{ReadFault: fault(outcome.Timeout)}))
}

func TestWriteThatMayHaveLandedGoesOnRecord(t *testing.T) {
	for reason, want := range map[outcome.Reason]bool{
		outcome.Timeout: true, outcome.Unreachable: true, outcome.Cancelled: true, outcome.RequestFailed: true,
		outcome.Invalid: false, outcome.Forbidden: false, outcome.Throttled: false,
	} {
		assert.Equal(t, want, policy.NeedsUncertainEntry(fault(reason), version.Entry{}), reason)
		assert.False(t, policy.NeedsUncertainEntry(fault(reason), ourEntry), "it is on record already: %s", reason)
	}
	previous := version.Entry{Set: "s", DesiredHash: "h", State: map[string]string{"a": "b"}}
	assert.Equal(t, &version.Entry{Owner: "me", Set: "s", State: previous.State}, policy.UncertainEntry(previous.Resource, previous))
}
