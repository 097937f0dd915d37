package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
)

// Warning is for people. Its Object is zero if it is about no single one.
type Warning struct {
	Object federate.Ref
	Text   string
}

// addWarnings notes what has no effect, or not the usual one.
func (p *Planner) addWarnings(members []federate.Cluster) {
	if p.Revision.Policy.Deleting {
		return
	}
	p.warn(federate.Ref{}, decide.IdleOverrides(p.Resources, members)...)
	if len(p.State.Away) > 0 {
		p.warn(federate.Ref{}, "the picks and replicas of these members go to others until they have been well for a while: "+strings.Join(p.State.Away, ", "))
	}
	if len(p.PassedOver) > 0 {
		p.warn(federate.Ref{}, "these members get no further pick or replica while they do not answer: "+strings.Join(sets.List(p.PassedOver), ", "))
	}
	for i, resource := range p.Resources {
		ref := resource.Ref()
		if p.Schedules[ref] == nil {
			continue
		}
		ownNotes := len(p.Revision.Resources[i].Notes())
		p.warn(ref, resource.Notes()[ownNotes:]...)
		p.warn(ref, decide.PickWarnings(resource, p.Revision.Rollout.Waves, members)...)
		limits := p.State.Handovers[ref].Limits
		for _, name := range slices.Sorted(maps.Keys(limits)) {
			p.warn(ref, fmt.Sprintf("%s could run only %d replicas, so the rest go to other clusters for a while", name, limits[name]))
		}
	}
}

func (p *Planner) warn(about federate.Ref, texts ...string) {
	for _, text := range texts {
		p.Warnings = append(p.Warnings, Warning{about, text})
	}
}

// Holds returns why placements hold their objects, each reason once. The second result is about an
// object that has no placement at all, and is zero if there is none.
func (p *Planner) Holds() (all []Warning, noPlacement Warning) {
	for _, c := range p.clusters {
		for _, t := range c.tasks {
			if t.purpose != toLeaveAlone {
				continue
			}
			warning := Warning{t.Ref, t.target.Why}
			if !slices.Contains(all, warning) {
				all = append(all, warning)
			}
			if t.hasNoPlacement() {
				noPlacement = cmp.Or(noPlacement, warning)
			}
		}
	}
	return all, noPlacement
}

// String names the object, if there is one.
func (w Warning) String() string {
	if w.Object == (federate.Ref{}) {
		return w.Text
	}
	return w.Object.String() + ": " + w.Text
}
