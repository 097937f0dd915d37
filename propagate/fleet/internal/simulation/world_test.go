package simulation_test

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

	"github.com/fedsync/fedsync/propagate/fleet"
)

// limit is the removal budget. Its window outlasts a run.
const limit = 6

// world is one run: the authors' apps, the hub that stores their states, the members, and the process.
type world struct {
	t *testing.T
	// random is used by the test's own goroutine alone.
	random *rand.Rand

	// mu makes each request or save, together with its audit, one event.
	mu        sync.Mutex
	apps      []*app
	members   []*member
	revisions int
	process   *process
	// hubDown refuses saves, and loseSaveReply lets one land and then fail.
	hubDown, loseSaveReply bool
	toConfirm              []string
	// writes counts the members' writes and the saves.
	writes int

	story, violations []string
	reached           map[string]int
}

// process is one life of a Fleet.
type process struct {
	fleet *fleet.Fleet
	stop  func()
	// fuse counts down the moments until it dies: one before each write or save, and one after.
	fuse   int
	isDead bool
}

type processKey struct{}

func newWorld(t *testing.T, seed uint64, reached map[string]int) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), reached: reached}
	for _, name := range memberNames {
		w.members = append(w.members, w.newMember(name))
	}
	for i := range 5 {
		a := &app{key: fmt.Sprintf("team/app-%d", i), name: fmt.Sprint("app-", i), hasWaves: i%2 == 0}
		w.apps = append(w.apps, a)
		w.revise(a)
	}
	t.Cleanup(func() {
		w.process.stop()
		if t.Failed() {
			t.Log("what happened:\n" + strings.Join(w.story, "\n"))
		}
	})
	w.startProcess()
	w.advance(5 * time.Second)
	w.locked(w.finishRollouts)
	w.advance(time.Second)
	return w
}

func (w *world) startProcess() {
	p, most := &process{}, limit
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), processKey{}, p))
	f, err := fleet.New(fleet.Options{Save: w.save, MaxRemovals: &most, RemovalWindow: 1000 * time.Hour})
	require.NoError(w.t, err)
	ended := make(chan error)
	go func() { ended <- f.Start(ctx) }()
	p.fleet, p.stop = f, func() {
		cancel()
		require.NoError(w.t, <-ended)
	}
	w.locked(func() { w.process = p })
}

// advance plays the user's controller, moves the clock, and plays it again.
func (w *world) advance(by time.Duration) {
	w.mu.Lock()
	last, isDead := w.process, w.process.isDead
	w.mu.Unlock()
	if isDead {
		last.stop()
		w.startProcess()
	}
	w.locked(w.reconcile)
	<-time.After(by)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.process.isDead {
		w.readStatuses()
	}
	if len(w.violations) > 0 {
		w.t.Fatal(w.violations[0])
	}
}

// reconcile gives the process all members and bundles, with nothing but the saved states.
func (w *world) reconcile() {
	f := w.process.fleet
	var all []fleet.Member
	for _, m := range w.members {
		all = append(all, fleet.Member{Name: m.name, Labels: maps.Clone(m.labels), Client: m.client, Err: m.noCredentials})
	}
	require.NoError(w.t, f.SetMembers(all))
	for _, a := range w.apps {
		if a.exists {
			require.NoError(w.t, f.Put(a.bundle(w.t)))
		}
	}
	for _, name := range w.toConfirm {
		f.ConfirmRemovals(name)
		for _, a := range w.apps {
			a.confirmed[name] = true
		}
	}
	w.toConfirm = nil
}

func (w *world) readStatuses() {
	for _, a := range w.apps {
		status, _ := w.process.fleet.Status(a.key)
		for _, result := range status.Results {
			w.reached[string(result.Reason)]++
		}
		if !a.exists || !status.Done {
			continue
		}
		w.auditDone(a, status)
		if a.deleting {
			w.tell("%s is finalized", a.key)
			w.reached[finalized]++
			a.exists, a.deleting, a.state = false, false, ""
			w.process.fleet.Forget(a.key)
		}
	}
}

// act runs a write or a save, unless its process is dead or dies at it.
func (w *world) act(ctx context.Context, do func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	p, _ := ctx.Value(processKey{}).(*process)
	if ctx.Err() != nil || w.dies(p) {
		return errNoReply
	}
	w.writes++
	err := do()
	if w.dies(p) {
		return errNoReply
	}
	return err
}

func (w *world) dies(p *process) bool {
	if p.fuse > 0 && !p.isDead {
		p.fuse--
		if p.fuse == 0 {
			w.kill()
		}
	}
	return p.isDead
}

func (w *world) save(ctx context.Context, key, state string) error {
	<-time.After(latency)
	return w.act(ctx, func() error {
		a := w.app(key)
		// A hub adds no finalizer to an object that is being deleted.
		if w.hubDown || !a.exists || a.deleting && a.state == "" {
			return errNoReply
		}
		w.tell("    save %s: %s", key, state)
		w.auditSave(a, state)
		a.state = state
		if w.loseSaveReply {
			w.loseSaveReply = false
			return errNoReply
		}
		return nil
	})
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

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }
