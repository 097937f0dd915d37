package drive

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/step"
)

const (
	// schemaLag bounds the retries of a custom resource after its CRD was written.
	schemaLag = 5 * time.Second
	// establishWithin is generous, since a busy server establishes large CRDs one
	// by one. A dead server still ends the wait with its first unanswered request.
	establishWithin = time.Minute
)

// arrivals is what this call has brought to a cluster or, in a plan, would.
type arrivals struct {
	mu      sync.Mutex
	objects map[federate.Ref]bool
	// kinds holds when each kind's CRD was written.
	kinds map[schema.GroupKind]time.Time
}

func definedKind(crd *unstructured.Unstructured) schema.GroupKind {
	return schema.GroupKind{Group: tree.String(crd.Object, "spec", "group"), Kind: tree.String(crd.Object, "spec", "names", "kind")}
}

func (a *arrivals) note(ref federate.Ref, result outcome.Outcome) {
	if result.Action != outcome.Created && result.Action != outcome.Updated {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.objects == nil {
		a.objects, a.kinds = map[federate.Ref]bool{}, map[schema.GroupKind]time.Time{}
	}
	a.objects[ref] = true
	// A planned update that leaves the spec alone changes no schema.
	if ref.GroupKind() == kinds.CRD && (result.Before == nil || !tree.Equal(result.Before.Object["spec"], result.Object.Object["spec"])) {
		a.kinds[definedKind(result.Object)] = time.Now()
	}
}

func (a *arrivals) settlesAt(gk schema.GroupKind) time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.kinds[gk].Add(schemaLag)
}

// explains reports whether a fault would be gone once the plan's earlier writes had happened.
func (a *arrivals) explains(gk schema.GroupKind, fault *outcome.Fault) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if fault.Is(outcome.MissingDependency) {
		return a.objects[fault.Missing]
	}
	_, newSchema := a.kinds[gk]
	return newSchema && (fault.Is(outcome.KindNotServed) || fault.Is(outcome.UnknownField) || fault.Is(outcome.Invalid))
}

// plan replaces a failure that is only due to planning by the offline answer.
func (a *arrivals) plan(ctx context.Context, runner *step.Runner, subject step.Subject, desire step.Desire, result outcome.Outcome) outcome.Outcome {
	if a.explains(subject.GroupKind(), result.Fault) {
		if result.Fault.Is(outcome.KindNotServed) {
			result = runner.PlanAbsent(ctx, subject, desire)
		} else {
			result = runner.Place(ctx, subject, desire, step.Offline)
		}
		result.Unverified = result.Fault == nil
	}
	a.note(subject.Ref, result)
	return result
}

// awaitEstablished waits until a CRD's kind is served.
func (v *visit) awaitEstablished(ctx context.Context, j *job, result outcome.Outcome) outcome.Outcome {
	// A fake sets no resourceVersion, and establishes nothing.
	if result.Object.GetResourceVersion() == "" {
		return result
	}
	var fault *outcome.Fault
	crd, first := result.Object, true
	settled := poll(ctx, time.Now().Add(establishWithin), func() bool {
		if !first {
			if crd, fault = v.Client.Get(ctx, j.Address); fault != nil || crd == nil {
				return fault != nil
			}
		}
		first = false
		conditions := tree.Maps(crd.Object, "status", "conditions")
		if names := tree.Find(conditions, "type", "NamesAccepted"); names["status"] == "False" {
			fault = &outcome.Fault{Reason: outcome.NotEstablished, Err: errors.New("its names were not accepted: " + tree.String(names, "message"))}
		}
		return fault != nil || tree.Find(conditions, "type", "Established")["status"] == "True"
	})
	switch {
	case ctx.Err() != nil && !settled:
		fault = member.Cancelled(ctx)
	case !settled:
		fault = &outcome.Fault{Reason: outcome.NotEstablished, Err: errors.New("was not established within " + establishWithin.String())}
	}
	if fault != nil {
		return failAfterAll(result, fault)
	}
	result.Object = crd
	v.arrivals.note(j.Ref, result)
	return result
}

// failAfterAll turns the outcome of a write into a failure, and keeps its entry.
func failAfterAll(result outcome.Outcome, fault *outcome.Fault) outcome.Outcome {
	result.Action, result.Reason, result.Message, result.Fault = outcome.Failed, fault.Reason, "", fault
	return result
}
