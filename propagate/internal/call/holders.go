package call

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// holderPatience is how long a silent cluster delays the picks whose copies have all been found elsewhere.
const holderPatience = time.Second

// holderSearch is the requests by which the copies of picked objects are found.
type holderSearch struct {
	running sync.WaitGroup
	cancel  context.CancelFunc
	// ended has an *engine.Visit for each cluster that has answered.
	ended sync.Map
}

// stop ends the requests that nobody has waited for.
func (s *holderSearch) stop() {
	if s.cancel != nil {
		s.cancel()
	}
	s.running.Wait()
}

// readState returns where the copies are of those objects for which that matters to other clusters.
func (c *call) readState(ctx context.Context) state.State {
	known := state.State{Objects: map[federate.Ref]state.Object{}}
	if c.opts.Deleting {
		return known
	}
	groups := pickGroups{resources: map[string][]*federate.Resource{}, holders: map[string]sets.Set[string]{}}
	for _, resource := range c.resources {
		if !c.dependsOnOthers(resource) {
			continue
		}
		phases := map[string]state.Phase{}
		for name, entry := range c.records.Of(resource.Ref()).Entries() {
			if c.opts.Owns(entry) && c.fleet.Has(name) {
				phases[name] = state.Placed
			}
		}
		known.Objects[resource.Ref()] = state.Object{Phases: phases}
		if group := decide.PickGroup(resource); group != "" {
			groups.resources[group] = append(groups.resources[group], resource)
			groups.holders[group] = groups.holders[group].Union(sets.KeySet(phases))
		}
	}

	c.findHolders(ctx, groups)
	for group, resources := range groups.resources {
		for name := range groups.holders[group] {
			known.Objects[resources[0].Ref()].Phases[name] = state.Placed
		}
	}
	return known
}

// pickGroups has the objects that are picked together, and the clusters that have a copy of any of them.
type pickGroups struct {
	resources map[string][]*federate.Resource
	holders   map[string]sets.Set[string]
}

func (g pickGroups) isShort(resource *federate.Resource) bool {
	return len(g.holders[decide.PickGroup(resource)]) < resource.Pick().Count
}

// findHolders asks the clusters about the groups of which the records have too few holders.
func (c *call) findHolders(ctx context.Context, groups pickGroups) {
	var missing []*federate.Resource
	for _, resources := range groups.resources {
		if slices.ContainsFunc(resources, groups.isShort) {
			missing = append(missing, resources...)
		}
	}
	if len(missing) == 0 {
		return
	}

	unsure := map[string][]string{}
	answers := c.askForCopies(ctx, missing)
	patience := time.After(holderPatience)
	for silent := len(c.fleet.Members()); silent > 0; {
		if patience == nil && !slices.ContainsFunc(missing, groups.isShort) {
			break
		}
		select {
		case <-patience:
			patience = nil
		case answer := <-answers:
			silent--
			for i, seen := range answer.report.Observations {
				group := decide.PickGroup(missing[i])
				if seen.IsFound {
					groups.holders[group].Insert(answer.cluster)
				} else if member.IsTransient(seen.Fault) {
					unsure[group] = append(unsure[group], answer.cluster)
				}
			}
		}
	}
	// If only some of the copies were found, the rest are most likely where nobody could look.
	for group, names := range unsure {
		for _, name := range slices.Sorted(slices.Values(names)) {
			if len(groups.holders[group]) > 0 && slices.ContainsFunc(groups.resources[group], groups.isShort) {
				groups.holders[group].Insert(name)
			}
		}
	}
}

// askForCopies gives one answer for each member.
func (c *call) askForCopies(ctx context.Context, resources []*federate.Resource) <-chan event {
	ctx, c.holders.cancel = context.WithCancel(ctx)
	tasks := make([]work.Task, len(resources))
	for i, resource := range resources {
		tasks[i].Object = &work.Object{Address: member.AddressOf(resource), Index: -1, Input: resource}
	}
	answers := make(chan event, len(c.fleet.Members()))
	for _, m := range c.fleet.Members() {
		visit := c.newVisit(m.Name)
		c.holders.running.Go(func() {
			report := engine.Apply(ctx, visit, &work.Work{Op: work.Find, Cluster: m.Cluster, Tasks: tasks, Input: c.resources})
			c.holders.keep(m.Name, visit)
			answers <- event{cluster: m.Name, report: &report}
		})
	}
	return answers
}

// keep lets the cluster's first step go on from a search that has ended, with its lists and its verdict on the cluster.
func (s *holderSearch) keep(cluster string, visit *engine.Visit) { s.ended.Store(cluster, visit) }

// take returns the visit of a search that has ended, or nil.
func (s *holderSearch) take(cluster string) *engine.Visit {
	kept, _ := s.ended.LoadAndDelete(cluster)
	visit, _ := kept.(*engine.Visit)
	return visit
}
