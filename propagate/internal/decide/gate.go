package decide

import (
	"cmp"
	"fmt"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Blocker is what is wrong in one wave, and so keeps the later ones from
// starting. The zero value blocks nothing.
type Blocker struct {
	Wave    int
	Message string
}

// NewBlocker returns the blocker that names an object in a cluster.
func NewBlocker(wave int, cluster string, ref federate.Ref, why string) Blocker {
	return Blocker{wave, fmt.Sprintf("waits for wave %d, where %s in %s %s", wave+1, ref, cluster, why)}
}

// Or returns the blocker of the earlier wave. Within a wave it picks by the
// message, so that the same one is named each time, whichever was found first.
func (b Blocker) Or(other Blocker) Blocker {
	earlier := cmp.Or(cmp.Compare(other.Wave, b.Wave), cmp.Compare(other.Message, b.Message)) < 0
	if b.Message == "" || other.Message != "" && earlier {
		return other
	}
	return b
}

// For returns why a wave may not start, or nothing.
func (b Blocker) For(wave int) string {
	if b.Wave < wave {
		return b.Message
	}
	return ""
}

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

// WhyNotGone says why later waves must keep their copies while an earlier cluster
// stands as r shows, or nothing.
func WhyNotGone(r *Removal) string {
	switch {
	case r.ReadFault != nil:
		return describeOutcome(outcome.Fail(r.ReadFault))
	case r.Decision.Removes() || r.Decision.Reason == outcome.Terminating:
		return "has not gone yet"
	}
	return ""
}

// NeedsOpenGate reports whether a try that allowed only repairs met something else.
// A failure counts, since it may be due to what is still to come, such as the kind's CRD.
func NeedsOpenGate(tried outcome.Outcome) bool {
	return tried.Reason == outcome.WaveWaiting || tried.Fault != nil && !tried.Repair
}

func describeOutcome(result outcome.Outcome) string {
	text := fmt.Sprintf("is %s (%s)", result.Action, result.Reason)
	// The words of a network error vary, and would rewrite a status each time.
	if result.Fault != nil && !result.Fault.Is(outcome.Unreachable) {
		text += ": " + result.Fault.Err.Error()
	}
	return text
}
