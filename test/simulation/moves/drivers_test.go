package moves_test

import (
	"context"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

// drivers each start a process, which knows only what an earlier one has stored. The calls store nothing.
var drivers = []struct {
	name  string
	start func(*world) (stop func())
}{
	{"one bundle", func(w *world) func() { return w.startFleet(func(federate.Ref) string { return "shop" }) }},
	{"a bundle for each object", func(w *world) func() { return w.startFleet(func(ref federate.Ref) string { return ref.Name }) }},
	{"calls", func(w *world) func() { return w.startCalls(0) }},
	{"waiting calls", func(w *world) func() { return w.startCalls(time.Minute) }},
}

func (w *world) startFleet(keyOf func(federate.Ref) string) (stop func()) {
	plenty := 1000
	f, err := fleet.New(fleet.Options{MaxRemovals: &plenty, Save: w.save})
	require.NoError(w.t, err)
	w.onChange = func() {
		resources, sites := w.input()
		var members []fleet.Member
		for _, s := range sites {
			members = append(members, fleet.Member{Name: s.name, Labels: s.labels(), Client: s.Client()})
		}
		require.NoError(w.t, f.SetMembers(members))
		bundles := map[string][]*federate.Resource{}
		for _, resource := range resources {
			bundles[keyOf(resource.Ref())] = append(bundles[keyOf(resource.Ref())], resource)
		}
		for key, own := range bundles {
			require.NoError(w.t, f.Put(fleet.Bundle{Key: key, Resources: own, State: w.stateOf(key)}))
		}
	}
	w.onChange()
	return start(func(ctx context.Context) { assert.NoError(w.t, f.Start(ctx)) })
}

func (w *world) save(_ context.Context, key, state string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.states[key] = state
	return nil
}

func (w *world) stateOf(key string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.states[key]
}

// startCalls syncs again and again, as fedctl without a hub would. A change interrupts a call.
func (w *world) startCalls(wait time.Duration) (stop func()) {
	keepCalling := func(ctx context.Context) {
		resources, sites := w.input()
		var members []propagate.Cluster
		for _, s := range sites {
			members = append(members, propagate.Cluster{Name: s.name, Labels: s.labels(), Client: s.Client()})
		}
		for ctx.Err() == nil {
			d, err := propagate.New(members, propagate.Options{})
			if !assert.NoError(w.t, err) {
				return
			}
			report, _ := d.Sync(ctx, resources, propagate.SyncOptions{Wait: wait})
			assert.GreaterOrEqual(w.t, len(report.Results), len(resources)*len(members))
			select {
			case <-ctx.Done():
			case <-time.After(15 * time.Second):
			}
		}
	}
	stopCalls := start(keepCalling)
	w.onChange = func() {
		stopCalls()
		stopCalls = start(keepCalling)
	}
	return func() { stopCalls() }
}

func start(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
