package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// A Fleet drives the planner and the engine on events:
//
//   - layout.go makes a planner for a bundle, saves its state, and only then starts it.
//   - step.go asks it for a member's work, has that done, and tells it what came of it.
//   - status.go reads it.

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second

	tickInterval = 500 * time.Millisecond
	// watchCheckInterval is between two looks at whether the watches work.
	watchCheckInterval = 5 * time.Second
	// reviewInterval is between two reviews of every bundle, so that a missed event costs only delay.
	reviewInterval = time.Minute
)

// Fleet keeps its members in step with its bundles. It is safe for concurrent use.
// All methods may be called before Start.
type Fleet struct {
	opts   Options
	base   engine.Options
	budget state.Budget
	log    logr.Logger

	running sync.WaitGroup
	// layouts, saves and histories have the keys of bundles.
	layouts, saves, histories *queue
	// newsReady has room for one signal.
	newsReady chan struct{}

	// mu guards all that follows, and every bundle, planner and cluster. Nobody makes a request or
	// calls a user's function while holding it. A method that needs it has a name that ends in Locked.
	mu sync.Mutex
	// ctx is nil until Start.
	ctx  context.Context
	news news
	roster
	// lastSessions has, by name, a channel that closes when the latest session has ended.
	lastSessions map[string]chan struct{}
	// watched are the types of [Fleet.WatchTypes], and bundleTypes all that any bundle has had.
	watched, bundleTypes map[schema.GroupVersionResource]federate.Type

	bundles map[string]*bundle
	// bundlesBySet is empty with LeaveSets.
	bundlesBySet map[string]*bundle
	claims       claims
	// neighbourhoods are by user. readers have the bundles that watch each object.
	neighbourhoods map[string]*neighbourhood
	readers        map[federate.Ref]sets.Set[*bundle]
	// stateLocks has, for each key whose state is being worked out or saved, a channel that closes afterwards.
	stateLocks map[string]chan struct{}
	// unplanned are the keys whose next state is still to be worked out.
	unplanned sets.Set[string]
	// refused wait for another bundle to give an object up. awaitingMembers list a cluster that may yet come back.
	// timed have a planner, a limit or an input that waits for a time.
	refused, awaitingMembers, timed sets.Set[*bundle]

	review   review
	failover failover
}

// New returns a Fleet with no members and no bundles. It starts no goroutine.
func New(opts Options) (*Fleet, error) {
	opts.Dispatch.OptionNames = optionNames(opts.Dispatch.OptionNames)
	base, err := engine.UserOptions[propagate.Adoption, propagate.Retention, propagate.TransformFunc](opts.Dispatch).Compile()
	if err != nil {
		return nil, err
	}
	// The budget counts the removals.
	base.MaxRemovals = math.MaxInt
	base.TakesBackShared = true
	base.BeforeWrite = opts.BeforeWrite

	budget := state.Budget{Limit: defaultMaxRemovals, Window: cmp.Or(opts.RemovalWindow, defaultRemovalWindow)}
	if opts.MaxRemovals != nil {
		budget.Limit = *opts.MaxRemovals
	}
	if budget.Limit < 0 || min(budget.Window, opts.ProbeInterval, opts.FailoverAfter, opts.LeaveAfter) < 0 {
		return nil, errors.New("the removal limit, its window, the probe interval and the times to a failover and to a member's leaving must not be negative")
	}
	opts.ProbeInterval = cmp.Or(opts.ProbeInterval, defaultProbeInterval)
	opts.LeaveAfter = cmp.Or(opts.LeaveAfter, defaultLeaveAfter)

	f := &Fleet{
		opts: opts, base: base, budget: budget, log: opts.Dispatch.Logger,
		newsReady:       make(chan struct{}, 1),
		news:            noNews(),
		roster:          newRoster(),
		lastSessions:    map[string]chan struct{}{},
		bundleTypes:     map[schema.GroupVersionResource]federate.Type{},
		bundles:         map[string]*bundle{},
		bundlesBySet:    map[string]*bundle{},
		claims:          claims{},
		neighbourhoods:  map[string]*neighbourhood{},
		readers:         map[federate.Ref]sets.Set[*bundle]{},
		stateLocks:      map[string]chan struct{}{},
		unplanned:       sets.New[string](),
		refused:         sets.New[*bundle](),
		awaitingMembers: sets.New[*bundle](),
		timed:           sets.New[*bundle](),
		review:          review{bundles: sets.New[*bundle](), clearances: map[string][]state.Clearance{}},
		failover:        failover{unsettled: sets.New[*bundle](), passingOver: sets.New[*bundle]()},
	}
	f.layouts = newQueue(base.Concurrency, f.layOut)
	f.saves = newQueue(base.Concurrency, f.saveDraft)
	f.histories = newQueue(base.Concurrency, f.syncHistory)
	return f, nil
}

// Start runs the Fleet until ctx ends, and returns once all its goroutines have ended.
// It can be called once. With it, a Fleet is a controller-runtime manager.Runnable.
func (f *Fleet) Start(ctx context.Context) error {
	if err := f.launch(ctx); err != nil {
		return err
	}
	f.keepTime(ctx)
	// keepTime has seen to it that nobody starts a goroutine any more.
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
	f.review.startedAt = time.Now()
	f.running.Go(func() { f.layouts.run(ctx) })
	f.running.Go(func() { f.saves.run(ctx) })
	f.running.Go(func() { f.histories.run(ctx) })
	f.running.Go(func() { f.runCallbacks(ctx) })
	for _, c := range f.clusters {
		f.connectLocked(c)
	}
	return nil
}

func (f *Fleet) mayWrite() error {
	if f.opts.BeforeWrite == nil {
		return nil
	}
	return f.opts.BeforeWrite()
}

func (f *Fleet) isRunningLocked() bool { return f.ctx != nil && f.ctx.Err() == nil }

// keepTime sees to all that depends on the time, and not on an event, until ctx ends.
func (f *Fleet) keepTime(ctx context.Context) {
	ticks := time.NewTicker(tickInterval)
	defer ticks.Stop()
	for count := time.Duration(1); ; count++ {
		select {
		case <-ctx.Done():
		case <-ticks.C:
		}
		if !f.tick(count%(watchCheckInterval/tickInterval) == 0) {
			return
		}
		if count%(reviewInterval/tickInterval) == 0 {
			f.reviewBundles()
		}
	}
}

// tick reports whether the Fleet still runs. If not, whoever takes the lock later sees that too.
func (f *Fleet) tick(checksWatches bool) (isRunning bool) {
	isSynced := f.isSynced()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.isRunningLocked() {
		return false
	}
	now := time.Now()
	f.dropLeaversLocked(now)
	f.reviewOutagesLocked(now)
	if isSynced {
		f.reviewRemovalsLocked(now)
	}
	for b := range f.timed {
		f.tickBundleLocked(b, now)
	}
	if checksWatches {
		for _, c := range f.clusters {
			f.checkWatchesLocked(c, now)
		}
	}
	return true
}

func (f *Fleet) tickBundleLocked(b *bundle, now time.Time) {
	f.timed.Delete(b)
	f.acceptDeferredLocked(b, now)
	f.reviewFailureLocked(b)
	if l := b.running(); l != nil {
		if alarm := l.Alarm(); !alarm.IsZero() && !alarm.After(now) {
			l.Tick(now)
		}
		f.limitLocked(b, now)
	}
}

// reviewBundles gives up the lock between two bundles.
func (f *Fleet) reviewBundles() {
	f.mu.Lock()
	all := slices.Collect(maps.Values(f.bundles))
	f.mu.Unlock()
	for _, b := range all {
		f.mu.Lock()
		if l := b.running(); l != nil {
			l.Review(time.Now())
			f.reviewStraysLocked(b)
			f.followNewsLocked(b)
		}
		f.mu.Unlock()
	}
}

// signal wakes the reader of a channel that has room for one signal.
func signal(ready chan<- struct{}) {
	select {
	case ready <- struct{}{}:
	default:
	}
}
