package decide

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
)

// ApplyBody returns what server-side apply sends over live.
func (p Policy) ApplyBody(desired *Desired, live *unstructured.Unstructured, owners *managed.Owners) *unstructured.Unstructured {
	declared := p.Declared(desired, live)
	merged := p.replacement(desired, live, owners)
	if desired.Retain.Replicas && tree.Get(live.Object, "spec", "replicas") != nil {
		tree.Delete(declared.Object, "spec", "replicas")
	}
	// The paths were checked with the desired object.
	memberPaths, _ := policy.MemberPaths(declared.Object)
	for _, path := range memberPaths {
		if path[0] == "metadata" {
			tree.Mirror(declared.Object, live.Object, path)
		}
	}
	marker.DeclaredOn(merged.Object).WriteTo(declared.Object)
	body := &unstructured.Unstructured{Object: owners.ApplyContent(declared.Object, merged.Object)}
	body.Object["metadata"] = declared.Object["metadata"]
	body.SetUID(live.GetUID())
	body.SetResourceVersion(live.GetResourceVersion())
	return body
}

// CanApply reports whether an apply would carry an update out in full.
func CanApply(update Decision, live *unstructured.Unstructured) bool {
	drops := func(annotation string) bool {
		return marker.Annotation(update.Merged.Object, annotation) != marker.Annotation(live.Object, annotation)
	}
	return !update.NeedsReplace && update.Owners.ReadyForApply() && !leavesOldAccount(update, live) &&
		!drops(marker.LastApplied) && !drops(marker.Released)
}

func leavesOldAccount(update Decision, live *unstructured.Unstructured) bool {
	return fields.LeavesOldAccount(live.GroupVersionKind().GroupKind(), update.Merged.Object, live.Object)
}

// InPlaceOfApply returns the updates to try, in order, where an apply will not do.
// The first also keeps what nobody owns, as the apply would have.
func InPlaceOfApply(update Decision, live *unstructured.Unstructured) []*unstructured.Unstructured {
	gentle := update.Merged.DeepCopy()
	if !leavesOldAccount(update, live) {
		update.Owners.KeepUnowned(gentle.Object)
	}
	if tree.Equal(gentle.Object, update.Merged.Object) {
		return []*unstructured.Unstructured{update.Merged}
	}
	return []*unstructured.Unstructured{gentle, update.Merged}
}
