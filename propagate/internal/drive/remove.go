package drive

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/step"
)

// departure is a job that may take a copy out of the cluster.
type departure struct {
	*job
	removal *step.Removal
	// result is final once its Action is set.
	result outcome.Outcome
}

func (d *departure) pending() bool { return d.result.Action == "" && d.removal.Removes() }

// removeAll decides on every removal, counts them, and only then carries them
// out, last stage first.
func (v *visit) removeAll(ctx context.Context) {
	jobs := v.removals
	if v.call.Prune {
		jobs = append(jobs, v.pruneJobs(ctx)...)
	}
	departures := make([]*departure, len(jobs))
	for i, j := range jobs {
		departures[i] = &departure{job: j}
	}
	each(v.call.Concurrency, departures, func(d *departure) { v.consider(ctx, d) })
	v.enforceLimit(departures)
	for stage := kinds.Stages - 1; stage >= 0; stage-- {
		inStage := slices.DeleteFunc(slices.Clone(departures), func(d *departure) bool { return d.stage != stage })
		if stage == kinds.Containers {
			v.spareContents(inStage, departures)
		}
		each(v.call.Concurrency, inStage, func(d *departure) { v.remove(ctx, d) })
	}
}

func (v *visit) consider(ctx context.Context, d *departure) {
	d.removal = v.runner.Consider(ctx, v.subject(d.job), d.cause)
	if d.removal.Op == decide.Delete && d.resource != nil {
		v.keepIfRenderedSo(d)
	}
	if !d.removal.Removes() && (d.removal.Fault == nil || !d.suspended) {
		return
	}
	if d.suspended {
		d.result = outcome.Skip(outcome.Suspended, "its removal waits until it is resumed")
	} else if blocker := d.rollout.blockerOf(d.wave); blocker != "" {
		d.result = outcome.Skip(outcome.WaveWaiting, blocker)
	} else if waiting := v.waiting.Load(); waiting != nil && d.cause == decide.Pruning {
		// The version that still runs here may refer to what has left the input.
		d.result = outcome.Skip(outcome.WaveWaiting, *waiting)
	}
	d.result.Object = d.removal.Live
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

// explain puts the cause of a removal before whatever else its message says.
func (v *visit) explain(d *departure) {
	var why string
	switch d.cause {
	case decide.Deselection:
		why = d.resource.WhyDeselected(v.Cluster.Cluster)
	case decide.Pruning:
		why = fmt.Sprintf("the input of set %q does not have it", v.call.Policy.Set)
	default:
		return
	}
	d.result.Message = strings.TrimSuffix(why+"; "+d.result.Message, "; ")
}

func (v *visit) enforceLimit(departures []*departure) {
	count := 0
	for _, d := range departures {
		// A copy that could not be read may well be there, and would go on a retry.
		if d.pending() || d.result.Action == "" && d.removal.Fault != nil {
			count++
		}
	}
	if v.call.Deleting || count <= v.call.MaxRemovals {
		return
	}
	message := fmt.Sprintf("up to %d copies would leave this cluster, and the limit is %d: none does until it is raised", count, v.call.MaxRemovals)
	for _, d := range departures {
		if d.pending() {
			d.result = outcome.Skip(outcome.RemovalLimit, message)
			d.result.Object = d.removal.Live
		}
	}
}

// spareContents keeps a Namespace or CRD from being deleted with an object in it
// that this very call leaves alone, or has not yet dealt with.
func (v *visit) spareContents(containers, departures []*departure) {
	for _, container := range containers {
		if container.pending() && container.removal.Op == decide.Delete {
			v.spare(container, departures)
		}
	}
}

func (v *visit) spare(container *departure, departures []*departure) {
	defined := definedKind(container.removal.Live)
	holds := func(j *job) bool {
		if container.GroupKind() == kinds.CRD {
			return j.GroupKind() == defined
		}
		return j.Namespace == container.Name && !decide.Shareable(j.Ref)
	}
	release := func(j *job) {
		container.removal.Op, container.removal.Message = decide.Release, fmt.Sprintf("deleting it would take %s with it", j.Ref)
	}
	if i := slices.IndexFunc(v.staying, holds); i >= 0 {
		release(v.staying[i])
		return
	}
	for _, d := range departures {
		switch {
		case !holds(d.job):
		case d.result.Fault != nil:
			fault := *d.result.Fault
			fault.Err = fmt.Errorf("waits for %s: %w", d.Ref, fault.Err)
			container.result = outcome.Fail(&fault)
			return
		case d.result.Reason == outcome.Suspended || d.result.Reason == outcome.WaveWaiting:
			container.result = outcome.Skip(d.result.Reason, fmt.Sprintf("waits for %s", d.Ref))
			return
		case d.cause == decide.Pruning && d.result.Reason == outcome.NotOwned && !v.subject(d.job).Recorded:
			// It only inherited the set's labels, as Endpoints do.
		case d.result.Reason == outcome.Ignored || d.result.Reason == outcome.NotOwned || d.removal.Reason == outcome.NotOwned:
			release(d.job)
		}
	}
}

func (v *visit) remove(ctx context.Context, d *departure) {
	if d.result.Action == "" {
		d.result = v.runner.Remove(ctx, d.removal, v.call.Mode)
	}
	if d.result.Fault != nil || d.result.Reason == outcome.RemovalLimit {
		d.rollout.block(d.wave, v.Name, d.Ref, "could not be removed")
	}
	// Nobody asked about a leftover that turns out to be gone or someone else's.
	if d.cause == decide.Pruning && (d.result.Reason == outcome.Absent || d.result.Reason == outcome.NotOwned) {
		d.account.book(v.Name, d.result)
		return
	}
	if d.removal.Removes() && d.result.Fault == nil && d.result.Reason != outcome.NotSelected {
		v.explain(d)
	}
	v.report(d.job, d.result)
}
