package simulation_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fedsync/fedsync/version"
)

const (
	owner = "sim"
	set   = "sim"
	// tick is how often the members' controllers act.
	tick = 2 * time.Second
)

// pauses are what may pass between two steps. The longest outlasts maxCacheAge.
var pauses = []time.Duration{0, 0, 0, time.Second, 3 * time.Second, 3 * time.Second, time.Minute}

// world is one run: the input, the members, the hub, and the process that syncs them.
type world struct {
	t *testing.T
	// random is used by the test's own goroutine alone, so that a seed fixes its draws.
	random *rand.Rand
	habits habits

	// mu makes each request, together with its audit, one atomic event. It guards
	// all that follows, and the members. Nobody waits for the clock while holding it.
	mu sync.Mutex
	// events counts the changes in all members, to put them in order.
	events    int
	revisions int
	input     map[*object]wish
	// previous has what each object was before its last edit.
	previous map[*object]wish
	members  []*member
	records  version.Tracker
	hubDown  bool
	process  *process
	// call is nil between calls.
	call *call

	story      []string
	violations []string
	reached    map[string]int
}

func newWorld(t *testing.T, seed uint64, reached map[string]int) *world {
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), reached: reached,
		input: map[*object]wish{}, previous: map[*object]wish{}, records: version.NewMemory(),
	}
	w.habits = w.drawHabits()
	for _, name := range memberNames {
		w.members = append(w.members, w.newMember(name))
	}
	var controllers sync.WaitGroup
	controllers.Go(w.runControllers)
	t.Cleanup(func() {
		controllers.Wait()
		w.stopProcess()
		if t.Failed() {
			t.Log("what happened:\n" + strings.Join(w.story, "\n"))
		}
	})

	for _, o := range w.habits.objects {
		w.input[o] = wish{revision: w.newRevision(), clusters: memberNames}
	}
	w.restart()
	w.run(w.newSync(syncSettings{}))
	w.advance(2 * tick)
	return w
}

func (w *world) runControllers() {
	// The offset keeps the controllers from acting at the very instant of a step.
	for pause := tick / 3; ; pause = tick {
		select {
		case <-w.t.Context().Done():
			return
		case <-time.After(pause):
		}
		w.locked(func() {
			for _, m := range w.members {
				m.runControllers()
			}
		})
	}
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// advance moves the bubble's clock, and lets all that is due happen.
func (w *world) advance(by time.Duration) {
	<-time.After(by)
	synctest.Wait()
	w.stopIfViolated()
}

// tell adds a line to the story, which is printed if the run fails.
func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, time.Now().UTC().Format("04:05.0 ")+fmt.Sprintf(format, args...))
}

func (w *world) violate(format string, args ...any) {
	w.violations = append(w.violations, fmt.Sprintf(format, args...))
	w.tell("VIOLATION: "+format, args...)
}

func (w *world) stopIfViolated() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.violations) > 0 {
		w.t.Fatal(w.violations[0])
	}
}

// newRevision returns a name that is valid as a label's key, as its value, and as base64.
func (w *world) newRevision() string {
	w.revisions++
	return fmt.Sprintf("v%03d", w.revisions)
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// some returns each of the choices with a chance of two in three. It is never nil.
func some[T any](w *world, choices []T) []T {
	chosen := []T{}
	for _, choice := range choices {
		if !w.oneIn(3) {
			chosen = append(chosen, choice)
		}
	}
	return chosen
}
