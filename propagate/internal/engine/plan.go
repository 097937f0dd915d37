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

// plan says what converging a copy would do. A failure that the plan's own earlier
// writes would have prevented is replaced by the offline answer.
func (p *pass) plan(ctx context.Context, s step) outcome.Outcome {
	result := p.converge(ctx, s)
	if p.changes.wouldPrevent(s.GroupKind(), result.Fault) {
		s.mode = Offline
		if result.Fault.Is(outcome.KindNotServed) {
			result = p.planAbsent(ctx, s)
		} else {
			result = p.converge(ctx, s)
		}
		result.Unverified = result.Fault == nil
	}
	p.changes.note(s.Ref, result)
	return result
}

// planAbsent plans for an object that cannot be read, and is known not to exist.
func (p *pass) planAbsent(ctx context.Context, s step) outcome.Outcome {
	c, undecided := p.decideOn(ctx, s, reading{})
	if c == nil {
		return undecided
	}
	return p.carryOut(ctx, c)
}

// inspect says what converging a copy would do, without writing and, if there is a
// cache, mostly without a request.
func (p *pass) inspect(ctx context.Context, t *task) outcome.Outcome {
	s := p.newStep(ctx, t)
	s.mode, s.purpose = Offline, decide.ToInspect
	return p.converge(ctx, s)
}

// changeLog is what a pass has written or, in a plan, would write.
type changeLog struct {
	mu      sync.Mutex
	objects map[federate.Ref]bool
	// schemas has the time at which each kind's CRD was written.
	schemas map[schema.GroupKind]time.Time
}

func (l *changeLog) note(ref federate.Ref, result outcome.Outcome) {
	if !result.Writes() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.objects == nil {
		l.objects, l.schemas = map[federate.Ref]bool{}, map[schema.GroupKind]time.Time{}
	}
	l.objects[ref] = true
	// A planned update that leaves the spec alone changes no schema.
	if ref.GroupKind() == kinds.CRD && (result.Before == nil || !tree.Equal(result.Before.Object["spec"], result.Object.Object["spec"])) {
		l.schemas[decide.DefinedKind(result.Object)] = time.Now()
	}
}

// schemaWritten returns when a kind's CRD was written, or zero.
func (l *changeLog) schemaWritten(gk schema.GroupKind) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.schemas[gk]
}

// wouldPrevent reports whether a fault would be gone once the planned writes had happened.
func (l *changeLog) wouldPrevent(gk schema.GroupKind, fault *outcome.Fault) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if fault.Is(outcome.MissingDependency) {
		return l.objects[fault.Missing]
	}
	_, newSchema := l.schemas[gk]
	return newSchema && fault.Is(outcome.KindNotServed, outcome.UnknownField, outcome.Invalid)
}
