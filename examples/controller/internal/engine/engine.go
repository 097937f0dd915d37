// Package engine connects the hub to a fleet.Fleet. Planning puts each federated object
// as a bundle, and reporting writes its status and record once the members have answered.
package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"

	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/members"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/inventory"
	"github.com/fedsync/fedsync/version"
)

const (
	// recordCacheLifetime bounds how long a record that another shard wrote goes unseen.
	recordCacheLifetime = 30 * time.Minute
	// shardPatience keeps one kind that cannot be listed from holding up the others.
	shardPatience = time.Minute
)

// Options configures an [Engine].
type Options struct {
	Hub hub.Options
	// Fleet is all but the tracker and the callbacks.
	Fleet   fleet.Options
	Members members.Source
	// ServiceAccount is as in [hub.Inputs.User].
	ServiceAccount string
	// KubeFedClusters is set if the members are those, and so have a status to write.
	KubeFedClusters bool
	// Confirmation is the key of the annotation on the system namespace that confirms removals.
	Confirmation string
	Events       events.EventRecorder
}

// Engine is a manager.Runnable, and a prometheus.Collector.
type Engine struct {
	opts    Options
	client  dynamic.Interface
	log     logr.Logger
	store   *hub.Store
	fleet   *fleet.Fleet
	records *version.Buffer
	metrics metrics
	bursts  bursts
	// objects has an *object for each bundle's key, and orphans the clusters for each federate.Ref.
	objects, orphans sync.Map
	// hasMembers is set once the members are known.
	hasMembers atomic.Bool

	plans, reports queue.Queue[hub.Key]
	// suspects are the copies that may be orphans.
	suspects                  queue.Queue[federate.Ref]
	membersChanged, confirmed queue.Trigger
}

// New returns an engine for the hub that client reaches.
func New(client dynamic.Interface, opts Options) (*Engine, error) {
	records, err := version.NewCRStore(client, version.CROptions{})
	if err != nil {
		return nil, err
	}
	e := &Engine{
		opts: opts, client: client, log: opts.Fleet.Dispatch.Logger, metrics: newMetrics(),
		plans: queue.New[hub.Key](), reports: queue.New[hub.Key](), suspects: queue.New[federate.Ref](),
		membersChanged: queue.NewTrigger(), confirmed: queue.NewTrigger(),
	}
	e.store = hub.New(client, opts.Hub, hub.Listener{ObjectChanged: e.plans.Add, KindsChanged: e.watchKinds, SystemNamespaceChanged: e.confirmed.Pull})
	f, buffering := opts.Fleet, version.BufferOptions{Concurrency: opts.Fleet.Dispatch.Concurrency, CacheFor: recordCacheLifetime}
	if e.isShard() {
		f.CacheOnly, buffering.CacheOnly = e.store.MayHave, shardsRecords{e.store}
		f.BeforeRepair = e.checkStillOurs
	}
	e.records = version.NewBuffer(records, buffering)
	f.Dispatch.Tracker, f.Save, f.Observe, f.OnStatus, f.OnMembers = e.records, e.save, e.observeStep, e.statusChanged, e.membersChanged.Pull
	f.Dispatch.History, err = version.NewSecretHistory(client, opts.Hub.Namespace, version.HistoryOptions{})
	if err != nil {
		return nil, err
	}
	f.OnOrphan = e.mayBeOrphan
	f.Synced = func() bool { return e.store.IsFilled() && e.plans.Len() == 0 }
	e.fleet, err = fleet.New(f)
	return e, err
}

// Start runs the engine until ctx ends, and then writes what it owes the hub.
func (e *Engine) Start(ctx context.Context) error {
	workers := e.opts.Fleet.Dispatch.Concurrency
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return e.fleet.Start(ctx) })
	group.Go(func() error {
		e.awaitShard(ctx)
		return e.opts.Members(ctx, e.setMembers)
	})
	var running sync.WaitGroup
	running.Go(func() { e.store.Run(ctx) })
	running.Go(func() { e.plans.Run(ctx, workers, e.plan) })
	running.Go(func() { e.reports.Run(ctx, workers, e.report) })
	running.Go(func() { e.suspects.Run(ctx, 1, e.checkOrphan) })
	running.Go(func() { e.confirmed.Run(ctx, e.confirmRemovals) })
	running.Go(func() { wait.UntilWithContext(ctx, e.flushRecords, sweepInterval) })
	running.Go(func() { e.membersChanged.Run(ctx, e.reportMembers) })
	e.log.Info("Started")
	err := group.Wait()
	running.Wait()
	e.flush(context.WithoutCancel(ctx))
	return err
}

func (e *Engine) isShard() bool { return !e.opts.Hub.Shard.Empty() }

// shardsRecords has the records of the objects that may be this shard's.
type shardsRecords struct{ store *hub.Store }

func (r shardsRecords) Has(key version.Key) bool { return r.store.MayHave(federate.Ref(key)) }

// awaitShard waits until the hub has said which objects are this shard's. The
// members' caches would otherwise fill with those of all shards.
func (e *Engine) awaitShard(ctx context.Context) {
	if e.isShard() {
		ctx, cancel := context.WithTimeout(ctx, shardPatience)
		defer cancel()
		cache.WaitForCacheSync(ctx.Done(), e.store.IsFilled)
	}
}

func (e *Engine) setMembers(all []fleet.Member) error {
	defer e.hasMembers.Store(true)
	return e.fleet.SetMembers(all)
}

func (e *Engine) reportMembers(ctx context.Context) error {
	all := e.fleet.Members()
	e.metrics.dropSeriesOfOthers(all)
	if !e.opts.KubeFedClusters {
		return nil
	}
	return inventory.WriteKubeFedStatus(ctx, e.client, e.opts.Hub.Namespace, all)
}

// watchKinds has the members' caches follow the enabled kinds, to find unlisted and orphaned copies.
func (e *Engine) watchKinds() {
	var types []federate.Type
	for _, kind := range e.store.Kinds() {
		types = append(types, kind.Target)
	}
	e.fleet.WatchTypes(types)
}

func (e *Engine) statusChanged(key string) {
	if obj := e.object(key); obj != nil {
		e.reports.Add(obj.key)
		if obj.latest().bundle.Deleting {
			e.plans.Add(obj.key)
		}
	}
}
