package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// removeAll decides on every removal, counts them, and only then carries them out, round by round.
func (p *pass) removeAll(ctx context.Context, tasks *tasks) {
	all := newRemovals(append(tasks.remove, p.leftovers(ctx)...))
	if len(all) == 0 {
		return
	}
	parallel.Each(p.opts.Concurrency, all, func(r *removal) { p.prepareRemoval(ctx, r) })

	facts := factsOf(all)
	p.rules.SpareReferents(facts)
	postpone(all, (*removal).pendingPrune, p.pruningWait.Or(p.rules.PruningWaitsForDeselected(facts)))
	for _, r := range all {
		if r.pendingPrune() {
			r.Result = p.stillNeeded[r.Ref].Outcome(&r.Removal)
		}
	}
	postpone(all, (*removal).Pending, p.rules.WaitForLimit(facts))

	var earlier []*decide.Removal
	for _, round := range inRounds(all) {
		p.protectContents(ctx, round, tasks, earlier)
		postpone(round, (*removal).PendingDeletion, decide.WaitForEarlier(earlier))
		parallel.Each(p.opts.Concurrency, round, func(r *removal) {
			if r.PendingDeletion() {
				r.Result = decide.WaitForDependants(&r.Removal).Outcome(&r.Removal)
			}
			if r.Result.Action == "" {
				r.Result = p.remove(ctx, *r)
			}
		})
		p.awaitFinalizers(ctx, round, all)
		for _, r := range round {
			p.finishRemoval(r)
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
func (p *pass) prepareRemoval(ctx context.Context, r *removal) {
	p.readRemoval(ctx, r)
	if r.GroupKind() == kinds.CRD && (r.Decision.Op == decide.Delete || r.Decision.Reason == outcome.Terminating) {
		p.findFinalizedObject(ctx, r)
	}
	r.Result = decide.WaitForResume(&r.Removal).Outcome(&r.Removal)
	if r.Pending() {
		r.Result = p.opts.Known.removal(r.task.Ref).Wait.Outcome(&r.Removal)
	}
	if r.Pending() && r.Cause == decide.Deselection {
		r.Result = p.slipWait(r.task).Outcome(&r.Removal)
	}
	if r.pendingPrune() && p.opts.HoldsSlips && p.hasTwinInDefault(r.task.Ref) {
		r.Result = p.rules.WaitForNamespace().Outcome(&r.Removal)
	}
	if r.Pending() && p.opts.Rollback && p.hasFailed() {
		r.Result = rolloutFailed.Outcome(&r.Removal)
	}
	if r.Pending() {
		r.Result = p.replacementWait(ctx, r.task).Outcome(&r.Removal)
	}
	if r.Pending() {
		if blocker := p.removalBlocker(ctx, r.task); blocker != "" {
			r.Result = decide.Wait{Reason: outcome.WaveWaiting, Message: blocker}.Outcome(&r.Removal)
		}
	}
	if r.PendingDeletion() && decide.MayOwnStorage(r.Live) {
		p.findStorage(ctx, r)
	}
}

// slipWait keeps a copy whose deselection looks like a slip.
func (p *pass) slipWait(t *task) decide.Wait {
	if p.opts.HoldsSlips {
		t.slipSearch.Do(func() { t.whyUnplaced = t.resource.WhyUnplaced(p.fleet.Clusters()) })
	}
	return cmp.Or(p.rules.WaitForLabel(t.resource, p.member.Cluster), p.rules.WaitForUnplaced(t.whyUnplaced))
}

// hasTwinInDefault reports whether the input has an object of this name where those without a namespace go.
func (b *Batch) hasTwinInDefault(ref federate.Ref) bool {
	ref.Namespace = metav1.NamespaceDefault
	return b.byRef[ref] != nil
}

// awaitFinalizers gives terminating copies the time to go that the caller allows. It
// waits for those that another cluster needs gone, or another of all the removals does.
func (p *pass) awaitFinalizers(ctx context.Context, removals, all []*removal) {
	if p.opts.Mode != Write || p.opts.FinalizerWait == 0 {
		return
	}
	hasLater, awaited := false, map[*decide.Removal]bool{}
	for _, later := range all {
		if later.PendingDeletion() {
			hasLater = true
			for _, dependant := range later.Dependants {
				awaited[dependant] = true
			}
		}
	}
	needsNoWait := func(r *removal) bool {
		isAwaited := hasLater && r.Stage.NeedsOperator() || awaited[&r.Removal] || r.rollout.awaitedInCall(r.wave) || r.rollout.isPaced()
		return r.Result.Reason != outcome.Terminating || !isAwaited
	}
	terminating := slices.DeleteFunc(slices.Clone(removals), needsNoWait)
	poll(ctx, time.Now().Add(p.opts.FinalizerWait), func() bool {
		parallel.Each(p.opts.Concurrency, terminating, func(r *removal) {
			if _, gone := p.hasGone(ctx, r); gone {
				r.Result = outcome.Outcome{Action: outcome.Deleted, Reason: r.Cause.Reason(), Forget: true}
			}
		})
		terminating = slices.DeleteFunc(terminating, needsNoWait)
		return len(terminating) == 0 || p.client.Unusable(ctx) != nil
	})
}

func (p *pass) finishRemoval(r *removal) {
	// A slow Tracker may have answered by now, and the later stages ask.
	r.History = p.history(r.task)
	result := r.Result
	p.noteRemoval(r.task, result)
	// Nobody asked about a leftover that turns out to be gone or someone else's.
	if r.Cause == decide.Pruning && p.opts.Known == nil && (result.Reason == outcome.Absent || result.Reason == outcome.NotOwned) {
		r.record.Note(p.member.Name, result)
		return
	}
	if r.Decision.Removes() && result.Fault == nil && result.Reason != outcome.NotSelected {
		result.Message = strings.Trim(p.whyRemoved(r)+"; "+result.Message, "; ")
	}
	p.finish(r.task, result)
}

// whyRemoved is empty for a deletion, which the caller asked for.
func (p *pass) whyRemoved(r *removal) string {
	switch {
	case p.opts.Deleting:
		return ""
	case r.Cause == decide.Pruning:
		return fmt.Sprintf("it has left the input of set %q", p.opts.Set)
	}
	return r.resource.WhyDeselected(p.member.Cluster)
}
