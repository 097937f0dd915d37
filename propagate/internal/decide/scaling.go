package decide

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/health"
)

// This file tells a workload that someone is scaling from one that is unwell.

// scalingPatience is how long a scaling may make no progress.
const scalingPatience = 5 * time.Minute

// Capacity is what a current workload had when it was last seen to be well. It is immutable.
type Capacity struct {
	desired, serving int64
	// since is when a scaling last got it more Pods, or began. It is zero if it has all that it wants.
	since time.Time
}

// capacityOf returns nil for a workload that has no Pod to show.
func capacityOf(live *unstructured.Unstructured) *Capacity {
	desired, isSet := tree.Int(live.Object, "spec", "replicas")
	if !isSet {
		desired = 1
	}
	serving, isReported := tree.Int(live.Object, "status", "availableReplicas")
	if !isReported {
		serving, _ = tree.Int(live.Object, "status", "readyReplicas")
	}
	serving = min(serving, desired)
	if serving == 0 {
		return nil
	}
	return &Capacity{desired: desired, serving: serving}
}

// JudgeScaling calls a current workload healthy while its number of replicas changes, as long as it loses none
// of those that it has proven and still wants. It also returns the capacity to pass in next time. Proven may be nil.
func JudgeScaling(checks health.Checks, usual health.Result, desired, live *unstructured.Unstructured, proven *Capacity, now time.Time) (Verdict, *Capacity) {
	seen := capacityOf(live)
	switch {
	case usual.Status == health.Healthy:
		return Verdict{Result: usual}, seen
	case usual.Status != health.Progressing, seen == nil, hasOwnRule(checks, live), !isBetweenSizes(live, seen):
		return Verdict{Result: usual}, proven
	case proven == nil && isScaledAfterRollout(desired, live, seen):
		seen.since = managed.Of(live.Object).ScaledAt()
	case proven == nil, seen.serving < min(proven.serving, seen.desired):
		return Verdict{Result: usual}, proven
	case seen.serving <= proven.serving:
		// Another wish of the autoscaler's is no progress.
		seen.since = proven.since
	}
	if seen.since.IsZero() || seen.since.After(now) {
		seen.since = now
	}

	left := seen.since.Add(scalingPatience).Sub(now)
	if left <= 0 {
		return Verdict{Result: usual}, seen
	}
	message := fmt.Sprintf("it is being scaled, and %d of %d replicas are available", seen.serving, seen.desired)
	return Verdict{Result: health.Result{Status: health.Healthy, Message: message}, Lasts: left}, seen
}

// isBetweenSizes reports whether a workload has too few or too many Pods, and all are of its present template.
func isBetweenSizes(live *unstructured.Unstructured, seen *Capacity) bool {
	total, _ := tree.Int(live.Object, "status", "replicas")
	updated, _ := tree.Int(live.Object, "status", "updatedReplicas")
	hasOtherSize := total != seen.desired || seen.serving < seen.desired
	return hasOtherSize && total > 0 && updated >= total
}

// isScaledAfterRollout reports whether a Deployment shows by itself that it was well at this template, and that its size is another's choice.
func isScaledAfterRollout(desired, live *unstructured.Unstructured, seen *Capacity) bool {
	declared, isSet := tree.Int(desired.Object, "spec", "replicas")
	if !isSet {
		declared = 1
	}
	observed, _ := tree.Int(live.Object, "status", "observedGeneration")
	isAvailable := conditionOf(live, "Available")["status"] == "True"
	isRolledOut := conditionOf(live, "Progressing")["reason"] == "NewReplicaSetAvailable"
	return seen.desired != declared && observed == live.GetGeneration() && isAvailable && isRolledOut
}

func conditionOf(live *unstructured.Unstructured, name string) map[string]any {
	return tree.Find(tree.Maps(live.Object, "status", "conditions"), "type", name)
}
