package decide

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// IsCurrent reports whether an outcome leaves the cluster with the desired revision.
func IsCurrent(result outcome.Outcome) bool {
	switch result.Reason {
	case outcome.Expired, outcome.JobFailed, outcome.Vanished, outcome.ReplicasWaiting:
		return true
	}
	return result.Writes() || result.Action == outcome.Unchanged
}

// ShowsCopy reports whether an outcome says anything about the health of a copy of ours.
func ShowsCopy(result outcome.Outcome) bool {
	isOurs := result.Object != nil && result.Reason != outcome.NotOwned && result.Reason != outcome.Ignored
	return IsCurrent(result) || isOurs
}

// Surroundings are the other objects that a copy's health depends on.
// Each field is nil where there is no such object, or it may not be read.
type Surroundings struct {
	Desired, Namespace, StorageClass *unstructured.Unstructured
}

// Readiness judges a current copy for a wait or a gate.
func Readiness(checks health.Checks, result outcome.Outcome, around Surroundings) health.Result {
	live := result.Object
	switch {
	case result.Reason == outcome.Expired:
		return health.Result{Status: health.Healthy}
	case result.Reason == outcome.JobFailed || result.Reason == outcome.Vanished:
		return health.Result{Status: health.Failed, Message: "it " + result.Message}
	case around.Namespace != nil && terminating(around.Namespace):
		return health.Result{Status: health.Failed, Message: "its namespace is being deleted"}
	case live != nil && Expires(live) && terminating(live) && outcomeOf(live) != jobPending:
		// Its cleanup has begun, which says nothing about how it ended.
		live = &unstructured.Unstructured{Object: tree.Without(live.Object, "metadata", "deletionTimestamp")}
	}
	state := checks.Of(live)
	if state.Status == health.Healthy && live != nil && isUnfinishedHook(live) && !hasOwnRule(checks, live) {
		return health.Result{Status: health.Progressing, Message: "it has not ended yet"}
	}
	if state.Status == health.Progressing && live != nil && !hasOwnRule(checks, live) && isIdleByDesign(live, around) {
		return health.Result{Status: health.Healthy}
	}
	return state
}

func hasOwnRule(checks health.Checks, live *unstructured.Unstructured) bool {
	return checks[live.GroupVersionKind().GroupKind()] != nil || marker.Annotation(live.Object, policy.HealthyWhen) != ""
}

// FaultOfVanished judges a copy that went away while its health was awaited. Only
// a Job with a TTL may do that, and only after it was seen to succeed.
func FaultOfVanished(checks health.Checks, lastSeen *unstructured.Unstructured) *outcome.Fault {
	switch {
	case !Expires(lastSeen):
		return outcome.Faultf(outcome.Unhealthy, "was deleted or replaced while its health was awaited")
	case checks.Of(lastSeen).Status != health.Healthy:
		return outcome.Faultf(outcome.Unhealthy, "has gone, and nobody saw it succeed")
	}
	return nil
}

// DescribeHealth puts a copy's health into words.
func DescribeHealth(state health.Result) string {
	if state.Message == "" {
		return string(state.Status)
	}
	return string(state.Status) + ": " + state.Message
}

// isIdleByDesign reports whether a copy has got as far as its template asks.
func isIdleByDesign(live *unstructured.Unstructured, around Surroundings) bool {
	switch live.GroupVersionKind().GroupKind() {
	case kinds.Job:
		return around.Desired != nil && tree.Bool(around.Desired.Object, "spec", "suspend") && tree.Bool(live.Object, "spec", "suspend")
	case kinds.Claim:
		hasConsumer := marker.Annotation(live.Object, "volume.kubernetes.io/selected-node") != ""
		return around.StorageClass != nil && tree.String(around.StorageClass.Object, "volumeBindingMode") == "WaitForFirstConsumer" &&
			!hasConsumer && tree.String(live.Object, "spec", "volumeName") == ""
	}
	return false
}

// MissedDeadline identifies the progress deadline that a workload has missed, or is empty. Its controller
// goes on reporting that for a later generation, until the new Pods get somewhere. Live may be nil.
func MissedDeadline(live *unstructured.Unstructured) string {
	if live == nil {
		return ""
	}
	progress := conditionOf(live, "Progressing")
	at := tree.String(progress, "lastUpdateTime")
	if progress["reason"] != "ProgressDeadlineExceeded" || at == "" {
		return ""
	}
	return at + " " + tree.String(progress, "message")
}
