package plan

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// mostDepartedFailures bounds the failures that are kept of clusters that have left the fleet.
const mostDepartedFailures = 100

// failures are the clusters in which a rollout's content has failed. A failure stays in its wave until
// that cluster is healthy with this content, the content changes, or someone confirms.
type failures struct {
	// waves has the wave in which each cluster has failed.
	waves map[string]int
	// standIns count for the clusters that have since left that wave, or been drained.
	standIns map[string]*participant
	// advice says how to go on past those.
	advice string
}

// contentOf returns what changes with the templates and overrides of some objects, in whichever order they
// come. Origin has no digest of a Secret, since that would let its values be guessed.
func contentOf(objects []*object) string {
	var sum uint64
	for _, o := range objects {
		hash := fnv.New64a()
		origin := inside.Of(o.Input).Origin()
		fmt.Fprintln(hash, o.Ref, origin.TemplateVersion, origin.OverridesVersion)
		sum += hash.Sum64()
	}
	return strconv.FormatUint(sum, 16)
}

// stillRelevant leaves out the rollouts that have ended, and the failures of other content.
func (p *Planner) stillRelevant(remembered map[string]state.Rollout, members []federate.Cluster) map[string]state.Rollout {
	if len(remembered) == 0 {
		return nil
	}
	relevant := map[string]state.Rollout{}
	byContent := failuresByContent(remembered)
	for _, r := range p.rollouts {
		kept := r.relevantPart(remembered, byContent)
		departed := 0
		for _, name := range slices.Sorted(maps.Keys(kept.Failed)) {
			if !isAmong(members, name) {
				departed++
				if departed > mostDepartedFailures {
					delete(kept.Failed, name)
				}
			}
		}
		relevant[r.Object.String()] = kept
	}
	maps.Copy(relevant, p.ofLeftovers(remembered))
	return relevant
}

// ofLeftovers returns the failures of the objects that have left the input. Another bundle may take them over.
func (p *Planner) ofLeftovers(remembered map[string]state.Rollout) (kept map[string]state.Rollout) {
	for ref := range p.leftovers {
		if rollout := remembered[ref.String()]; len(rollout.Failed) > 0 {
			if kept == nil {
				kept = map[string]state.Rollout{}
			}
			kept[ref.String()] = state.Rollout{Content: rollout.Content, Failed: rollout.Failed}
		}
	}
	return kept
}

// failuresByContent goes by no rollout's name, since the same content may have had its waves from the whole before, or from its object.
func failuresByContent(remembered map[string]state.Rollout) map[string]map[string]int {
	byContent := map[string]map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(remembered)) {
		if rollout := remembered[name]; len(rollout.Failed) > 0 {
			byContent[rollout.Content] = rollout.Failed
		}
	}
	return byContent
}

func (r *rollout) relevantPart(remembered map[string]state.Rollout, byContent map[string]map[string]int) state.Rollout {
	relevant := state.Rollout{Content: r.content, Failed: maps.Clone(byContent[r.content])}
	if r.Soak > 0 {
		soaks := remembered[r.Object.String()].Soaks
		relevant.Soaks = soaks[:min(len(soaks), len(r.Waves))]
	}
	return relevant
}

// remember gives the rollouts their soaks and their failures.
func (p *Planner) remember(remembered map[string]state.Rollout) {
	if len(p.inherited) > 0 {
		all := maps.Clone(p.inherited)
		maps.Copy(all, remembered)
		remembered = all
	}
	p.passedOn = p.ofLeftovers(remembered)
	byContent := failuresByContent(remembered)
	for _, r := range p.rollouts {
		relevant := r.relevantPart(remembered, byContent)
		for i, soak := range relevant.Soaks {
			r.waves[i].soak.Soak = soak
		}
		r.failures.waves = relevant.Failed
		for _, name := range slices.Sorted(maps.Keys(relevant.Failed)) {
			p.keepFailure(r, name, min(relevant.Failed[name], len(r.Waves)))
		}
	}
}

// keepFailure has a failure count in its wave, if its cluster no longer shows it there.
func (p *Planner) keepFailure(r *rollout, name string, waveIndex int) {
	var s *participant
	if c := p.cluster(name); c != nil {
		s = c.participantIn(r)
	}
	if s != nil && s.wave.index <= waveIndex && slices.ContainsFunc(s.tasks, func(t *task) bool { return t.purpose == toPlace }) {
		return
	}
	p.addStandIn(r, name, waveIndex)

	// Where the copy's entry is all that has the failure, that must not go by a slip.
	if s != nil && !p.opts.TrustsState && p.Revision.Policy.HoldsSlips {
		for _, t := range s.tasks {
			if t.purpose == toRemove && t.hold == notHeld {
				t.hold = slipAfterFailure
			}
		}
	}
}

func (p *Planner) addStandIn(r *rollout, name string, waveIndex int) {
	standIn := r.addParticipant(name, waveIndex)
	standIn.wave.replace(standIn, summary{marks: failed, urgency: hasFailed})
	if r.failures.standIns == nil {
		r.failures.standIns = map[string]*participant{}
	}
	r.failures.standIns[name] = standIn
	r.failures.advice = p.Revision.Policy.AdviceOnLostFailure()
	p.touch(r)
}

// isDrained reports whether a workload runs no replica, although its template does not say so. Its health proves nothing.
func (p *Planner) isDrained(t *task) bool {
	if t.purpose != toPlace || !t.evidence.isScaledToZero {
		return false
	}
	if p.Schedules[t.Ref] != nil {
		return true
	}
	rendered, err := t.Input.Render(t.cluster.Cluster)
	if err != nil {
		return true
	}
	replicas, isSet := tree.Int(rendered.Object, "spec", "replicas")
	return !isSet || replicas > 0
}

// noteFailure remembers that the content has failed in a cluster, or that it is healthy there after all.
func (p *Planner) noteFailure(s *participant, hasFailed, isHealthy bool) {
	r := s.rollout
	_, isKnown := r.failures.waves[s.name]
	holdsOthersBack := s.wave.index < len(r.Waves) || r.IsPaced() || len(r.trials) > 0
	switch {
	case hasFailed && !isKnown && holdsOthersBack:
		if r.failures.waves == nil {
			r.failures.waves = map[string]int{}
		}
		r.failures.waves[s.name] = s.wave.index
		p.news.StateChanged = true
	case !isHealthy || !isKnown:
	case !slices.ContainsFunc(s.tasks, p.isDrained):
		p.forgetFailure(r, s.name)
	case r.failures.standIns[s.name] == nil:
		p.addStandIn(r, s.name, s.wave.index)
	}
}

func (p *Planner) forgetFailure(r *rollout, name string) {
	if standIn := r.failures.standIns[name]; standIn != nil {
		standIn.wave.replace(standIn, summary{})
	}
	delete(r.failures.standIns, name)
	delete(r.failures.waves, name)
	p.news.StateChanged = true
	p.touch(r)
}

// Excuse gives up the failures of a cluster that has left the wave in which it failed, and reports whether it had any.
func (p *Planner) Excuse(name string, now time.Time) (hadAny bool) {
	for _, r := range p.rollouts {
		if r.failures.standIns[name] != nil {
			p.forgetFailure(r, name)
			hadAny = true
		}
	}
	p.decideTouched(now)
	return hadAny
}

// LostFailure describes a failure that holds a rollout up although its cluster no longer shows it. It is empty if none does.
func (p *Planner) LostFailure() string {
	for _, r := range p.rollouts {
		for _, name := range slices.Sorted(maps.Keys(r.failures.standIns)) {
			s := r.failures.standIns[name]
			if !s.isPassedOver() && r.waitingAfter(s.wave.index-1) > 0 {
				return s.String()
			}
		}
	}
	return ""
}

// Rollouts returns what is to be remembered of the rollouts.
func (p *Planner) Rollouts() map[string]state.Rollout {
	if len(p.rollouts) == 0 {
		return p.passedOn
	}
	all := make(map[string]state.Rollout, len(p.rollouts))
	maps.Copy(all, p.passedOn)
	for _, r := range p.rollouts {
		remembered := state.Rollout{Content: r.content, Failed: maps.Clone(r.failures.waves)}
		for _, w := range r.waves[:len(r.Waves)] {
			remembered.Soaks = append(remembered.Soaks, w.soak.Soak)
		}
		all[r.Object.String()] = remembered
	}
	return all
}

// Outline is one rollout's rules and objects.
type Outline struct {
	decide.Rollout
	Objects []federate.Ref
	// Content is that of the rollout's failures.
	Content string
}

// Outlines returns the rollouts that have something to remember.
func (p *Planner) Outlines() (all []Outline) {
	for _, r := range p.rollouts {
		if !r.HasRules() {
			continue
		}
		outline := Outline{Rollout: r.Rollout, Content: r.content}
		for _, o := range r.objects {
			outline.Objects = append(outline.Objects, o.Ref)
		}
		all = append(all, outline)
	}
	return all
}
