// Package deadline bounds a call that may ignore its context. client-go runs a
// kubeconfig's credential plugin that way.
package deadline

import (
	"context"
	"time"
)

// grace is how long a call gets, after its context ends, to return its own error.
const grace = 100 * time.Millisecond

// Run returns what call returns, or the context's error once the timeout has
// passed or ctx has ended. The call may then still be running.
func Run[T any](ctx context.Context, timeout time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type answer struct {
		value T
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		value, err := call(ctx)
		answered <- answer{value, err}
	}()
	var got answer
	select {
	case got = <-answered:
	case <-ctx.Done():
		select {
		case got = <-answered:
		case <-time.After(grace):
			got.err = ctx.Err()
		}
	}
	return got.value, got.err
}

// Linger returns a context that ends some time after ctx does, or when it is cancelled.
// It asks for that time once ctx has ended.
func Linger(ctx context.Context, grace func() time.Duration) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if length := grace(); length > 0 {
			time.AfterFunc(length, cancel)
		} else {
			cancel()
		}
	})
	return lingering, func() {
		stop()
		cancel()
	}
}
