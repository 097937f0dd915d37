package drive

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/step"
)

// departure is a job that may take a copy out of the cluster.
type departure struct {
	*job
	removalStage decide.RemovalStage
	removal      *step.Removal
	// result is final once its Action is set.
	result outcome.Outcome
}

func newDepartures(jobs []*job) []*departure {
	refs := make([]federate.Ref, len(jobs))
	for i, j := range jobs {
		refs[i] = j.Ref
	}
	all := make([]*departure, len(jobs))
	for i, j := range jobs {
		all[i] = &departure{job: j, removalStage: decide.StageOfRemoval(j.Ref, refs)}
	}
	return all
}

func (d *departure) pending() bool { return d.result.Action == "" && d.removal.Removes() }

func (d *departure) deletes() bool { return d.pending() && d.removal.Op == decide.Delete }

// hold ends a removal for this call, unless wait is zero.
func (d *departure) hold(wait decide.Wait) {
	if wait.Reason != "" {
		d.result = outcome.Skip(wait.Reason, wait.Message)
		d.result.Object = d.removal.Live
	}
}

// removeAll decides on every removal, counts them, and only then carries them out, stage by stage.
func (v *visit) removeAll(ctx context.Context) {
	jobs := v.removals
	if v.call.Prune {
		jobs = append(jobs, v.pruneJobs(ctx)...)
	}
	all := newDepartures(jobs)
	each(v.call.Concurrency, all, func(d *departure) { v.consider(ctx, d) })
	v.holdLeftovers(all)
	v.enforceLimit(all)

	var earlier []*departure
	for stage := range decide.RemovalStages {
		inStage := slices.DeleteFunc(slices.Clone(all), func(d *departure) bool { return d.removalStage != stage })
		if len(inStage) == 0 {
			continue
		}
		if stage == decide.Definitions || stage == decide.Containers {
			each(v.call.Concurrency, inStage, func(d *departure) { v.spareContents(ctx, d, earlier) })
		}
		v.holdForEarlier(inStage, earlier)
		each(v.call.Concurrency, inStage, func(d *departure) {
			if d.result.Action == "" {
				d.result = v.runner.Remove(ctx, d.removal, v.call.Mode)
			}
		})
		holdsLaterStages := (stage == decide.CustomResources || stage == decide.Definitions) && slices.ContainsFunc(all, (*departure).deletes)
		v.awaitFinalizers(ctx, slices.DeleteFunc(slices.Clone(inStage), func(d *departure) bool { return !holdsLaterStages && !d.rollout.gates(d.wave) }))
		for _, d := range inStage {
			v.reportRemoval(d)
		}
		earlier = append(earlier, inStage...)
	}
}

func (v *visit) consider(ctx context.Context, d *departure) {
	d.removal = v.runner.Consider(ctx, v.subject(d.job), d.cause)
	if d.removal.Op == decide.Delete && d.resource != nil {
		v.keepIfRenderedSo(d)
	}
	if d.GroupKind() == kinds.CRD && (d.removal.Op == decide.Delete || d.removal.Reason == outcome.Terminating) {
		v.removeEarlyIfFinalized(ctx, d)
	}
	switch {
	case d.suspended && (d.removal.Removes() || d.removal.Fault != nil):
		d.hold(decide.Wait{Reason: outcome.Suspended, Message: "its removal waits until it is resumed"})
	case d.removal.Removes():
		if blocker := v.removalBlocker(ctx, d.job); blocker != "" {
			d.hold(decide.Wait{Reason: outcome.WaveWaiting, Message: blocker})
		}
	}
	if d.deletes() && decide.DeletesClaims(d.removal.Live) {
		v.spareKeptClaims(ctx, d)
	}
}

// keepIfRenderedSo honours a keep marker that is in the input, but has not reached the copy.
func (v *visit) keepIfRenderedSo(d *departure) {
	rendered, err := d.resource.Render(v.Cluster.Cluster)
	if err != nil {
		// A broken override must not hide the template's marker.
		rendered, err = d.resource.Render(federate.Cluster{})
	}
	if err != nil {
		return
	}
	if why := decide.WhyKept(rendered, d.cause); why != "" {
		d.removal.Decision = decide.Decision{Op: decide.Release, Message: why}
	}
}

// holdLeftovers keeps what has left the input until the input is in place.
func (v *visit) holdLeftovers(all []*departure) {
	for _, d := range all {
		if d.result.Reason == outcome.Suspended && !v.call.Deleting {
			v.holdPruning(d.job, d.result)
		}
	}
	for _, d := range all {
		if d.pending() && d.cause == decide.Pruning {
			d.hold(v.pruningWait)
		}
	}
	prunes := func(d *departure) bool { return d.pending() && d.cause == decide.Pruning }
	if v.leftAlone != "" && slices.ContainsFunc(all, prunes) {
		v.call.warn(fmt.Sprintf("%s is pruned although %s is held or ignored there", v.Name, v.leftAlone))
	}
}

func (v *visit) enforceLimit(all []*departure) {
	count := 0
	for _, d := range all {
		// A copy that could not be read may well be there, and would go on a retry.
		// So would one that waits for a failed write.
		if d.pending() || d.result.Action == "" && d.removal.Fault != nil || d.result.Reason == outcome.RemovalWaiting {
			count++
		}
	}
	if v.call.Deleting || count <= v.call.MaxRemovals {
		return
	}
	message := fmt.Sprintf("up to %d copies would leave this cluster, and the limit is %d: none does until it is raised", count, v.call.MaxRemovals)
	for _, d := range all {
		if d.pending() {
			d.hold(decide.Wait{Reason: outcome.RemovalLimit, Message: message})
		}
	}
}

// holdForEarlier keeps a stage's deletions from taking away what an earlier stage's copies still need.
func (v *visit) holdForEarlier(inStage, earlier []*departure) {
	var wait decide.Wait
	for _, d := range earlier {
		if d.removal.Live != nil || v.subject(d.job).Recorded {
			wait = wait.Or(decide.DeletionWaitsFor(d.Ref, d.removalStage, d.result))
		}
	}
	for _, d := range inStage {
		if d.deletes() {
			d.hold(wait)
		}
	}
}

// awaitFinalizers gives terminating copies the time to go that the caller allows.
func (v *visit) awaitFinalizers(ctx context.Context, departures []*departure) {
	if v.call.Mode != step.Write || v.call.FinalizerWait == 0 {
		return
	}
	terminating := slices.Clone(departures)
	poll(ctx, time.Now().Add(v.call.FinalizerWait), func() bool {
		hasEnded := func(d *departure) bool { return d.result.Reason != outcome.Terminating }
		terminating = slices.DeleteFunc(terminating, hasEnded)
		each(v.call.Concurrency, terminating, func(d *departure) { d.result = v.runner.Recheck(ctx, d.removal, d.result) })
		terminating = slices.DeleteFunc(terminating, hasEnded)
		return len(terminating) == 0 || v.Client.Unusable(ctx) != nil
	})
}

func (v *visit) reportRemoval(d *departure) {
	switch {
	case d.result.Fault != nil || d.result.Reason == outcome.RemovalLimit:
		d.rollout.block(d.wave, v.Name, d.Ref, "could not be removed")
	case d.result.Reason == outcome.Terminating:
	case d.result.Action == outcome.Deleted || d.result.Action == outcome.Released:
		v.noteRemoved(d.Ref)
	}
	// Nobody asked about a leftover that turns out to be gone or someone else's.
	if d.cause == decide.Pruning && (d.result.Reason == outcome.Absent || d.result.Reason == outcome.NotOwned) {
		d.account.book(v.Name, d.result)
		return
	}
	if d.removal.Removes() && d.result.Fault == nil && d.result.Reason != outcome.NotSelected {
		d.result.Message = strings.Trim(v.whyRemoved(d.job)+"; "+d.result.Message, "; ")
	}
	v.report(d.job, d.result)
}

// whyRemoved is empty for a deletion, which the caller asked for by name.
func (v *visit) whyRemoved(j *job) string {
	switch {
	case v.call.Deleting:
		return ""
	case j.cause == decide.Pruning:
		return fmt.Sprintf("it has left the input of set %q", v.call.Policy.Set)
	}
	return j.resource.WhyDeselected(v.Cluster.Cluster)
}
