package state

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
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
	// IsFrozen keeps replicas from being moved or taken away.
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
		bound[i] = resource.WithSchedule(s[resource.Ref()])
	}
	return bound
}

// Schedule makes the picks and divides the replicas. It also returns the state that records what was handed over.
func (s State) Schedule(resources []*federate.Resource, clusters []federate.Cluster, failover Failover) (Schedules, State) {
	own, standIns := s.holders(resources)
	schedules := Schedules{}
	away := sets.New[string]()
	next := s
	next.Handovers = map[federate.Ref]Handover{}
	for _, resource := range resources {
		group := decide.PickGroup(resource)
		o := scheduling{Failover: failover, resource: resource, before: s.Handovers[resource.Ref()], standIns: standIns[group], firstNames: s.FirstNames}
		o.home = resource.Schedule(clusters, federate.ScheduleOptions{Holders: own[group].UnsortedList(), FirstNames: s.FirstNames})
		if o.home == nil {
			continue
		}
		// With nobody left to stand in for, as when the lost member has left the fleet, a stand-in keeps the pick.
		if home := sets.KeySet(o.home); len(o.standIns) > 0 && !home.HasAny(s.Away...) && home.Intersection(failover.Away).Len() == 0 {
			o.home = o.fill(clusters, own[group], nil)
		}
		schedule, handover := o.handOver(clusters)
		// A stand-in that is no longer needed stays one until its copy has gone. It must not pass for a pick.
		for _, name := range o.before.StandIns {
			if _, isScheduled := schedule[name]; !isScheduled && s.Objects[resource.Ref()].Phases[name] != 0 {
				handover.StandIns = append(handover.StandIns, name)
			}
		}
		if !handover.equal(Handover{}) {
			next.Handovers[resource.Ref()] = handover
		}
		schedules[resource.Ref()] = schedule
		involved := sets.KeySet(o.home).Insert(handover.StandIns...)
		away = away.Union(failover.Away.Intersection(involved))
	}
	next.Away = sets.List(away)
	return schedules, next
}

// holders returns, by group of picks, the clusters that have a copy of their own, and the stand-ins.
func (s State) holders(resources []*federate.Resource) (own map[string]sets.Set[string], standIns map[string][]string) {
	own = map[string]sets.Set[string]{}
	standIns = map[string][]string{}
	for _, resource := range resources {
		group := decide.PickGroup(resource)
		if group == "" {
			continue
		}
		standIns[group] = append(standIns[group], s.Handovers[resource.Ref()].StandIns...)
		own[group] = own[group].Clone()
		for name, phase := range s.Objects[resource.Ref()].Phases {
			if phase == Placed || phase == Held {
				own[group].Insert(name)
			}
		}
	}
	for group := range own {
		own[group].Delete(standIns[group]...)
	}
	return own, standIns
}

// scheduling is the work on one object's schedule.
type scheduling struct {
	Failover
	resource   *federate.Resource
	before     Handover
	standIns   []string
	home       map[string]int32
	firstNames map[string]string
}

// fill schedules the object among some clusters. The picks that holders leave open go to stand-ins first.
func (o scheduling) fill(clusters []federate.Cluster, holders sets.Set[string], limits map[string]int32) map[string]int32 {
	opts := federate.ScheduleOptions{Holders: holders.UnsortedList(), Limits: limits, FirstNames: o.firstNames}
	schedule := o.resource.Schedule(clusters, opts)
	open := o.resource.Pick().Count - sets.KeySet(schedule).Intersection(holders).Len()
	if open <= 0 || len(o.standIns) == 0 {
		return schedule
	}
	for _, name := range o.standIns {
		mayStandIn := func(c federate.Cluster) bool {
			return c.Name == name && o.resource.Target(c).Decision != federate.Remove
		}
		if open > 0 && !slices.Contains(opts.Holders, name) && slices.ContainsFunc(clusters, mayStandIn) {
			opts.Holders = append(opts.Holders, name)
			open--
		}
	}
	return o.resource.Schedule(clusters, opts)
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
	o.keepUntilReplaced(schedule)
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

// keepUntilReplaced takes replicas from no cluster until all the others are healthy with their shares.
func (o scheduling) keepUntilReplaced(schedule map[string]int32) {
	had := o.before.Replicas
	// An author who lowers the total has asked for replicas to go.
	if had == nil || total(o.home) < total(o.before.Home) {
		had = o.home
	}
	isReplaced := !o.IsFrozen
	for name, share := range schedule {
		if seen := o.seen(name); share >= had[name] && !o.Away.Has(name) {
			isReplaced = isReplaced && seen.IsHealthy && seen.Share == share
		}
	}
	for name, share := range schedule {
		if !isReplaced {
			schedule[name] = max(share, had[name])
		}
	}
}

func (o scheduling) seen(cluster string) Replicas { return o.Seen[Copy{o.resource.Ref(), cluster}] }

func total(schedule map[string]int32) (sum int32) {
	for _, replicas := range schedule {
		sum += replicas
	}
	return sum
}
