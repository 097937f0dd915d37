package mishaps_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

// world is one run. Only the test's goroutine changes what the authors want, and only through change.
type world struct {
	t        *testing.T
	random   *rand.Rand
	replicas []*replica
	// A cluster that cannot say which it is under a new name passes for one that has left.
	hasChangedName, hasHiddenIdentity bool

	// mu guards all that follows, and every site and app.
	mu    sync.Mutex
	sites []*site
	apps  []*app
	// backup is an earlier copy of the apps.
	backup []app
	// moving names an object that is between two edits.
	moving string
	// serial numbers revisions and names.
	serial int
	// mayHaveOrphans is set once a state may have lost track of a copy, through no fault of the Fleet's.
	mayHaveOrphans bool
	// writes includes the saves.
	steps, writes     int
	story, violations []string
	reached           map[string]int
}

// replica is one process.
type replica struct {
	*fleet.Fleet
	stop func()
}

func newWorld(t *testing.T, seed uint64, reached map[string]int) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), reached: reached}
	for i, ring := range []string{"canary", "canary", "main", "main"} {
		w.sites = append(w.sites, w.newSite(i, ring))
	}
	for i := range 3 {
		w.apps = append(w.apps, &app{key: fmt.Sprint("app-", i), shared: sets.New(fmt.Sprint("shared-", i))})
	}
	w.apps[0].hasWaves = true
	w.apps[1].hasWaves = true
	w.apps[1].pacing = federate.Pacing{MaxInFlight: intstr.FromInt32(1), Soak: 20 * time.Second}
	t.Cleanup(func() {
		w.stopReplicas(0)
		if t.Failed() {
			t.Log("what happened:\n" + strings.Join(w.story, "\n"))
		}
	})
	w.startReplica()
	w.change("the apps are installed", func() {
		for _, a := range w.apps {
			w.revise(a, false)
		}
	})
	w.pass(time.Minute)
	w.takeBackup()
	return w
}

func (w *world) startReplica() {
	f, err := fleet.New(fleet.Options{Save: w.save, Observe: func(fleet.Step) { w.locked(func() { w.steps++ }) }})
	require.NoError(w.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- f.Start(ctx) }()
	w.replicas = append(w.replicas, &replica{Fleet: f, stop: func() {
		cancel()
		require.NoError(w.t, <-ended)
	}})
}

// stopReplicas stops the oldest, until some are left.
func (w *world) stopReplicas(left int) {
	for len(w.replicas) > left {
		w.replicas[0].stop()
		w.replicas = w.replicas[1:]
	}
}

func (w *world) restart() {
	w.stopReplicas(0)
	w.startReplica()
	w.change("the process restarts", func() {})
}

func (w *world) overlapReplicas() {
	w.stopReplicas(1)
	w.startReplica()
	// Each saves its own state over the other's.
	w.change("a second replica starts", func() { w.mayHaveOrphans = true })
}

func (w *world) save(ctx context.Context, key, state string) error {
	if err := sleep(ctx, latency); err != nil {
		return err
	}
	w.locked(func() {
		w.writes++
		w.tell("    save %s: %s", key, state)
		if a := w.app(key); a.exists {
			a.state = state
		}
	})
	return nil
}

// change makes one change to the world, and tells every replica.
func (w *world) change(what string, do func()) {
	w.locked(func() {
		w.noteUnwanted()
		do()
		w.tell("%s", what)
	})
	w.reconcile()
}

// reconcile plays the user's controller.
func (w *world) reconcile() {
	var members []fleet.Member
	var bundles []fleet.Bundle
	w.locked(func() {
		for _, s := range w.sites {
			if s.isListed() {
				members = append(members, fleet.Member{Name: s.name, Labels: maps.Clone(s.labels), Client: s.Client()})
			}
		}
		for _, a := range w.apps {
			if a.exists {
				bundles = append(bundles, a.bundle(w.t))
			}
		}
	})
	for _, r := range w.replicas {
		require.NoError(w.t, r.SetMembers(members))
		for _, b := range bundles {
			// An object that is being moved may still be another bundle's. The end shows whether that lasts.
			_ = r.Put(b)
		}
	}
}

// pass moves the clock, and then reads the statuses.
func (w *world) pass(length time.Duration) {
	<-time.After(length)
	synctest.Wait()
	for _, a := range w.apps {
		var statuses []fleet.Status
		for _, r := range w.replicas {
			status, _ := r.Status(a.key)
			statuses = append(statuses, status)
		}
		w.locked(func() { w.noteFailure(a, statuses) })
		if a.isDeleting && statuses[0].Done {
			w.finalize(a)
		}
	}
	w.locked(func() {
		w.noteLeavers()
		require.Empty(w.t, w.violations)
	})
}

func (w *world) finalize(a *app) {
	w.locked(func() {
		w.auditDeletion(a)
		w.reached[finalized]++
		w.tell("%s is finalized", a.key)
		a.exists = false
		a.isDeleting = false
		a.state = ""
	})
	for _, r := range w.replicas {
		r.Forget(a.key)
	}
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, time.Now().UTC().Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

func (w *world) violate(format string, args ...any) {
	w.violations = append(w.violations, fmt.Sprintf(format, args...))
	w.tell("VIOLATION: "+format, args...)
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }
