package decide

import (
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/health"
)

// This file judges a custom resource about which no operator has said anything since we wrote it.

// silenceWait is how long a status is waited for that may never come.
const silenceWait = 10 * time.Second

// SpecWriteAfter returns what to note with a write of a custom resource over live, which may be nil.
func SpecWriteAfter(write Decision, desired *Desired, live *unstructured.Unstructured, now time.Time) marker.SpecWrite {
	// Rounded up, so that no wait is cut short.
	noted := marker.SpecWrite{At: now.Add(time.Second - 1).Unix()}
	switch {
	case live == nil:
		return noted
	case namesGeneration(tree.Map(live.Object, "status")):
		return marker.SpecWrite{}
	case write.Repair:
		// The operator has answered this spec before, and may have nothing to add.
		return marker.DeclaredOn(live.Object).Spec
	case hasOldStatus(live) && marker.DeclaredOn(live.Object).Spec.Answered == desired.renderedDigest():
		// The change is taken back, so the status fits again.
		return noted
	case hasOldStatus(live):
		unanswered := marker.DeclaredOn(live.Object).Spec
		unanswered.At = noted.At
		return unanswered
	case hasContent(live.Object["status"]):
		noted.Answered = marker.DeclaredOn(live.Object).Digest
		noted.Generation = live.GetGeneration()
		noted.Status = digest.Of(live.Object["status"])
		noted.StatusAt = managed.Of(live.Object).StatusWrittenAt()
	}
	return noted
}

// namesGeneration reports whether a status, or a condition of it or of its parts, says which generation it is about.
func namesGeneration(status map[string]any) bool {
	isNamedIn := func(fields map[string]any) bool {
		_, isNumber := tree.Int(fields, "observedGeneration")
		_, err := strconv.ParseInt(tree.String(fields, "observedGeneration"), 10, 64)
		return isNumber || err == nil
	}
	isNamedInConditions := func(part map[string]any) bool { return slices.ContainsFunc(tree.Maps(part, "conditions"), isNamedIn) }
	for _, list := range []string{"parents", "ancestors", "listeners"} {
		if slices.ContainsFunc(tree.Maps(status, list), isNamedInConditions) {
			return true
		}
	}
	return isNamedIn(status) || isNamedInConditions(status)
}

// hasContent is false for a status that has only empty parts, as a CRD's defaults may give it.
func hasContent(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, part := range value {
			if hasContent(part) {
				return true
			}
		}
		return false
	case string:
		return value != ""
	}
	return !tree.IsEmpty(value)
}

// hasOldStatus reports whether a copy has had a new spec from us, and its status has not been written since.
func hasOldStatus(live *unstructured.Unstructured) bool {
	noted := marker.DeclaredOn(live.Object).Spec
	if noted.Status == "" || live.GetGeneration() <= noted.Generation {
		return false
	}
	return digest.Of(live.Object["status"]) == noted.Status && managed.Of(live.Object).StatusWrittenAt() <= noted.StatusAt
}

// IsSilent reports whether the verdict on a custom resource rests on no status, or on one that is older than our write.
func IsSilent(checks health.Checks, live *unstructured.Unstructured) bool {
	rule, hasRule, _ := policy.HealthRuleOf(live.Object)
	switch {
	case terminating(live), hasRule && rule == policy.HealthRule{}:
		return false
	case !hasContent(live.Object["status"]):
		return !hasOwnRule(checks, live)
	}
	return hasOldStatus(live)
}

// Verdict is a copy's health, with what it rests on.
type Verdict struct {
	health.Result
	// IsUnreported is set if it is healthy only since the wait for its status has ended.
	IsUnreported bool
	// Lasts, if not zero, is how long it holds unless the copy changes.
	Lasts time.Duration
}

// JudgeSilent replaces the usual verdict on a copy that [IsSilent].
func JudgeSilent(checks health.Checks, usual health.Result, live *unstructured.Unstructured, habits kinds.StatusHabits, now time.Time) Verdict {
	hasStatus := hasContent(live.Object["status"])
	getsNoStatus := !hasStatus && !habits.HasSubresource
	if !habits.HasCRD || getsNoStatus {
		return Verdict{Result: usual}
	}
	waiting := Verdict{Result: health.Result{Status: health.Progressing, Message: "it has no status yet"}}
	if hasStatus {
		waiting.Message = "its status is older than its spec"
	}

	left := time.Unix(marker.DeclaredOn(live.Object).Spec.At, 0).Add(silenceWait).Sub(now)
	// A writer whose clock is far ahead must not keep it waiting for that long.
	isWaitOver := left <= 0 || left > 2*silenceWait
	switch {
	case usual.Status != health.Healthy:
		waiting.Message += ", and was: " + usual.Message
	case habits.IsShown && !hasOwnRule(checks, live):
		waiting.Message += "; if its operator does not answer each change, give it the annotation " + policy.HealthyWhen
	case isWaitOver:
		return Verdict{Result: health.Result{Status: health.Healthy, Message: "nothing has reported on it"}, IsUnreported: true}
	default:
		waiting.Lasts = left
	}
	return waiting
}
