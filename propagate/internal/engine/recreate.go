package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// recreateIfSafe replaces a copy whose update was refused for an immutable field.
func (a *applier) recreateIfSafe(ctx context.Context, c *change, immutable *outcome.Fault) outcome.Outcome {
	obstacle, fault := a.whyNotRecreate(ctx, c)
	switch {
	case fault != nil:
		return a.failedWrite(c, outcome.Faultf(fault.Reason, "needs a new object, and is not recreated: %w", fault.Err))
	case obstacle != "":
		explained := *immutable
		explained.Err = fmt.Errorf("not recreated, since %s; %s: %w", obstacle, decide.ManualRecreate(c.live), immutable.Err)
		return a.failedWrite(c, &explained)
	}
	return a.recreate(ctx, c)
}

// rerun replaces a Job that has ended, once the server has validated its successor.
func (a *applier) rerun(ctx context.Context, c *change) outcome.Outcome {
	if fault := a.checkNotEmptied(ctx, c); fault != nil {
		return a.failedWrite(c, fault)
	}
	if c.mode != Offline {
		if fault := a.tryCreate(ctx, c); fault != nil && !apierrors.IsAlreadyExists(fault.Err) {
			return a.failedWrite(c, fault)
		}
	}
	return a.recreate(ctx, c)
}

// whyNotRecreate adds to the pure rules what only the server can tell.
func (a *applier) whyNotRecreate(ctx context.Context, c *change) (string, *outcome.Fault) {
	if obstacle := decide.WhyNotRecreate(c.decision, c.desired, c.live); obstacle != "" {
		return obstacle, nil
	}
	if fault := a.checkUpdatesAreAdmitted(ctx, c); fault != nil {
		return "", fault
	}
	if c.Entry.DesiredHash == "" {
		if needed, fault := a.declaresImmutableChange(ctx, c); !needed {
			return "it has all that its template declares, and without a record the rest may be the member's own", fault
		}
	}
	// A StatefulSet leaves its claims to its successor.
	if c.GroupKind() == kinds.StatefulSet || !decide.MayOwnStorage(c.live) {
		return "", nil
	}
	owned, fault := a.ownedStorage(ctx, c.live)
	return decide.WhyStorageForbidsRecreate(owned), fault
}

// recreate deletes a copy, waits until it has gone, and creates its successor.
func (a *applier) recreate(ctx context.Context, c *change) outcome.Outcome {
	successor := a.rules.Successor(c.desired, c.live)
	if c.mode != Write {
		return outcome.Outcome{Action: outcome.Updated, Reason: outcome.Recreated, Before: c.live, Object: successor}
	}
	entry := *a.rules.UncertainEntry(c.Resource, c.Entry)
	entry.Set = cmp.Or(a.Options.Set, marker.Label(c.live.Object, marker.Set))
	entry, scaled := decide.NoteReplicas(entry, c.desired, successor)
	if scaled {
		// If the Tracker fails we go on, since this call still has the old copy.
		a.Ledger.Save(ctx, c.Ref, entry)
	}
	propagation := decide.RecreatePropagation(c.desired)
	if fault := a.client.Delete(ctx, c.Address, c.live, metav1.DeleteOptions{PropagationPolicy: &propagation}); fault != nil {
		return a.failedWrite(c, fault)
	}

	next := c.attempt
	next.Entry = entry
	next.Recorded = true
	next.Unread = false
	next.predecessor = c.live
	result := a.createOnceGone(ctx, next)
	if result.Entry == nil && !result.Forget {
		result.Entry = &entry
	}
	result.Edit = a.editOf(c.live, nil)
	return result
}

func (a *applier) createOnceGone(ctx context.Context, try attempt) (result outcome.Outcome) {
	conflicts := 0
	poll(ctx, time.Now().Add(a.Options.RequestTimeout), func() bool {
		result = a.createIfGone(ctx, try)
		if result.Fault.Is(outcome.Conflict) {
			conflicts++
			return conflicts >= maxAttempts
		}
		return result.Reason != outcome.Terminating
	})
	if result.Reason == outcome.Terminating {
		return result.WithFault(a.timedOut(ctx, outcome.Faultf(outcome.Timeout, "was deleted to be recreated, and has not gone yet; a later call creates it")))
	}
	return result
}

// createIfGone asks the server, since a cache may still show the deleted copy.
func (a *applier) createIfGone(ctx context.Context, try attempt) outcome.Outcome {
	c, undecided := a.decideOn(ctx, try, a.readLive(ctx, try.Address))
	switch {
	case c == nil:
		return undecided
	case !c.decision.Writes():
		return a.notWritten(ctx, c)
	case c.decision.Op == decide.Update:
		// Someone has created it again before us.
		return a.update(ctx, c)
	}
	stored, fault := a.sendSuccessor(ctx, c)
	if fault != nil {
		told := *fault
		told.Err = fmt.Errorf("was deleted to be recreated, and a later call has to create it: %w", fault.Err)
		return a.failedWrite(c, &told)
	}
	return a.withRecordEntry(ctx, c, outcome.Outcome{Action: outcome.Updated, Reason: outcome.Recreated, Object: stored})
}

// sendSuccessor creates a copy with what an update of its predecessor would have retained.
func (a *applier) sendSuccessor(ctx context.Context, c *change) (*unstructured.Unstructured, *outcome.Fault) {
	successor := a.rules.Successor(c.desired, c.predecessor)
	first := successor
	if c.desired.ServerSide {
		// We would own all that we apply, and the next apply would drop what is the member's.
		first = a.rules.SuccessorToApply(c.desired, c.predecessor)
	}
	stored, fault := a.sendCreate(ctx, c, first)
	if member.FailedValidation(fault) {
		// Something that it had, such as its IP, was taken meanwhile. A copy without it is better than none.
		return a.sendCreate(ctx, c, a.rules.Declared(c.desired, c.predecessor))
	}
	if fault != nil {
		return nil, fault
	}
	if !c.desired.ServerSide {
		if patch := a.rules.HandBack(c.desired, c.predecessor, stored); patch != nil {
			return a.client.MergePatch(ctx, c.Address, patch)
		}
		return stored, nil
	}
	if missing := decide.Missing(successor, first); missing != nil {
		return a.client.Restore(ctx, c.Address, missing, stored.GetUID())
	}
	return stored, nil
}
