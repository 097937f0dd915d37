package engine

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// preview says what converging a copy would do. A failure that the plan's own earlier
// writes would have prevented is replaced by the offline answer.
func (a *applier) preview(ctx context.Context, try attempt) outcome.Outcome {
	result := a.converge(ctx, try)
	if a.Changes.wouldPrevent(try.GroupKind(), result.Fault) {
		try.mode = Offline
		if result.Fault.Is(outcome.KindNotServed) {
			result = a.previewAbsent(ctx, try)
		} else {
			result = a.converge(ctx, try)
		}
		result.Unverified = result.Fault == nil
	}
	a.Changes.note(try.Ref, result)
	return result
}

// previewAbsent plans for an object that cannot be read, and is known not to exist.
func (a *applier) previewAbsent(ctx context.Context, try attempt) outcome.Outcome {
	c, undecided := a.decideOn(ctx, try, reading{})
	if c == nil {
		return undecided
	}
	return a.carryOut(ctx, c)
}

// inspect says what converging a copy would do, without writing and, if there is a
// cache, mostly without a request.
func (a *applier) inspect(ctx context.Context, t *task) outcome.Outcome {
	try := a.newAttempt(ctx, t)
	try.mode = Offline
	try.purpose = decide.ToInspect
	return a.converge(ctx, try)
}

// Changes is what a visit has written or, in a plan, would write.
type Changes struct {
	mu      sync.Mutex
	objects map[federate.Ref]bool
	// schemas has the time at which each kind's CRD was written.
	schemas map[schema.GroupKind]time.Time
}

func (l *Changes) note(ref federate.Ref, result outcome.Outcome) {
	if !result.Writes() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.objects == nil {
		l.objects = map[federate.Ref]bool{}
		l.schemas = map[schema.GroupKind]time.Time{}
	}
	l.objects[ref] = true
	if ref.GroupKind() != kinds.CRD {
		return
	}
	// A planned update that leaves the spec alone changes no schema.
	if result.Before == nil || !tree.Equal(result.Before.Object["spec"], result.Object.Object["spec"]) {
		l.schemas[decide.DefinedKind(result.Object)] = time.Now()
	}
}

// schemaWritten returns when a kind's CRD was written, or zero.
func (l *Changes) schemaWritten(gk schema.GroupKind) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.schemas[gk]
}

// wouldPrevent reports whether a fault would be gone once the planned writes had happened.
func (l *Changes) wouldPrevent(gk schema.GroupKind, fault *outcome.Fault) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if fault.Is(outcome.MissingDependency) {
		return l.objects[fault.Missing]
	}
	_, newSchema := l.schemas[gk]
	return newSchema && fault.Is(outcome.KindNotServed, outcome.UnknownField, outcome.Invalid)
}
