package engine

import (
	"context"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// awaitJobRecord lets a Job with a TTL wait for a slow Tracker, since only its record shows that it has run.
func (p *pass) awaitJobRecord(ctx context.Context, t *task) {
	if !p.history(t).Unread {
		return
	}
	if desired, err := p.desired(ctx, t, nil); err == nil && decide.Expires(desired.Object) {
		p.records.AwaitLoaded()
	}
}

// recordJob puts a Job with a TTL on record at once, since it may be gone before
// the call ends. Once its outcome is on record, the Job gets its own TTL back.
// Any other result is returned as it is.
func (p *pass) recordJob(ctx context.Context, t *task, result outcome.Outcome) outcome.Outcome {
	if result.Entry == nil || result.Object == nil || result.Fault != nil || !decide.Expires(result.Object) {
		return result
	}
	saved := p.records.Save(ctx, t.record, p.member.Name, *result.Entry)
	if !saved || !decide.Overdue(result.Object) {
		return result
	}
	restored := p.converge(ctx, step{task: t, History: decide.History{Entry: *result.Entry, Recorded: true}, repairOnly: true})
	switch {
	case restored.Fault != nil:
		return result.WithFault(restored.Fault)
	case restored.Entry != nil:
		result.Entry, result.Object = restored.Entry, restored.Object
	}
	return result
}

// recordJobOutcome records how a Job with a TTL ended, if result's object shows that it just has.
func (p *pass) recordJobOutcome(ctx context.Context, t *task, result outcome.Outcome) outcome.Outcome {
	entry := p.history(t).Entry
	if result.Entry != nil {
		entry = *result.Entry
	}
	entry, changed := decide.NoteOutcome(entry, result.Object)
	if !changed {
		return result
	}
	result.Entry = &entry
	return p.recordJob(ctx, t, result)
}
