package decide

import (
	"fmt"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// WhyPlacementBlocks says why a copy keeps the later waves from starting. It says
// nothing only if the copy is current and healthy.
func WhyPlacementBlocks(result outcome.Outcome, state health.Result) string {
	switch {
	case !IsCurrent(result):
		return describeOutcome(result)
	case state.Status != health.Healthy:
		return "is " + DescribeHealth(state)
	}
	return ""
}

// WhyRemovalBlocks says why the outcome of a removal keeps the later waves from starting, or nothing.
func WhyRemovalBlocks(result outcome.Outcome) string {
	if result.Fault != nil || result.Reason == outcome.RemovalLimit {
		return "could not be removed"
	}
	return ""
}

// NeedsOpenGate reports whether a try that allowed only repairs met something else. A failure counts,
// since it may be due to what is still to come, such as the kind's CRD. A dead cluster does not.
func NeedsOpenGate(tried outcome.Outcome) bool {
	if tried.Fault != nil {
		return !tried.Repair && !tried.Fault.Is(outcome.Unreachable)
	}
	return tried.Reason == outcome.WaveWaiting
}

func describeOutcome(result outcome.Outcome) string {
	text := fmt.Sprintf("is %s (%s)", result.Action, result.Reason)
	// The words of a network error vary, and would rewrite a status each time.
	if result.Fault != nil && !result.Fault.Is(outcome.Unreachable) {
		text += ": " + result.Fault.Err.Error()
	}
	return text
}

// WaitsForContainer is the message of a copy whose Namespace or CRD follows waves of its own.
func WaitsForContainer(container federate.Ref) string {
	return fmt.Sprintf("waits for %s, whose waves have not reached this cluster", container)
}

// WhyNotGone says why later waves keep their copies while an earlier cluster's removal has this outcome.
func WhyNotGone(result outcome.Outcome) string {
	if result.Fault != nil {
		return describeOutcome(result)
	}
	return "has not gone yet"
}
