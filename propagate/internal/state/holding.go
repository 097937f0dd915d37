package state

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
)

// Holding is where the objects of one pick are. It is immutable, and the zero value has none.
type Holding struct {
	// Workloads and Others have each cluster that has such a copy, with its place in the order in which they got it.
	Workloads, Others map[string]int
	// StandIns that are still needed come first.
	StandIns []string
}

// Holdings returns those of the named groups among some resources, by [decide.PickGroupKey].
func (s State) Holdings(resources []*federate.Resource) map[string]Holding {
	return s.holdingsBy(decide.PickGroupKey, resources)
}

func (s State) holdingsBy(keyOf func(*federate.Resource) string, resources []*federate.Resource) (all map[string]Holding) {
	for _, resource := range resources {
		key := keyOf(resource)
		if key == "" {
			continue
		}
		object := s.Objects[resource.Ref()]
		places := map[string]int{}
		for name, phase := range object.Phases {
			// A copy that is to leave still runs, and stays if its input comes back.
			if phase != Found {
				places[name] = slices.Index(object.Later, name) + 1
			}
		}
		own := Holding{Others: places, StandIns: s.Handovers[resource.Ref()].StandIns}
		if decide.IsWorkload(resource) {
			own = Holding{Workloads: places, StandIns: own.StandIns}
		}
		if all == nil {
			all = map[string]Holding{}
		}
		all[key] = all[key].With(own)
	}
	return all
}

// With returns both holdings as one.
func (h Holding) With(other Holding) Holding {
	both := Holding{Workloads: earliest(h.Workloads, other.Workloads), Others: earliest(h.Others, other.Others), StandIns: slices.Clone(h.StandIns)}
	for _, name := range other.StandIns {
		if !slices.Contains(both.StandIns, name) {
			both.StandIns = append(both.StandIns, name)
		}
	}
	return both
}

func earliest(a, b map[string]int) map[string]int {
	both := map[string]int{}
	maps.Copy(both, a)
	for name, place := range b {
		if had, has := both[name]; !has || place < had {
			both[name] = place
		}
	}
	return both
}

// Equal reports whether two holdings lead to the same picks.
func (h Holding) Equal(other Holding) bool {
	return maps.Equal(h.youth(), other.youth()) && slices.Equal(h.StandIns, other.StandIns)
}

// own returns the clusters that have a copy, and are no stand-ins.
func (h Holding) own() sets.Set[string] { return sets.KeySet(h.youth()).Delete(h.StandIns...) }

// youth puts the clusters that have a workload first, since that costs most to move.
func (h Holding) youth() map[string]int {
	youth := map[string]int{}
	latest := 0
	for name, place := range h.Workloads {
		youth[name] = place
		latest = max(latest, place+1)
	}
	for name, place := range h.Others {
		if _, hasWorkload := youth[name]; !hasWorkload {
			youth[name] = latest + place
		}
	}
	return youth
}
