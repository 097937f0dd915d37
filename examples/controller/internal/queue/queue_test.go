package queue_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/examples/controller/internal/queue"
)

// inBackground runs until the test ends.
func inBackground(t *testing.T, run func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { run(t.Context()) })
	t.Cleanup(running.Wait)
}

func TestRetriesBackOffUpToALimitAndStartOverAfterASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const failures = 11
		q, calls := queue.New[string](), make(chan time.Time)
		attempt := 0
		inBackground(t, func(ctx context.Context) {
			q.Run(ctx, 1, func(context.Context, string) error {
				calls <- time.Now()
				attempt++
				if attempt%(failures+1) != 0 {
					return queue.ErrAgain
				}
				return nil
			})
		})
		for range 2 {
			q.Add("key")
			var delays []time.Duration
			previous := <-calls
			for range failures {
				call := <-calls
				delays, previous = append(delays, call.Sub(previous)), call
			}
			assert.Equal(t, "[100ms 200ms 400ms 800ms 1.6s 3.2s 6.4s 12.8s 25.6s 30s 30s]", fmt.Sprint(delays))
		}
	})
}

func TestOnlyRealFailuresAreLogged(t *testing.T) {
	for name, c := range map[string]struct {
		err         error
		stopping    bool
		wantEntries int
	}{
		"a failure":             {errors.New("broken"), false, 1},
		"a request for a retry": {fmt.Errorf("filling: %w", queue.ErrAgain), false, 0},
		"a failure at shutdown": {errors.New("broken"), true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				entries, calls := 0, 0
				ctx, stop := context.WithCancel(logr.NewContext(t.Context(), funcr.New(func(_, _ string) { entries++ }, funcr.Options{})))
				defer stop()
				q := queue.New[string]()
				q.Add("key")
				q.Run(ctx, 1, func(context.Context, string) error {
					calls++
					if c.stopping || calls > 1 {
						stop()
					}
					return c.err
				})
				assert.Equal(t, c.wantEntries, entries)
			})
		})
	}
}

func TestWorkersShareKeysButNeverOneKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, release := queue.New[string](), make(chan struct{})
		var calls atomic.Int32
		inBackground(t, func(ctx context.Context) {
			q.Run(ctx, 3, func(context.Context, string) error {
				calls.Add(1)
				<-release
				return nil
			})
		})
		for _, key := range []string{"a", "b", "a", "a"} {
			q.Add(key)
			synctest.Wait()
		}
		assert.EqualValues(t, 2, calls.Load(), "a is not handled twice at once")
		close(release)
		synctest.Wait()
		assert.EqualValues(t, 3, calls.Load(), "its two repeats are handled as one")
	})
}

func TestQueuedKeysAreDroppedAtShutdown(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	q := queue.New[string]()
	q.Add("first")
	q.Add("second")
	var handled []string
	q.Run(ctx, 1, func(_ context.Context, key string) error {
		handled = append(handled, key)
		stop()
		return nil
	})
	assert.Equal(t, []string{"first"}, handled)
}

func TestTriggerRunsOnceForPullsThatWaitTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trigger := queue.NewTrigger()
		var runs atomic.Int32
		trigger.Pull()
		trigger.Pull()
		inBackground(t, func(ctx context.Context) {
			trigger.Run(ctx, func(context.Context) error {
				runs.Add(1)
				return nil
			})
		})
		synctest.Wait()
		assert.EqualValues(t, 1, runs.Load())
		trigger.Pull()
		synctest.Wait()
		assert.EqualValues(t, 2, runs.Load())
	})
}
