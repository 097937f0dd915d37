package federate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/internal/pick"
)

// Pick narrows a placement to some of the clusters that it selects. A cluster that has
// a copy keeps it, unless another makes the spread more even. A cluster with the label
// fedsync.io/cordon=true gets no new copy.
type Pick struct {
	// Count is the number of clusters. If there are fewer, all are picked.
	Count int `json:"count"`
	// SpreadBy has the keys of labels, over whose values the picks are spread evenly.
	// An earlier label counts for more. Clusters without a label share one value.
	SpreadBy []string `json:"spreadBy,omitempty"`
	// Group gives objects the same clusters, if their placements are the same
	// otherwise. Without it, the objects that one Policy places are a group.
	Group string `json:"group,omitempty"`
	// Separately gives each of a Policy's objects clusters of its own.
	Separately bool `json:"separately,omitempty"`
}

// Picking returns the placement narrowed by a pick. An invalid one is an error from [Load] or [New].
func (p Placement) Picking(pick Pick) Placement {
	switch {
	case p.isZero():
		p.err = errors.New("placement.pick needs clusters or a clusterSelector to pick from; clusterSelector: {} selects all")
	case pick.Count < 1:
		p.err = errors.New("placement.pick.count must be at least 1")
	case pick.Separately && pick.Group != "":
		p.err = errors.New("placement.pick has a group, and asks for objects to be picked separately: leave one out")
	}
	for _, key := range pick.SpreadBy {
		if faults := validation.IsQualifiedName(key); len(faults) > 0 {
			p.err = fmt.Errorf("placement.pick.spreadBy: %q is not the key of a label", key)
		}
	}
	p.pick, p.pick.SpreadBy = pick, slices.Clone(pick.SpreadBy)
	return p
}

// Pick returns the pick of the resource's placement. Its Count is 0 if there is none.
func (r *Resource) Pick() Pick {
	pick := r.spec.Placement.pick
	pick.SpreadBy = slices.Clone(pick.SpreadBy)
	return pick
}

// IsSplit reports whether the resource has a replica split.
func (r engineView) IsSplit() bool { return r.spec.Split != nil }

func (r *Resource) isPicked() bool { return r.spec.Placement.pick.Count > 0 }

// ScheduleOptions is what [Resource.Schedule] should know of the present.
type ScheduleOptions struct {
	// Holders are the clusters that have a copy.
	Holders []string
}

// Schedule makes the resource's pick, and divides its replica split. It returns the clusters
// that get a copy, each with its replicas, which are 0 without a split. The fleet is every
// cluster, reachable or not. For a resource with neither a pick nor a split, it returns nil.
func (r *Resource) Schedule(fleet []Cluster, opts ScheduleOptions) map[string]int32 {
	return engineView{r}.Reschedule(fleet, pick.Present{Holders: opts.Holders})
}

// Reschedule is Schedule, with all that the engine knows.
func (r engineView) Reschedule(fleet []Cluster, opts pick.Present) map[string]int32 {
	if r.spec.Split == nil && !r.isPicked() {
		return nil
	}
	holders := sets.New(opts.Holders...)
	var candidates []pick.Candidate
	var names []string
	for _, cluster := range fleet {
		isCordoned := r.isPicked() && strings.EqualFold(cluster.Labels[LabelCordon], "true") && !holders.Has(cluster.Name)
		if decision, _ := r.selects(cluster); decision == Place && !isCordoned {
			candidates = append(candidates, pick.Candidate{
				Name: cluster.Name, Labels: cluster.Labels, Holds: holders.Has(cluster.Name), Youth: opts.Youth[cluster.Name],
			})
			names = append(names, cluster.Name)
		}
	}
	if p := r.spec.Placement.pick; r.isPicked() {
		names = pick.Choose(cmp.Or(p.Group, r.ref.String()), p.Count, p.SpreadBy, candidates)
	}
	if r.spec.Split != nil {
		return r.spec.Split.divide(r.ref.String(), names, opts)
	}
	schedule := make(map[string]int32, len(names))
	for _, name := range names {
		schedule[name] = 0
	}
	return schedule
}

// WithSchedule returns the resource bound to a schedule such as [Resource.Schedule] gives,
// and so ready to render. With a nil schedule it returns the resource as it is.
func (r engineView) WithSchedule(schedule map[string]int32) *Resource {
	if schedule == nil {
		return r.Resource
	}
	bound := *r.Resource
	bound.schedule = maps.Clone(schedule)
	return &bound
}

// Among returns the resource with its pick made and its replica split divided over a
// fleet, as if no cluster had a copy yet. The fleet is every cluster, reachable or not.
// A resource with neither is returned as it is.
func (r *Resource) Among(fleet []Cluster) *Resource {
	return engineView{r}.WithSchedule(r.Schedule(fleet, ScheduleOptions{}))
}

// scheduleNotes says if there were too few clusters to pick from, or to take the replicas.
func (r *Resource) scheduleNotes() []string {
	if count := r.spec.Placement.pick.Count; r.schedule != nil && len(r.schedule) < count {
		return []string{fmt.Sprintf("placement.pick asks for %d clusters, and only %d are selected and not cordoned", count, len(r.schedule))}
	}
	if why := r.missingReplicas(); why != "" && !r.spec.Placement.isEmptyList() {
		return []string{why}
	}
	return nil
}

// missingReplicas says, for people, if a schedule has too few.
func (r *Resource) missingReplicas() string {
	if r.spec.Split == nil || r.schedule == nil {
		return ""
	}
	var placed int64
	for _, replicas := range r.schedule {
		placed += int64(replicas)
	}
	if placed >= int64(r.spec.Split.Total) {
		return ""
	}
	return fmt.Sprintf("the selected clusters that have a share take only %d of its %d replicas", placed, r.spec.Split.Total)
}
