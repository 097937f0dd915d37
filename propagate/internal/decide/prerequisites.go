package decide

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// WaitForFailed keeps a workload from being written where something that it needs has just failed.
// Its new version may rely on the new Secret, and an operator on any new CRD.
func WaitForFailed(desired *Desired, failed sets.Set[federate.Ref]) Wait {
	if len(failed) == 0 || !RunsPods(desired.Object) {
		return Wait{}
	}
	var needed []string
	for _, dependency := range federate.Dependencies(desired.Object) {
		if failed.Has(dependency.Ref) {
			needed = append(needed, dependency.Ref.String())
		}
	}
	for ref := range failed {
		if ref.GroupKind() == kinds.CRD {
			needed = append(needed, ref.String())
		}
	}
	if len(needed) == 0 {
		return Wait{}
	}
	return Wait{outcome.DependencyWaiting, fmt.Sprintf("waits for %s, which has failed; mend that first", slices.Min(needed))}
}

// RunsPods reports whether an object is a workload, of whichever kind.
func RunsPods(obj *unstructured.Unstructured) bool {
	gk := obj.GroupVersionKind().GroupKind()
	hasPodTemplate := tree.Get(obj.Object, "spec", "template", "spec", "containers") != nil
	isCustomWorkload := kinds.IsCustom(gk) && hasPodTemplate
	return kinds.RunsPods(gk) || isCustomWorkload
}

// SpareReferents turns the deletion of what a workload refers to into a release, if that workload stays.
func (p Policy) SpareReferents(all []*Removal) {
	neededBy := map[federate.Ref]federate.Ref{}
	for _, r := range all {
		if !p.goesOnRunning(r) {
			continue
		}
		for _, dependency := range federate.Dependencies(r.Live) {
			neededBy[dependency.Ref] = r.Ref
		}
	}
	for _, r := range all {
		// A Namespace has a search of its own.
		if workload, isNeeded := neededBy[r.Ref]; isNeeded && r.PendingDeletion() && !kinds.IsContainer(r.Ref.GroupKind()) {
			r.NeededBy = workload
			r.Decision = p.Remove(r)
		}
	}
}

func (p Policy) goesOnRunning(r *Removal) bool {
	if r.Live == nil || !RunsPods(r.Live) || terminating(r.Live) {
		return false
	}
	wasReleased := r.Decision.Reason == outcome.NotOwned && p.releasedByUs(r.Ref, r.Live)
	return r.Decision.Op == Release || r.Decision.Reason == outcome.Ignored || wasReleased
}
