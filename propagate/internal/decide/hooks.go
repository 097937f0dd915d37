package decide

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// rank is a place in the order of hooks. The zero value is that of the workloads.
type rank struct{ phase, weight int }

func (r rank) isAfter(other rank) bool {
	return cmp.Or(cmp.Compare(r.phase, other.phase), cmp.Compare(r.weight, other.weight)) > 0
}

// rankOf reports false for an object that is no hook. A Namespace or CRD comes first in
// any case, and a claim may be bound only once a workload uses it.
func rankOf(resource *federate.Resource) (_ rank, isHook bool) {
	phase, weight, isHook := inside.Of(resource).HookRank()
	if gk := resource.Ref().GroupKind(); kinds.IsContainer(gk) || isStorage(gk) {
		return rank{}, false
	}
	return rank{phase, weight}, isHook
}

func isHook(resource *federate.Resource) bool {
	_, isHook := rankOf(resource)
	return isHook
}

// addHooks orders the hooks that a cluster gets among themselves, and around its workloads.
func (o Order) addHooks(cluster federate.Cluster, resources []*federate.Resource) {
	if !slices.ContainsFunc(resources, isHook) {
		return
	}
	// What the author has asked for wins, and only that can make a cycle.
	mayConflict := len(o.After) > 0
	add := func(ref, prerequisite federate.Ref) {
		if !mayConflict || !o.leadsTo(prerequisite, ref, sets.New[federate.Ref]()) {
			o.add(ref, prerequisite)
		}
	}
	placed := slices.DeleteFunc(slices.Clone(resources), func(r *federate.Resource) bool { return r.Target(cluster).Decision != federate.Place })
	for _, hook := range placed {
		own, isHook := rankOf(hook)
		if !isHook {
			continue
		}
		for _, other := range placed {
			gk := other.Ref().GroupKind()
			switch theirs, isOtherHook := rankOf(other); {
			case !isOtherHook && kinds.StageOf(gk) < kinds.Workloads:
				// Any hook may refer to it.
			case theirs.isAfter(own):
				add(other.Ref(), hook.Ref())
			case !isOtherHook && own.isAfter(theirs) && holdsLateHooks(gk):
				add(hook.Ref(), other.Ref())
			}
		}
	}
}

// holdsLateHooks is false for kinds such as Ingress, whose health is up to the cluster.
func holdsLateHooks(gk schema.GroupKind) bool {
	return kinds.RunsPods(gk) || kinds.IsCustom(gk) || kinds.StageOf(gk) == kinds.Interceptors
}

// leadsTo reports whether an object comes after another, directly or not.
func (o Order) leadsTo(from, to federate.Ref, seen sets.Set[federate.Ref]) bool {
	if seen.Has(from) {
		return false
	}
	seen.Insert(from)
	return from == to || slices.ContainsFunc(o.After[from], func(next federate.Ref) bool { return o.leadsTo(next, to, seen) })
}

// WaitForPrerequisite is the wait of an object that comes after another, which is not ready.
func WaitForPrerequisite(waiting, prerequisite *federate.Resource, why string) Wait {
	message := fmt.Sprintf("waits for %s, which %s", prerequisite.Ref(), why)
	if isHook(prerequisite) != isHook(waiting) {
		message += fmt.Sprintf("; if that needs this object first, name this in its annotation %s", policy.After)
	}
	return Wait{outcome.DependencyWaiting, message}
}

// isGeneratedOnce reports whether obj is a Secret that a chart fills at random, and only when it is installed.
func isGeneratedOnce(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().GroupKind() == kinds.Secret && policy.HookOf(obj.Object).InstallOnly
}

// withFailedRun says, of a hook's Job that is current, that it has failed.
func withFailedRun(decision Decision, desired *Desired, live *unstructured.Unstructured) Decision {
	if decision.Op == Keep && desired.runsOnce && Expires(live) && outcomeOf(live) == jobFailed {
		decision.Reason = outcome.JobFailed
		decision.Message = "has failed; " + rerunAdvice
	}
	return decision
}

// isHookRun reports whether obj is the Job or Pod of a hook, which runs once for each content.
func isHookRun(obj *unstructured.Unstructured) bool {
	gk := obj.GroupVersionKind().GroupKind()
	ends := gk == kinds.Job || gk == kinds.Pod
	return ends && policy.HookOf(obj.Object).Runs
}

// ranOtherContent reports whether live is a hook's run of another template than desired.
func ranOtherContent(desired *Desired, live *unstructured.Unstructured) bool {
	ran := marker.DeclaredOn(live.Object).Digest
	return desired.runsOnce && !slices.Contains([]string{"", desired.hash, desired.extendedDigest()}, ran)
}

// WantsRerun reports whether the outcome of an update shows a hook to have changed, where its copy could not.
func WantsRerun(update Decision, desired *Desired, live *unstructured.Unstructured, result outcome.Outcome) bool {
	return desired.runsOnce && result.Fault.Is(outcome.Immutable) && !update.Repair && whyMarked(live, policy.Deletion) == ""
}

// isUnfinishedHook reports whether live is a hook's Pod that has yet to end. Any other Pod is healthy while it runs.
func isUnfinishedHook(live *unstructured.Unstructured) bool {
	return live.GetKind() == kinds.Pod.Kind && isHookRun(live) && tree.String(live.Object, "status", "phase") != "Succeeded"
}
