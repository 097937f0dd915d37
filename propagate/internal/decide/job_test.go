package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

func TestJobThatHasGone(t *testing.T) {
	desired := desire(t, ttlJob)
	job, pending := written(desired)
	seen := func(condition string) decide.History {
		past := pending
		past.Entry, _ = decide.NoteOutcome(past.Entry, ended(job, condition))
		return past
	}
	elsewhere, unidentified, released := seen("Complete"), seen("Complete"), pending
	elsewhere.ClusterID, unidentified.ClusterID, released.Entry.State = "another", "", nil

	for name, c := range map[string]struct {
		live   *unstructured.Unstructured
		past   decide.History
		op     decide.Op
		reason outcome.Reason
	}{
		"never sent":               {nil, decide.History{}, decide.Create, ""},
		"unreadable record":        {nil, decide.History{Unread: true}, decide.Refuse, outcome.RequestFailed},
		"not seen to end":          {nil, pending, decide.Skip, outcome.Vanished},
		"seen to succeed":          {nil, seen("Complete"), decide.Skip, outcome.Expired},
		"seen to fail":             {nil, seen("Failed"), decide.Skip, outcome.JobFailed},
		"ran in another cluster":   {nil, elsewhere, decide.Create, ""},
		"cluster cannot be told":   {nil, unidentified, decide.Skip, outcome.Expired},
		"first release's entry":    {nil, released, decide.Skip, outcome.Expired},
		"going after a success":    {deleting(ended(job, "Complete")), pending, decide.Skip, outcome.Expired},
		"going after a failure":    {deleting(ended(job, "Failed")), released, decide.Skip, outcome.JobFailed},
		"deleted while it ran":     {deleting(job), pending, decide.Skip, outcome.Vanished},
		"going, and not on record": {deleting(job), decide.History{}, decide.Skip, outcome.Terminating},
	} {
		decision := policy.Place(desired, c.live, c.past)
		assert.Equal(t, c.op, decision.Op, name)
		assert.Equal(t, c.reason, decision.Reason, name)
		assert.False(t, decision.Repair, name)
	}
	assert.Equal(t, decide.Create, policy.Place(desire(t, changed(ttlJob)), nil, seen("Failed")).Op)
}

func TestTTLIsExtendedUntilTheOutcomeIsOnRecord(t *testing.T) {
	desired := desire(t, ttlJob)
	plain, _ := written(desired)
	extended, pending := written(desired.UntilOutcomeIsKnown(true, nil, decide.History{}.Entry))
	recorded := pending
	recorded.Entry, _ = decide.NoteOutcome(pending.Entry, ended(extended, "Failed"))

	for name, c := range map[string]struct {
		awaited bool
		live    *unstructured.Unstructured
		past    decide.History
		want    int64
	}{
		"nobody waits":           {false, nil, decide.History{}, 0},
		"to be created":          {true, nil, decide.History{}, 86400},
		"running":                {true, plain, pending, 86400},
		"ended with its own TTL": {true, ended(plain, "Complete"), pending, 0},
		"awaited by another":     {false, extended, pending, 86400},
		"ended, not on record":   {true, ended(extended, "Failed"), pending, 86400},
		"ended, on record":       {true, ended(extended, "Failed"), recorded, 0},
	} {
		sent := desired.UntilOutcomeIsKnown(c.awaited, c.live, c.past.Entry)
		assert.Equal(t, c.want, tree.Get(sent.Object.Object, "spec", "ttlSecondsAfterFinished"), name)
	}
}
