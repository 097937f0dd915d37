package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// withRecordEntry adds the entry of a result whose object is as desired.
func (a *applier) withRecordEntry(ctx context.Context, c *change, result outcome.Outcome) outcome.Outcome {
	if c.mode != Write {
		result.Before = c.live
		return result
	}
	past := c.History
	if decide.Expires(result.Object) {
		// Without the identity, the Job counts as having run in any cluster of this name.
		past.ClusterID, _ = a.client.Identity(ctx)
	}
	entry := a.rules.Entry(c.desired, result.Object, past)
	entry.Resource = c.Resource
	result.Entry = &entry
	return result
}

// notWritten returns the outcome of a decision not to write, with what the record has to learn.
func (a *applier) notWritten(ctx context.Context, c *change) outcome.Outcome {
	result := a.rules.NotWritten(c.decision, c.live, c.Entry)
	isOurs := c.decision.Op == decide.Keep && c.decision.Reason != outcome.Shared
	isOnRecord := c.decision.OnRecord && c.Entry.Resource == c.Resource
	if isOurs && !isOnRecord {
		return a.withRecordEntry(ctx, c, result)
	}
	if c.mode == Write && c.live != nil && !result.Forget {
		if entry, changed := decide.NoteOutcome(c.Entry, c.live); changed {
			result.Entry = &entry
		}
	}
	return result
}

// failedWrite returns the outcome of a write that failed, and may have landed all the same.
func (a *applier) failedWrite(c *change, fault *outcome.Fault) outcome.Outcome {
	result := outcome.Fail(fault)
	result.Object = c.live
	if a.rules.NeedsUncertainEntry(fault, c.Entry) {
		result.Entry = a.rules.UncertainEntry(c.Resource, c.Entry)
	}
	return result
}

// editOf returns nil unless the caller wants to know what was written.
func (a *applier) editOf(before, after *unstructured.Unstructured) *outcome.Edit {
	if !a.Options.Diffs || a.Options.Mode != Write {
		return nil
	}
	return &outcome.Edit{Before: before, After: after}
}
