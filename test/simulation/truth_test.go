package simulation_test

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/health"
)

// maxCacheAge is how long informercache may take to notice a stalled watch.
const maxCacheAge = 40 * time.Second

// state is what was really true of one object in one member, for a while.
type state struct {
	// live is nil if there was no such object.
	live *unstructured.Unstructured
	// foreign is set if someone else made it, whatever its labels say.
	foreign bool
	// ours is set for a copy that has not been released.
	ours        bool
	ignored     bool
	kept        bool
	terminating bool
	revision    string
	// intact is set if nothing that its template declared has drifted.
	intact bool
	health health.Status

	// ended is the event that replaced this state, and endedAt its time. Both are zero for the present one.
	ended   int
	endedAt time.Time
}

// observe adds an object's present state to its history. It follows every change.
func (m *member) observe(o *object) {
	related := []*object{o}
	if o == team || o.namespace == team.name {
		related = append([]*object{team}, teamContents...)
	}
	for _, o := range related {
		live, err := m.api(o).Get(context.Background(), o.name, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			m.check(err)
		}
		if len(m.history[o]) > 0 {
			m.world.events++
			last := m.now(o)
			last.ended, last.endedAt = m.world.events, time.Now()
		}
		m.history[o] = append(m.history[o], m.stateOf(o, live))
	}
}

func (m *member) stateOf(o *object, live *unstructured.Unstructured) *state {
	if live == nil {
		return &state{}
	}
	labels, annotations := live.GetLabels(), live.GetAnnotations()
	s := &state{
		live:        live,
		foreign:     m.foreign[live.GetUID()],
		ignored:     labels[ignoreLabel] == "true",
		kept:        annotations[keepKey] == "true" || annotations[helmKeepKey] == "keep",
		terminating: live.GetDeletionTimestamp() != nil,
		revision:    labels["revision"],
		health:      health.Of(live).Status,
	}
	s.ours = !s.foreign && labels[ownerLabel] == owner
	s.intact = labels["value"] == s.revision && (o.payload == nil || tree.Equal(tree.Get(live.Object, o.payload...), map[string]any{"key": s.revision}))
	// What an object had when it was released and taken back counts as the member's.
	adopted := annotations["fedsync.io/adopted"] != "" || !s.ours
	for key, value := range labels {
		if value == "template" && key != s.revision && !adopted {
			s.intact = false
		}
	}
	if o == job {
		// How a Job ended counts also while it is being cleaned up.
		s.health = health.Of(&unstructured.Unstructured{Object: tree.Without(live.Object, "metadata", "deletionTimestamp")}).Status
	}
	return s
}

func (m *member) now(o *object) *state { return m.history[o][len(m.history[o])-1] }

// isAt reports whether this is a copy at a revision. A released Namespace is shared, and counts too.
func (s *state) isAt(revision string) bool {
	usable := s.ours || s.live != nil && s.live.GetKind() == team.typ.Kind
	return usable && !s.terminating && s.intact && s.revision == revision
}

// hasLeft reports whether there is nothing here for us to remove.
func (s *state) hasLeft() bool { return !s.ours || s.ignored }

// protectsNamespace reports whether someone has said that this object should stay.
func (s *state) protectsNamespace() bool {
	if s.live == nil || s.terminating {
		return false
	}
	othersCopy := s.foreign && s.live.GetAnnotations()["fedsync.io/object"] != ""
	return s.ignored || s.kept || othersCopy
}

// during returns the states that an object has had in the present call.
func (m *member) during(o *object) []*state {
	return m.statesWhile(o, func(s *state) bool { return s.ended > m.world.call.started })
}

// couldHaveSeen reports whether an object was in such a state at a time that the
// present call may know of: during the call, or earlier if a cache may still show it.
func (m *member) couldHaveSeen(o *object, holds func(*state) bool) bool {
	c := m.world.call
	return slices.ContainsFunc(m.statesWhile(o, func(s *state) bool {
		switch m.cacheKind {
		case informerCache:
			return c.startedAt.Sub(s.endedAt) <= maxCacheAge
		case snapshotCache:
			return s.ended > m.snapshotTaken
		}
		return s.ended > c.started
	}), holds)
}

// statesWhile returns the present state, and the earlier ones as far back as they are recent.
func (m *member) statesWhile(o *object, recent func(*state) bool) []*state {
	history := m.history[o]
	first := len(history) - 1
	for first > 0 && recent(history[first-1]) {
		first--
	}
	return history[first:]
}

// jobRuns is what is known of the Job in one cluster. A rebuild resets it.
type jobRuns struct {
	// started has the revisions that were created here.
	started map[string]bool
	// seenToSucceed has those whose success a call could have seen.
	seenToSucceed map[string]bool
	// onRecord is the revision that the hub's records hold for certain, if any.
	onRecord string
}

func newJobRuns() jobRuns {
	return jobRuns{started: map[string]bool{}, seenToSucceed: map[string]bool{}}
}

// seenCurrent reports whether the present call has grounds to say that the member has a revision.
func (m *member) seenCurrent(o *object, revision string) bool {
	return o == job && m.job.started[revision] || m.couldHaveSeen(o, func(s *state) bool { return s.isAt(revision) })
}

// seenHealthy is seenCurrent for a copy that was also healthy at that revision.
func (m *member) seenHealthy(o *object, revision string) bool {
	if o == job {
		return m.job.seenToSucceed[revision] || m.couldHaveSeen(o, func(s *state) bool { return s.revision == revision && s.health == health.Healthy })
	}
	return m.couldHaveSeen(o, func(s *state) bool { return s.isAt(revision) && s.health == health.Healthy })
}

func (m *member) seenIgnored(o *object) bool {
	return m.couldHaveSeen(o, func(s *state) bool { return s.ignored })
}
