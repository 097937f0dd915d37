package fleet

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/holding"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// Work flows through three stages:
//
//   - Planning (plan.go) works out a bundle's next state, saves it, and only then
//     gives each member its tasks.
//   - Each member's workers carry its tasks out through the engine (step.go).
//   - The status (status.go) and the rollouts (rollout.go, gate.go) read the tasks' results.

const (
	firstRetry     = 100 * time.Millisecond
	lastRetry      = 30 * time.Second
	reviewInterval = 500 * time.Millisecond
)

// Fleet keeps its members in step with its bundles. It is safe for concurrent use.
// All methods may be called before Start.
type Fleet struct {
	opts    Options
	base    engine.Options
	publish func(*engine.Result, *engine.Options) propagate.Result
	budget  holding.Budget
	log     logr.Logger
	running sync.WaitGroup
	// newsReady has room for one signal.
	newsReady chan struct{}

	// mu guards all that follows, and every bundle, cluster and task. Nobody makes a
	// request or calls a user's function while holding it.
	mu sync.Mutex
	// ctx and plans are nil until Start.
	ctx   context.Context
	plans workqueue.TypedRateLimitingInterface[string]
	news  news

	clusters map[string]*cluster
	// view is nil until SetMembers. It is replaced when names, labels or values change.
	view *member.Fleet
	// joins counts the members that have joined, to give each its seniority.
	joins int
	// admitting is set while some member's first probe is awaited, and admitted once
	// the first members have all had theirs.
	admitting, admitted bool
	// listed are the members that a state from an earlier process lists.
	listed sets.Set[string]
	// lastSessions has, by name, a channel that closes when the latest session has ended.
	lastSessions map[string]chan struct{}
	// watched are the types of [Fleet.WatchTypes], and bundleTypes all that any bundle has had.
	watched, bundleTypes map[schema.GroupVersionResource]federate.Type

	bundles map[string]*bundle
	claims  map[federate.Ref][]*bundle
	// unplanned are the keys whose next state is still to be worked out, and refused
	// those that wait for another bundle to give an object up.
	unplanned, refused sets.Set[string]
	review             review
	failover           failover
	// soaking has the time at which a bundle's next soak ends.
	soaking map[*bundle]time.Time
}

// New returns a Fleet with no members and no bundles. It starts no goroutine.
func New(opts Options) (*Fleet, error) {
	opts.Dispatch.OptionNames = optionNames(opts.Dispatch.OptionNames)
	dispatcher, err := propagate.New(nil, opts.Dispatch)
	if err != nil {
		return nil, err
	}
	budget := holding.Budget{Limit: defaultMaxRemovals, Window: cmp.Or(opts.RemovalWindow, defaultRemovalWindow)}
	if opts.MaxRemovals != nil {
		budget.Limit = *opts.MaxRemovals
	}
	if budget.Limit < 0 || budget.Window < 0 || opts.ProbeInterval < 0 || opts.FailoverAfter < 0 {
		return nil, errors.New("the removal limit, its window, the probe interval and the time to a failover must not be negative")
	}
	opts.ProbeInterval = cmp.Or(opts.ProbeInterval, defaultProbeInterval)
	f := &Fleet{
		opts: opts, budget: budget, log: opts.Dispatch.Logger, newsReady: make(chan struct{}, 1), news: noNews(),
		clusters: map[string]*cluster{}, listed: sets.New[string](), lastSessions: map[string]chan struct{}{}, bundleTypes: map[schema.GroupVersionResource]federate.Type{},
		bundles: map[string]*bundle{}, claims: map[federate.Ref][]*bundle{}, unplanned: sets.New[string](), refused: sets.New[string](),
		review:   review{bundles: sets.New[*bundle](), clearances: map[string][]holding.Clearance{}},
		failover: failover{unsettled: sets.New[*bundle]()}, soaking: map[*bundle]time.Time{},
	}
	f.base, f.publish = engine.SetupOf[propagate.Result](dispatcher)
	f.base.TakesBackShared = true
	return f, nil
}

// Start runs the Fleet until ctx ends, and returns once all its goroutines have ended.
// It can be called once. With it, a Fleet is a controller-runtime manager.Runnable.
func (f *Fleet) Start(ctx context.Context) error {
	if err := f.launch(ctx); err != nil {
		return err
	}
	<-ctx.Done()
	// Whoever holds the lock may be starting a goroutine. Later holders see that ctx has ended.
	f.mu.Lock()
	f.plans.ShutDown()
	f.mu.Unlock()
	f.running.Wait()
	return nil
}

func (f *Fleet) launch(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx != nil {
		return errors.New("the fleet has been started before")
	}
	f.ctx = ctx
	f.plans = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, lastRetry))
	f.review.startedAt = time.Now()
	f.review.lastNewKey = f.review.startedAt
	for range f.base.Concurrency {
		f.running.Go(func() { work(ctx, f.plans, f.planOrRetry) })
	}
	f.running.Go(func() { f.keepTelling(ctx) })
	f.running.Go(func() { f.keepReviewing(ctx) })
	for _, c := range f.clusters {
		f.connect(c)
	}
	f.planUnplanned()
	return nil
}

func (f *Fleet) isRunning() bool { return f.ctx != nil && f.ctx.Err() == nil }

// keepReviewing sees to all that depends on the time, and not on an event.
func (f *Fleet) keepReviewing(ctx context.Context) {
	ticks := time.NewTicker(reviewInterval)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		isSynced := f.isSynced()
		f.mu.Lock()
		f.endSoaks(time.Now())
		f.reviewOutages(time.Now())
		if isSynced {
			f.reviewIfComplete()
		}
		f.mu.Unlock()
	}
}

// work handles a queue's keys until it is shut down.
func work(ctx context.Context, queue workqueue.TypedInterface[string], handle func(context.Context, string)) {
	for {
		key, shutDown := queue.Get()
		if shutDown {
			return
		}
		if ctx.Err() == nil {
			handle(ctx, key)
		}
		queue.Done(key)
	}
}

// signal wakes the reader of a channel that has room for one signal.
func signal(ready chan<- struct{}) {
	select {
	case ready <- struct{}{}:
	default:
	}
}
