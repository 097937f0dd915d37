package health

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/tree"
)

// rules judge the built-in kinds that are not workloads, and the custom ones that the conventions would misjudge.
var rules = map[schema.GroupKind]func(obj map[string]any) Result{
	{Kind: "Pod"}:                   pod,
	{Kind: "PersistentVolumeClaim"}: claim,
	{Kind: "Service"}:               service,
	{Group: "batch", Kind: "Job"}:   job,

	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: definition,
	{Group: "apiregistration.k8s.io", Kind: "APIService"}:             apiService,
	// A budget is healthy even if it allows no disruption.
	{Group: "policy", Kind: "PodDisruptionBudget"}: exists,

	{Group: "argoproj.io", Kind: "Rollout"}: argoRollout,
}

func exists(map[string]any) Result { return Result{Healthy, "exists"} }

func pod(obj map[string]any) Result {
	switch tree.String(obj, "status", "phase") {
	case "Succeeded":
		return Result{Healthy, "completed"}
	case "Failed":
		return Result{Failed, "ended in failure"}
	case "Running":
		return runningPod(obj)
	}
	if scheduled := conditionNamed(obj, "PodScheduled"); scheduled.isFalse() {
		return scheduled.explains(Progressing)
	}
	return progressing("not running")
}

func runningPod(obj map[string]any) Result {
	if conditionNamed(obj, "Ready").isTrue() {
		return Result{Healthy, "ready"}
	}
	for _, container := range tree.Maps(obj, "status", "containerStatuses") {
		if tree.String(container, "state", "waiting", "reason") == "CrashLoopBackOff" {
			return Result{Failed, "container " + tree.String(container, "name") + " keeps crashing"}
		}
	}
	return progressing("running, but not ready")
}

func job(obj map[string]any) Result {
	for _, c := range conditions(obj) {
		switch {
		case c.isTrue() && c.name() == "Complete":
			return Result{Healthy, "completed"}
		case c.isTrue() && c.name() == "Failed":
			return c.explains(Failed)
		}
	}
	if tree.Bool(obj, "spec", "suspend") {
		return progressing("suspended")
	}
	return progressing("not complete: %d active, %d succeeded, %d failed", count(obj, "active"), count(obj, "succeeded"), count(obj, "failed"))
}

func claim(obj map[string]any) Result {
	if tree.String(obj, "status", "phase") != "Bound" {
		return progressing("not bound to a volume")
	}
	return Result{Healthy, "bound"}
}

// service does not wait for an external address, which some clusters never assign.
func service(obj map[string]any) Result {
	if tree.String(obj, "spec", "type") == "LoadBalancer" && tree.String(obj, "spec", "clusterIP") == "" {
		return progressing("no cluster IP yet")
	}
	return exists(obj)
}

func definition(obj map[string]any) Result {
	if names := conditionNamed(obj, "NamesAccepted"); names.isFalse() {
		return names.explains(Failed)
	}
	switch established := conditionNamed(obj, "Established"); {
	case established.isTrue():
		return Result{Healthy, "established"}
	case established.isFalse() && established.reason() != "Installing":
		return established.explains(Failed)
	}
	return progressing("not yet established")
}

func apiService(obj map[string]any) Result {
	switch available := conditionNamed(obj, "Available"); {
	case available.isTrue():
		return Result{Healthy, "available"}
	case available != nil:
		return available.explains(Progressing)
	}
	return progressing("not yet available")
}
