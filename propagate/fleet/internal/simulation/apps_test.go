package simulation_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/test/fixture"
)

// app is a custom resource. It has a Deployment and one of two ConfigMaps.
type app struct {
	key, name        string
	hasWaves         bool
	exists, deleting bool
	// revision is also the value in each copy. edits counts every change.
	revision string
	edits    int
	suffix   string
	// placements has all that it has had, and the present one last.
	placements []placement
	// state is what the hub stores.
	state string

	// unwantedAt is when each copy was last seen not to be wanted.
	unwantedAt map[copyOf]time.Time
	// unasked counts, by member, the cleared removals that nobody had asked for or confirmed.
	unasked   map[string]int
	confirmed map[string]bool
}

type copyOf struct {
	ref    federate.Ref
	member string
}

// placement selects by tier or, if that is nil, by name.
type placement struct{ tiers, names []string }

func (p placement) selects(m *member) bool {
	return slices.Contains(p.names, m.name) || slices.Contains(p.tiers, m.labels["tier"])
}

func (a *app) placement() placement { return a.placements[len(a.placements)-1] }

func (a *app) deployment() federate.Ref {
	return federate.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: a.name}
}

func (a *app) configMap(suffix string) federate.Ref {
	return federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: a.name + suffix}
}

// pool returns all the objects that the app may have.
func (a *app) pool() []federate.Ref {
	return []federate.Ref{a.deployment(), a.configMap(".a"), a.configMap(".b")}
}

func (a *app) has(ref federate.Ref) bool {
	return a.exists && !a.deleting && (ref == a.deployment() || ref == a.configMap(a.suffix))
}

func (a *app) wants(ref federate.Ref, m *member) bool { return a.has(ref) && a.placement().selects(m) }

func (a *app) bundle(t *testing.T) fleet.Bundle {
	b := fleet.Bundle{Key: a.key, Revision: fmt.Sprint(a.edits), State: a.state, Deleting: a.deleting}
	if a.deleting {
		return b
	}
	if a.hasWaves {
		// A placement may leave the canary out.
		b.Waves, b.AllowEmptyWaves = []labels.Selector{labels.Set{"ring": "canary"}.AsSelector()}, true
	}
	where := federate.OnClusters(a.placement().names...)
	if tiers := a.placement().tiers; tiers != nil {
		where = federate.Matching(metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "In", Values: tiers}}})
	}
	// The fake has no managed fields, by which a new process would know the server's defaults.
	var err error
	b.Resources, err = federate.Load(fixture.Objects(t, fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: shop}, spec: {replicas: 1, revisionHistoryLimit: 10, template: {spec: {nodeName: %s}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s%[3]s, namespace: shop}, data: {value: %[2]s}}`, a.name, a.revision, a.suffix)), federate.Options{Placement: where})
	require.NoError(t, err)
	return b
}

func (w *world) app(key string) *app {
	return w.apps[slices.IndexFunc(w.apps, func(a *app) bool { return a.key == key })]
}

func (w *world) appOf(ref federate.Ref) *app {
	name, _, _ := strings.Cut(ref.Name, ".")
	return w.app("team/" + name)
}

// change runs a step that may change what is wanted.
func (w *world) change(do func()) {
	note := func() {
		for _, a := range w.apps {
			for _, m := range w.members {
				for _, ref := range a.pool() {
					if a.unwantedAt != nil && !a.wants(ref, m) {
						a.unwantedAt[copyOf{ref, m.name}] = time.Now()
					}
				}
			}
		}
	}
	note()
	do()
}

// revise gives an app new content, and creates it if need be.
func (w *world) revise(a *app) {
	if a.deleting {
		return
	}
	if !a.exists {
		a.exists, a.placements = true, []placement{{tiers: []string{"prod"}}}
		a.unwantedAt, a.unasked, a.confirmed = map[copyOf]time.Time{}, map[string]int{}, map[string]bool{}
	}
	w.revisions++
	a.revision, a.suffix = fmt.Sprint("v", w.revisions), pick(w, ".a", ".a", ".b")
	a.edits++
	w.tell("%s is at %s, with %s", a.key, a.revision, a.suffix)
}

func (w *world) edit() { w.change(func() { w.revise(pick(w, w.apps...)) }) }

func (w *world) place() {
	a := pick(w, w.apps...)
	if !a.exists || a.deleting {
		return
	}
	w.change(func() {
		a.placements = append(a.placements, pick(w,
			placement{tiers: []string{"prod"}}, placement{tiers: []string{"prod", "qa"}}, placement{tiers: []string{"prod", "gold"}},
			placement{tiers: []string{"qa"}}, placement{names: []string{"canary", "eu"}}, placement{names: memberNames},
		))
	})
	a.edits++
	w.tell("%s is placed on %+v", a.key, a.placement())
}

func (w *world) delete() {
	if a := pick(w, w.apps...); a.exists {
		a.deleting = true
		w.tell("%s is deleted", a.key)
	}
}

func (w *world) confirm() {
	w.toConfirm = []string{pick(w, memberNames...)}
	w.tell("removals from %s are confirmed", w.toConfirm)
}

func (w *world) upsetHub() {
	w.hubDown = pick(w, true, false)
	w.loseSaveReply = !w.hubDown
	w.tell("the hub is down: %t, or else loses a reply", w.hubDown)
}

func (w *world) armKill() { w.process.fuse = 1 + w.random.IntN(12) }

func (w *world) kill() {
	w.process.isDead = true
	w.reached[killed]++
	w.tell("the process is killed")
}
