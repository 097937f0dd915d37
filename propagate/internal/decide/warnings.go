package decide

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/policy"
)

// pointersShown bounds a warning's length.
const pointersShown = 5

// ListPointers joins the first few pointers, and counts the rest.
func ListPointers(pointers []string) string {
	list := strings.Join(pointers[:min(len(pointers), pointersShown)], ", ")
	if more := len(pointers) - pointersShown; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}

// Warnings says what an update took from other programs, and where it did not follow the template.
func (p Policy) Warnings(update Decision, desired *Desired, live, updated *unstructured.Unstructured) []string {
	var warnings []string
	if !desired.ServerSide {
		for _, loss := range update.Owners.Losses(updated.Object) {
			warnings = append(warnings, fmt.Sprintf("replacing removes %s, which %q wrote; to keep such fields, list them in the annotation %s, or set %s: %s",
				ListPointers(loss.Pointers), loss.Manager, policy.MemberFields, policy.Write, policy.Apply))
		}
	}
	if desired.Ref.GroupKind() == kinds.Claim && fields.IsGrown(desired.Object.Object, live.Object) {
		warnings = append(warnings, "it keeps its size, which is more than the template's, since a claim cannot shrink")
	}
	if p.keepsNodePorts(desired, live) && fields.HasOtherPorts(desired.Object.Object, updated.Object) {
		warnings = append(warnings, "it keeps the node ports that it had under KubeFed, until those of the template change")
	}
	return warnings
}
