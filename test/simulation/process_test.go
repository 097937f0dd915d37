package simulation_test

import (
	"context"
	"errors"
	"runtime"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/informercache"
	"github.com/fedsync/fedsync/version"
)

// process is a Dispatcher with its caches.
type process struct {
	dispatcher *propagate.Dispatcher
	caches     []*informercache.Cache
	recreates  bool
	dead       bool
}

// restart replaces the process by one that remembers nothing.
func (w *world) restart() { w.startProcess(!w.oneIn(4)) }

func (w *world) startProcess(recreates bool) {
	w.stopProcess()
	w.mu.Lock()
	defer w.mu.Unlock()
	p := &process{recreates: recreates}
	var clusters []propagate.Cluster
	var cacheKinds []cacheKind
	for _, m := range w.members {
		cluster := propagate.Cluster{
			Name: m.name, Labels: map[string]string{"name": m.name}, Client: m.cluster.Client(),
			ContentTypes: func(context.Context) ([]federate.Type, error) { return []federate.Type{configMapType}, nil },
		}
		m.cacheKind = pick(w, w.habits.caches...)
		switch m.cacheKind {
		case informerCache:
			cache := informercache.New(laggingClient{Interface: cluster.Client, member: m}, informercache.Options{})
			cluster.Cache, p.caches = cache, append(p.caches, cache)
		case snapshotCache:
			m.takeSnapshot()
			cluster.Cache = snapshotReader{m}
		}
		clusters, cacheKinds = append(clusters, cluster), append(cacheKinds, m.cacheKind)
	}
	var err error
	p.dispatcher, err = propagate.New(clusters, propagate.Options{Owner: owner, Tracker: hub{w}, Recreate: recreates, Concurrency: 4})
	require.NoError(w.t, err)
	w.process = p
	w.tell("a process starts, with Recreate %v and the caches %v", recreates, cacheKinds)
}

func (w *world) stopProcess() {
	if w.process == nil {
		return
	}
	w.locked(func() { w.process.dead = true })
	for _, cache := range w.process.caches {
		cache.Close()
	}
	// What the process still had under way fails here, and not as a request of the next one.
	synctest.Wait()
}

var errKilled = errors.New("the process is dead")

// fromProcess serves one request to a member or the hub, unless the process is dead or dies at it.
func (w *world) fromProcess(ctx context.Context, serve func() error) error {
	// This lets other workers overtake.
	runtime.Gosched()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.process.dead {
		return errKilled
	}
	c := w.call
	if c == nil || ctx.Value(callKey{}) != c {
		return serve()
	}
	err := serve()
	if c.reachesItsEnd() {
		w.tell("    the process is killed")
		w.reached[processKilled]++
		w.process.dead = true
		c.cancel()
		return errKilled
	}
	return err
}

// hub is the tracker. It outlives the process.
type hub struct{ world *world }

var errHubDown = errors.New("the hub is down")

func (h hub) request(ctx context.Context, serve func(version.Tracker) error) error {
	return h.world.fromProcess(ctx, func() error {
		if h.world.hubDown {
			return errHubDown
		}
		return serve(h.world.records)
	})
}

func (h hub) Get(ctx context.Context, key version.Key) (record version.Record, err error) {
	err = h.request(ctx, func(records version.Tracker) error {
		record, err = records.Get(ctx, key)
		return err
	})
	return record, err
}

func (h hub) List(ctx context.Context, opts version.ListOptions) (found []version.Record, err error) {
	err = h.request(ctx, func(records version.Tracker) error {
		found, err = records.List(ctx, opts)
		return err
	})
	return found, err
}

func (h hub) Update(ctx context.Context, change version.Change) error {
	return h.request(ctx, func(records version.Tracker) error {
		if h.world.call.verb == plan {
			h.world.violate("a plan wrote the record of %v", change.Key)
		}
		return records.Update(ctx, change)
	})
}

func (h hub) Delete(ctx context.Context, key version.Key) error {
	return h.request(ctx, func(records version.Tracker) error { return records.Delete(ctx, key) })
}
