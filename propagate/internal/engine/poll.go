package engine

import (
	"cmp"
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// poll calls done at growing intervals, and reports whether it became true. The
// first call is at once, and the last one is at the deadline.
func poll(ctx context.Context, deadline time.Time, done func() bool) (isDone bool) {
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Cap: time.Second, Steps: math.MaxInt}
	delay := wait.DelayFunc(func() time.Duration { return min(backoff.Step(), time.Until(deadline)) })
	err := delay.Until(ctx, true, true, func(context.Context) (bool, error) {
		isDone = done()
		return isDone || !time.Now().Before(deadline), nil
	})
	return err == nil && isDone
}

// timedOut returns fault for a wait that ran out, unless a dead cluster or a
// cancelled call is the real cause.
func (a *applier) timedOut(ctx context.Context, fault *outcome.Fault) *outcome.Fault {
	return cmp.Or(a.client.Unusable(ctx), fault)
}
