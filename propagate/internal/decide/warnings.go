package decide

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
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
	for _, loss := range update.Owners.Losses(updated.Object, managed.Programs|managed.People) {
		warnings = append(warnings, fmt.Sprintf("it loses %s, which %q wrote; to keep such fields, add them to the template, or list them in the annotation %s",
			ListPointers(loss.Pointers), loss.Manager, policy.MemberFields))
	}
	if whose, _ := p.ownershipOf(desired.Ref, live); !whose.isManaged() {
		warnings = append(warnings, warningsOfHelm(live)...)
	}
	if desired.Ref.GroupKind() == kinds.Claim && fields.IsGrown(desired.Object.Object, live.Object) {
		warnings = append(warnings, "it keeps its size, which is more than the template's, since a claim cannot shrink")
	}
	if p.keepsNodePorts(desired, live) && fields.HasOtherPorts(desired.Object.Object, updated.Object) {
		warnings = append(warnings, "it keeps the node ports that it had under KubeFed, until those of the template change")
	}
	return warnings
}

// warningsOfHelm is for an adoption. Helm deletes what its release lists, whoever has it by then.
func warningsOfHelm(live *unstructured.Unstructured) []string {
	release := marker.Annotation(live.Object, "meta.helm.sh/release-name")
	namespace := marker.Annotation(live.Object, "meta.helm.sh/release-namespace")
	// The names go into a command that someone may paste.
	if len(validation.IsDNS1123Subdomain(release))+len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil
	}
	return []string{fmt.Sprintf("helm uninstall would still delete it; to prevent that, make Helm forget the release: "+
		"kubectl delete secret -n %s -l owner=helm,name=%s", namespace, release)}
}
