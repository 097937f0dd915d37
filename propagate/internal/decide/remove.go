package decide

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Cause is why a copy is to go.
type Cause int

// The causes.
const (
	Deselection Cause = iota
	Pruning
	Deletion
)

// Remove decides how to take ref out of a cluster. Live is nil if it has no such
// object. Pruning takes only a copy that is itself marked with the policy's set.
func (p Policy) Remove(ref federate.Ref, live *unstructured.Unstructured, cause Cause) Decision {
	if live == nil {
		return Decision{Op: Skip, Reason: outcome.Absent}
	}
	whose, other := p.ownershipOf(ref, live)
	switch mark := ignored(live); {
	case whose < inherited:
		return Decision{Op: Skip, Reason: outcome.NotOwned, Message: other}
	case cause == Pruning && marker.Label(live.Object, marker.Set) != p.Set:
		return Decision{Op: Skip, Reason: outcome.NotOwned, Message: "is not in the set"}
	case mark != "":
		return Decision{Op: Skip, Reason: outcome.Ignored, Message: mark}
	case p.Release:
		return Decision{Op: Release}
	case terminating(live):
		return Decision{Op: Skip, Reason: outcome.Terminating, Message: "is being deleted"}
	case WhyKept(live, cause) != "":
		return Decision{Op: Release, Message: WhyKept(live, cause)}
	case !kinds.IsContainer(ref.GroupKind()):
		return Decision{Op: Delete}
	case !p.DeleteContainers:
		return Decision{Op: Release, Message: "deleting it would take others' objects with it"}
	case whose == inherited || marker.Annotation(live.Object, marker.Adopted) != "":
		return Decision{Op: Release, Message: "it was adopted, not created"}
	}
	return Decision{Op: Delete}
}

// WhyKept says which marker on a copy, or on its rendered object, turns its
// deletion into a release. It is empty if none does.
func WhyKept(obj *unstructured.Unstructured, cause Cause) string {
	mark := policy.KeptFromPruningBy(obj.Object)
	if cause == Deletion {
		mark = policy.KeptBy(obj.Object)
	}
	if mark == "" {
		return ""
	}
	return "it is marked " + mark
}

// ReleasePatch returns the merge patch that unmarks live, and no later or other
// object of its name. An apply would erase the fields that it leaves out.
func (p Policy) ReleasePatch(live *unstructured.Unstructured) *unstructured.Unstructured {
	labels, annotations := map[string]any{}, map[string]any{}
	for _, key := range marker.Labels() {
		labels[key] = nil
	}
	if p.KubeFed {
		labels[marker.KubeFed] = nil
	}
	for _, key := range marker.Annotations() {
		annotations[key] = nil
	}
	if !p.Release {
		annotations[marker.Released] = p.releaseMark(federate.RefOf(live))
	}
	patch := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"labels": labels, "annotations": annotations}}}
	patch.SetUID(live.GetUID())
	patch.SetResourceVersion(live.GetResourceVersion())
	return patch
}

// Released returns live as ReleasePatch would leave it.
func (p Policy) Released(live *unstructured.Unstructured) *unstructured.Unstructured {
	released := live.DeepCopy()
	marker.Clear(released.Object)
	if p.KubeFed {
		tree.Delete(released.Object, "metadata", "labels", marker.KubeFed)
	}
	if !p.Release {
		tree.Set(released.Object, p.releaseMark(federate.RefOf(live)), "metadata", "annotations", marker.Released)
	}
	return released
}
