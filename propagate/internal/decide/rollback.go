package decide

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// Undo is an update that may have to be taken back.
type Undo struct {
	Desired *Desired
	// Before and After are the copy on either side of the update.
	Before, After *unstructured.Unstructured
	// History is the copy's after the update.
	History
}

const changedMeanwhile = "someone else has changed it meanwhile"

// Reverted returns live with an update taken back, or else why it is left as it is. What
// others have written since stays, as long as the update itself is as we left it.
func (p Policy) Reverted(u Undo, live *unstructured.Unstructured) (_ *unstructured.Unstructured, whyNot string) {
	if live == nil || live.GetUID() != u.Before.GetUID() || terminating(live) {
		return nil, "it has been deleted meanwhile"
	}
	if p.Place(u.Desired, live, u.History).Op != Keep {
		return nil, changedMeanwhile
	}
	reverted, fits := revert(writtenPart(u.Before), writtenPart(u.After), tree.Without(live.Object, "metadata", "managedFields"))
	if !fits {
		return nil, changedMeanwhile
	}
	content, _ := tree.Copy(reverted).(map[string]any)
	return &unstructured.Unstructured{Object: content}, ""
}

func writtenPart(obj *unstructured.Unstructured) map[string]any {
	content := tree.Without(obj.Object, "status")
	for _, field := range []string{"resourceVersion", "generation", "managedFields"} {
		content = tree.Without(content, "metadata", field)
	}
	return content
}

// revert takes the change from before to after back out of live. It fails if a list
// has both that change and someone else's, and its items no longer line up.
func revert(before, after, live any) (_ any, fits bool) {
	switch {
	case tree.Equal(before, after), tree.Equal(before, live):
		return live, true
	case tree.Equal(after, live):
		return before, true
	}
	switch live := live.(type) {
	case map[string]any:
		return revertMap(before, after, live)
	case []any:
		return revertList(before, after, live)
	}
	// The copy has no drift, so this value is the member's.
	return live, true
}

func revertMap(before, after any, live map[string]any) (_ any, fits bool) {
	reverted := maps.Clone(live)
	had, _ := before.(map[string]any)
	for _, key := range slices.Concat(slices.Collect(maps.Keys(live)), slices.Collect(maps.Keys(had))) {
		reverted[key], fits = revert(had[key], tree.Child(after, key), live[key])
		if !fits {
			return nil, false
		}
		if reverted[key] == nil {
			delete(reverted, key)
		}
	}
	return reverted, true
}

func revertList(before, after any, live []any) (_ any, fits bool) {
	had, _ := before.([]any)
	got, _ := after.([]any)
	isSameItem := func(a, b any) bool { return tree.Equal(tree.Child(a, "name"), tree.Child(b, "name")) }
	if !slices.EqualFunc(had, live, isSameItem) || !slices.EqualFunc(got, live, isSameItem) {
		return nil, false
	}
	reverted := make([]any, len(live))
	for i := range live {
		reverted[i], fits = revert(had[i], got[i], live[i])
		if !fits {
			return nil, false
		}
	}
	return reverted, true
}

// WithOwnersReverted returns restored with the managed fields that it had before an update, but for
// those that others have changed since, as live shows them. It returns nil if there are none.
//
// Otherwise we would own all that was restored, and a later sync would take earlier drift for our own write.
func WithOwnersReverted(u Undo, live, restored *unstructured.Unstructured) *unstructured.Unstructured {
	entriesOf := func(obj *unstructured.Unstructured) []map[string]any {
		return tree.Maps(obj.Object, "metadata", "managedFields")
	}
	var entries []any
	var theirs []map[string]any
	for _, entry := range entriesOf(live) {
		if !slices.ContainsFunc(entriesOf(u.After), func(other map[string]any) bool { return tree.Equal(entry, other) }) {
			entries = append(entries, entry)
			theirs = append(theirs, entry)
		}
	}
	for _, entry := range entriesOf(u.Before) {
		isSameWriter := func(other map[string]any) bool {
			return entry["manager"] == other["manager"] && entry["operation"] == other["operation"] && entry["subresource"] == other["subresource"]
		}
		if !slices.ContainsFunc(theirs, isSameWriter) {
			entries = append(entries, entry)
		}
	}
	if len(entries) == len(theirs) {
		return nil
	}
	return withManagedFields(restored, entries)
}

// ForRollback returns the policy of a rollback. Data stays, whatever was asked.
func (p Policy) ForRollback(createdSince time.Time) Policy {
	p.RollingBack = true
	p.CreatedSince = createdSince
	p.DeleteData = false
	p.DeleteContainers = false
	return p
}

// predatesRevision reports whether a rollback has met a copy that the revision which it undoes has not created.
func (p Policy) predatesRevision(r *Removal) bool {
	if !p.RollingBack || !r.UndoesRevision {
		return false
	}
	created := r.Live.GetCreationTimestamp().Time
	isOlder := !created.IsZero() && created.Before(p.CreatedSince)
	return isOlder || !p.createdByUs(r.Ref, r.Live)
}

// RunsOnce reports whether writing a resource anew does its work again.
func RunsOnce(resource *federate.Resource) bool {
	gk := resource.Ref().GroupKind()
	_, _, isHook := inside.Of(resource).HookRank()
	isHookPod := isHook && gk == kinds.Pod
	return gk == kinds.Job || isHookPod
}

// AdviceAfterRollback says what to do about a copy that will not recover by itself, or is empty.
func AdviceAfterRollback(live *unstructured.Unstructured) string {
	if live == nil || live.GroupVersionKind().GroupKind() != kinds.StatefulSet {
		return ""
	}
	wanted, _ := tree.Int(live.Object, "status", "replicas")
	ready, _ := tree.Int(live.Object, "status", "readyReplicas")
	updated, _ := tree.Int(live.Object, "status", "updatedReplicas")
	if ready >= wanted || updated >= wanted {
		return ""
	}
	return "; Kubernetes does not replace a Pod of the failed revision that is not ready, so delete that Pod"
}
