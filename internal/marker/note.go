package marker

import (
	"reflect"

	"github.com/fedsync/fedsync/internal/tree"
)

// Declared lists what the template set in the maps and lists that a member may also
// add to. When the template drops one of these, we know to remove it from the copy.
type Declared struct {
	Labels           []string `json:"labels,omitempty"`
	Annotations      []string `json:"annotations,omitempty"`
	Finalizers       []string `json:"finalizers,omitempty"`
	OwnerReferences  []string `json:"ownerReferences,omitempty"`
	Secrets          []string `json:"secrets,omitempty"`
	ImagePullSecrets []string `json:"imagePullSecrets,omitempty"`
	// PodSpec is a digest of what cannot change of a Pod's spec, or of a Job's pod template.
	PodSpec string `json:"podSpec,omitempty"`
	LastWrite
}

// LastWrite is the part of the note that is updated only when the copy is written
// for another reason. A release that does not know these fields drops them when it
// writes, so they never describe old content.
type LastWrite struct {
	// Digest is that of the rendered object.
	Digest string `json:"digest,omitempty"`
	// Terms identifies the terms that the template had in each webhook's namespace selector.
	Terms map[string][]string `json:"terms,omitempty"`
	// Ports is a digest of the template's node ports, while the copy keeps its own.
	Ports string `json:"ports,omitempty"`
	// Keys has the template's keys in some maps, by pointer. Managed fields lose track of those
	// where a server treats a map as one value, or folds the entries of many writers into one.
	Keys map[string][]string `json:"keys,omitempty"`
	// Kept points to the keys that other programs had added to such a map. Our write made them look like ours.
	Kept []string `json:"kept,omitempty"`
	News
}

// News is what others, and later processes, have to know of a write. It is written together with the content, so that no kill can part the two.
type News struct {
	// Change identifies the latest change to the data of a ConfigMap or Secret that restarts workloads.
	Change string `json:"change,omitempty"`
	// Data is a digest of such a ConfigMap's data, as the template had it then.
	Data string `json:"data,omitempty"`
	// IsUnread is set if the data has since been changed by a call that restarts nothing.
	IsUnread bool `json:"unread,omitempty"`
	// Spec is the latest write to a custom resource whose status names no generation.
	Spec SpecWrite `json:"spec,omitzero"`
	// Share is the latest that a replica split has given the copy.
	Share Share `json:"share,omitzero"`
}

// Share is a copy's part of a replica split. A call knows from these what a cluster has that does not answer.
type Share struct {
	Replicas int32 `json:"replicas"`
	Total    int32 `json:"total"`
	// Absent is the part of Total that was left to such clusters, if HasAbsent.
	Absent    int32 `json:"absent,omitempty"`
	HasAbsent bool  `json:"hasAbsent,omitempty"`
	// At is when it was written, in seconds since 1970.
	At int64 `json:"at"`
}

// SpecWrite is when a custom resource was written, and how it stood before.
type SpecWrite struct {
	// At is in seconds since 1970, by the writer's clock.
	At         int64 `json:"at"`
	Generation int64 `json:"generation,omitempty"`
	// Status is a digest of the status. StatusAt is when that had been written, by the server's clock.
	Status   string `json:"status,omitempty"`
	StatusAt string `json:"statusAt,omitempty"`
	// Answered is the LastWrite.Digest of the template which that status is about.
	Answered string `json:"answered,omitempty"`
}

// DeclaredOn reads the note on a copy. A garbled note declares nothing. The result's maps and lists are read-only.
func DeclaredOn(obj map[string]any) Declared {
	text := Annotation(obj, Declaration)
	if text == "" {
		return Declared{}
	}
	return parse(text).declared
}

// WriteTo stores the note on obj. An empty note takes no annotation.
func (d Declared) WriteTo(obj map[string]any) {
	text := "{}"
	// Most notes are empty until the write, and encoding them is a part of each copy's cost.
	if !reflect.ValueOf(&d).Elem().IsZero() {
		text = d.textOver(Annotation(obj, Declaration))
	}
	if text == "{}" {
		tree.Delete(obj, "metadata", "annotations", Declaration)
		return
	}
	tree.Set(obj, text, "metadata", "annotations", Declaration)
}

// ClearLastWrite removes the LastWrite fields from obj's note.
func ClearLastWrite(obj map[string]any) {
	if declared := DeclaredOn(obj); declared.Digest != "" {
		declared.LastWrite = LastWrite{}
		declared.WriteTo(obj)
	}
}
