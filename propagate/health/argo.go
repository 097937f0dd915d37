package health

import "github.com/fedsync/fedsync/internal/tree"

// argoRollout has a rule of its own, since a Rollout stays Available on its old Pods while it is paused or has aborted.
func argoRollout(obj map[string]any) Result {
	phase := tree.String(obj, "status", "phase")
	progress := conditionNamed(obj, "Progressing")
	invalid := conditionNamed(obj, "InvalidSpec")
	switch {
	case invalid.isTrue():
		return invalid.explains(Failed)
	case progress.reason() == "RolloutAborted", progress.reason() == "ProgressDeadlineExceeded":
		return progress.explains(Failed)
	case tree.Bool(obj, "status", "abort"):
		return Result{Failed, "status.abort is true"}
	case phase != "" && phase != "Healthy":
		return meaningOfField("status.phase", "phase", phase)
	case tree.Bool(obj, "spec", "paused"):
		return progressing("spec.paused is true")
	case len(tree.List(obj, "status", "pauseConditions")) > 0:
		return progressing("status.pauseConditions is set")
	case phase == "Healthy":
		return meaningOfField("status.phase", "phase", phase)
	}
	return scaled(obj, stage{"updatedReplicas", "updated"}, stage{"availableReplicas", "available"})
}
