package call

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// census is what the records and the clusters have told of the copies. A call has it in place of a saved state.
type census struct {
	resources []*federate.Resource
	clusters  []federate.Cluster
	// copies has, for each object, the clusters that have one. The value is nil if only the record says so.
	copies map[federate.Ref]map[string]*work.Found
	down   sets.Set[string]
}

func (c *call) newCensus() *census {
	known := &census{clusters: c.fleet.Clusters(), copies: map[federate.Ref]map[string]*work.Found{}, down: sets.New[string]()}
	for _, resource := range c.resources {
		if c.opts.Deleting || !c.dependsOnOthers(resource) {
			continue
		}
		copies := map[string]*work.Found{}
		for name, entry := range c.records.Of(resource.Ref()).Entries() {
			if c.opts.Owns(entry) && c.fleet.Has(name) {
				copies[name] = nil
			}
		}
		known.resources = append(known.resources, resource)
		known.copies[resource.Ref()] = copies
	}
	return known
}

// add takes in a cluster's answer about some resources.
func (k *census) add(cluster string, resources []*federate.Resource, answers []work.Observation) {
	for i, seen := range answers {
		if seen.Found != nil {
			k.copies[resources[i].Ref()][cluster] = seen.Found
		} else if member.IsTransient(seen.Fault) {
			k.down.Insert(cluster)
		}
	}
}

// holders returns, by group of picks, the clusters that have a copy of any of its objects.
func (k *census) holders() map[string]sets.Set[string] {
	all := map[string]sets.Set[string]{}
	for _, resource := range k.resources {
		if group := decide.PickGroup(resource); group != "" {
			all[group] = all[group].Union(sets.KeySet(k.copies[resource.Ref()]))
		}
	}
	return all
}

// unsure returns the resources that the clusters have to be asked about: those with a split, and those whose picks may change.
func (k *census) unsure() (resources []*federate.Resource) {
	holders := k.holders()
	schedules := k.schedules(nil)
	changing := sets.New[string]()
	for _, resource := range k.resources {
		group := decide.PickGroup(resource)
		isShort := len(holders[group]) < resource.Pick().Count
		moves := !holders[group].Equal(sets.KeySet(schedules[resource.Ref()]))
		mayChange := isShort || moves
		if group != "" && mayChange {
			changing.Insert(group)
		}
	}
	for _, resource := range k.resources {
		if inside.Of(resource).IsSplit() || changing.Has(decide.PickGroup(resource)) {
			resources = append(resources, resource)
		}
	}
	return resources
}

// dependsOn reports whether the answers of some clusters may change a pick or a share.
func (k *census) dependsOn(silent sets.Set[string]) bool {
	holders := k.holders()
	isShort := func(resource *federate.Resource) bool {
		return len(holders[decide.PickGroup(resource)]) < resource.Pick().Count
	}
	return slices.ContainsFunc(k.resources, isShort) || !maps.EqualFunc(k.schedules(nil), k.schedules(silent), maps.Equal)
}

func (k *census) schedules(alsoDown sets.Set[string]) state.Schedules {
	known, failover := k.state(alsoDown)
	return known.Schedule(k.resources, k.clusters, failover).Schedules
}

// state returns what a Fleet would have saved.
func (k *census) state(alsoDown sets.Set[string]) (state.State, state.Failover) {
	down := k.down.Union(alsoDown)
	holders := k.holders()
	known := state.State{Objects: map[federate.Ref]state.Object{}}
	for _, resource := range k.resources {
		copies := k.copies[resource.Ref()]
		object := state.Object{Phases: map[string]state.Phase{}}
		for name := range copies {
			object.Phases[name] = state.Placed
		}
		if resource.Pick().Count > 0 {
			object.Later = laterOf(copies)
			assumeMissing(object.Phases, holders[decide.PickGroup(resource)], resource.Pick().Count, down)
		}
		if inside.Of(resource).IsSplit() && len(down) > 0 {
			object.Shares = k.sharesOf(resource, sets.KeySet(object.Phases), down)
		}
		known.Objects[resource.Ref()] = object
	}
	return known, state.Failover{Down: down}
}

// laterOf returns the clusters whose copies are younger than the oldest, in their order. One that was not seen counts as the oldest.
func laterOf(copies map[string]*work.Found) []string {
	createdAt := func(name string) time.Time { return cmp.Or(copies[name], &work.Found{}).CreatedAt }
	names := slices.Sorted(maps.Keys(copies))
	slices.SortStableFunc(names, func(a, b string) int { return createdAt(a).Compare(createdAt(b)) })
	if len(names) == 0 {
		return nil
	}
	oldest := createdAt(names[0])
	return slices.DeleteFunc(names, func(name string) bool { return createdAt(name).Equal(oldest) })
}

// assumeMissing adds the copies of a pick that were not found. If some were, the rest are most likely where nobody could look.
func assumeMissing(phases map[string]state.Phase, holders sets.Set[string], count int, down sets.Set[string]) {
	missing := count - len(holders)
	for _, name := range sets.List(down.Difference(holders)) {
		if len(holders) > 0 && missing > 0 {
			phases[name] = state.Placed
			missing--
		}
	}
}

// sharesOf returns the replicas of the clusters that are down. Only their sum can be known, and only that matters.
func (k *census) sharesOf(resource *federate.Resource, holders, down sets.Set[string]) map[string]int32 {
	ideal := resource.Schedule(k.clusters, federate.ScheduleOptions{Holders: holders.UnsortedList()})
	var total int32
	for _, replicas := range ideal {
		total += replicas
	}
	left := replicasOutOfReach(k.copies[resource.Ref()], total)
	shares := map[string]int32{}
	for _, name := range sets.List(down) {
		shares[name] = min(left, ideal[name])
		left -= shares[name]
	}
	return shares
}

// replicasOutOfReach returns those that the copies which were seen leave of the total that they were last divided from.
func replicasOutOfReach(copies map[string]*work.Found, total int32) int32 {
	var latest marker.Share
	var inReach int32
	for _, name := range slices.Sorted(maps.Keys(copies)) {
		found := copies[name]
		if found == nil {
			continue
		}
		inReach += found.Share.Replicas
		isLater := cmp.Or(cmp.Compare(found.Share.At, latest.At), cmp.Compare(found.Share.Total, latest.Total)) > 0
		if isLater {
			latest = found.Share
		}
	}
	switch {
	case len(copies) == 0:
		return 0
	case latest.HasAbsent:
		return latest.Absent
	case latest.At != 0:
		total = latest.Total
	}
	return max(total-inReach, 0)
}
