package engine

import (
	"context"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// awaitJobRecord lets a Job with a TTL wait for a slow Tracker, since only its record shows that it has run.
func (a *applier) awaitJobRecord(ctx context.Context, t *task) {
	if !a.history(t).Unread {
		return
	}
	if desired, err := a.desired(ctx, t, nil); err == nil && decide.Expires(desired.Object) {
		a.Ledger.AwaitHistory()
	}
}

// recordJob puts a Job with a TTL on record at once, since it may be gone before
// the step ends. Once its outcome is on record, the Job gets its own TTL back.
// Any other result is returned as it is.
func (a *applier) recordJob(ctx context.Context, t *task, result outcome.Outcome) outcome.Outcome {
	if result.Entry == nil || result.Object == nil || result.Fault != nil || !decide.Expires(result.Object) {
		return result
	}
	saved := a.Ledger.Save(ctx, t.Ref, *result.Entry)
	if !saved || !decide.Overdue(result.Object) {
		return result
	}
	restored := a.converge(ctx, attempt{task: t, History: decide.History{Entry: *result.Entry, Recorded: true}, repairOnly: true})
	result.Edit = result.Edit.Then(restored.Edit)
	switch {
	case restored.Fault != nil:
		return result.WithFault(restored.Fault)
	case restored.Entry != nil:
		result.Entry = restored.Entry
		result.Object = restored.Object
	}
	return result
}

// recordJobOutcome records how a Job with a TTL ended, if result's object shows that it just has.
func (a *applier) recordJobOutcome(ctx context.Context, t *task, result outcome.Outcome) outcome.Outcome {
	entry := a.history(t).Entry
	if result.Entry != nil {
		entry = *result.Entry
	}
	entry, changed := decide.NoteOutcome(entry, result.Object)
	if !changed {
		return result
	}
	result.Entry = &entry
	return a.recordJob(ctx, t, result)
}

// historyOfAbsentJob finds out whether a Job has run in this very cluster, which may have had another name then.
func (a *applier) historyOfAbsentJob(ctx context.Context, try attempt) (decide.History, *outcome.Fault) {
	past := try.History
	id, fault := a.client.Identity(ctx)
	past.ClusterID = id
	if fault != nil || id == "" || past.Unread || decide.RanIn(past.Entry, id) {
		return past, fault
	}
	// An entry without an identity is from the first release, and counts for its name.
	if past.Entry.DesiredHash != "" && !decide.NeedsClusterID(past.Entry) {
		return past, nil
	}
	entry, isFound, err := a.Ledger.FindRun(ctx, try.Ref, id)
	if err != nil {
		return past, outcome.Faultf(outcome.RequestFailed, "is not created, since its record cannot be read and it may have run already: %w", err)
	}
	if !isFound {
		return past, nil
	}
	// An entry that is there already may be all that another renamed cluster has.
	if !past.Recorded && try.mode == Write {
		a.Ledger.Note(try.Ref, outcome.Outcome{Entry: &entry})
	}
	past.Entry = entry
	past.Recorded = true
	return past, nil
}
