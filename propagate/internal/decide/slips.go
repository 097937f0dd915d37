package decide

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// WaitForUnplaced keeps the copies of an object that goes to no cluster. Why is that of [federate.Resource.WhyUnplaced].
func (p Policy) WaitForUnplaced(why string) Wait {
	if why == "" {
		return Wait{}
	}
	return Wait{outcome.RemovalLimit, "it stays, since " + why + "; if it is to go everywhere, give it an empty list of clusters" + p.advice(", or set %s", "MaxRemovals")}
}

// WaitForNamespace keeps a copy whose object is still in the input, but now in the namespace "default".
func (p Policy) WaitForNamespace() Wait {
	return Wait{outcome.RemovalLimit, `it stays, since the input now has it in the namespace "default"; name its namespace again` + p.advice(" or, if it is to move, set %s", "MaxRemovals")}
}

// WaitForLabel keeps a copy in a cluster that lacks a label which its selector asks for, if the policy wants that.
func (p Policy) WaitForLabel(resource *federate.Resource, cluster federate.Cluster) Wait {
	if !p.StrictLabels || inside.Of(resource).Excludes(cluster.Name) {
		return Wait{}
	}
	key := missingLabel(inside.Of(resource).Selector(), cluster)
	if namespace := inside.Of(resource).FederatedNamespace(); key == "" && namespace != nil {
		key = missingLabel(inside.Of(namespace).Selector(), cluster)
	}
	if key == "" {
		return Wait{}
	}
	return Wait{outcome.RemovalLimit, fmt.Sprintf("it stays, since this cluster has no label %q; if it is to go, give the cluster a value for that label", key) +
		p.advice(", in %s", "Cluster.Labels")}
}

// missingLabel returns a key for want of which a selector does not match, or nothing.
func missingLabel(selector labels.Selector, cluster federate.Cluster) string {
	if selector == nil {
		return ""
	}
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		_, hasKey := cluster.Labels[requirement.Key()]
		if !hasKey && !requirement.Matches(labels.Set(cluster.Labels)) {
			return requirement.Key()
		}
	}
	return ""
}

// IdleOverrides returns the sorted warnings about overrides that match no cluster, each once.
func IdleOverrides(resources []*federate.Resource, fleet []federate.Cluster) (warnings []string) {
	for _, resource := range resources {
		warnings = append(warnings, inside.Of(resource).IdleOverrides(fleet)...)
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// WaitForFailure keeps a deselected copy whose entry is all that shows that the revision has failed.
func (p Policy) WaitForFailure() Wait {
	return Wait{outcome.RemovalLimit, "it stays, since this revision has failed here; mend the cluster's labels or change the objects" + p.advice(" or, if it is to go, set %s", "MaxRemovals")}
}

// WaitForConfirmation keeps a copy for some reason until someone confirms its removal.
func (p Policy) WaitForConfirmation(why string) Wait {
	return Wait{outcome.RemovalLimit, why + p.advice("; mend the cause, or confirm this cluster's removals (see %s)", "ConfirmRemovals")}
}

// AdviceOnLostFailure says how to go on past a failure whose cluster has left its wave or the fleet.
func (p Policy) AdviceOnLostFailure() string {
	advice := "; bring it back, or change the objects"
	if name := p.OptionNames["ConfirmFailure"]; name != "" {
		advice += fmt.Sprintf(", or confirm its removals (see %s)", name)
	}
	return advice
}

// AdviceOnRetry says how to have a revision tried that was given up.
func (p Policy) AdviceOnRetry() string {
	return "; it is not tried again until the input changes" + p.advice(", or %s asks for that", "Retry")
}

// AdviceOnTarget says how to choose the revision of a rollback.
func (p Policy) AdviceOnTarget() string { return p.advice("; choose one with %s", "To") }

// AdviceOnRevocation says how to finish a removal that the impersonated user may not make, or that is outside the member's namespaces.
func (p Policy) AdviceOnRevocation(cluster string, isOutside bool) string {
	advice := fmt.Sprintf("to finish, let %q get and delete it", p.Impersonate)
	if isOutside {
		advice = "to finish, widen the member's namespaces"
	}
	if p.Deleting && p.OptionNames["Abandon"] != "" {
		return advice + fmt.Sprintf(", or leave it behind by naming %q in %s", cluster, p.OptionNames["Abandon"])
	}
	return advice
}
