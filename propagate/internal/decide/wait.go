package decide

import (
	"fmt"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Wait says why a write or a removal does not happen yet. The zero value lets it go ahead.
type Wait struct {
	Reason  outcome.Reason
	Message string
}

// Outcome returns the result of a removal that waits. It is zero if w is.
func (w Wait) Outcome(r *Removal) outcome.Outcome {
	if w.Reason == "" {
		return outcome.Outcome{}
	}
	return outcome.Outcome{Action: outcome.Skipped, Reason: w.Reason, Message: w.Message, Object: r.Live}
}

// Or returns the more urgent of two waits, in whichever order they come. A wait
// that ends by itself, or that was asked for, must not hide one that needs attention.
func (w Wait) Or(other Wait) Wait {
	more := urgency(other.Reason) - urgency(w.Reason)
	if more > 0 || more == 0 && other.Message < w.Message {
		return other
	}
	return w
}

func urgency(reason outcome.Reason) int {
	switch reason {
	case outcome.Suspended:
		return 1
	case outcome.WaveWaiting:
		return 2
	case outcome.RemovalWaiting:
		return 3
	default:
		return 0
	}
}

func isWaiting(reason outcome.Reason) bool { return urgency(reason) > 0 }

// WaitForResume keeps a suspended object's copy. One that could not be read may be there too.
func WaitForResume(r *Removal) Wait {
	mayRemove := r.Decision.Removes() || r.ReadFault != nil
	if r.Suspended && mayRemove {
		return Wait{outcome.Suspended, "its removal waits until it is resumed"}
	}
	return Wait{}
}

// PruningWaitsFor says whether pruning in a cluster waits because of the outcome of
// an object in the input. The version that still runs there may need what has left the input.
func (p Policy) PruningWaitsFor(ref federate.Ref, result outcome.Outcome) Wait {
	switch {
	case result.Reason == outcome.WaveWaiting:
		return Wait{outcome.WaveWaiting, result.Message}
	case p.PruneDespiteFailures:
	case result.Reason == outcome.Suspended:
		return Wait{outcome.Suspended, fmt.Sprintf("it stays until %s is resumed%s", ref, p.pruneAnyway())}
	case result.Reason == outcome.Unhealthy || result.Reason == outcome.JobFailed:
		return Wait{outcome.RemovalWaiting, fmt.Sprintf("it stays until %s is healthy%s", ref, p.pruneAnyway())}
	case result.Action == outcome.Failed || result.Reason.LeavesWork():
		return Wait{outcome.RemovalWaiting, fmt.Sprintf("it stays until %s is written (%s)%s", ref, result.Reason, p.pruneAnyway())}
	}
	return Wait{}
}

// PruningWaitsForPlacement makes pruning wait for an object that has no placement. It may be
// the new name of what has left the input.
func (p Policy) PruningWaitsForPlacement(ref federate.Ref) Wait {
	if p.PruneDespiteFailures {
		return Wait{}
	}
	return Wait{outcome.RemovalWaiting, fmt.Sprintf("it stays until %s has a placement%s", ref, p.pruneAnyway())}
}

// StillNeeded returns what must not be pruned because a held or ignored copy refers to it.
func (p Policy) StillNeeded(ref federate.Ref, result outcome.Outcome) map[federate.Ref]Wait {
	isLeftAlone := result.Reason == outcome.Held || result.Reason == outcome.Ignored
	if !isLeftAlone || result.Object == nil || p.PruneDespiteFailures {
		return nil
	}
	wait := Wait{outcome.RemovalWaiting, fmt.Sprintf("it stays while %s is %s and refers to it%s", ref, result.Reason, p.pruneAnyway())}
	needed := map[federate.Ref]Wait{}
	for _, dependency := range federate.Dependencies(result.Object) {
		needed[dependency.Ref] = wait
	}
	return needed
}

func (p Policy) pruneAnyway() string {
	return p.advice(", unless you use %s", "PruneDespiteFailures")
}

// PruningWaitsForDeselected says whether pruning waits for a deselected copy that
// is suspended, or not cleared to go. That copy still runs, and may need what has left the input.
func (p Policy) PruningWaitsForDeselected(all []*Removal) (wait Wait) {
	for _, r := range all {
		switch reason := r.Result.Reason; {
		case r.Cause != Deselection:
		case reason == outcome.Suspended:
			wait = wait.Or(p.PruningWaitsFor(r.Ref, r.Result))
		case reason == outcome.RemovalLimit || reason == outcome.RemovalWaiting:
			wait = wait.Or(Wait{outcome.RemovalWaiting, fmt.Sprintf("it stays until %s, which may need it, is removed", r.Ref)})
		}
	}
	return wait
}

// WaitForLimit stops all of a cluster's removals if there are too many. It is not for those that undo a revision.
func (p Policy) WaitForLimit(all []*Removal) Wait {
	count := 0
	for _, r := range all {
		if r.UndoesRevision {
			continue
		}
		// A copy that could not be read may well be there, and would go on a retry.
		// So would one that waits for a failed write, or for its wave.
		unread := r.Result.Action == "" && r.ReadFault != nil
		if r.Pending() || unread || r.Result.Reason == outcome.RemovalWaiting || r.Result.Reason == outcome.WaveWaiting {
			count++
		}
	}
	if count <= p.MaxRemovals {
		return Wait{}
	}
	return Wait{outcome.RemovalLimit, fmt.Sprintf("up to %d copies would leave this cluster, and the limit is %d: none does until it is raised", count, p.MaxRemovals) +
		p.advice(", with %s", "MaxRemovals")}
}

// WaitForEarlier keeps a stage's deletions from taking away what the copies of the
// earlier stages still need. Only a copy that is known to have been there counts.
func WaitForEarlier(earlier []*Removal) (wait Wait) {
	for _, r := range earlier {
		if r.Live != nil || r.Recorded {
			wait = wait.Or(deletionWaitsFor(r))
		}
	}
	return wait
}

// WaitForDependants keeps a copy until those that were written after it have gone.
func WaitForDependants(r *Removal) (wait Wait) {
	for _, dependant := range r.Dependants {
		reason := dependant.Result.Reason
		if dependant.Result.Action == outcome.Failed || reason == outcome.Terminating || reason == outcome.RemovalLimit {
			reason = outcome.RemovalWaiting
		}
		if isWaiting(reason) {
			wait = wait.Or(Wait{reason, fmt.Sprintf("it stays until %s, which was written after it, has gone", dependant.Ref)})
		}
	}
	return wait
}

func deletionWaitsFor(r *Removal) Wait {
	switch reason := r.Result.Reason; {
	case r.Result.Action == outcome.Failed && r.Stage <= Workloads:
		return Wait{outcome.RemovalWaiting, fmt.Sprintf("it stays until %s, which may need it, is removed (%s)", r.Ref, reason)}
	case !r.Stage.NeedsOperator():
	case reason == outcome.Terminating:
		return Wait{outcome.RemovalWaiting, fmt.Sprintf("it stays until %s has gone; if no operator takes off the finalizers that it waits for, do so by hand", r.Ref)}
	case isWaiting(reason):
		return Wait{reason, fmt.Sprintf("it stays until %s, which may need it, is removed", r.Ref)}
	}
	return Wait{}
}
