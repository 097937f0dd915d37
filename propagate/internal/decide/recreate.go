package decide

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// WantsRecreate reports whether the outcome of an update calls for a new object.
// A Job that has ended would have gone by now, had we not extended its TTL.
func (p Policy) WantsRecreate(live *unstructured.Unstructured, result outcome.Outcome) bool {
	return result.Fault.Is(outcome.Immutable) && (p.Recreate || Overdue(live))
}

// WhyStorageForbidsRecreate names the first of the objects that would go with a copy, or nothing.
func WhyStorageForbidsRecreate(owned []*unstructured.Unstructured) string {
	if len(owned) == 0 {
		return ""
	}
	return takesAlong(federate.RefOf(owned[0]))
}

// WhyNotRecreate says what forbids deleting live to get a refused update made, or nothing.
func WhyNotRecreate(update Decision, desired *Desired, live *unstructured.Unstructured) string {
	gk := desired.Ref.GroupKind()
	kept := cmp.Or(whyMarked(live, policy.Deletion), whyMarked(desired.Object, policy.Deletion))
	switch {
	case kinds.IsContainer(gk) || isStorage(gk):
		return "deleting it would lose more than the object"
	case kept != "":
		return kept
	case update.Reason == outcome.Adopted:
		return "it is not yet ours (adopting it with its old manifest would make it so)"
	case update.Repair:
		return "its input has not changed"
	case gk == kinds.StatefulSet:
		return whyNotRecreateStatefulSet(update.Merged, desired, live)
	}
	return ""
}

func whyNotRecreateStatefulSet(merged *unstructured.Unstructured, desired *Desired, live *unstructured.Unstructured) string {
	if !selectsPodsOf(merged, live) {
		return "the new selector would not take over its Pods"
	}
	// A process that ends in the middle may leave the next one with the template alone.
	deletesClaims := tree.String(merged.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") == "Delete"
	if deletesClaims && replicasOf(merged) > replicasOf(desired.Object) {
		return "it has more replicas than its template, and scaling down deletes claims"
	}
	return ""
}

func selectsPodsOf(successor, live *unstructured.Unstructured) bool {
	var spelt metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(tree.Map(successor.Object, "spec", "selector"), &spelt) != nil {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(&spelt)
	podLabels, _, _ := unstructured.NestedStringMap(live.Object, "spec", "template", "metadata", "labels")
	return err == nil && selector.Matches(labels.Set(podLabels))
}

func replicasOf(workload *unstructured.Unstructured) int64 {
	if replicas, set := tree.Int(workload.Object, "spec", "replicas"); set {
		return replicas
	}
	return 1
}

// ManualRecreate says how to get past a refusal to recreate live.
func ManualRecreate(live *unstructured.Unstructured) string {
	gk := live.GroupVersionKind().GroupKind()
	if _, builtIn := kinds.Lookup(gk); !builtIn || gk == kinds.StatefulSet {
		return "to go on, delete it by hand, with --cascade=orphan if its Pods and claims are to stay"
	}
	return "to go on, delete it by hand, if all that goes with it may be lost"
}

// RecreatePropagation returns how to delete a copy that is to be recreated. A
// StatefulSet leaves its Pods and claims for the new one to take over.
func RecreatePropagation(desired *Desired) metav1.DeletionPropagation {
	if desired.Ref.GroupKind() == kinds.StatefulSet {
		return metav1.DeletePropagationOrphan
	}
	return metav1.DeletePropagationBackground
}

// Successor returns what to create in place of old: all that an update would have sent.
func (p Policy) Successor(desired *Desired, old *unstructured.Unstructured) *unstructured.Unstructured {
	successor := p.expected(desired, old, p.ownersOf(desired, old))
	fields.StripInstance(desired.Ref.GroupKind(), successor.Object, desired.Object.Object)
	return successor
}

// SuccessorToApply is Successor without the metadata and the fields that others own.
func (p Policy) SuccessorToApply(desired *Desired, old *unstructured.Unstructured) *unstructured.Unstructured {
	body := p.replacement(desired, old, nil)
	fields.StripInstance(desired.Ref.GroupKind(), body.Object, desired.Object.Object)
	body.Object["metadata"] = p.Declared(desired, old).Object["metadata"]
	return body
}

// Missing returns the merge patch that adds to part what only whole has, or nil.
func Missing(whole, part *unstructured.Unstructured) *unstructured.Unstructured {
	patch := map[string]any{}
	tree.Differences(part.Object, whole.Object, func(path []string, _, value any) {
		// A merge patch can only replace a list as a whole.
		for i := range path {
			if list := tree.List(whole.Object, path[:i]...); list != nil {
				path = path[:i]
				value = list
				break
			}
		}
		if value != nil {
			tree.Set(patch, tree.Copy(value), path...)
		}
	})
	if len(patch) == 0 {
		return nil
	}
	return &unstructured.Unstructured{Object: patch}
}

// NoteReplicas returns the entry with the replica count that successor retains
// from the member, and whether there is one. It lets another call finish a
// recreate without scaling the workload down.
func NoteReplicas(entry version.Entry, desired *Desired, successor *unstructured.Unstructured) (version.Entry, bool) {
	if replicasOf(successor) == replicasOf(desired.Object) {
		return entry, false
	}
	entry.State = WithState(entry.State, stateReplicas, strconv.FormatInt(replicasOf(successor), 10))
	return entry, true
}

func restoreReplicas(created *unstructured.Unstructured, desired *Desired, entry version.Entry) {
	replicas, err := strconv.ParseInt(entry.State[stateReplicas], 10, 64)
	if err == nil && (desired.Retain.Replicas || tree.Get(created.Object, "spec", "replicas") == nil) {
		tree.Set(created.Object, replicas, "spec", "replicas")
	}
}

// Overlaid returns live with the values that desired declares, and with nothing
// taken away. The values come from admitted, which is what a server makes of desired.
// If a server accepts the result, no declared value needs a new object.
func Overlaid(desired *Desired, admitted, live *unstructured.Unstructured) *unstructured.Unstructured {
	declared := tree.Without(tree.Without(desired.Object.Object, "metadata"), "status")
	content, _ := overlay(live.Object, declared, admitted.Object).(map[string]any)
	return &unstructured.Unstructured{Object: content}
}

func overlay(live, declared, admitted any) any {
	switch declared := declared.(type) {
	case nil:
		return live
	case map[string]any:
		if members, ok := live.(map[string]any); ok {
			members = maps.Clone(members)
			for key, value := range declared {
				members[key] = overlay(members[key], value, tree.Child(admitted, key))
			}
			return members
		}
	case []any:
		items, _ := live.([]any)
		if admittedItems, _ := admitted.([]any); len(admittedItems) <= len(items) {
			return overlayItems(slices.Clone(items), declared, admittedItems)
		}
	}
	return admitted
}

// overlayItems finds each declared item by its name, since admission may have put others before it.
func overlayItems(items, declared, admitted []any) any {
	if len(items) == 0 {
		return nil
	}
	for i, item := range declared {
		if name := tree.Child(item, "name"); name != nil {
			i = slices.IndexFunc(admitted, func(other any) bool { return tree.Equal(tree.Child(other, "name"), name) })
		}
		if i >= 0 && i < len(admitted) {
			items[i] = overlay(items[i], item, admitted[i])
		}
	}
	return items
}
