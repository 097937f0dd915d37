package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/archive"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/version"
)

// This file gives a revision up, and plans an earlier one in its place.

const defaultProgressDeadline = 10 * time.Minute

// ErrGivenUp is matched, with errors.Is, by the Err of a status whose revision has been rolled back, or failed by the gate.
var ErrGivenUp = errors.New("the revision has been given up")

func (in *input) rollsBack() bool { return in.Rollback || plan.AsksForRollback(in.Resources) }

// isEchoedBy reports whether all that is new about an input is the status that it was made from.
func (b *bundle) isEchoedBy(next *input) bool {
	awaitsChange := b.deferred != nil && !b.deferred.isEcho
	return b.asked != nil && !awaitsChange && b.asked.hasIntentOf(next) && !tree.Equal(b.ownStatus, next.ownStatus)
}

// extendSetback gives up the current revision too, which is an echo of one that was given up.
// A rollback changes what is read back, and would otherwise have its own cause tried again.
func (r *revisions) extendSetback() {
	if r.setback.Digest == "" || r.current.entry.Digest == r.setback.To {
		return
	}
	r.setback.Digest = r.current.entry.Digest
	r.current.noteSetback(r.setback)
}

// noteSetback gives a revision the outcome of one that has been given up.
func (r *revision) noteSetback(setback state.Setback) {
	r.entry.Outcome = version.RolledBack
	if setback.To == "" {
		r.entry.Outcome = version.Failed
	}
	r.entry.Message = setback.Why
}

// reviewSetbackLocked ends a setback that is not about the present input, and finds the target of one that is.
func (f *Fleet) reviewSetbackLocked(b *bundle) {
	r := &b.revisions
	setback := r.setback
	current := r.current
	if setback.Digest == "" {
		return
	}
	// Without a history, a later process cannot tell whether a Secret has changed. To stay back is the safe guess.
	if r.find(setback.Digest) == nil && archive.MayBeSame(setback.Digest, current.entry.Digest) {
		current.entry.Digest = setback.Digest
		current.isAssumed = true
	}
	isSame := current.entry.Digest == setback.Digest
	isTurnedOff := setback.Cause == state.ByFailure && !b.asked.rollsBack()
	if isSame && b.asked.Retry == setback.Retry && !isTurnedOff {
		r.target = r.find(setback.To)
		return
	}
	r.setback = state.Setback{}
	r.target = nil
	if isSame {
		current.entry.Outcome = version.Started
		current.entry.Message = ""
		f.storeLocked(b, current)
	}
}

// inputToRunLocked returns what was put or, if that has been given up, the rollback.
func (f *Fleet) inputToRunLocked(b *bundle) *input {
	r := &b.revisions
	if r.target == nil || r.setback.Digest == "" || b.asked.Err != nil {
		return b.asked
	}
	// An object that has since moved to another bundle stays there.
	resources := slices.DeleteFunc(slices.Clone(r.target.plan.Resources), func(resource *federate.Resource) bool {
		return slices.ContainsFunc(f.claims[resource.Ref()], func(other *bundle) bool { return b.contendsWith(other) && other.has(resource.Ref()) })
	})
	rollback := *b.asked
	rollback.Resources = resources
	rollback.putAt = time.Now()
	rollback.revision = b.asked.revision.RollbackTo(resources, r.target.plan.Rollout.Waves, time.Unix(r.setback.CreatedSince, 0))
	return &rollback
}

// reviewFailureLocked draws the consequences if the running revision has failed.
func (f *Fleet) reviewFailureLocked(b *bundle) {
	r := &b.revisions
	l := b.running()
	if l == nil || r.setback.Digest != "" || b.input.Deleting || r.current.entry.Digest == "" {
		return
	}
	why, isByGate := l.Failure()
	hasEarlier := r.stable != nil && r.stable.entry.Digest != r.current.entry.Digest
	switch {
	case why == "":
	case hasEarlier && b.asked.rollsBack():
		f.giveUpLocked(b, state.ByFailure, why, r.stable)
	case isByGate:
		f.giveUpLocked(b, state.ByGate, why, nil)
	case r.current.entry.Outcome == version.Started:
		r.current.entry.Outcome = version.Failed
		r.current.entry.Message = why
		f.storeLocked(b, r.current)
	}
}

// giveUpLocked leaves the clusters as they are if target is nil.
func (f *Fleet) giveUpLocked(b *bundle, cause state.Cause, why string, target *revision) {
	r := &b.revisions
	r.setback = state.Setback{Digest: r.current.entry.Digest, Cause: cause, Why: clip(why), Retry: b.asked.Retry}
	r.target = target
	r.current.entry.Outcome = version.Failed
	r.current.entry.Message = why
	if target != nil {
		// It was put before the bundle needed a digest.
		target.entry.Digest = cmp.Or(target.entry.Digest, "unnamed")
		r.setback.To = target.entry.Digest
		r.setback.CreatedSince = archive.CreatedSince(target.entry.Time, r.nextAfter(target)).Unix()
		r.current.entry.Outcome = version.RolledBack
		if r.stable == r.current {
			r.stable = nil
		}
	}
	f.logLocked("Giving a revision up", "key", b.key, "digest", r.setback.Digest, "for", r.setback.To, "why", why)
	f.storeLocked(b, r.current)
	f.runLocked(b)
}

// nextAfter returns when the first revision after one was put. If that is not known, it returns an earlier time.
func (r *revisions) nextAfter(target *revision) time.Time {
	if target != r.stable || len(r.overtaken) == archive.MostOvertaken {
		return target.entry.Time
	}
	if len(r.overtaken) > 0 {
		return r.overtaken[0].entry.Time
	}
	return r.current.entry.Time
}

// RollBack gives a bundle's input up for a revision of its history, in all waves at once. That lasts, also across
// a restart, until the input or its Retry changes. It does not wait for any member: follow it in the status.
func (f *Fleet) RollBack(ctx context.Context, key string, number int64) error {
	all, err := f.History(ctx, key)
	if err != nil {
		return err
	}
	i, err := archive.Find(all, number)
	if err != nil {
		return err
	}
	stored, err := f.storeOf(key).Read(ctx, all[i])
	if err != nil {
		return err
	}
	target := revisionOf(stored)
	// It is stored again, as the latest, once it is the stable one.
	target.entry.Number = 0
	target.entry.Message = fmt.Sprintf("a rollback to revision %d", number)

	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.bundles[key]
	switch {
	case b == nil || b.revisions.current == nil || b.asked.Deleting || b.asked.Err != nil:
		return fmt.Errorf("bundle %q has to be put first, without an error", key)
	case !f.keepsHistory(b.asked):
		return fmt.Errorf("bundle %q has NoHistory", key)
	case b.revisions.current.content().Equal(stored.Content):
		return fmt.Errorf("revision %d is the input of bundle %q: to have that tried again, change its Retry", number, key)
	}
	if stable := b.revisions.stable; stable != nil && stable.entry.Digest == target.entry.Digest {
		target = stable
	}
	f.giveUpLocked(b, state.ByRequest, "someone has asked for that", target)
	// The next input may come before the clusters are healthy again, and needs something to go back to.
	if target.entry.Outcome == version.Succeeded && b.revisions.stable != target {
		b.revisions.makeStable(target)
		f.storeLocked(b, target)
		f.requestLayoutLocked(b)
	}
	return nil
}

// setbackErr returns the Err of a status whose revision has been given up.
func (f *Fleet) setbackErr(b *bundle, isRestored bool) error {
	r := &b.revisions
	sequel := ""
	switch {
	case r.setback.To == "":
	case r.target == nil:
		sequel = fmt.Sprintf(", and the clusters stay as they are, since revision %s is not at hand", r.setback.To)
	case isRestored:
		sequel = fmt.Sprintf(", and revision %s is back", r.setback.To)
	default:
		sequel = fmt.Sprintf(", and revision %s is on its way back", r.setback.To)
	}
	return fmt.Errorf("%w%s: %s%s", ErrGivenUp, sequel, r.setback.Why, f.base.AdviceOnRetry())
}

// refusal says why no cluster may be changed, if the input has been given up and nothing is planned instead.
func (r *revisions) refusal() string {
	if r.target != nil {
		return ""
	}
	return r.setback.Why
}
