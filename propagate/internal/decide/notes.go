package decide

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// renderedDigest is what a copy carries of its template. A Secret's tells nothing of its values.
func (d *Desired) renderedDigest() string {
	switch {
	case digest.IsSecret(d.Object):
		return "none"
	case isExtended(d.Object):
		return d.extendedDigest()
	}
	return d.hash
}

func (d *Desired) extendedDigest() string { return digest.Of(d.hash, marker.TTL) }

// NoteWrite returns obj with the notes of a real write of desired over live, which
// may be nil. A plan leaves them as they are, so that they are never a difference.
func (p Policy) NoteWrite(obj *unstructured.Unstructured, desired *Desired, live *unstructured.Unstructured, news marker.News) *unstructured.Unstructured {
	declared := marker.DeclaredOn(obj.Object)
	if desired.createOnly && live != nil {
		return obj
	}
	declared.LastWrite = marker.LastWrite{Digest: desired.renderedDigest(), Keys: managed.KeysToNote(desired.Ref.GroupKind(), desired.Object.Object)}
	declared.News = news
	if live != nil {
		declared.Kept = desired.addedInside(p.ownersForWrite(desired, live))
	}
	if kinds.IsWebhookConfiguration(desired.Ref.GroupKind()) {
		declared.Terms = fields.SelectorTerms(desired.Object.Object)
	}
	if live != nil && p.keepsNodePorts(desired, live) {
		declared.Ports = fields.PinnedPorts(desired.Object.Object)
	}
	noted := withOwnMetadata(obj.Object)
	declared.WriteTo(noted)
	return &unstructured.Unstructured{Object: noted}
}

// ChangesNothing reports whether a write left a copy as it was, but for our notes and its versions.
func ChangesNothing(live, stored *unstructured.Unstructured) bool {
	if stored.GetResourceVersion() == "" {
		return false
	}
	content := func(obj *unstructured.Unstructured) map[string]any {
		rest := withOwnMetadata(obj.Object)
		tree.Delete(rest, "metadata", "managedFields")
		tree.Delete(rest, "metadata", "resourceVersion")
		tree.Delete(rest, "metadata", "generation")
		marker.ClearLastWrite(rest)
		return rest
	}
	if stored.GetResourceVersion() == live.GetResourceVersion() {
		return true
	}
	return hasSameSpec(live, stored) && tree.Equal(content(live), content(stored))
}

// withOwnMetadata returns content with its own maps of metadata and of annotations, whose keys the caller may set.
func withOwnMetadata(content map[string]any) map[string]any {
	metadata := maps.Clone(tree.Map(content, "metadata"))
	if annotations := tree.Map(metadata, "annotations"); annotations != nil {
		metadata["annotations"] = maps.Clone(annotations)
	}
	copied := maps.Clone(content)
	if metadata != nil {
		copied["metadata"] = metadata
	}
	return copied
}
