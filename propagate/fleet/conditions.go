package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// A message names this many clusters, with this many bytes for each.
const (
	clustersNamed = 3
	maxCause      = 600
)

// obstacle is why a bundle is not ready.
type obstacle struct {
	reason, message string
	urgency         urgency
}

type urgency int

const (
	waiting urgency = iota
	// unsettled is a cause of waiting, and failing a failure that a retry may mend.
	unsettled
	failing
	// stalled needs someone to act.
	stalled
)

// SetConditions puts the status into a custom resource's conditions, as of its generation,
// and reports whether they have changed. Conditions of other types stay.
//
// Ready is True if the status is Healthy and the bundle is not Deleting. Otherwise either
// Stalled is True, because someone has to act, or Reconciling is. kubectl wait and kstatus
// understand these. The messages name three clusters at most.
func (s Status) SetConditions(conditions *[]metav1.Condition, generation int64) (changed bool) {
	isReady := s.Healthy && !s.isDeleting && s.ownErr == nil
	why := obstacle{reason: "Ready", message: fmt.Sprintf("current and healthy in all selected clusters (%d)", len(s.Clusters))}
	switch {
	case !isReady:
		why = s.obstacle()
	case len(s.Clusters) == 0:
		why = obstacle{reason: "NothingPlaced", message: "no member is selected: if that is not meant, check the placement and the members' labels"}
	}
	set := func(conditionType string, holds bool, message string) {
		condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: why.reason, ObservedGeneration: generation}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		if holds || conditionType == "Ready" {
			condition.Message = message
		}
		changed = meta.SetStatusCondition(conditions, condition) || changed
	}
	set("Ready", isReady, why.message)
	set("Reconciling", !isReady && why.urgency != stalled, why.message)
	set("Stalled", why.urgency == stalled, why.message)
	return changed
}

// obstacle sums up why the bundle is not ready, the most urgent cause first.
func (s Status) obstacle() obstacle {
	switch {
	case s.Healthy && s.ownErr != nil:
		return obstacle{"StatusFailed", clip(s.ownErr.Error()), failing}
	case errors.Is(s.Err, ErrGivenUp):
		return s.obstacleOfSetback()
	case s.isDeleting && s.Err != nil && !s.isFinal:
		return obstacle{"Deleting", clip(s.Err.Error()), failing}
	case s.isFinal:
		return obstacle{"InvalidBundle", clip(s.Err.Error()), stalled}
	case isRefusedForGood(s.Err):
		return obstacle{"SaveFailed", clip(s.Err.Error()), stalled}
	case s.Err != nil:
		return obstacle{"SaveFailed", clip(s.Err.Error()), failing}
	case s.lostFailure != "":
		return obstacle{"RevisionFailed", clip(s.lostFailure), stalled}
	case s.isChurning:
		return obstacle{"Progressing", churnWarning, failing}
	case s.awaitsMembers:
		return obstacle{"Progressing", "the members are not known yet", waiting}
	}
	all := s.obstaclesByCluster()
	switch {
	case len(all) == 0 && s.isDeleting:
		return obstacle{"Deleting", "the copies are being removed", waiting}
	case len(all) == 0:
		return obstacle{"Progressing", "the revision is being planned", waiting}
	}
	slices.SortStableFunc(all, func(a, b obstacle) int { return cmp.Compare(b.urgency, a.urgency) })
	var causes []string
	for _, o := range all[:min(len(all), clustersNamed)] {
		causes = append(causes, clip(o.message))
	}
	if more := len(all) - clustersNamed; more > 0 {
		causes = append(causes, fmt.Sprintf("and %d more clusters", more))
	}
	if i := slices.IndexFunc(s.Rollouts, func(p propagate.Progress) bool { return p.WaitsFor != "" }); i >= 0 {
		// The clusters have said what it waits for.
		progress := s.Rollouts[i]
		progress.WaitsFor = ""
		causes = append(causes, progress.String())
	}
	return obstacle{all[0].reason, strings.Join(causes, "; "), all[0].urgency}
}

// obstacleOfSetback also says why a rollback is not done.
func (s Status) obstacleOfSetback() obstacle {
	if !s.isRollingBack {
		return obstacle{"RevisionFailed", s.Err.Error(), stalled}
	}
	why := obstacle{"RolledBack", s.Err.Error(), stalled}
	if all := s.obstaclesByCluster(); len(all) > 0 {
		why.reason = "RollingBack"
		why.message += "; " + clip(slices.MaxFunc(all, func(a, b obstacle) int { return cmp.Compare(a.urgency, b.urgency) }).message)
	}
	return why
}

// obstaclesByCluster returns the most urgent obstacle of each cluster that has one.
func (s Status) obstaclesByCluster() []obstacle {
	found := map[string][]obstacle{}
	for _, result := range s.Results {
		if !result.Done() {
			message := fmt.Sprintf("%s: %s: %s", result.Cluster, result.Ref, cmp.Or(result.Detail(), string(result.Reason)))
			found[result.Cluster] = append(found[result.Cluster], obstacle{string(result.Reason), message, urgencyOf(result)})
		}
	}
	var all []obstacle
	for _, c := range s.Clusters {
		own := found[c.Name]
		// Until the cluster has this revision, the health is an earlier one's.
		switch message := c.Name + ": " + decide.DescribeHealth(c.Health); {
		case !c.Done && c.needsMending && len(own) > 0:
			own[0].urgency = stalled
		case c.Pending:
			own = append(own, obstacle{"Progressing", c.Name + ": in progress", waiting})
		case c.Done && c.Health.Status == health.Failed:
			own = append(own, obstacle{"Unhealthy", message, stalled})
		case c.Done && c.Health.Status != "" && c.Health.Status != health.Healthy:
			own = append(own, obstacle{"Progressing", message, unsettled})
		}
		if len(own) > 0 {
			all = append(all, slices.MaxFunc(own, func(a, b obstacle) int { return cmp.Compare(a.urgency, b.urgency) }))
		}
	}
	return all
}

func urgencyOf(result propagate.Result) urgency {
	isFailure := result.Action == propagate.Failed
	switch {
	case result.Reason == propagate.ReasonRemovalLimit, isFailure && outcome.Reason(result.Reason).RetryAfter() == 0:
		return stalled
	case isFailure:
		return failing
	}
	switch result.Reason {
	case propagate.ReasonWaveWaiting, propagate.ReasonDependencyWaiting, propagate.ReasonRemovalWaiting, propagate.ReasonReplicasWaiting:
		return waiting
	}
	return unsettled
}

func clip(message string) string {
	if len(message) <= maxCause {
		return message
	}
	return strings.ToValidUTF8(message[:maxCause], "") + "..."
}
