package version

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/merge"
)

// KeyOf returns the key of an object's record.
func KeyOf(obj *unstructured.Unstructured) Key {
	gvk := obj.GroupVersionKind()
	return Key{Group: gvk.Group, Kind: gvk.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// NewEntry describes a write, for a controller that does its own writing:
// desired is the object that it wants, and stored is the server's reply.
// Resource, Owner and Set are left to the caller. Entries made this way are for
// [Entry.Current].
//
// The entry has no hashes, and so is never current, if desired is malformed or
// stored is a Secret without a UID, as a fake client returns.
func NewEntry(desired, stored *unstructured.Unstructured) Entry {
	entry := Entry{Version: digest.Version(stored)}
	if !digest.IsSecret(stored) {
		entry.UID = stored.GetUID()
	}
	if desired, err := merge.Prepare(desired); err == nil {
		sent := merge.Replacement(desired, stored, merge.Policy{})
		entry.DesiredHash = digest.Seal(digest.Of(desired.Object), stored)
		entry.StoredHash = digest.Seal(digest.Gap(sent.Object, stored.Object), stored)
	}
	return entry
}

// Current reports whether live needs no write: desired is what it was when
// [NewEntry] made e, and live has not drifted since. Status, labels and
// annotations that the member added, and fields that clusters assign, are not
// drift. The zero Entry and a nil live are never current.
//
// It is for your own writes alone. Its answer means nothing for the entries of a
// propagate.Dispatcher or a fleet.Fleet: ask their Plan.
func (e Entry) Current(desired, live *unstructured.Unstructured) bool {
	if live == nil || e.DesiredHash == "" {
		return false
	}
	now := NewEntry(desired, live)
	return now.DesiredHash == e.DesiredHash && now.StoredHash == e.StoredHash
}
