package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// removal is a task that may take a copy out of the cluster. The engine gathers
// facts into the Removal, and package decide makes every decision from them.
type removal struct {
	*task
	decide.Removal
	// at is where the copy was found, which may be at another API version than the task's.
	at member.Address
}

func factsOf(removals []*removal) []*decide.Removal {
	facts := make([]*decide.Removal, len(removals))
	for i, r := range removals {
		facts[i] = &r.Removal
	}
	return facts
}

// postpone makes the removals that match wait, unless wait is zero.
func postpone(removals []*removal, matches func(*removal) bool, wait decide.Wait) {
	for _, r := range removals {
		if matches(r) {
			r.Result = wait.Outcome(&r.Removal)
		}
	}
}

func (r *removal) pendingPrune() bool { return r.Pending() && r.Cause == decide.Pruning }

func (r *removal) isLimited() bool { return r.Pending() && !r.UndoesRevision }

// removeAll decides on every removal, counts them, and only then carries them out, round by round.
func (a *applier) removeAll(ctx context.Context, tasks []*task) {
	all := newRemovals(tasks)
	parallel.Each(a.Options.Concurrency, all, func(r *removal) { a.prepareRemoval(ctx, r) })
	facts := factsOf(all)
	a.rules.SpareReferents(facts)
	postpone(all, (*removal).pendingPrune, a.rules.PruningWaitsForDeselected(facts))
	postpone(all, (*removal).isLimited, a.rules.WaitForLimit(facts))

	var earlier []*decide.Removal
	for _, round := range inRounds(all) {
		a.protectContents(ctx, round, earlier)
		postpone(round, (*removal).PendingDeletion, decide.WaitForEarlier(earlier))
		parallel.Each(a.Options.Concurrency, round, func(r *removal) {
			if r.PendingDeletion() {
				r.Result = decide.WaitForDependants(&r.Removal).Outcome(&r.Removal)
			}
			if r.Result.Action == "" {
				r.Result = a.remove(ctx, *r)
			}
		})
		a.awaitFinalizers(ctx, round, all)
		for _, r := range round {
			a.finishRemoval(r)
		}
		earlier = append(earlier, factsOf(round)...)
	}
}

// inRounds returns the removals in their order, grouped into those that can go together.
func inRounds(all []*removal) (rounds [][]*removal) {
	decide.OrderRemovals(factsOf(all))
	byRound := map[int][]*removal{}
	for _, r := range all {
		byRound[r.Round] = append(byRound[r.Round], r)
	}
	for _, round := range slices.Sorted(maps.Keys(byRound)) {
		rounds = append(rounds, byRound[round])
	}
	return rounds
}

func newRemovals(tasks []*task) []*removal {
	refs := make([]federate.Ref, len(tasks))
	for i, t := range tasks {
		refs[i] = t.Ref
	}
	all := make([]*removal, len(tasks))
	for i, t := range tasks {
		all[i] = &removal{task: t, Removal: decide.Removal{Stage: decide.StageOfRemoval(t.Ref, refs)}}
	}
	return all
}

// prepareRemoval reads a copy, decides, and finds out whether it has to wait for its own reasons.
func (a *applier) prepareRemoval(ctx context.Context, r *removal) {
	a.readRemoval(ctx, r)
	isGoing := r.Decision.Op == decide.Delete || r.Decision.Reason == outcome.Terminating
	if isGoing && r.GroupKind() == kinds.CRD {
		a.findFinalizedObject(ctx, r)
	}
	r.Result = decide.WaitForResume(&r.Removal).Outcome(&r.Removal)
	isGated := r.Pending() && r.Gate.Reason != ""
	keepsRun := !r.KeepsRecord && r.Gate.KeepsRun(&r.Removal)
	awaitsRestore := r.IsRestored && r.Decision.Reason == outcome.Absent
	if isGated || keepsRun || awaitsRestore {
		r.Result = r.Gate.Outcome(&r.Removal)
		r.seen.IsOutdated = true
	}
	if r.PendingDeletion() && decide.MayOwnStorage(r.Live) {
		a.findStorage(ctx, r)
	}
}

// awaitFinalizers gives terminating copies the time to go that the caller allows. It
// waits for those that another cluster needs gone, or another of all the removals does.
func (a *applier) awaitFinalizers(ctx context.Context, removals, all []*removal) {
	if a.Options.Mode != Write || a.Options.FinalizerWait == 0 {
		return
	}
	hasLater := false
	awaited := map[*decide.Removal]bool{}
	for _, later := range all {
		if later.PendingDeletion() {
			hasLater = true
			for _, dependant := range later.Dependants {
				awaited[dependant] = true
			}
		}
	}
	needsNoWait := func(r *removal) bool {
		holdsOperator := hasLater && r.Stage.NeedsOperator()
		isAwaited := holdsOperator || awaited[&r.Removal] || r.IsAwaited
		return r.Result.Reason != outcome.Terminating || !isAwaited
	}
	terminating := slices.DeleteFunc(slices.Clone(removals), needsNoWait)
	poll(ctx, time.Now().Add(a.Options.FinalizerWait), func() bool {
		parallel.Each(a.Options.Concurrency, terminating, func(r *removal) {
			if _, gone := a.hasGone(ctx, r); gone {
				r.Result = outcome.Outcome{Action: outcome.Deleted, Reason: r.Cause.Reason(), Edit: r.Result.Edit, Forget: true}
			}
		})
		terminating = slices.DeleteFunc(terminating, needsNoWait)
		return len(terminating) == 0 || a.client.Unusable(ctx) != nil
	})
}

func (a *applier) finishRemoval(r *removal) {
	// A slow Tracker may have answered by now, and the later stages ask.
	r.History = a.history(r.task)
	result := r.Result
	if r.Decision.Removes() && result.Fault == nil && result.Reason != outcome.NotSelected {
		result.Message = strings.Trim(a.whyRemoved(r)+"; "+result.Message, "; ")
	}
	isOutside := !a.Member.Covers(r.at.Namespace)
	hasAdvice := isOutside || a.Options.Impersonate != ""
	if result.Fault.Is(outcome.Forbidden) && hasAdvice {
		advice := a.rules.AdviceOnRevocation(a.work.Cluster.Name, isOutside)
		result = result.WithFault(outcome.Faultf(outcome.Forbidden, "%s: %w", advice, result.Fault.Err))
	}
	a.finish(r.task, result)
}

// whyRemoved is empty for a deletion, which the caller asked for.
func (a *applier) whyRemoved(r *removal) string {
	switch {
	case a.Options.Deleting:
		return ""
	case r.Cause == decide.Pruning && a.rules.RollingBack:
		return "the earlier revision does not have it"
	case r.Cause == decide.Pruning:
		return fmt.Sprintf("it has left the input of set %q", a.Options.Set)
	}
	return r.Input.WhyDeselected(a.work.Cluster)
}
