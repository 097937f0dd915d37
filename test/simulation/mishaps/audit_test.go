package mishaps_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/health"
)

const (
	// inFlight is how long a step may go on that had begun when a canary failed.
	inFlight = 20 * time.Second
	// surelyAway is how long a member that has dropped out of the list is sure to keep its place.
	surelyAway = 55 * time.Second
)

// wanted returns what a site should have, by name.
func (w *world) wanted(s *site) map[string]string {
	all := map[string]string{}
	for _, a := range w.apps {
		if s.labels["tier"] == "prod" {
			maps.Copy(all, a.contents())
		}
	}
	return all
}

// isKnownToBeWanted is false for what an app with an error has never said that it wants.
func (w *world) isKnownToBeWanted(s *site, name string) bool {
	if s.labels["tier"] != "prod" {
		return false
	}
	return name == w.moving || slices.ContainsFunc(w.apps, func(a *app) bool {
		_, wants := a.contents()[name]
		return wants && (a.err == nil || strings.Contains(a.state, name+`"`))
	})
}

// noteUnwanted precedes each change. A request that begins at the same instant may go by the old world.
func (w *world) noteUnwanted() {
	for _, s := range w.sites {
		for name := range s.contents() {
			if !w.isKnownToBeWanted(s, name) {
				s.unwantedAt[name] = time.Now()
			}
		}
	}
}

// auditDelete judges a delete when it is sent.
func (w *world) auditDelete(s *site, name string) {
	w.reached[deleted]++
	_, isThere := s.contents()[name]
	if isThere && w.isKnownToBeWanted(s, name) && time.Since(s.unwantedAt[name]) > 0 {
		w.violate("%s is deleted from %s, where it is wanted", name, s.name)
	}
}

// noteFailure goes by the statuses of all replicas. What they show has been saved a moment later.
func (w *world) noteFailure(a *app, statuses []fleet.Status) {
	canary := w.sites[0]
	isInWave := canary.isListed() && canary.labels["ring"] == "canary" && canary.labels["tier"] == "prod"
	if !a.failedAt.IsZero() {
		if !isInWave {
			w.reached[lostCanary]++
		}
		return
	}
	if !a.hasWaves || !isInWave || revisionOf(canary.get(deployments, a.key)) != a.revision {
		return
	}
	for _, status := range statuses {
		showsFailure := slices.ContainsFunc(status.Clusters, func(c fleet.ClusterStatus) bool {
			return c.Name == canary.name && c.Health.Status == health.Failed
		})
		if !showsFailure || status.Pending || !isBad(a.revision) {
			return
		}
	}
	a.failedAt = time.Now()
	w.reached[failedCanary]++
	w.tell("%s has failed", a.revision)
}

// auditRevision judges the write of a Deployment.
func (w *world) auditRevision(s *site, key, revision string) {
	a := w.app(key)
	isRepair := s.had.Has(revision)
	s.had.Insert(revision)
	hasFailed := revision == a.revision && !a.failedAt.IsZero() && time.Since(a.failedAt) > inFlight
	if hasFailed && s.ring != "canary" && !isRepair {
		w.violate("%s has got %s, which has failed", s.name, revision)
	}
}

func (w *world) noteLeavers() {
	if w.hasChangedName && w.hasHiddenIdentity {
		w.mayHaveOrphans = true
	}
	for _, s := range w.sites {
		if !s.isListed() && time.Since(s.droppedAt) > surelyAway {
			w.mayHaveOrphans = true
		}
	}
}

// auditDeletion judges a deletion that says that it is done.
func (w *world) auditDeletion(a *app) {
	w.noteLeavers()
	for _, s := range w.sites {
		if _, has := s.contents()[a.key]; has && !w.mayHaveOrphans {
			w.violate("the deletion of %s is done, and has left a copy in %s", a.key, s.name)
		}
	}
}

// auditEnd requires that all has finished, and that the states have nothing of the past.
func (w *world) auditEnd() {
	for _, a := range w.apps {
		require.False(w.t, a.isDeleting, "%s is not finalized", a.key)
		status, _ := w.replicas[0].Status(a.key)
		var conditions []metav1.Condition
		status.SetConditions(&conditions, 0)
		require.True(w.t, status.Healthy || !a.exists, "%s: %s", a.key, conditions[0].Message)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var names []string
	for _, s := range w.sites {
		names = append(names, s.name)
		require.Subset(w.t, s.contents(), w.wanted(s), s.name)
		if !w.mayHaveOrphans {
			require.Equal(w.t, w.wanted(s), s.contents(), s.name)
			w.reached[leftNoOrphans]++
		}
	}
	for _, a := range w.apps {
		if !a.exists {
			continue
		}
		var state struct {
			Clusters []string `json:"clusters"`
		}
		require.NoError(w.t, json.Unmarshal([]byte(a.state), &state))
		require.ElementsMatch(w.t, names, state.Clusters)
		require.Less(w.t, len(a.state), 600+60*len(a.contents()), a.state)
	}
}

// auditRest requires that nothing happens any more, and that a restart writes nothing.
func (w *world) auditRest() {
	w.locked(func() {
		w.steps = 0
		w.writes = 0
	})
	w.reconcile()
	w.pass(2 * time.Minute)
	w.locked(func() { require.Zero(w.t, w.steps, "steps at rest") })
	w.restart()
	w.pass(time.Minute)
	w.locked(func() { require.Zero(w.t, w.writes, "writes and saves at rest") })
}
