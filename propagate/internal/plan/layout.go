package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// Situation is all that a layout goes by.
type Situation struct {
	Revision *Revision
	// Members are in order of name. Scope has those that may be written to, in the same order.
	Members, Scope []federate.Cluster
	State          state.State
	// Facts bring a trusted state up to date. Its Resources and Clusters are filled in.
	Facts    state.Facts
	Failover state.Failover
	// Shows reports whether a cluster seems to have a copy where a trusted state lists none.
	Shows func(cluster string, at member.Address) bool

	// Predecessors has the objects that come from another bundle, and Successors those that go to one.
	Predecessors map[federate.Ref]Predecessor
	Successors   map[federate.Ref]Successor
	// Strays has, by object, the sets that have left a copy behind which their states do not list.
	Strays map[federate.Ref][]string
	// Leftovers may have copies that are to go, where no state says so.
	Leftovers []member.Address
	Earlier   Earlier
	// IsStable is set if the revision has been done and healthy everywhere.
	IsStable bool
}

// Predecessor is a bundle that has given an object up.
type Predecessor struct {
	Set   string
	State state.State
}

// Successor is a bundle that wants an object.
type Successor struct {
	Key string
	// HasTaken is set once its saved state has the object.
	HasTaken bool
}

// Layout is one revision over one list of members. It does not change.
type Layout struct {
	Revision *Revision
	// Resources are the revision's, bound to Schedules.
	Resources []*federate.Resource
	Schedules state.Schedules
	// PassedOver are the members that would have more picks or replicas if they answered.
	PassedOver sets.Set[string]
	// State has to be saved before the planner starts. Renames are how its names differ from those that it was made from.
	State   state.State
	Renames state.Renames
	// Uncleared are the removals that wait for the budget, or for a confirmation.
	Uncleared []state.Removal
	// Missing are the clusters that the state lists, and that are not among the members.
	Missing []string
	// Warnings are about what looks like a mistake, and is no failure.
	Warnings []Warning
}

// New lays a revision out. It fails only if a placement function panics.
func New(s Situation, opts Options) (p *Planner, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			p = nil
			err = fmt.Errorf("placing the objects: panic: %v", cause)
		}
	}()
	p = &Planner{opts: opts, stage: removing}
	p.Revision = s.Revision
	if opts.Rollback {
		p.stage = placing
	}
	p.verdict.isStable = s.IsStable
	scheduled, earlier := p.advanceState(&s)
	p.addObjects(s)
	p.addMoves(scheduled, s.Failover.Down)
	p.addRollouts(s)
	p.addClusters(s)
	p.addUpkeep(earlier)
	p.addWarnings(s.Members)
	p.State.Rollouts = p.stillRelevant(p.State.Rollouts, s.Members)
	return p, nil
}

// advanceState makes the picks, divides the replicas, and works out the next state. It also returns the earlier revisions, ready to render.
func (p *Planner) advanceState(s *Situation) (state.Scheduled, [][]*federate.Resource) {
	resources := s.Revision.Resources
	before := s.State
	p.formerSets = maps.Clone(s.Strays)
	for ref, predecessor := range s.Predecessors {
		from := predecessor.State.Rename(predecessor.State.FindRenames(s.Facts.IDs))
		_, hasOwn := before.Objects[ref]
		if rollout, has := from.Rollouts[ref.String()]; has && !hasOwn {
			if p.inherited == nil {
				p.inherited = map[string]state.Rollout{}
			}
			p.inherited[ref.String()] = rollout
		}
		before = before.Inherit(ref, from)
		if p.formerSets == nil {
			p.formerSets = map[federate.Ref][]string{}
		}
		p.formerSets[ref] = append(slices.Clip(p.formerSets[ref]), predecessor.Set)
	}
	p.Renames = before.FindRenames(s.Facts.IDs)
	if len(p.Renames) > 0 {
		before = before.Rename(p.Renames)
		// These are about the old names.
		s.Facts.Gone = nil
		s.Facts.Found = nil
		s.Facts.Verdicts = nil
		s.Failover.Seen = nil
	}

	scheduled := before.Schedule(resources, s.Members, s.Failover)
	p.Schedules = scheduled.Schedules
	p.PassedOver = scheduled.PassedOver
	p.Resources = p.Schedules.Bind(resources)
	p.State = before
	earlier := p.bindEarlier(s, before)
	if p.opts.TrustsState && !s.Revision.Policy.Deleting {
		s.Facts.Resources = p.Resources
		s.Facts.Clusters = s.Members
		p.State, p.Uncleared = scheduled.State.Next(s.Facts)
		p.followJoins(before, earlier, s.Members)
	}
	if s.Facts.KeepsMissing {
		p.Missing = slices.DeleteFunc(p.State.Clusters(), func(name string) bool { return isAmong(s.Members, name) })
	}
	return scheduled, earlier
}

func isAmong(clusters []federate.Cluster, name string) bool {
	_, isFound := slices.BinarySearchFunc(clusters, name, func(c federate.Cluster, name string) int { return strings.Compare(c.Name, name) })
	return isFound
}

func (p *Planner) addObjects(s Situation) {
	for i, resource := range p.Resources {
		o := &object{position: i}
		o.Object = work.Object{Address: member.AddressOf(resource), Index: i, Input: resource, Stage: kinds.StageOf(resource.Ref().GroupKind())}
		if s.Revision.Policy.HoldsSlips {
			o.whyUnplaced = inside.Of(resource).WhyUnplaced(s.Members)
		}
		p.objects = append(p.objects, o)
	}
	for _, at := range s.Leftovers {
		if p.object(at.Ref) == nil {
			p.addLeftover(at)
		}
	}
	if !p.opts.TrustsState {
		return
	}
	for _, ref := range slices.SortedFunc(maps.Keys(p.State.Objects), compareRefs) {
		if s.Revision.IndexOf(ref) < 0 {
			p.addLeftover(member.Address{Ref: ref, Resource: p.State.Objects[ref].Resource})
		}
	}
	for _, removal := range p.Uncleared {
		p.object(removal.Ref).whyUnplaced = removal.WhyUnplaced
	}
	for ref, successor := range s.Successors {
		if o := p.object(ref); o != nil {
			o.successor = successor.Key
		}
	}
}

// addLeftover adds an object that is not in the input. It follows the rollout of the whole.
func (p *Planner) addLeftover(at member.Address) *object {
	o := &object{Object: work.Object{Address: at, Index: -1}, position: len(p.objects), rollout: p.commonRollout()}
	if p.leftovers == nil {
		p.leftovers = map[federate.Ref]*object{}
	}
	p.leftovers[at.Ref] = o
	p.objects = append(p.objects, o)
	return o
}

func compareRefs(a, b federate.Ref) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// addClusters gives each member its tasks. Those outside the scope matter only to waves, picks and splits.
func (p *Planner) addClusters(s Situation) {
	members := s.Scope
	if len(p.rollouts) > 0 || slices.ContainsFunc(p.objects, (*object).mayMove) {
		members = s.Members
	}
	// A deletion waits for a cluster that may yet come back.
	if s.Revision.Policy.Deleting && len(p.Missing) > 0 {
		members = slices.Clone(members)
		for _, name := range p.Missing {
			members = append(members, federate.Cluster{Name: name})
		}
		slices.SortFunc(members, func(a, b federate.Cluster) int { return strings.Compare(a.Name, b.Name) })
	}

	goals := goalSetter{Planner: p, Situation: s}
	if p.opts.Searches {
		goals.search = &object{Object: work.Object{Index: -1}, position: -1, rollout: p.commonRollout()}
	}
	for _, m := range members {
		if slices.Contains(s.Revision.Abandoned, m.Name) {
			continue
		}
		isMissing := slices.Contains(p.Missing, m.Name)
		isPassive := !isMissing && !isAmong(s.Scope, m.Name)
		c := goals.newCluster(m, isPassive)
		if c == nil {
			continue
		}
		c.id = s.Facts.IDs[m.Name]
		if other := p.State.OtherNameOf(m.Name, c.id); other != "" {
			c.misdirection = fmt.Errorf("its address leads to the cluster that was member %q, and its own cluster has not been found", other)
			c.outage = c.misdirection
		}
		if isMissing {
			c.outage = ErrAway
		}
		p.clusters = append(p.clusters, c)
	}
	finder := p.newRestartFinder()
	for _, c := range p.clusters {
		finder.link(c)
		p.link(c)
		c.addWitnesses()
		p.noteFollowed(c)
	}
	p.addTrials()
}

// link ties a cluster's tasks to their rollouts, their picks and their prerequisites.
func (p *Planner) link(c *cluster) {
	var orderErr error
	if p.followsWaves() && !c.isPassive {
		orderIn := decide.OrderIn
		if p.opts.HasNeighbours {
			orderIn = decide.OrderAmongOthers
		}
		c.order, orderErr = orderIn(c.Cluster, p.Resources)
		c.orderRestarts()
	}
	for _, t := range slices.Clone(c.tasks) {
		if t.purpose != toPlace || p.wantsHealth(t) || orderErr != nil {
			t.assessment = &assessment{}
		}
		// A passive removal was linked when it was added.
		if !c.isPassive || !t.isRemoval() {
			p.linkTask(t)
		}
		switch {
		case t.purpose == toLeaveAlone:
			p.settleWithoutStep(t, outcome.Skip(outcome.Held, t.target.Why))
		case t.purpose == toPlace && orderErr != nil:
			t.isUnwritable = true
			p.settleWithoutStep(t, outcome.Fail(&outcome.Fault{Reason: outcome.RenderFailed, Err: orderErr}))
		}
	}
}

func (p *Planner) linkTask(t *task) {
	if t.rollout != nil && t.purpose != toInspect {
		t.participant = t.rollout.participantOf(t.cluster)
		t.participant.tasks = append(t.participant.tasks, t)
	}
	if t.group != nil {
		t.group.add(t)
	}
	if t.split != nil {
		t.split.add(t)
	}
	if t.purpose == toRemove {
		p.addDeparture(t)
	}
}

func (p *Planner) settleWithoutStep(t *task, result outcome.Outcome) {
	t.phase = settled
	t.result = result
	switch {
	case t.purpose == toPlace:
		t.evidence = evidence{marks: placed | failed, why: decide.WhyPlacementBlocks(result, health.Result{})}
	case t.participant != nil && t.rollout.placesAfter(t.participant.wave.index, t.object, p.clusters):
		t.evidence.why = "is held by its placement"
	}
}

// Resource returns the resource of an object in the input, bound to its schedule.
func (l *Layout) Resource(ref federate.Ref) *federate.Resource {
	return l.Resources[l.Revision.IndexOf(ref)]
}
