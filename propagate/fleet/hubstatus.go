package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fedsync/fedsync/internal/tree"
)

// This file works out the status of an object of [CustomResources].

type withConditions struct {
	Conditions []metav1.Condition `json:"conditions"`
}

func conditionsOf(obj *unstructured.Unstructured) ([]metav1.Condition, error) {
	var stored withConditions
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(tree.Map(obj.Object, "status"), &stored); err != nil {
		return nil, fmt.Errorf("reading the conditions: %w", err)
	}
	return stored.Conditions, nil
}

// withStatus returns nil if the object's own will do. A change is urgent if it is of a generation
// or a condition's verdict. With an error of the user's function, the conditions are still returned.
func (c CustomResources) withStatus(ctx context.Context, obj *unstructured.Unstructured, status Status) (_ *unstructured.Unstructured, isUrgent bool, ownErr error) {
	stored, err := conditionsOf(obj)
	if err != nil {
		return nil, false, err
	}
	next := obj.DeepCopy()
	// A bundle that is not planned, as after a restart, would seem to be in no cluster.
	hasError := status.isFinal && len(status.Readings) == 0
	isUnplanned := len(status.Clusters) == 0 && (status.Pending || hasError)
	if c.Status != nil && obj.GetDeletionTimestamp() == nil && !isUnplanned && !slices.ContainsFunc(status.Readings, Reading.isPending) {
		if ownErr = c.Status(ctx, next, status); ownErr != nil {
			next = obj.DeepCopy()
			status.ownErr = ownErr
		}
	}

	ready := meta.FindStatusCondition(stored, "Ready")
	isReported := ready != nil && ready.ObservedGeneration == obj.GetGeneration()
	conditions, err := conditionsOf(next)
	if err != nil {
		return nil, false, err
	}
	for _, before := range stored {
		if isOurCondition(before) && meta.FindStatusCondition(conditions, before.Type) == nil {
			conditions = append(conditions, before)
		}
	}
	if !isReported || !status.isNoNewsBeside(ready) {
		status.SetConditions(&conditions, obj.GetGeneration())
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&withConditions{conditions})
	if err != nil {
		return nil, false, err
	}
	tree.Set(next.Object, fields["conditions"], "status", "conditions")
	if tree.Equal(next.Object["status"], obj.Object["status"]) {
		return nil, false, ownErr
	}
	tree.Set(next.Object, obj.GetGeneration(), "status", "observedGeneration")
	isSameVerdict := slices.EqualFunc(conditions, stored, func(a, b metav1.Condition) bool { return a.Status == b.Status })
	return next, !isReported || !isSameVerdict, ownErr
}

func isOurCondition(condition metav1.Condition) bool {
	return slices.Contains([]string{"Ready", "Reconciling", "Stalled"}, condition.Type)
}

// isNoNewsBeside keeps a stored condition while results are pending. So a restart writes nothing.
func (s Status) isNoNewsBeside(ready *metav1.Condition) bool {
	isRollbackReported := errors.Is(s.Err, ErrGivenUp) && ready.Reason == "RolledBack"
	why := s.obstacle()
	// The message would differ only by the members that have yet to answer.
	isReported := why.reason == ready.Reason || isRollbackReported
	return s.Pending && (why.urgency < failing || isReported)
}

// causesOf returns all that an object's status should depend on. Another status for the same causes meets a backoff.
func causesOf(obj *unstructured.Unstructured, status Status) []byte {
	return fmt.Appendln(nil, obj.GetUID(), obj.GetGeneration(), status.sequence)
}
