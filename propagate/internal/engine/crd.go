package engine

import (
	"context"
	"time"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

const (
	// schemaLag bounds the retries of a custom resource after its CRD was written.
	schemaLag = 5 * time.Second
	// establishWithin is generous, since a busy server establishes large CRDs one
	// by one. A dead server still ends the wait with its first unanswered request.
	establishWithin = time.Minute
)

// awaitEstablished waits until a CRD's kind is served.
func (a *applier) awaitEstablished(ctx context.Context, t *task, result outcome.Outcome) outcome.Outcome {
	if isFromStockFake(result.Object) {
		return result
	}
	seen := reading{live: result.Object}
	first := true
	ended := poll(ctx, time.Now().Add(establishWithin), func() bool {
		if !first {
			seen = a.readLive(ctx, t.Address)
		}
		first = false
		if seen.live != nil {
			seen.fault = decide.FaultOfNames(seen.live)
		}
		isEstablished := seen.live != nil && decide.IsEstablished(seen.live)
		return seen.fault != nil || isEstablished
	})
	switch {
	case !ended && ctx.Err() != nil:
		return result.WithFault(member.Cancelled(ctx))
	case !ended:
		return result.WithFault(outcome.Faultf(outcome.NotEstablished, "was not established within %s", establishWithin))
	case seen.fault != nil:
		return result.WithFault(seen.fault)
	}
	result.Object = seen.live
	a.Changes.note(t.Ref, result)
	return result
}

func lacksSchema(result outcome.Outcome) bool {
	return result.Fault.Is(outcome.UnknownField, outcome.KindNotServed)
}

// retryForNewSchema gives a server a moment to serve the schema of a CRD that this visit has written.
func (a *applier) retryForNewSchema(ctx context.Context, try attempt, result outcome.Outcome) outcome.Outcome {
	deadline := a.Changes.schemaWritten(try.GroupKind()).Add(schemaLag)
	if time.Now().Before(deadline) {
		poll(ctx, deadline, func() bool {
			result = a.convergeIfAllowed(ctx, try)
			return !lacksSchema(result)
		})
	}
	return result
}
