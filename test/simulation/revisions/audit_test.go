package revisions_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

// The situations that the runs have to come to.
const (
	restoredWhileWaiting  = "a write of the stable release while a later one waits"
	restoredOutsideWindow = "a write while the window is closed"
	rolledBack            = "a rollback"
	overtook              = "a release that overtakes another"
)

// longestVisit is how long a cluster may take over a release that it has begun.
const longestVisit = 15 * time.Second

var (
	settings = federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "settings"}
	login    = federate.Ref{Kind: "Secret", Namespace: "shop", Name: "login"}
	web      = federate.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
)

func objectsOf(release int) []federate.Ref {
	return []federate.Ref{settings, login, web, {Kind: "ConfigMap", Namespace: "shop", Name: fmt.Sprint("only-", release)}}
}

func (s *site) api(ref federate.Ref) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: ref.Group, Version: "v1", Resource: strings.ToLower(ref.Kind) + "s"}
	return s.DirectClient().Resource(resource).Namespace(ref.Namespace)
}

// releaseOf returns 0 for a copy that is missing or has drifted.
func (s *site) releaseOf(ref federate.Ref) int {
	obj, err := s.api(ref).Get(context.Background(), ref.Name, metav1.GetOptions{})
	if err != nil || tree.String(obj.Object, "data", "value") == "dGFtcGVyZWQ=" {
		return 0
	}
	release, _ := strconv.Atoi(obj.GetAnnotations()["release"])
	return release
}

// wholeRelease returns 0 unless the cluster has all objects of one.
func (s *site) wholeRelease() int {
	release := s.releaseOf(web)
	for _, ref := range objectsOf(release) {
		if s.releaseOf(ref) != release {
			return 0
		}
	}
	return release
}

// audit checks each write, and plays the Deployment's controller.
func (w *world) audit(s *site) fakecluster.Interceptor {
	return func(_ context.Context, request fakecluster.Request, serve func() error) error {
		if !request.Writes() || request.Verb == "delete" {
			return serve()
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if err := serve(); err != nil {
			return err
		}
		assert.NotContains(w.t, []string{"hangs", "panics"}, request.Name, "a gate that has not answered has let it through")
		for _, ref := range []federate.Ref{settings, login, web} {
			if ref.Name == request.Name {
				w.checkAllowedLocked(s, s.releaseOf(ref))
			}
		}
		if request.Name == web.Name {
			release := s.releaseOf(web)
			time.AfterFunc(startup, func() { w.settle(s, release) })
		}
		return nil
	}
}

func (w *world) checkAllowedLocked(s *site, release int) {
	isClosed := !w.closedAt.IsZero() && time.Since(w.closedAt) > longestVisit
	isApproved := slices.Contains(slices.Collect(maps.Values(w.approved)), release)
	if isClosed {
		w.reached[restoredOutsideWindow]++
	}
	if release == w.stable && w.latest > release && w.failsIn[w.latest] == "" {
		w.reached[restoredWhileWaiting]++
	}
	// A release that has been in the last wave may have become stable while a cluster was down.
	hasGoneAllTheWay := release == w.stable || w.inLastWave.Has(release)
	if !s.had.Has(release) && !hasGoneAllTheWay {
		assert.False(w.t, isClosed, "%s takes release %d outside the window", s.name, release)
	}
	assert.True(w.t, s.wave != lastWave || isApproved, "%s takes release %d without its approval", s.name, release)
	s.had.Insert(release)
	if s.wave == lastWave {
		w.inLastWave.Insert(release)
	}
}

func (w *world) settle(s *site, release int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case s.releaseOf(web) != release:
	case w.failsIn[release] == s.name:
		assert.NoError(w.t, s.MarkFailed(web, "it crashes"))
	default:
		assert.NoError(w.t, s.MarkHealthy(web))
	}
	for _, other := range w.sites {
		if other.isDown && w.failsIn[release] == other.name {
			w.wasPassedOver.Insert(release)
		}
	}
	isBehind := func(other *site) bool { return other.wholeRelease() != release }
	if w.failsIn[release] == "" && !slices.ContainsFunc(w.sites, isBehind) {
		w.stable = max(w.stable, release)
	}
}

// checkAtRest wants one whole release in each cluster. That is the stable one, the latest, or one between them that has reached it.
func (w *world) checkAtRest() {
	w.pass(90 * time.Second)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.sites {
		if s.isDown {
			continue
		}
		release := s.wholeRelease()
		require.NotZero(w.t, release, "%s has no whole release: %d, %d, %d", s.name, s.releaseOf(settings), s.releaseOf(login), s.releaseOf(web))
		isLaterFinished := release < w.stable
		isEarlierFailure := release != w.latest && w.failsIn[release] != "" && w.finished >= release
		require.False(w.t, isLaterFinished || isEarlierFailure, "%s has release %d, where %d is stable and %d the latest", s.name, release, w.stable, w.latest)
	}
}

// finish ends every mishap and wait. The latest release is then everywhere or, if it is bad, nowhere.
func (w *world) finish() {
	w.mend()
	w.change("open", func(*site) { w.closedAt = time.Time{} })
	w.pass(5 * time.Second)
	w.approve()
	w.pass(2 * time.Minute)
	status, _ := w.fleet.Status("shop")
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished = w.latest
	want := w.latest
	switch {
	case w.failsIn[w.latest] == "":
		require.True(w.t, status.Healthy, "%+v", status)
	case status.RolledBack:
		w.reached[rolledBack]++
		want = w.sites[0].wholeRelease()
		require.GreaterOrEqual(w.t, want, w.stable)
		w.stable = want
	default:
		// It has become stable while the cluster in which it fails was down.
		require.True(w.t, status.Done && w.wasPassedOver.Has(w.latest), "%+v", status)
		w.stable = want
	}
	for _, s := range w.sites {
		list, err := s.api(settings).List(context.Background(), metav1.ListOptions{})
		require.NoError(w.t, err)
		require.Equal(w.t, want, s.wholeRelease(), s.name)
		require.Len(w.t, list.Items, 2, s.name)
	}
}
