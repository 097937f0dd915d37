package health

import (
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/tree"
)

// workload is a kind that keeps a number of Pods running.
type workload struct {
	judge    func(obj map[string]any) Result
	replicas func(obj map[string]any) (desired, ready int64)
}

var workloads = map[schema.GroupKind]workload{
	{Group: "apps", Kind: "Deployment"}:  {deployment, scaledReplicas},
	{Group: "apps", Kind: "StatefulSet"}: {statefulSet, scaledReplicas},
	{Group: "apps", Kind: "ReplicaSet"}:  {replicaSet, scaledReplicas},
	{Group: "apps", Kind: "DaemonSet"}:   {daemonSet, daemonReplicas},
}

func count(obj map[string]any, statusField string) int64 {
	n, _ := tree.Int(obj, "status", statusField)
	return n
}

func specReplicas(obj map[string]any) int64 {
	if n, set := tree.Int(obj, "spec", "replicas"); set {
		return n
	}
	return 1
}

func scaledReplicas(obj map[string]any) (desired, ready int64) {
	return specReplicas(obj), count(obj, "readyReplicas")
}

func daemonReplicas(obj map[string]any) (desired, ready int64) {
	return count(obj, "desiredNumberScheduled"), count(obj, "numberReady")
}

// stage is a status field that counts Pods, and what to call those Pods.
type stage struct{ field, adjective string }

// reached returns Healthy if the desired number of Pods has reached every stage.
func reached(obj map[string]any, desired int64, stages ...stage) Result {
	for _, s := range stages {
		if n := count(obj, s.field); n < desired {
			return progressing("%d of %d replicas %s", n, desired, s.adjective)
		}
	}
	return Result{Healthy, fmt.Sprintf("%d of %[1]d replicas ready", desired)}
}

// scaled returns Healthy if spec.replicas Pods have reached every stage, and there
// are no extra Pods.
func scaled(obj map[string]any, stages ...stage) Result {
	desired := specReplicas(obj)
	result := reached(obj, desired, stages...)
	if total := count(obj, "replicas"); result.Status == Healthy && total > desired {
		return progressing("%d of %d replicas still to stop", total-desired, total)
	}
	return result
}

func deployment(obj map[string]any) Result {
	progress := conditionNamed(obj, "Progressing")
	if progress.reason() == "ProgressDeadlineExceeded" {
		return progress.explains(Failed)
	}
	result := scaled(obj,
		stage{"replicas", "created"}, stage{"updatedReplicas", "updated"},
		stage{"readyReplicas", "ready"}, stage{"availableReplicas", "available"})
	// Without a deadline the controller writes no Progressing condition.
	deadline, set := tree.Int(obj, "spec", "progressDeadlineSeconds")
	rolledOut := !set || deadline == math.MaxInt32 || progress.isTrue() && progress.reason() == "NewReplicaSetAvailable"
	switch {
	case result.Status != Healthy:
	case !rolledOut:
		return progressing("the rollout is not complete")
	case !conditionNamed(obj, "Available").isTrue():
		return progressing("not yet available")
	}
	return result
}

func statefulSet(obj map[string]any) Result {
	result := scaled(obj, stage{"replicas", "created"}, stage{"readyReplicas", "ready"})
	if minReady, _ := tree.Int(obj, "spec", "minReadySeconds"); minReady > 0 && result.Status == Healthy {
		result = scaled(obj, stage{"availableReplicas", "available"})
	}
	if result.Status != Healthy {
		return result
	}
	desired := specReplicas(obj)
	if tree.String(obj, "spec", "updateStrategy", "type") == "OnDelete" {
		return reached(obj, desired, stage{"updatedReplicas", "updated; OnDelete replaces only Pods that are deleted"})
	}
	if partition, set := tree.Int(obj, "spec", "updateStrategy", "rollingUpdate", "partition"); set {
		if updated := reached(obj, desired-partition, stage{"updatedReplicas", "updated"}); updated.Status != Healthy {
			return updated
		}
		return result
	}
	if tree.String(obj, "status", "currentRevision") != tree.String(obj, "status", "updateRevision") {
		return progressing("the rollout is not complete")
	}
	return reached(obj, desired, stage{"currentReplicas", "updated"})
}

func replicaSet(obj map[string]any) Result {
	if failure := conditionNamed(obj, "ReplicaFailure"); failure.isTrue() {
		return failure.explains(Progressing)
	}
	return scaled(obj, stage{"fullyLabeledReplicas", "created"}, stage{"readyReplicas", "ready"}, stage{"availableReplicas", "available"})
}

func daemonSet(obj map[string]any) Result {
	desired, known := tree.Int(obj, "status", "desiredNumberScheduled")
	if !known {
		return progressing("nodes not yet counted")
	}
	return reached(obj, desired,
		stage{"currentNumberScheduled", "scheduled"}, stage{"updatedNumberScheduled", "updated"},
		stage{"numberReady", "ready"}, stage{"numberAvailable", "available"})
}
