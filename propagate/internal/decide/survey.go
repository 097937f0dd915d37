package decide

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// IsOurs reports whether a listed object is a copy of ours, and not one that only has its labels.
func (p Policy) IsOurs(ref federate.Ref, live *unstructured.Unstructured) bool {
	whose, _ := p.ownershipOf(ref, live)
	return whose == ours
}

// JudgeAlone says what a write would do to a copy of ours whose template is not known. It
// is Updated if the managed fields show that someone else wrote what a write would undo.
func (p Policy) JudgeAlone(live *unstructured.Unstructured, retain merge.Policy) outcome.Outcome {
	result := outcome.Outcome{Action: outcome.Unchanged, Object: live, Before: live}
	if mark := ignored(live); mark != "" {
		result.Action = outcome.Skipped
		result.Reason = outcome.Ignored
		result.Message = mark
	} else if edits := p.editsOf(live, retain); len(edits) > 0 {
		result.Action = outcome.Updated
		result.Message = strings.Join(edits, "; ")
	}
	return result
}

func (p Policy) editsOf(live *unstructured.Unstructured, retain merge.Policy) (edits []string) {
	owners := managed.Of(live.Object)
	if !owners.Written() {
		return nil
	}
	template := owners.WithoutTheirs()
	fields.StripSystem(template)
	desired, err := p.Desire(&unstructured.Unstructured{Object: template}, retain)
	if err != nil || desired.createOnly {
		return nil
	}
	// Without the template, a change of one of our values looks like an addition. So only a person's counts.
	drifting := managed.People
	if desired.isWhole {
		drifting |= managed.Programs
	}
	replaced := p.replacement(desired, live, owners).Object
	if digest.IsSecret(live) {
		replaced["data"] = live.Object["data"]
	}
	for _, loss := range owners.Losses(replaced, drifting) {
		edits = append(edits, fmt.Sprintf("%q wrote %s", loss.Manager, ListPointers(loss.Pointers)))
	}
	for _, loss := range owners.Losses(replaced, managed.Programs&^drifting) {
		// A container of ours cannot have come without one.
		if i := slices.IndexFunc(loss.Pointers, func(pointer string) bool { return strings.HasSuffix(pointer, "]/image") }); i >= 0 {
			edits = append(edits, fmt.Sprintf("%q wrote %s", loss.Manager, loss.Pointers[i]))
		}
	}
	for _, key := range marker.DeclaredOn(live.Object).Keys["/data"] {
		if len(edits) == 0 && !owners.Ours().At("data", key).Any() {
			edits = append(edits, "someone changed "+tree.Pointer([]string{"data", key}))
		}
	}
	for _, key := range marker.DeclaredOn(live.Object).Labels {
		if !owners.Ours().At("metadata", "labels", key).Any() {
			edits = append(edits, "someone changed "+tree.Pointer([]string{"metadata", "labels", key}))
		}
	}
	return edits
}

// JudgeAbsent says what a write would do where a record has a copy, and the cluster has none.
func JudgeAbsent(entry version.Entry) outcome.Outcome {
	if entry.State[stateOutcome] == "" {
		return outcome.Outcome{Action: outcome.Created, Message: "it is on record"}
	}
	ended := afterCleanup(entry)
	return outcome.Skip(ended.Reason, ended.Message)
}
