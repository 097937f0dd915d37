package simulation_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// These situations have no result of their own.
const (
	killed         = "a kill"
	passedGate     = "a change that passed a gate"
	clearedUnasked = "a removal that the budget cleared"
	finalized      = "the end of a deletion"
)

// inFlight is how long a step may go on after the input that it started with has changed.
// Its reads may hang in a frozen member until the probes end the session.
const inFlight = 20 * time.Second

func (w *world) decode(text string) state.State {
	decoded, err := state.Decode(text)
	if err != nil {
		w.violate("a saved state cannot be read: %v", err)
	}
	return decoded
}

// auditWrite checks that there was evidence for a write that a member has just accepted.
func (w *world) auditWrite(m *member, verb string, ref federate.Ref) {
	a := w.appOf(ref)
	w.reached[verb]++
	phase := w.decode(a.state).Objects[ref].Phases[m.name]
	switch {
	case phase == 0:
		w.violate("%s of %s in %s, which the saved state does not list", verb, ref, m.name)
	case verb != "delete":
		w.auditGate(a, m, revisionOf{ref, m.valueOf(ref)})
	case a.wants(ref, m) && time.Since(a.unwantedAt[copyOf{ref, m.name}]) > inFlight:
		w.violate("delete of %s in %s, where it is wanted", ref, m.name)
	case !a.deleting && phase != state.Leaving && !a.wants(ref, m) && time.Since(a.unwantedAt[copyOf{ref, m.name}]) > inFlight:
		w.violate("delete of %s in %s, which the saved state has not cleared", ref, m.name)
	}
}

func (w *world) auditGate(a *app, m *member, written revisionOf) {
	isRepair := m.had.Has(written)
	m.had.Insert(written)
	canary := w.members[0]
	if !a.hasWaves || m == canary || isRepair || time.Since(a.unwantedAt[copyOf{a.deployment(), canary.name}]) <= inFlight || !a.wants(a.deployment(), canary) {
		return
	}
	w.reached[passedGate]++
	if !canary.had.Has(written) || !canary.wasHealthy.Has(revisionOf{a.deployment(), written.revision}) {
		w.violate("%s got %v before the canary was healthy with it", m.name, written)
	}
}

// auditSave counts the removals that a state clears although nobody can have asked for them.
func (w *world) auditSave(a *app, text string) {
	before, after := w.decode(a.state), w.decode(text)
	for _, m := range w.members {
		for _, ref := range a.pool() {
			was, is := before.Objects[ref].Phases[m.name], after.Objects[ref].Phases[m.name]
			if was != 0 && is == 0 && m.valueOf(ref) != "" {
				w.violate("the state has lost %s in %s", ref, m.name)
			}
			mayBeAsked := slices.ContainsFunc(a.placements, func(p placement) bool { return p.names != nil || p.selects(m) || m.wasJustSelectedBy(p) })
			if was != state.Leaving && is == state.Leaving && !mayBeAsked && !a.confirmed[m.name] {
				a.unasked[m.name]++
				w.reached[clearedUnasked]++
			}
		}
		total := 0
		for _, other := range w.apps {
			if other.exists {
				total += other.unasked[m.name]
			}
		}
		if total > limit {
			w.violate("%d removals from %s were cleared that nobody asked for", total, m.name)
		}
	}
}

// wasJustSelectedBy covers a state that was on its way when the member was relabelled.
func (m *member) wasJustSelectedBy(p placement) bool {
	return slices.ContainsFunc(p.tiers, func(tier string) bool { return time.Since(m.hadTierAt[tier]) <= latency })
}

// auditDone checks a status that says Done. Drift may have come since, but no copy can have come back.
func (w *world) auditDone(a *app, status fleet.Status) {
	if status.Revision != fmt.Sprint(a.edits) {
		w.violate("%s is Done at revision %s, but is at %d", a.key, status.Revision, a.edits)
	}
	for _, m := range w.members {
		for _, ref := range a.pool() {
			switch isWanted := a.wants(ref, m); {
			case isWanted && !m.had.Has(revisionOf{ref, a.revision}):
				w.violate("%s is Done, but %s never had %s at %s", a.key, m.name, ref, a.revision)
			case !isWanted && m.valueOf(ref) != "":
				w.violate("%s is Done, but %s still has %s", a.key, m.name, ref)
			}
		}
	}
}
