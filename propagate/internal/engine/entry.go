package engine

import (
	"context"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// recordAhead puts a copy on record before it is written, so that pruning finds it
// even if this process is killed. Only a set is pruned by its records, and only
// if the driver has no state of its own. One write covers all clusters in the scope.
func (p *pass) recordAhead(ctx context.Context, t *task) {
	if p.opts.Set == "" || p.opts.Known != nil || !t.record.Lacks(p.member.Name) {
		return
	}
	t.announcement.Do(func() {
		entries := map[string]version.Entry{}
		for name, other := range p.scope {
			if t.record.Lacks(name) && t.resource.Target(other.member.Cluster).Decision == federate.Place {
				entries[name] = *p.rules.UncertainEntry(t.object.Resource, version.Entry{})
			}
		}
		p.records.Announce(ctx, t.record, entries)
	})
}

// withRecordEntry adds the entry of a result whose object is as desired.
func (p *pass) withRecordEntry(ctx context.Context, c *change, result outcome.Outcome) outcome.Outcome {
	if c.mode != Write {
		result.Before = c.live
		return result
	}
	past := c.History
	if decide.Expires(result.Object) {
		// Without the identity, the Job counts as having run in any cluster of this name.
		past.ClusterID, _ = p.client.Identity(ctx)
	}
	entry := p.rules.Entry(c.desired, result.Object, past)
	entry.Resource = c.Resource
	result.Entry = &entry
	return result
}

// notWritten returns the outcome of a decision not to write, with what the record has to learn.
func (p *pass) notWritten(ctx context.Context, c *change) outcome.Outcome {
	result := p.rules.NotWritten(c.decision, c.live, c.Entry)
	isOurs := c.decision.Op == decide.Keep && c.decision.Reason != outcome.Shared
	if isOurs && (!c.decision.OnRecord || c.Entry.Resource != c.Resource) {
		return p.withRecordEntry(ctx, c, result)
	}
	if c.mode == Write && c.live != nil && !result.Forget {
		if entry, changed := decide.NoteOutcome(c.Entry, c.live); changed {
			result.Entry = &entry
		}
	}
	return result
}

// failedWrite returns the outcome of a write that failed, and may have landed all the same.
func (p *pass) failedWrite(c *change, fault *outcome.Fault) outcome.Outcome {
	result := outcome.Fail(fault)
	result.Object = c.live
	if p.rules.NeedsUncertainEntry(fault, c.Entry) {
		result.Entry = p.rules.UncertainEntry(c.Resource, c.Entry)
	}
	return result
}
