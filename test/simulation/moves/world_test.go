package moves_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/fixture"
)

// picks is the number of clusters that the group goes to.
const picks = 2

var (
	// web has a split. api and settings are a group with a pick.
	web      = federate.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	api      = federate.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "api"}
	settings = federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "settings"}
)

// site is one cluster.
type site struct {
	*fakecluster.Cluster
	name, tier string
	weight     int
	startup    time.Duration
	isMember   bool
	// lostAt is when it went down or left the fleet, or zero.
	lostAt time.Time
	ready  map[federate.Ref]int64
}

// world is the clusters, and what their operator wants.
type world struct {
	t      *testing.T
	random *rand.Rand
	// onChange has the driver take the input and the members as they are now.
	onChange func()

	// mu guards all that follows, and makes each write one with its audit.
	mu      sync.Mutex
	sites   []*site
	total   int64
	reached map[string]int
	// leastTotal is the lowest that has been asked for since the fleet was at rest.
	leastTotal int64
	states     map[string]string
}

func newWorld(t *testing.T, seed uint64, reached map[string]int) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), total: 12, reached: reached, states: map[string]string{}}
	for i, name := range strings.Split("abcdef", "") {
		s := &site{
			Cluster: fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}}),
			name:    name, tier: "prod", weight: 1, isMember: i < 4, ready: map[federate.Ref]int64{},
			startup: pick(w, 2*time.Second, 10*time.Second, longestStartup),
		}
		s.Intercept(w.audit(s))
		w.sites = append(w.sites, s)
	}
	return w
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) pass(length time.Duration) {
	<-time.After(length)
	synctest.Wait()
}

// change does something to one site at random, and logs the outcome.
func (w *world) change(what string, do func(*site)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := pick(w, w.sites...)
	do(s)
	w.t.Logf("%s %s: %s", time.Now().Format(time.TimeOnly), what, w.describeLocked())
}

func (w *world) describeLocked() string {
	words := []string{fmt.Sprint("total ", w.total)}
	for _, s := range w.sites {
		if s.isMember {
			words = append(words, fmt.Sprintf("%s(%s weight %d ready %d+%d down %t)", s.name, s.tier, s.weight, s.ready[web], s.ready[api], !s.lostAt.IsZero()))
		}
	}
	return strings.Join(words, " ")
}

func (w *world) reweigh() { w.change("reweigh", func(s *site) { s.weight = pick(w, 0, 1, 3, 10) }) }

func (w *world) resize() {
	w.change("resize", func(*site) {
		w.total = pick[int64](w, 4, 10, 12, 30)
		w.leastTotal = min(w.leastTotal, w.total)
	})
}

func (w *world) relabel() {
	w.change("relabel", func(s *site) {
		if s.tier != "prod" {
			s.tier = "prod"
		} else if len(w.selectedLocked()) > picks {
			s.tier = "qa"
		}
	})
}

// join may bring a member that does not answer yet.
func (w *world) join() {
	w.change("join", func(s *site) {
		if s.isMember || !s.lostAt.IsZero() {
			return
		}
		s.isMember = true
		if pick(w, true, false) {
			s.TakeDown()
			s.lostAt = time.Now()
		}
	})
}

// leave is for good.
func (w *world) leave() {
	w.change("leave", func(s *site) {
		if s.isMember && len(w.selectedLocked()) > picks {
			s.isMember = false
			s.lostAt = cmp.Or(s.lostAt, time.Now())
		}
	})
}

func (w *world) takeDown() {
	w.change("outage", func(s *site) {
		if s.isMember && s.lostAt.IsZero() {
			s.TakeDown()
			s.lostAt = time.Now()
		}
	})
}

func (w *world) mend() {
	w.change("mend", func(*site) {
		for _, s := range w.sites {
			if s.isMember {
				s.Resume()
				s.lostAt = time.Time{}
			}
		}
	})
}

func (w *world) selectedLocked() []*site {
	return slices.DeleteFunc(slices.Clone(w.sites), func(s *site) bool { return !s.isMember || s.tier != "prod" })
}

// input returns web, api and settings, and the members.
func (w *world) input() (resources []*federate.Resource, members []site) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var shares []string
	for _, s := range w.sites {
		shares = append(shares, fmt.Sprintf("%s: {weight: %d}", s.name, s.weight))
		if s.isMember {
			members = append(members, *s)
		}
	}
	return fixture.Resources(w.t, fmt.Sprintf(`
{apiVersion: types.kubefed.io/v1beta1, kind: FederatedDeployment, metadata: {name: web, namespace: shop}, spec: {%[1]s, placement: {%[2]s}}}
---
{apiVersion: types.kubefed.io/v1beta1, kind: FederatedDeployment, metadata: {name: api, namespace: shop}, spec: {%[1]s, placement: {%[2]s, %[3]s}}}
---
{apiVersion: types.kubefed.io/v1beta1, kind: FederatedConfigMap, metadata: {name: settings, namespace: shop}, spec: {template: {}, placement: {%[2]s, %[3]s}}}
---
{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: web, namespace: shop},
  spec: {targetKind: FederatedDeployment, intersectWithClusterSelector: true, totalReplicas: %[4]d, clusters: {%[5]s}}}`,
		"template: {spec: {replicas: 1}}", "clusterSelector: {matchLabels: {tier: prod}}", fmt.Sprintf("pick: {count: %d, group: shop}", picks),
		w.total, strings.Join(shares, ", "))), members
}

func (s *site) labels() map[string]string { return map[string]string{"tier": s.tier} }
