package decide

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// WhyNotRecreate says what forbids deleting live to get a refused update made, or nothing.
func WhyNotRecreate(update Decision, live *unstructured.Unstructured, entry version.Entry) string {
	gk := federate.RefOf(live).GroupKind()
	kept := cmp.Or(WhyKept(live, Deletion), WhyKept(update.Merged, Deletion))
	switch {
	case kinds.IsContainer(gk) || gk == kinds.Claim || gk == kinds.Volume:
		return "deleting it would lose more than the object"
	case kept != "":
		return kept
	case update.Reason == outcome.Adopted:
		return "it is not yet ours"
	case entry.DesiredHash == "" && onlyRemoves(update.Merged, live):
		// A lost record must never delete anything.
		return "without its record, what it has beyond the template may be the member's own"
	}
	return ""
}

func onlyRemoves(merged, live *unstructured.Unstructured) bool {
	only := true
	tree.Differences(live.Object, merged.Object, func(_ []string, _, wanted any) { only = only && wanted == nil })
	return only
}
