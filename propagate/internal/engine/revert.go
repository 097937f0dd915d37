package engine

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// noteUndo keeps what it takes to revert a write.
func (a *applier) noteUndo(c *change, result outcome.Outcome) {
	mayHaveLanded := result.Fault.Is(outcome.Timeout, outcome.Unreachable, outcome.RequestFailed)
	isWrite := result.Writes() || mayHaveLanded
	if !c.WantsUndo || c.mode != Write || !isWrite {
		return
	}
	undo := work.Undo{Undo: decide.Undo{Before: c.live}, Past: c.History, IsNew: c.live == nil && c.Entry.DesiredHash == ""}
	switch earlier := c.seen.Undo; {
	case earlier != nil:
		undo = *earlier
	case c.decision.Repair:
		// It brought no new revision, and undoing it would bring the drift back.
		return
	}
	undo.Desired = c.desired
	if result.Writes() {
		undo.After = result.Object
		undo.History = decide.History{Entry: *result.Entry, Recorded: true}
	}
	if result.Reason == outcome.Recreated {
		undo.Before = nil
	}
	c.seen.Undo = &undo
}

// revert gives a copy its previous content. Its observation stays empty if the write had never landed.
func (a *applier) revert(ctx context.Context, t *task) {
	for tries := 1; ; tries++ {
		live, fault := a.client.Get(ctx, t.Address)
		if live != nil && t.Undo.After == nil && decide.ChangesNothing(t.Undo.Before, live) {
			return
		}
		before := live
		if fault == nil {
			live, fault = a.restore(ctx, t, live)
		}
		switch {
		case fault == nil:
			a.recordReverted(t, live)
			t.seen.Outcome = outcome.Outcome{Action: outcome.Updated, Reason: outcome.RolledBack, Object: live, Edit: a.editOf(before, live)}
			return
		case !fault.Is(outcome.Conflict) || tries >= maxAttempts:
			t.seen.Outcome = outcome.Fail(fault)
			return
		}
	}
}

// restore takes an update back, unless someone has changed the copy since.
func (a *applier) restore(ctx context.Context, t *task, live *unstructured.Unstructured) (*unstructured.Unstructured, *outcome.Fault) {
	update := t.Undo.Undo
	update.After = cmp.Or(update.After, live)
	reverted, whyNot := a.rules.Reverted(update, live)
	if whyNot != "" {
		return nil, outcome.Faultf(outcome.NotRolledBack, "%s", whyNot)
	}
	restored, fault := a.client.Update(ctx, t.Address, reverted, false)
	if fault != nil {
		return nil, fault
	}
	// The content is back in any case. This second write only loses to a busy controller.
	for range maxAttempts {
		owned := decide.WithOwnersReverted(update, live, restored)
		if owned == nil {
			break
		}
		if _, fault := a.client.Update(ctx, t.Address, owned, false); !fault.Is(outcome.Conflict) {
			break
		}
		latest, _ := a.client.Get(ctx, t.Address)
		if latest == nil || latest.GetGeneration() != restored.GetGeneration() || latest.GetGeneration() == 0 {
			break
		}
		restored = latest
	}
	return restored, nil
}

// recordReverted gives a copy back the entry that it had.
func (a *applier) recordReverted(t *task, restored *unstructured.Unstructured) {
	past := t.Undo.Past
	var result outcome.Outcome
	switch {
	case past.Recorded:
		// A resourceVersion would vouch for content that may have had drift.
		if strings.HasPrefix(past.Entry.Version, "gen:") {
			past.Entry.Version = digest.Version(restored)
		}
		result.Entry = &past.Entry
	case a.rules.IsOurs(t.Ref, restored):
		result.Entry = a.rules.UncertainEntry(t.Resource, past.Entry)
	default:
		result.Forget = true
	}
	a.Ledger.Note(t.Ref, result)
}
