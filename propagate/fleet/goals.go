package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/holding"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

type purpose int

const (
	place purpose = iota
	remove
	// inspect asks the server about a copy that a cache shows, and the state does not list.
	inspect
)

// goal is what a plan asks of one copy. A task keeps its progress while its goal stays equal.
type goal struct {
	member.Address
	input   *input
	purpose purpose
	target  federate.Target
	// isListed is set if the saved state says that the copy may be there. No other is written.
	isListed bool
	// wait is why a removal is not cleared.
	wait decide.Wait
}

const confirmAdvice = "mend the cause, or confirm this cluster's removals (see " + AnnotationConfirmRemovals + ")"

var (
	beingCounted = decide.Wait{Reason: outcome.RemovalWaiting, Message: "nobody asked for its removal, so that is being counted against the limit"}
	pastLimit    = decide.Wait{Reason: outcome.RemovalLimit, Message: "too many copies would be removed that nobody asked to remove; " + confirmAdvice}
	neverPlaced  = decide.Wait{Reason: outcome.RemovalLimit, Message: "it was never placed here, so this may be another member under a second name; " + confirmAdvice}
)

// unplaced is the wait of a copy whose object goes to no cluster.
func unplaced(why string) decide.Wait {
	return decide.Wait{Reason: outcome.RemovalLimit, Message: why + ", and only an empty list of clusters removes every copy unconfirmed; " + confirmAdvice}
}

// noteWarnings notes what has no effect, or not the usual one.
func (d *draft) noteWarnings(hasFailover bool) {
	if d.isRefused || d.input.Deleting {
		return
	}
	d.describeHandovers()
	d.warnings = append(d.warnings, decide.IdleOverrides(d.resources, d.view.Clusters())...)
	for _, resource := range d.resources {
		// The note on a rebalance says that it needs a failover.
		d.warn(resource, slices.DeleteFunc(resource.Notes(), func(note string) bool { return hasFailover && strings.HasPrefix(note, "rebalance:") })...)
		d.warn(resource, decide.PickWarnings(resource, d.input.Waves, d.view.Clusters())...)
		for _, cluster := range d.view.Clusters() {
			target := resource.Target(cluster)
			if target.Decision == federate.Hold {
				d.warn(resource, target.Why)
			}
			if target.NoPlacement && d.noPlacement == nil {
				d.noPlacement = errors.New(d.input.describe(resource.Ref(), target.Why))
			}
		}
		for _, name := range resource.ClusterNames() {
			if !d.view.Has(name) {
				d.warn(resource, fmt.Sprintf("there is no cluster %q", name))
			}
		}
	}
}

func (d *draft) warn(about *federate.Resource, warnings ...string) {
	for _, warning := range warnings {
		d.warnings = appendNew(d.warnings, d.input.describe(about.Ref(), warning))
	}
}

// describe names the object that a text is about, unless the bundle has no other.
func (in *input) describe(ref federate.Ref, text string) string {
	if len(in.Resources) == 1 {
		return text
	}
	return ref.String() + ": " + text
}

func appendNew(texts []string, text string) []string {
	if slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}

// goals returns each member's goals: those of the input in its order, and then the leftovers'.
func (d *draft) goals() map[string][]goal {
	goals := map[string][]goal{}
	if d.isRefused {
		return goals
	}
	d.departed = d.findDeparted()
	leftovers := slices.DeleteFunc(slices.Collect(maps.Keys(d.state.Objects)), func(ref federate.Ref) bool { return d.input.byRef[ref] != nil })
	slices.SortFunc(leftovers, func(a, b federate.Ref) int { return cmp.Compare(a.String(), b.String()) })
	for _, cluster := range d.view.Clusters() {
		if d.input.Deleting && slices.Contains(d.input.Deletion.Abandon, cluster.Name) {
			continue
		}
		add := func(at member.Address, target federate.Target) {
			if g, hasWork := d.goalOf(at, cluster.Name, target); hasWork {
				goals[cluster.Name] = append(goals[cluster.Name], g)
			}
		}
		for _, resource := range d.resources {
			add(addressOf(resource), resource.Target(cluster))
		}
		for _, ref := range leftovers {
			add(member.Address{Ref: ref, Resource: d.state.Objects[ref].Resource}, federate.Target{Decision: federate.Remove})
		}
	}
	return goals
}

func (d *draft) goalOf(at member.Address, cluster string, target federate.Target) (_ goal, hasWork bool) {
	at.Resource.Version = cmp.Or(target.Version, at.Resource.Version)
	phase := d.state.Objects[at.Ref].Phases[cluster]
	g := goal{Address: at, input: d.input, purpose: remove, target: target, isListed: phase != 0}
	switch {
	case d.input.Deleting:
		return g, g.isListed || d.mayHaveRejoined(at.Ref, cluster)
	case target.Decision == federate.Hold:
		return g, false
	case target.Decision == federate.Place:
		g.purpose = place
	case !g.isListed:
		g.purpose, g.wait = inspect, neverPlaced
		if d.input.byRef[at.Ref] == nil {
			return g, d.mayHaveRejoined(at.Ref, cluster)
		}
		return g, d.sessions[cluster] != nil && d.sessions[cluster].has(at)
	case phase == holding.Found:
		g.wait = neverPlaced
	case phase != holding.Leaving && d.whyUnplaced[at.Ref] != "":
		g.wait = unplaced(d.whyUnplaced[at.Ref])
	case phase == holding.Held || phase == holding.Placed && d.facts.Verdicts[holding.Copy{Ref: at.Ref, Cluster: cluster}] == holding.Placed:
		g.wait = pastLimit
	case phase == holding.Placed:
		g.wait = beingCounted
	}
	return g, true
}

// mayHaveRejoined reports whether to look for a copy in a ready member, since the state
// lists it in a cluster that has left. That may be the same cluster under a new name.
func (d *draft) mayHaveRejoined(ref federate.Ref, cluster string) bool {
	return d.sessions[cluster] != nil && d.departed.Has(ref)
}

// findDeparted returns the objects that the state lists in a cluster that has left.
func (d *draft) findDeparted() sets.Set[federate.Ref] {
	departed := sets.New[federate.Ref]()
	for ref, object := range d.state.Objects {
		for cluster := range object.Phases {
			if !d.view.Has(cluster) {
				departed.Insert(ref)
			}
		}
	}
	return departed
}
