package mishaps_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

// app is a custom resource on the hub. It has a Deployment, ConfigMaps whose names
// change with each revision, and some that may move to other apps.
type app struct {
	key      string
	hasWaves bool
	pacing   federate.Pacing

	exists, isDeleting bool
	generation         int
	revision           string
	shared             sets.Set[string]
	err                error
	state              string

	// failedAt is when the replicas first showed that this content has failed in a canary, or zero.
	failedAt time.Time
}

// hashed is the number of ConfigMaps that each revision has to itself. It is more than can be deleted at once.
const hashed = 10

func isBad(revision string) bool { return strings.HasPrefix(revision, "bad") }

// contents returns the revision of each object that it wants, by name.
func (a *app) contents() map[string]string {
	if !a.exists || a.isDeleting {
		return nil
	}
	all := map[string]string{a.key: a.revision}
	count := 1
	if !a.hasWaves {
		count = hashed
	}
	for i := range count {
		all[fmt.Sprint(a.key, ".", a.revision, ".", i)] = a.revision
	}
	for name := range a.shared {
		all[name] = a.key
	}
	return all
}

func (a *app) bundle(t *testing.T) fleet.Bundle {
	b := fleet.Bundle{Key: a.key, Revision: fmt.Sprint(a.generation), State: a.state, Deleting: a.isDeleting, Err: a.err, Pacing: a.pacing}
	if !a.hasWaves {
		// Its content comes from a Secret, and changes without its generation.
		b.Revision = "1"
	}
	if a.hasWaves {
		b.Waves = []labels.Selector{labels.Set{"ring": "canary"}.AsSelector()}
	}
	if a.isDeleting || a.err != nil {
		return b
	}
	spec := federate.Spec{Placement: federate.Matching(metav1.LabelSelector{MatchLabels: map[string]string{"tier": "prod"}})}
	contents := a.contents()
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		fields := map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"value": contents[name]}}
		if name == a.key {
			// The fake has no managed fields, by which a new process would know the server's defaults.
			fields = map[string]any{"apiVersion": "apps/v1", "kind": "Deployment", "spec": map[string]any{
				"replicas": int64(1), "revisionHistoryLimit": int64(10), "template": map[string]any{"spec": map[string]any{"nodeName": a.revision}},
			}}
		}
		fields["metadata"] = map[string]any{"name": name, "namespace": "shop"}
		resource, err := federate.New(&unstructured.Unstructured{Object: fields}, spec, federate.Options{})
		require.NoError(t, err)
		b.Resources = append(b.Resources, resource)
	}
	return b
}

func (w *world) app(key string) *app {
	return w.apps[slices.IndexFunc(w.apps, func(a *app) bool { return a.key == key })]
}

// edited notes that an app has other content, which has not failed yet.
func (a *app) edited() {
	a.generation++
	a.failedAt = time.Time{}
}

// revise creates the app if need be.
func (w *world) revise(a *app, isBad bool) {
	if a.isDeleting {
		return
	}
	w.serial++
	a.exists = true
	a.revision = fmt.Sprint("good-", w.serial)
	if isBad {
		a.revision = fmt.Sprint("bad-", w.serial)
	}
	a.edited()
	w.tell("%s is at %s", a.key, a.revision)
}

func (w *world) release() { w.change("a release", func() { w.revise(pick(w, w.apps...), false) }) }

func (w *world) releaseBadly() {
	w.change("a bad release", func() { w.revise(pick(w, w.apps[:2]...), true) })
}

func (w *world) revertMidway() {
	a := pick(w, w.apps...)
	before := a.revision
	w.change("a release that will be reverted", func() { w.revise(a, false) })
	// Pruning begins after two seconds, at a tick.
	w.pass(pick(w, 15*time.Millisecond, time.Second, 2*time.Second+time.Until(time.Now().Truncate(time.Second/2).Add(time.Second/2+latency/2))))
	w.change(a.key+" is back at "+before, func() {
		a.revision = before
		a.edited()
	})
}

// moveObject edits two apps, in either order and up to a second apart.
func (w *world) moveObject() {
	from := pick(w, w.apps...)
	to := pick(w, w.apps...)
	isWorking := func(a *app) bool { return a.exists && !a.isDeleting && a.err == nil }
	if from == to || len(from.shared) == 0 || !isWorking(from) || !isWorking(to) {
		return
	}
	name := sets.List(from.shared)[0]
	edits := []func(){
		func() {
			from.shared = from.shared.Clone().Delete(name)
			from.edited()
		},
		func() {
			to.shared = to.shared.Clone().Insert(name)
			to.edited()
		},
	}
	first := pick(w, 0, 1)
	w.locked(func() {
		w.tell("%s moves from %s to %s", name, from.key, to.key)
		w.moving = name
	})
	w.change("the first edit", edits[first])
	w.pass(pick(w, 0, time.Second))
	w.change("the second edit", edits[1-first])
	w.locked(func() { w.moving = "" })
}

func (w *world) failToRender() {
	a := pick(w, w.apps...)
	w.change(a.key+" has an error", func() { a.err = errors.New("a Secret cannot be read") })
}

func (w *world) deleteApp() {
	if a := pick(w, w.apps...); a.exists && a.state != "" {
		w.change(a.key+" is deleted", func() {
			a.isDeleting = true
			a.edited()
		})
	}
}

func (w *world) takeBackup() {
	w.locked(func() {
		w.backup = nil
		for _, a := range w.apps {
			w.backup = append(w.backup, *a)
		}
	})
}

// restoreHub takes the apps back, with their states and their generations, and then edits one.
func (w *world) restoreHub() {
	isRestarted := pick(w, true, false)
	if isRestarted {
		w.stopReplicas(0)
		w.startReplica()
	}
	w.change("the hub is restored", func() {
		for i, a := range w.apps {
			*a = w.backup[i]
		}
		w.mayHaveOrphans = true
		w.revise(pick(w, w.apps...), false)
	})
}
