package state

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/pick"
	"github.com/fedsync/fedsync/propagate/internal/decide"
)

// Handover is how an object's schedule differs from its home schedule, which it has when all is well.
type Handover struct {
	// StandIns have, or still have, a copy in place of a member that is away. Those that are still needed come first.
	StandIns []string `json:"standIns,omitempty"`
	// Replicas has each cluster's replicas, and Home those at home, if they differ.
	Replicas map[string]int32 `json:"replicas,omitempty"`
	Home     map[string]int32 `json:"home,omitempty"`
	// Limits has the replicas that some clusters were able to run.
	Limits map[string]int32 `json:"limits,omitempty"`
}

func (h Handover) equal(other Handover) bool {
	return slices.Equal(h.StandIns, other.StandIns) && maps.Equal(h.Replicas, other.Replicas) && maps.Equal(h.Home, other.Home) && maps.Equal(h.Limits, other.Limits)
}

// Failover is what schedules go by, besides the state. With the zero value, all members are well.
type Failover struct {
	// Away are the members whose picks and replicas go to the others.
	Away sets.Set[string]
	// Down are those that do not answer now. They keep what they have, and get no more.
	Down sets.Set[string]
	// Holdings has, by [decide.PickGroupKey], where other bundles have the objects of a group.
	Holdings map[string]Holding
	// IsFrozen keeps the limits as they are.
	IsFrozen bool
	// Seen has the copies with a share of replicas that were seen at this revision.
	Seen map[Copy]Replicas
}

// Replicas is how a copy copes with its share.
type Replicas struct {
	Share     int32
	IsHealthy bool
	// IsShort is set once only Ready of them have been ready for too long.
	IsShort bool
	Ready   int32
	// MayTryMore is set once it has been healthy for long enough that its limit is lifted.
	MayTryMore bool
}

// Schedules has, for each object with a pick or a split, its clusters and their replicas.
type Schedules map[federate.Ref]map[string]int32

// Bind returns resources that are ready to render.
func (s Schedules) Bind(resources []*federate.Resource) []*federate.Resource {
	bound := make([]*federate.Resource, len(resources))
	for i, resource := range resources {
		bound[i] = inside.Of(resource).WithSchedule(s[resource.Ref()])
	}
	return bound
}

// Scheduled is all that comes of making the picks and dividing the replicas.
type Scheduled struct {
	Schedules
	// State records what was handed over.
	State State
	// Totals has the replicas that each split has room for.
	Totals map[federate.Ref]int32
	// PassedOver are the members that would have more if they answered.
	PassedOver sets.Set[string]
}

// Schedule makes the picks and divides the replicas.
func (s State) Schedule(resources []*federate.Resource, clusters []federate.Cluster, failover Failover) Scheduled {
	holdings := s.holdingsBy(decide.PickGroup, resources)
	all := Scheduled{Schedules: Schedules{}, State: s, Totals: map[federate.Ref]int32{}, PassedOver: sets.New[string]()}
	all.State.Handovers = map[federate.Ref]Handover{}
	away := sets.New[string]()
	for _, resource := range resources {
		if !decide.IsScheduled(resource) {
			continue
		}
		ref := resource.Ref()
		o := scheduling{
			Failover: failover, resource: resource, object: s.Objects[ref], before: s.Handovers[ref], firstNames: s.FirstNames,
			holding: holdings[decide.PickGroup(resource)].With(failover.Holdings[decide.PickGroupKey(resource)]),
		}
		o.home = o.findHome(clusters, s.Away, all.PassedOver)
		schedule, handover := o.handOver(clusters)
		// A stand-in that is no longer needed stays one until its copy has gone. It must not pass for a pick.
		for _, name := range o.before.StandIns {
			if _, isScheduled := schedule[name]; !isScheduled && o.object.Phases[name] != 0 {
				handover.StandIns = append(handover.StandIns, name)
			}
		}
		if !handover.equal(Handover{}) {
			all.State.Handovers[ref] = handover
		}
		all.Schedules[ref] = schedule
		all.Totals[ref] = total(o.home)
		involved := sets.KeySet(o.home).Insert(handover.StandIns...)
		away = away.Union(failover.Away.Intersection(involved))
	}
	all.State.Away = sets.List(away)
	all.followWorkloads(resources)
	return all
}

// followWorkloads sends what a workload refers to wherever that goes. An object in no group goes only there.
func (all *Scheduled) followWorkloads(resources []*federate.Resource) {
	needed := Schedules{}
	for workload, referents := range decide.PickedReferents(resources) {
		for _, ref := range referents {
			if needed[ref] == nil {
				needed[ref] = map[string]int32{}
			}
			for name := range all.Schedules[workload] {
				needed[ref][name] = 0
			}
		}
	}
	for _, resource := range resources {
		schedule := needed[resource.Ref()]
		if schedule == nil {
			continue
		}
		if resource.Pick().Group != "" {
			maps.Copy(schedule, all.Schedules[resource.Ref()])
		}
		all.Schedules[resource.Ref()] = schedule
	}
}

// scheduling is the work on one object's schedule.
type scheduling struct {
	Failover
	resource   *federate.Resource
	object     Object
	before     Handover
	holding    Holding
	home       map[string]int32
	firstNames map[string]string
}

// findHome returns the schedule without any failover. It adds to passedOver the members that lose by being down.
func (o scheduling) findHome(clusters []federate.Cluster, wereAway []string, passedOver sets.Set[string]) map[string]int32 {
	own := o.holding.own()
	opts := pick.Present{Holders: own.UnsortedList(), Youth: o.holding.youth(), FirstNames: o.firstNames}
	ideal := inside.Of(o.resource).Reschedule(clusters, opts)
	// With nobody left to stand in for, as when the lost member has left the fleet, a stand-in keeps the pick.
	names := sets.KeySet(ideal)
	if len(o.holding.StandIns) > 0 && !names.HasAny(wereAway...) && names.Intersection(o.Away).Len() == 0 {
		return o.fill(clusters, own, nil)
	}
	if names.Intersection(o.Down).Len() == 0 {
		return ideal
	}
	home := o.amongAnswering(clusters, opts)
	for name, share := range ideal {
		if has, isPicked := home[name]; !isPicked || has < share {
			passedOver.Insert(name)
		}
	}
	return home
}

// amongAnswering gives a member that is down no new pick and no further replica, unless no other can take it.
func (o scheduling) amongAnswering(clusters []federate.Cluster, opts pick.Present) map[string]int32 {
	opts.Youth = o.holding.youth()
	opts.FirstNames = o.firstNames
	opts.Caps = map[string]int32{}
	for name := range o.Down {
		// A state from an earlier release does not say what a cluster has.
		if o.object.Shares != nil || o.object.Phases[name] == 0 {
			opts.Caps[name] = o.object.Shares[name]
		}
	}
	count := o.resource.Pick().Count
	if count == 0 {
		return inside.Of(o.resource).Reschedule(clusters, opts)
	}
	takesNone := func(c federate.Cluster) bool { return o.Down.Has(c.Name) && !slices.Contains(opts.Holders, c.Name) }
	schedule := inside.Of(o.resource).Reschedule(slices.DeleteFunc(slices.Clone(clusters), takesNone), opts)
	if len(schedule) == count {
		return schedule
	}
	opts.Holders = slices.Collect(maps.Keys(schedule))
	return inside.Of(o.resource).Reschedule(clusters, opts)
}

// fill schedules the object among some clusters. The picks that holders leave open go to stand-ins first.
func (o scheduling) fill(clusters []federate.Cluster, holders sets.Set[string], limits map[string]int32) map[string]int32 {
	opts := pick.Present{Holders: holders.UnsortedList(), Limits: limits}
	schedule := o.amongAnswering(clusters, opts)
	open := o.resource.Pick().Count - sets.KeySet(schedule).Intersection(holders).Len()
	if open <= 0 || len(o.holding.StandIns) == 0 {
		return schedule
	}
	for _, name := range o.holding.StandIns {
		mayStandIn := func(c federate.Cluster) bool {
			return c.Name == name && o.resource.Target(c).Decision != federate.Remove
		}
		if open > 0 && !slices.Contains(opts.Holders, name) && slices.ContainsFunc(clusters, mayStandIn) {
			opts.Holders = append(opts.Holders, name)
			open--
		}
	}
	return o.amongAnswering(clusters, opts)
}

// handOver returns the schedule to carry out now. A member that is away stays in it, since its copy may still run.
func (o scheduling) handOver(clusters []federate.Cluster) (schedule map[string]int32, h Handover) {
	schedule = maps.Clone(o.home)
	h.Limits = o.limits()
	if len(h.Limits) > 0 || o.Away.HasAny(slices.Collect(maps.Keys(o.home))...) {
		present := slices.DeleteFunc(slices.Clone(clusters), func(c federate.Cluster) bool { return o.Away.Has(c.Name) })
		unlimited := o.fill(present, sets.KeySet(o.home), nil)
		limited := o.fill(present, sets.KeySet(o.home), h.Limits)
		if maps.Equal(unlimited, limited) {
			h.Limits = nil
		}
		// What no other cluster has room for stays where it is.
		unplaced := total(unlimited) - total(limited)
		for _, name := range slices.Sorted(maps.Keys(limited)) {
			kept := min(unplaced, max(unlimited[name]-limited[name], 0))
			schedule[name] = limited[name] + kept
			unplaced -= kept
			if _, isHome := o.home[name]; !isHome {
				h.StandIns = append(h.StandIns, name)
			}
		}
	}
	if total(schedule) > 0 && !maps.Equal(schedule, o.home) {
		h.Replicas = schedule
		h.Home = o.home
	}
	return schedule, h
}

// limits returns what each cluster of the object is known to be able to run.
func (o scheduling) limits() map[string]int32 {
	if o.IsFrozen {
		return o.before.Limits
	}
	limits := map[string]int32{}
	hasHealthy := false
	for name := range o.home {
		runsShare := o.seen(name).IsHealthy && o.seen(name).Share > 0
		hasHealthy = hasHealthy || runsShare
	}
	for name := range o.home {
		limit, wasLimited := o.before.Limits[name]
		switch seen := o.seen(name); {
		// If no cluster can run the object, the fault is the object's.
		case seen.IsShort && hasHealthy:
			limits[name] = seen.Ready
		case wasLimited && !seen.MayTryMore:
			limits[name] = limit
		}
	}
	return limits
}

func (o scheduling) seen(cluster string) Replicas { return o.Seen[Copy{o.resource.Ref(), cluster}] }

func total(schedule map[string]int32) (sum int32) {
	for _, replicas := range schedule {
		sum += replicas
	}
	return sum
}
