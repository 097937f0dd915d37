package simulation_test

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/health"
)

// audit checks that there was evidence for a write that the member has just accepted.
// Each function below returns what was wrong, or nothing.
func (m *member) audit(verb string, o *object, before *state) {
	c := m.world.call
	wish := c.input[o]
	var wrong string
	switch {
	case c.verb == plan:
		wrong = "a plan wrote"
	case !c.visits(m):
		wrong = "the member is outside the call's scope"
	case before.foreign || before.ignored:
		wrong = "it is foreign or ignored"
	case verb == "delete" && (before.kept || wish.keep):
		wrong = "it is marked to be kept"
	case verb == "delete" && c.verb == syncVerb && wish.placedIn(m):
		wrong = m.auditRecreate(o, wish, before)
	case verb == "delete" || verb == "patch":
		// The only patch is a release.
		wrong = m.auditRemoval(verb, o)
	default:
		wrong = m.auditPlacement(verb, o, wish, before)
	}
	if wrong != "" {
		m.world.violate("%s of %s in %s, although %s", verb, o, m, wrong)
	}
}

func (m *member) auditPlacement(verb string, o *object, wish wish, before *state) string {
	switch {
	case m.world.call.verb != syncVerb || !wish.writableIn(m):
		return "the input does not ask for it there"
	case verb == "update" && before.live == nil:
		return "it had been deleted"
	case verb == "create" && o == job && m.job.onRecord == wish.revision:
		return "it has run there at this revision"
	case m.had[objectRevision{o, wish.revision}] && (o != job || verb == "update"):
		// A repair needs no permission. To run a Job again is no repair.
		return ""
	}
	return m.auditGate()
}

func (m *member) auditRecreate(o *object, wish wish, before *state) string {
	c := m.world.call
	c.recreated[copyOf{o, m}] = before.live
	endedJob := o == job && before.health != health.Progressing
	switch {
	case !wish.writableIn(m):
		return "the input does not ask for it there"
	case !m.world.process.recreates && !endedJob:
		return "Recreate is off"
	case !o.differsImmutably(before.live, o.render(wish)):
		return "no immutable field has changed"
	case m.faults.refused == o || m.faults.changeFreeze && !endedJob:
		return "admission denies its change"
	}
	return m.auditGate()
}

// auditGate is for a change that needs the earlier waves to be current and healthy.
func (m *member) auditGate() string {
	c := m.world.call
	if c.firstWaveIsEmpty() {
		return "the first wave has no cluster"
	}
	for _, earlier := range m.earlierMembers() {
		for o, wish := range c.input {
			if wish.placedIn(earlier) && !earlier.seenHealthy(o, wish.revision) {
				return fmt.Sprintf("%s was not seen healthy at %s in %s", o, wish.revision, earlier)
			}
		}
		m.world.reached[gatePassed]++
	}
	return ""
}

func (m *member) earlierMembers() []*member {
	c := m.world.call
	return slices.DeleteFunc(slices.Clone(m.world.members), func(other *member) bool { return c.waveOf(other) >= c.waveOf(m) })
}

// removes reports whether the call is to take an object out of a member.
func (c *call) removes(o *object, m *member) bool {
	wish, inInput := c.input[o]
	switch {
	case !inInput:
		return c.prune
	case c.verb == deleteVerb:
		return true
	}
	return wish.deselectedIn(m)
}

func (m *member) auditRemoval(verb string, o *object) string {
	c := m.world.call
	wish, inInput := c.input[o]
	if !c.removes(o, m) || wish.suspendedIn == m.name {
		return "the call is not to remove it there"
	}
	c.removals[m]++
	wrongs := []string{m.auditLimit(), m.auditGate()}
	for _, earlier := range m.earlierMembers() {
		if c.removes(o, earlier) && !earlier.couldHaveSeen(o, (*state).hasLeft) {
			wrongs = append(wrongs, "it has not left "+earlier.name)
		}
	}
	if !inInput && !c.pruneDespiteFailures {
		wrongs = append(wrongs, m.auditInputInPlace(c.wait > 0))
	}
	if o == team && verb == "delete" {
		wrongs = append(wrongs, m.auditNamespaceDeletion())
	}
	return slices.Max(wrongs)
}

func (m *member) auditLimit() string {
	c := m.world.call
	if c.maxRemovals == 0 {
		return ""
	}
	// All or none must go. These are the copies that the call cannot have missed.
	due := 0
	for o, wish := range c.input {
		staysOrIsGoing := func(s *state) bool { return s.hasLeft() || s.terminating }
		if len(c.waves) == 0 && wish.deselectedIn(m) && wish.suspendedIn != m.name && !m.couldHaveSeen(o, staysOrIsGoing) {
			due++
		}
	}
	if max(due, c.removals[m]) > c.maxRemovals {
		return fmt.Sprintf("that passes the limit of %d removals", c.maxRemovals)
	}
	return ""
}

// auditInputInPlace is for pruning, and for a report that says Done.
func (m *member) auditInputInPlace(needsHealth bool) string {
	c := m.world.call
	for o, wish := range c.input {
		switch {
		case !wish.placedIn(m) || m.seenIgnored(o):
		case !wish.writableIn(m) || !m.seenCurrent(o, wish.revision):
			return fmt.Sprintf("%s was not seen there at %s", o, wish.revision)
		case needsHealth && !m.seenHealthy(o, wish.revision):
			return fmt.Sprintf("%s was not seen healthy there at %s", o, wish.revision)
		}
	}
	return ""
}

func (m *member) auditNamespaceDeletion() string {
	c := m.world.call
	m.world.reached[namespaceDeleted]++
	if c.verb != deleteVerb && !c.deleteNamespaces {
		return "Namespaces are only to be released"
	}
	for _, o := range teamContents {
		// No client can see what arrives between its list and its delete.
		unprotected := func(s *state) bool { return !s.protectsNamespace() }
		_, inInput := c.input[o]
		switch {
		case !slices.ContainsFunc(m.during(o), unprotected):
			return fmt.Sprintf("it holds %s, which is protected", o)
		case inInput && !c.removes(o, m):
			return fmt.Sprintf("it holds %s, which stays in the input", o)
		}
	}
	return ""
}

// auditResult checks what a write has left, and takes note of it.
func (m *member) auditResult(verb string, o *object, before, after *state) {
	w := m.world
	if verb != "create" && verb != "update" || after.live == nil {
		return
	}
	revision := w.call.input[o].revision
	if !after.isAt(revision) {
		w.violate("%s of %s in %s did not bring it to %s: %v", verb, o, m, revision, after.live)
	}
	if verb == "update" && (!keepsMembersFields(before.live, after.live) || !slices.Equal(before.live.GetFinalizers(), after.live.GetFinalizers())) {
		w.violate("update of %s in %s lost what the member had set", o, m)
	}
	if old := w.call.recreated[copyOf{o, m}]; old != nil && verb == "create" && !keepsMembersFields(old, after.live) {
		w.violate("recreating %s in %s lost what the member had set", o, m)
	}
	delete(w.call.recreated, copyOf{o, m})

	m.had[objectRevision{o, revision}] = true
	if verb == "create" {
		m.onRecord[o] = !w.hubDown
	}
	if o == job {
		m.job.started[revision] = true
	}
}

func keepsMembersFields(before, after *unstructured.Unstructured) bool {
	return before.GetLabels()["theirs"] == after.GetLabels()["theirs"] &&
		tree.Equal(tree.Get(before.Object, "spec", "replicas"), tree.Get(after.Object, "spec", "replicas"))
}
