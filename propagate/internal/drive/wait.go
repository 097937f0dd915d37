package drive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// watch is a copy that is current, and whose health is awaited.
type watch struct {
	*job
	result  outcome.Outcome
	state   health.Result
	settled bool
}

// lookups holds the Namespaces and storage classes that many copies share.
type lookups = member.Memo[member.Address, *unstructured.Unstructured]

// awaitHealth reports each watched copy once it is healthy, has failed, or time is up.
func (v *visit) awaitHealth(ctx context.Context, watched []*watch) {
	if len(watched) == 0 {
		return
	}
	// What came from a cache shows nothing about the present.
	refresh := v.Cache != nil
	poll(ctx, time.Now().Add(v.call.Wait), func() bool {
		var shared lookups
		each(v.call.Concurrency, watched, func(w *watch) { v.checkHealth(ctx, w, refresh, &shared) })
		watched, refresh = slices.DeleteFunc(watched, func(w *watch) bool { return w.settled }), true
		return len(watched) == 0
	})
	for _, w := range watched {
		fault := v.Client.Unusable(ctx)
		if fault == nil {
			fault = &outcome.Fault{Reason: outcome.Unhealthy, Err: fmt.Errorf("is current, but after %s still %s", v.call.Wait, describe(w.state))}
		}
		v.settle(w, fault)
	}
}

func (v *visit) checkHealth(ctx context.Context, w *watch, refresh bool, shared *lookups) {
	if refresh && w.result.Action != outcome.Skipped && !v.refresh(ctx, w) {
		return
	}
	w.state = v.readiness(ctx, w.job, w.result, shared)
	switch {
	case w.state.Status == health.Healthy:
		v.settle(w, nil)
	case w.state.Status == health.Failed:
		v.settle(w, &outcome.Fault{Reason: outcome.Unhealthy, Err: fmt.Errorf("is current, but %s", describe(w.state))})
	case v.Client.Unusable(ctx) != nil:
		v.settle(w, v.Client.Unusable(ctx))
	}
}

// refresh reads a watched copy from the server, and reports whether it is there to be judged.
func (v *visit) refresh(ctx context.Context, w *watch) bool {
	live, fault := v.Client.Get(ctx, w.Address)
	switch {
	case fault.Is(outcome.Unreachable):
		v.settle(w, fault)
	case fault != nil:
		w.state = health.Result{Status: health.Progressing, Message: "it cannot be read: " + fault.Err.Error()}
	case live != nil && live.GetUID() == w.result.Object.GetUID():
		w.result.Object = live
		v.noteOutcome(ctx, w)
		return true
	case decide.Expires(w.result.Object):
		// It is judged as it was last seen. Only an outcome that was seen counts.
		if v.call.Health.Of(w.result.Object).Status == health.Healthy {
			return true
		}
		v.settle(w, &outcome.Fault{Reason: outcome.Unhealthy, Err: errors.New("has gone, and nobody saw it succeed")})
	default:
		v.settle(w, &outcome.Fault{Reason: outcome.Unhealthy, Err: errors.New("was deleted or replaced while its health was awaited")})
	}
	return false
}

// noteOutcome records how a Job with a TTL ended, if it just has.
func (v *visit) noteOutcome(ctx context.Context, w *watch) {
	entry := v.subject(w.job).Entry
	if w.result.Entry != nil {
		entry = *w.result.Entry
	}
	if entry, news := decide.NoteOutcome(entry, w.result.Object); news {
		w.result.Entry = &entry
		w.result = v.recordRun(ctx, w.job, w.result)
	}
}

// readiness judges a current copy, and reads what else that takes.
func (v *visit) readiness(ctx context.Context, j *job, result outcome.Outcome, shared *lookups) health.Result {
	var around decide.Context
	var fault *outcome.Fault
	lookUp := func(at member.Address) (*unstructured.Unstructured, *outcome.Fault) {
		return shared.Get(at, func() (*unstructured.Unstructured, *outcome.Fault) { return v.Client.GetIfAllowed(ctx, at) })
	}
	switch live := result.Object; {
	case live == nil:
	case j.GroupKind() == kinds.Job:
		if desired, _ := v.call.desire(ctx, j, v.Cluster.Cluster)(live); desired != nil {
			around.Desired = desired.Object
		}
	case j.GroupKind() == kinds.Claim && tree.String(live.Object, "spec", "storageClassName") != "":
		around.StorageClass, fault = lookUp(member.BuiltIn(kinds.StorageClass, "", tree.String(live.Object, "spec", "storageClassName")))
	}
	state := decide.Readiness(v.call.Health, result, around)
	if fault == nil && state.Status == health.Healthy && j.Namespace != "" {
		around.Namespace, fault = lookUp(member.BuiltIn(kinds.Namespace, "", j.Namespace))
		state = decide.Readiness(v.call.Health, result, around)
	}
	if fault != nil {
		return health.Result{Status: health.Progressing, Message: fmt.Sprintf("its surroundings cannot be read (%s)", fault.Reason)}
	}
	return state
}

func (v *visit) settle(w *watch, fault *outcome.Fault) {
	w.settled = true
	if fault != nil {
		w.result = failAfterAll(w.result, fault)
	}
	if w.result.Fault != nil {
		w.rollout.block(w.wave, v.Name, w.Ref, describeOutcome(w.result))
	}
	v.reportPlacement(w.job, w.result)
}

func describe(state health.Result) string {
	if state.Message == "" {
		return string(state.Status)
	}
	return string(state.Status) + ": " + state.Message
}
