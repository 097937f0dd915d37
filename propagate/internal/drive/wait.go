package drive

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// watch is a copy that is current, and whose health is awaited.
type watch struct {
	*job
	result  outcome.Outcome
	state   health.Result
	settled bool
}

// awaitHealth reports each watched copy once it is healthy, has failed, or time is up.
func (v *visit) awaitHealth(ctx context.Context, watched []*watch) {
	if len(watched) == 0 {
		return
	}
	refresh := false
	poll(ctx, time.Now().Add(v.call.Wait), func() bool {
		each(v.call.Concurrency, watched, func(w *watch) { v.checkHealth(ctx, w, refresh) })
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

func (v *visit) checkHealth(ctx context.Context, w *watch, refresh bool) {
	if refresh {
		// Never from a cache, which may show the previous version and its health.
		live, fault := v.Client.Get(ctx, w.Address)
		switch {
		case fault.Is(outcome.Unreachable):
			v.settle(w, fault)
			return
		case fault != nil:
			return
		case live == nil && decide.Expires(w.result.Object):
			w.result.Object = nil
			v.settle(w, nil)
			return
		case live != nil && live.GetUID() == w.result.Object.GetUID():
			w.result.Object = live
		}
	}
	switch w.state = v.call.Health.Of(w.result.Object); w.state.Status {
	case health.Healthy:
		v.settle(w, nil)
	case health.Failed:
		v.settle(w, &outcome.Fault{Reason: outcome.Unhealthy, Err: fmt.Errorf("is current, but %s", describe(w.state))})
	}
}

func (v *visit) settle(w *watch, fault *outcome.Fault) {
	if w.settled = true; fault != nil {
		w.result = failAfterAll(w.result, fault)
	}
	v.gate(w.job, w.result)
	v.report(w.job, w.result)
}

func describe(state health.Result) string {
	if state.Message == "" {
		return string(state.Status)
	}
	return string(state.Status) + ": " + state.Message
}
