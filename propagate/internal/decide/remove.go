package decide

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Cause is why a copy is to go.
type Cause int

// Reason returns the reason of a removal that succeeds. A deletion needs none.
func (c Cause) Reason() outcome.Reason {
	switch c {
	case Deselection:
		return outcome.Deselected
	case Pruning:
		return outcome.Pruned
	default:
		return ""
	}
}

// The causes.
const (
	Deselection Cause = iota
	Pruning
	Deletion
)

// Removal is one copy that may have to leave a cluster: what is known about it,
// what was decided from that, and how it ended.
type Removal struct {
	Ref   federate.Ref
	Cause Cause
	Stage RemovalStage
	// Round orders the removals. It follows the stages, unless Dependants, which have to go first, say otherwise.
	Round      int
	Dependants []*Removal
	Suspended  bool
	// UndoesRevision is set if only a revision that is rolled back has wanted the copy.
	UndoesRevision bool
	History
	// Live is nil if the cluster has no such object, or if ReadFault is set.
	Live      *unstructured.Unstructured
	ReadFault *outcome.Fault
	// Rendered is the object as the input has it, if the input still does.
	Rendered *unstructured.Unstructured
	// Dependent names an object that should stay, and that would be deleted with this one.
	Dependent federate.Ref
	// DependentIsData is set if DeleteData would let that one go. Otherwise someone has said that it stays.
	DependentIsData bool
	// NeededBy names a workload that stays, and that refers to this object.
	NeededBy federate.Ref
	// Finalized names, for a CRD, one of its objects that has finalizers.
	Finalized federate.Ref

	// Decision is what [Policy.Remove] made of the fields above.
	Decision Decision
	// Result is zero until the removal has been carried out, has failed or has to wait.
	Result outcome.Outcome
}

// Pending reports whether the copy is still to be deleted or released by this call.
func (r *Removal) Pending() bool { return r.Result.Action == "" && r.Decision.Removes() }

// PendingDeletion reports whether the copy is still to be deleted by this call.
func (r *Removal) PendingDeletion() bool { return r.Pending() && r.Decision.Op == Delete }

// Remove decides how to take a copy out of a cluster. Pruning takes only a copy
// that is itself marked with the policy's set.
func (p Policy) Remove(r *Removal) Decision {
	switch {
	case r.ReadFault != nil:
		return Decision{Op: Refuse, Reason: r.ReadFault.Reason}
	case r.Live == nil:
		return Decision{Op: Skip, Reason: outcome.Absent}
	}
	var finalizers string
	if r.Finalized.Name != "" {
		finalizers = fmt.Sprintf("it takes its objects with it, and waits for their finalizers, such as those of %s", r.Finalized)
	}
	whose, other := p.ownershipOf(r.Ref, r.Live)
	if whose == unowned && p.releasedByUs(r.Ref, r.Live) {
		other = "was released earlier; if it is to go, delete it by hand"
	}
	isReclaimed := whose == unowned && p.reclaimsToDelete(r)
	switch mark := ignored(r.Live); {
	case !whose.isManaged() && !isReclaimed:
		return Decision{Op: Skip, Reason: outcome.NotOwned, Message: other}
	case r.Cause == Pruning && marker.Label(r.Live.Object, marker.Set) != p.Set:
		return Decision{Op: Skip, Reason: outcome.NotOwned, Message: "is not in the set"}
	case mark != "":
		return Decision{Op: Skip, Reason: outcome.Ignored, Message: mark}
	case p.Release:
		return Decision{Op: Release}
	case terminating(r.Live):
		return Decision{Op: Skip, Reason: outcome.Terminating, Message: cmp.Or(finalizers, "is being deleted")}
	}
	why, sparesData := p.whyNotDelete(r)
	switch {
	case why == "":
		return Decision{Op: Delete, Message: finalizers}
	case isReclaimed:
		return Decision{Op: Skip, Reason: outcome.NotOwned, Message: why}
	}
	return Decision{Op: Release, Message: why, SparesData: sparesData}
}

// reclaimsToDelete lets a deletion with DeleteData finish what one without it has released.
func (p Policy) reclaimsToDelete(r *Removal) bool {
	origin := marker.Annotation(r.Live.Object, marker.Origin)
	wasInOurSet := origin == originMark(true, p.Set) || origin == originMark(false, p.Set)
	return r.Cause == Deletion && p.DeleteData && !p.Release && wasInOurSet && p.releasedByUs(r.Ref, r.Live)
}

const byHand = "; if it is to go, delete it by hand"

// whyNotDelete says why a copy of ours is released instead of deleted, and how to go on. Or it says nothing.
func (p Policy) whyNotDelete(r *Removal) (why string, sparesData bool) {
	isContainer := kinds.IsContainer(r.Ref.GroupKind())
	switch {
	case p.whyKept(r.Live, r.Cause) != "":
		return p.whyKept(r.Live, r.Cause) + byHand, false
	case isContainer && !p.DeleteContainers:
		return "deleting it would take others' objects with it" + byHand + p.advice(" (%s deletes such copies)", "DeleteNamespacesAndCRDs"), false
	case isContainer && !p.createdByUs(r.Ref, r.Live):
		return "it was adopted, not created" + byHand, false
	case p.predatesRevision(r):
		return "it was there before the revision that is rolled back" + byHand, false
	case r.Rendered != nil && p.whyKept(r.Rendered, r.Cause) != "":
		// The marker is in the input, and has not reached the copy.
		return p.whyKept(r.Rendered, r.Cause) + byHand, false
	case r.Dependent.Name != "" && !r.DependentIsData:
		return takesAlong(r.Dependent) + byHand, false
	case r.NeededBy.Name != "":
		return fmt.Sprintf("%s stays, and refers to it", r.NeededBy) + byHand, false
	}
	if why = p.whyDataStays(r); why == "" {
		return "", false
	}
	if p.RollingBack {
		return why + byHand, true
	}
	return why + byHand + p.advice(" (%s deletes such copies)", "DeleteData"), true
}

func takesAlong(dependent federate.Ref) string {
	return fmt.Sprintf("deleting it would take %s with it", dependent)
}

// CountsAsAbsent reports whether to give up the search for a copy whose own API
// version is not served. We do only for an object that was never placed there.
func CountsAsAbsent(r *Removal, search *outcome.Fault) bool {
	return r.Cause == Deselection && !r.Recorded && search.Is(outcome.KindNotServed, outcome.Forbidden)
}

// RemoveAgain decides on a copy that was read again after a conflict. The checks
// that came before hold only for the same object, and for no stronger operation.
func (p Policy) RemoveAgain(before, now *Removal) (Decision, *outcome.Fault) {
	decision := p.Remove(now)
	switch {
	case !decision.Removes():
	case now.Live.GetUID() != before.Live.GetUID():
		return Decision{}, outcome.Faultf(outcome.Conflict, "was replaced after it was read, and is left alone")
	case before.Decision.Op == Release:
		return before.Decision, nil
	}
	return decision, nil
}

// whyKept says which marker on a copy, or on its rendered object, turns its
// deletion into a release. It is empty if none does.
func (p Policy) whyKept(obj *unstructured.Unstructured, cause Cause) string {
	switch {
	case cause == Deletion:
		return whyMarked(obj, policy.Deletion)
	case cause == Pruning && !p.Deleting:
		return whyMarked(obj, policy.Pruning)
	}
	// To other tools, leaving a cluster or going with a whole set may be either.
	return whyMarked(obj, policy.Pruning|policy.Deletion)
}

func whyMarked(obj *unstructured.Unstructured, on policy.Occasions) string {
	if mark := policy.KeptBy(obj.Object, on); mark != "" {
		return "it is marked " + mark
	}
	return ""
}
