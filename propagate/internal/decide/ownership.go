package decide

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

type ownership int

const (
	unowned ownership = iota
	foreign
	// inherited is a copy of KubeFed's, which is ours to take over.
	inherited
	ours
)

// isManaged reports whether we may write and remove the object without adopting it.
func (o ownership) isManaged() bool { return o == ours || o == inherited }

// ownershipOf says whose live is, and describes any other owner.
func (p Policy) ownershipOf(ref federate.Ref, live *unstructured.Unstructured) (ownership, string) {
	owner := marker.Label(live.Object, marker.Owner)
	set := marker.Label(live.Object, marker.Set)
	if owner != "" && marker.Annotation(live.Object, marker.Object) == ref.String() {
		switch {
		case owner != p.Owner:
			return foreign, fmt.Sprintf("belongs to owner %q", owner)
		case set != "" && !p.acceptsSet(set) && !slices.Contains(p.FormerSets[ref], set):
			return foreign, fmt.Sprintf("belongs to set %q", set) + p.advice(" (to work on that set, name it in %s)", "Set")
		case p.Set != "" && set == "" && !p.KubeFed && marker.Label(live.Object, marker.KubeFed) == "true":
			// Taking it into a set would take it from that controller.
			return foreign, "is labelled as a controller's"
		}
		return ours, ""
	}
	if marker.Label(live.Object, marker.KubeFed) == "true" {
		if p.KubeFed && owner == "" {
			return inherited, ""
		}
		return foreign, "is labelled as KubeFed's"
	}
	if controller := metav1.GetControllerOfNoCopy(live); controller != nil {
		return foreign, fmt.Sprintf("is controlled by %s %q", controller.Kind, controller.Name)
	}
	return unowned, "exists already, and has no owner"
}

// releaseMark is the value of marker.Released. It names the object, since controllers pass annotations on.
func (p Policy) releaseMark(ref federate.Ref) string { return p.Owner + " " + ref.String() }

// releasedByUs reports whether we released live without being asked to, and so may take it back.
func (p Policy) releasedByUs(ref federate.Ref, live *unstructured.Unstructured) bool {
	return marker.Annotation(live.Object, marker.Released) == p.releaseMark(ref)
}

// originMark is the value of marker.Origin.
func originMark(isCreated bool, set string) string {
	if isCreated {
		return strings.TrimSpace("created " + set)
	}
	return strings.TrimSpace("adopted " + set)
}

// IsCopyOfOwner reports whether live has our owner's markers, in whichever set it is.
func (p Policy) IsCopyOfOwner(ref federate.Ref, live *unstructured.Unstructured) bool {
	return marker.Label(live.Object, marker.Owner) == p.Owner && marker.Annotation(live.Object, marker.Object) == ref.String()
}

// createdByUs reports whether we created live. That still holds once we have released it by
// ourselves, but only for its own set: another has merely found it there.
func (p Policy) createdByUs(ref federate.Ref, live *unstructured.Unstructured) bool {
	if p.IsCopyOfOwner(ref, live) {
		return marker.Annotation(live.Object, marker.Adopted) == ""
	}
	return p.releasedByUs(ref, live) && marker.Annotation(live.Object, marker.Origin) == originMark(true, p.Set)
}

// lostItsAnnotations reports whether live is a copy of ours without them, as kubectl
// rollout undo can leave it. Unlike labels, managed fields are not passed on to other objects.
func (p Policy) lostItsAnnotations(live *unstructured.Unstructured) bool {
	return marker.Annotation(live.Object, marker.Object) == "" &&
		marker.Label(live.Object, marker.Owner) == p.Owner && marker.Label(live.Object, marker.Set) == p.Set &&
		(marker.Label(live.Object, marker.KubeFed) == "true") == p.KubeFed &&
		managed.Of(live.Object).Ours().At("metadata", "labels", marker.Owner).Any()
}

// ignored returns the marker that stops all writes to live, or "".
func ignored(live *unstructured.Unstructured) string {
	switch {
	case isOn(marker.Label(live.Object, marker.Ignore)) || isOn(marker.Annotation(live.Object, marker.Ignore)):
		return "marked " + marker.Ignore + "=true"
	case strings.EqualFold(marker.Label(live.Object, marker.KubeFed), "false"):
		return "marked " + marker.KubeFed + "=false"
	}
	return ""
}

// isOn reads a marker on a live copy, where nobody checks its spelling.
func isOn(value string) bool { return value != "" && !strings.EqualFold(value, "false") }

func terminating(live *unstructured.Unstructured) bool {
	return tree.Get(live.Object, "metadata", "deletionTimestamp") != nil
}

// Shareable reports whether an object is one that many use and nobody need own:
// a Namespace, or the ServiceAccount that a cluster puts in each.
func Shareable(ref federate.Ref) bool {
	isDefaultAccount := ref.GroupKind() == kinds.ServiceAccount && ref.Name == "default"
	return ref.GroupKind() == kinds.Namespace || isDefaultAccount
}

// stamp writes the markers on obj. Whether it was adopted, and its set where the
// policy has none, carry over from live.
func (p Policy) stamp(ref federate.Ref, obj, live *unstructured.Unstructured) {
	set := p.Set
	adopted := false
	if live != nil {
		whose, _ := p.ownershipOf(ref, live)
		adopted = !p.createdByUs(ref, live)
		if whose != ours {
			// kubectl's annotation would keep the previous values, even a Secret's.
			tree.Delete(obj.Object, "metadata", "annotations", marker.LastApplied)
		} else if set == "" {
			set = marker.Label(live.Object, marker.Set)
		}
	}
	tree.Delete(obj.Object, "metadata", "annotations", marker.Released)
	tree.Delete(obj.Object, "metadata", "annotations", marker.Origin)
	tree.Set(obj.Object, p.Owner, "metadata", "labels", marker.Owner)
	tree.Set(obj.Object, ref.String(), "metadata", "annotations", marker.Object)
	tree.Delete(obj.Object, "metadata", "labels", marker.Set)
	if set != "" {
		tree.Set(obj.Object, set, "metadata", "labels", marker.Set)
	}
	if adopted {
		tree.Set(obj.Object, "true", "metadata", "annotations", marker.Adopted)
	}
	if p.KubeFed {
		tree.Set(obj.Object, "true", "metadata", "labels", marker.KubeFed)
	}
}
