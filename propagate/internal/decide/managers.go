package decide

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// ownersOf returns who wrote live, for telling whether it is current.
func (p Policy) ownersOf(desired *Desired, live *unstructured.Unstructured) *managed.Owners {
	owners := managed.Of(live.Object)
	if !owners.Shared() {
		return owners
	}
	// While the template is the same, what else a folded entry has cannot be ours.
	if !carriesDigestOf(desired, live) {
		owners = owners.AfterFolding()
	}
	if p.KubeFed {
		return owners.AfterKubeFed()
	}
	return owners
}

// ownersForWrite also counts as ours what the tools wrote that we adopt live from.
// The first release adopted copies without that, and their next write makes up for it.
func (p Policy) ownersForWrite(desired *Desired, live *unstructured.Unstructured) *managed.Owners {
	return p.widenedForWrite(p.ownersOf(desired, live), desired, live)
}

// widenedForWrite returns owners itself if a write takes nothing over.
func (p Policy) widenedForWrite(owners *managed.Owners, desired *Desired, live *unstructured.Unstructured) *managed.Owners {
	switch whose, _ := p.ownershipOf(desired.Ref, live); {
	case !whose.isManaged() && !owners.Tracked() && !desired.ServerSide:
		return owners.WithUnknownWriter(desired.Object.Object)
	case whose == foreign && p.IsCopyOfOwner(desired.Ref, live):
		// It only moves to another set.
		return owners
	case !whose.isManaged():
		owners = owners.AfterInstallers(nil)
	case whose == ours && marker.Annotation(live.Object, marker.Adopted) != "" && marker.DeclaredOn(live.Object).Digest == "":
		owners = owners.AfterInstallers(desired.Object.Object)
	}
	if desired.Ref.GroupKind() == kinds.Secret && owners.TakesOver() {
		return owners.SparingKeys(desired.Object.Object)
	}
	return owners
}

// Claim returns an update's object with the managed fields that make what we take
// over ours. An update by itself takes only the fields that it changes.
func (p Policy) Claim(obj *unstructured.Unstructured, desired *Desired, owners *managed.Owners) *unstructured.Unstructured {
	var contested managed.Fields
	if !desired.ServerSide && owners.Shared() {
		contested = owners.Contested(obj.Object)
	}
	movesVersion := owners.Applied() && owners.WrittenAtOtherVersion()
	if !owners.TakesOver() && !movesVersion && !contested.Any() {
		return obj
	}
	return withManagedFields(obj, owners.Claimed(managed.Update, p.Declared(desired, obj).Object, contested))
}

// HandToApplier returns stored with all that we wrote owned by our applier, so
// that later applies can remove it. It returns nil if that is so already.
func (p Policy) HandToApplier(desired *Desired, stored *unstructured.Unstructured) *unstructured.Unstructured {
	owners := managed.Of(stored.Object)
	if owners.ReadyForApply() {
		return nil
	}
	declared := p.NoteWrite(p.Declared(desired, stored), desired, stored, marker.DeclaredOn(stored.Object).News)
	return withManagedFields(stored, owners.Claimed(managed.Apply, declared.Object, managed.Fields{}))
}

// HandBack returns the merge patch that gives others their fields in a recreated copy, or nil.
// We would otherwise own them, and remove them with the next update.
func (p Policy) HandBack(desired *Desired, predecessor, stored *unstructured.Unstructured) *unstructured.Unstructured {
	entries := managed.Of(stored.Object).Inherited(p.ownersOf(desired, predecessor), p.Declared(desired, stored).Object)
	if entries == nil {
		return nil
	}
	patch := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"managedFields": entries}}}
	patch.SetUID(stored.GetUID())
	return patch
}

func withManagedFields(obj *unstructured.Unstructured, entries []any) *unstructured.Unstructured {
	content := withOwnMetadata(obj.Object)
	tree.Set(content, entries, "metadata", "managedFields")
	return &unstructured.Unstructured{Object: content}
}
