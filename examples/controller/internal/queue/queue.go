// Package queue runs workers over a rate-limited work queue.
package queue

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// ErrAgain asks for a retry with backoff, and is not logged.
var ErrAgain = errors.New("not done yet")

// Queue coalesces keys, and hands each to one worker at a time.
type Queue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
}

// New returns an empty queue, whose timers end when Run returns.
func New[K comparable]() Queue[K] {
	return Queue[K]{workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, lastRetry))}
}

// Run handles keys until ctx ends, and retries those that fail.
func (q Queue[K]) Run(ctx context.Context, workers int, handle func(context.Context, K) error) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for key, ended := q.Get(); !ended && ctx.Err() == nil; key, ended = q.Get() {
				q.finish(ctx, key, handle(ctx, key))
			}
		})
	}
	<-ctx.Done()
	q.ShutDown()
	running.Wait()
}

func (q Queue[K]) finish(ctx context.Context, key K, err error) {
	defer q.Done(key)
	if err == nil {
		q.Forget(key)
		return
	}
	if !errors.Is(err, ErrAgain) && ctx.Err() == nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Will retry", "key", key)
	}
	q.AddRateLimited(key)
}

// Trigger is a queue for one job that looks at everything.
type Trigger struct{ queue Queue[string] }

// NewTrigger returns a trigger that has not been pulled.
func NewTrigger() Trigger { return Trigger{New[string]()} }

// Pull asks for the job to run once more. It does not block.
func (t Trigger) Pull() { t.queue.Add("all") }

// Run runs job after each pull until ctx ends, and retries it if it fails.
func (t Trigger) Run(ctx context.Context, job func(context.Context) error) {
	t.queue.Run(ctx, 1, func(ctx context.Context, _ string) error { return job(ctx) })
}
