// Package engine keeps the members in step with the hub. Work flows through three stages:
//
//   - Planning loads a federated object once per change, stores on it where its
//     copies may be, and gives each cluster a task.
//   - Each member has a lane, whose own queue and workers carry the tasks out.
//   - Reporting writes status and records once the lanes have answered.
//
// Nothing in memory is needed after a restart.
package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/events"

	"github.com/fedsync/fedsync/examples/controller/internal/guard"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/members"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/version"
)

// recordCacheLifetime bounds how long a record that another shard wrote goes unseen.
const recordCacheLifetime = 30 * time.Minute

// Options configures an [Engine].
type Options struct {
	Hub hub.Options
	// Owner marks the copies.
	Owner      string
	ServerSide bool
	// HubID tells the hub among the members.
	HubID   types.UID
	Guard   guard.Options
	Members members.Source
	Events  events.EventRecorder
	// Workers is the number for each member, and for each kind of write to the hub.
	Workers        int
	RequestTimeout time.Duration
	ProbeInterval  time.Duration
}

// Engine is a manager.Runnable, and a prometheus.Collector.
type Engine struct {
	opts     Options
	store    *hub.Store
	registry *members.Registry
	guard    *guard.Guard
	records  *version.Buffer
	metrics  metrics
	pacer    pacer

	// fleet is nil until the members are known.
	fleet   atomic.Pointer[fleet]
	objects objects
	orphans orphans

	plans, reports       queue.Queue[hub.Key]
	strays               queue.Queue[federate.Ref]
	fleetChanged, review queue.Trigger
	running              sync.WaitGroup
}

// New returns an engine for the hub that client reaches.
func New(client dynamic.Interface, opts Options) (*Engine, error) {
	records, err := version.NewCRStore(client, version.CROptions{})
	if err != nil {
		return nil, err
	}
	e := &Engine{
		opts:    opts,
		records: version.NewBuffer(records, version.BufferOptions{Concurrency: opts.Workers, CacheFor: recordCacheLifetime}),
		metrics: newMetrics(),
		objects: objects{byKey: map[hub.Key]*object{}, byRef: map[federate.Ref]*object{}},
		orphans: orphans{clusters: map[federate.Ref][]string{}},
		plans:   queue.New[hub.Key](), reports: queue.New[hub.Key](), strays: queue.New[federate.Ref](),
		fleetChanged: queue.NewTrigger(), review: queue.NewTrigger(),
	}
	e.store = hub.New(client, opts.Hub, hubListener{e})
	e.registry = members.NewRegistry(opts.Members, opts.ProbeInterval, e.fleetChanged.Pull)
	e.guard = guard.New(e.store, opts.Guard)
	return e, nil
}

// Start runs the engine until ctx ends, and then writes what it owes the hub.
func (e *Engine) Start(ctx context.Context) error {
	for _, run := range []func(){
		func() { e.store.Run(ctx) },
		func() { e.registry.Run(ctx) },
		func() { e.fleetChanged.Run(ctx, e.syncFleet) },
		func() { e.review.Run(ctx, e.reviewRemovals) },
		func() { e.plans.Run(ctx, e.opts.Workers, e.plan) },
		func() { e.reports.Run(ctx, e.opts.Workers, e.report) },
		func() { e.strays.Run(ctx, 1, e.checkStray) },
		func() { e.sweepRecords(ctx) },
	} {
		e.running.Go(run)
	}
	logr.FromContextOrDiscard(ctx).Info("Started")
	e.running.Wait()
	e.flush(context.WithoutCancel(ctx))
	return nil
}

func (e *Engine) reviewRemovals(ctx context.Context) error {
	// A review loads every object, which can wait for the members' writes.
	if err := e.pacer.yield(ctx); err != nil {
		return err
	}
	fleet := e.fleet.Load()
	if fleet == nil {
		return queue.ErrAgain
	}
	return e.guard.Review(ctx, fleet.clusters, e.plans.Add)
}

type hubListener struct{ *Engine }

func (l hubListener) ObjectChanged(key hub.Key) { l.plans.Add(key) }

func (l hubListener) KindsChanged() { l.fleetChanged.Pull() }

func (l hubListener) SystemNamespaceChanged() {
	if l.guard.Confirmed() {
		l.review.Pull()
	}
}
