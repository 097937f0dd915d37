package revisions_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

const (
	// startup is how long a Deployment takes to become healthy, or to fail.
	startup = 7 * time.Second
	// lastWave needs an approval.
	lastWave = 3
)

type site struct {
	*fakecluster.Cluster
	name   string
	wave   int
	isDown bool
	// had are the releases that it has been given.
	had sets.Set[int]
}

// world is the clusters, their operator, and one process with a Fleet.
type world struct {
	t       *testing.T
	random  *rand.Rand
	history version.History
	fleet   *fleet.Fleet
	stop    func()

	// mu guards all that follows.
	mu      sync.Mutex
	sites   []*site
	reached map[string]int
	states  map[string]string
	// latest counts the releases. stable is the last that was seen to be healthy everywhere.
	latest, stable int
	// finished is the latest that has had all the time that it needs.
	finished int
	// wasPassedOver has the bad releases that went on while the cluster in which they fail was down.
	wasPassedOver sets.Set[int]
	// inLastWave has the releases that have got that far.
	inLastWave sets.Set[int]
	// failsIn has the cluster in which each bad release crashes.
	failsIn map[int]string
	// approved has the release that each approved digest stood for.
	approved map[string]int
	// closedAt is zero while the maintenance window is open.
	closedAt time.Time
}

func newWorld(t *testing.T, seed uint64, reached map[string]int) *world {
	history, err := version.NewMemoryHistory(version.HistoryOptions{})
	require.NoError(t, err)
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), history: history, stop: func() {}, reached: reached,
		states: map[string]string{}, failsIn: map[int]string{}, approved: map[string]int{}, latest: 1, wasPassedOver: sets.New[int](), inLastWave: sets.New[int](),
	}
	for i, name := range strings.Split("abcde", "") {
		s := &site{Cluster: fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}}), name: name, wave: (i+1)/2 + 1, had: sets.New[int]()}
		s.Intercept(w.audit(s))
		w.sites = append(w.sites, s)
	}
	w.restart()
	return w
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) pass(length time.Duration) {
	<-time.After(length)
	synctest.Wait()
}

// change does something to one site at random.
func (w *world) change(what string, do func(*site)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := pick(w, w.sites...)
	do(s)
	w.t.Log(time.Now().Format(time.TimeOnly), what, s.name)
}

func (w *world) restart() {
	w.stop()
	w.t.Log(time.Now().Format(time.TimeOnly), "start")
	var err error
	w.fleet, err = fleet.New(fleet.Options{Dispatch: propagate.Options{History: w.history}, Gate: w.gate, Save: w.save})
	require.NoError(w.t, err)
	var members []fleet.Member
	for _, s := range w.sites {
		members = append(members, fleet.Member{Name: s.name, Labels: map[string]string{"wave": strconv.Itoa(s.wave)}, Client: s.Client()})
	}
	require.NoError(w.t, w.fleet.SetMembers(members))
	for _, key := range []string{"hangs", "panics"} {
		w.put(fleet.Bundle{Key: key}, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: shop}}", key))
	}
	w.putLatest()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func(f *fleet.Fleet) { ended <- f.Start(ctx) }(w.fleet)
	w.stop = func() {
		cancel()
		require.NoError(w.t, <-ended)
	}
}

func (w *world) save(_ context.Context, key, state string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.states[key] = state
	return nil
}

func (w *world) gate(ctx context.Context, request propagate.GateRequest) (propagate.GateAnswer, error) {
	switch request.Key {
	case "hangs":
		<-ctx.Done()
		return propagate.GateAnswer{}, ctx.Err()
	case "panics":
		panic("oops")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if request.Cluster.Name != "" {
		return propagate.GateAnswer{Go: w.closedAt.IsZero(), Why: "the window is closed"}, nil
	}
	return propagate.GateAnswer{Go: request.Wave != lastWave || w.approved[request.Digest] != 0, Why: "nobody has approved it"}, nil
}

func (w *world) put(b fleet.Bundle, manifest string) {
	w.mu.Lock()
	b.State = w.states[b.Key]
	w.mu.Unlock()
	b.Resources = fixture.Resources(w.t, "---\n"+manifest)
	require.NoError(w.t, w.fleet.Put(b))
}

// putLatest gives each object of the release its number, in an annotation.
func (w *world) putLatest() {
	waves := []labels.Selector{labels.Set{"wave": "1"}.AsSelector(), labels.Set{"wave": "2"}.AsSelector()}
	w.put(fleet.Bundle{Key: "shop", Waves: waves, Rollback: true}, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, %[1]s}, data: {value: v%[2]d}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: only-%[2]d, %[1]s}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, %[1]s}, stringData: {value: v%[2]d}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, %[1]s}, spec: {replicas: 1, template: {spec: {nodeName: v%[2]d}}}}`,
		fmt.Sprintf("namespace: shop, annotations: {release: '%d'}", w.latest), w.latest))
}

func (w *world) release() {
	w.change("release", func(s *site) {
		if w.latest != w.stable && w.failsIn[w.latest] == "" {
			w.reached[overtook]++
		}
		w.latest++
		if pick(w, true, false, false) {
			w.failsIn[w.latest] = s.name
		}
	})
	w.t.Log("that is", w.latest, "which fails in", w.failsIn[w.latest])
	w.putLatest()
}

func (w *world) approve() {
	status, _ := w.fleet.Status("shop")
	w.change("approve", func(*site) { w.approved[status.Digest] = w.latest })
}

func (w *world) toggleWindow() {
	w.change("window", func(*site) {
		if w.closedAt.IsZero() {
			w.closedAt = time.Now()
		} else {
			w.closedAt = time.Time{}
		}
	})
}

// The mishaps below fail where the copy is missing, or the cluster down, and then nothing has happened.

func (w *world) drift() {
	w.change("drift", func(s *site) {
		patch := []byte(`{"data":{"value":"dGFtcGVyZWQ="}}`)
		ref := pick(w, settings, login)
		// Without records, a later process cannot tell a Secret's drift from a change that the gate holds.
		if s.releaseOf(web) == w.latest && w.latest != w.stable {
			ref = settings
		}
		_, _ = s.api(ref).Patch(context.Background(), ref.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "kubectl-edit"})
	})
}

func (w *world) lose() {
	w.change("lose", func(s *site) {
		ref := pick(w, objectsOf(s.releaseOf(web))...)
		_ = s.api(ref).Delete(context.Background(), ref.Name, metav1.DeleteOptions{})
	})
}

func (w *world) rebuild() {
	w.change("rebuild", func(s *site) {
		if !s.isDown {
			s.Rebuild()
		}
	})
}

func (w *world) takeDown() {
	w.change("outage", func(s *site) {
		s.TakeDown()
		s.isDown = true
	})
}

func (w *world) mend() {
	w.change("mend", func(*site) {
		for _, s := range w.sites {
			s.Resume()
			s.isDown = false
		}
	})
}
