package decide

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// ReleasePatch returns the merge patch that unmarks live, and no later or other
// object of its name. An apply would erase the fields that it leaves out.
func (p Policy) ReleasePatch(live *unstructured.Unstructured) *unstructured.Unstructured {
	labels := map[string]any{}
	annotations := map[string]any{}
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
		annotations[marker.Origin] = p.originOf(live)
		// If we take it back, the note still shows what was the template's.
		delete(annotations, marker.Declaration)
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
		tree.Set(released.Object, p.originOf(live), "metadata", "annotations", marker.Origin)
		tree.Fill(released.Object, live.Object, "metadata", "annotations", marker.Declaration)
	}
	return released
}

func (p Policy) originOf(live *unstructured.Unstructured) string {
	return originMark(p.createdByUs(federate.RefOf(live), live), marker.Label(live.Object, marker.Set))
}
