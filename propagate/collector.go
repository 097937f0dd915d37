package propagate

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/drive"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/step"
)

// collector turns outcomes into results.
type collector struct {
	dispatcher *Dispatcher
	request    request
	// results has a slot for each resource and visited cluster.
	results []Result

	mu      sync.Mutex
	pruned  []Result
	unknown []Result
}

func (c *collector) add(slot int, cluster string, ref federate.Ref, o outcome.Outcome) {
	result := Result{Cluster: cluster, Ref: ref, Action: Action(o.Action), Reason: Reason(o.Reason), Message: o.Message, Unverified: o.Unverified}
	if o.Fault != nil {
		result.Err = &Error{Cluster: cluster, Ref: ref, Reason: result.Reason, Fields: o.Fault.Fields, Missing: o.Fault.Missing, Err: o.Fault.Err}
	}
	if warnings := o.Warnings; len(warnings) > 0 {
		result.warnings = &warnings
	}
	if !c.request.OmitObjects {
		result.Object = o.Object
	}
	changes := result.Action != Unchanged && result.Action != Skipped
	if changes && c.request.mode != step.Write && o.Fault == nil {
		// A dry run shows only by its content that it would change nothing.
		if diff := Diff(o.Before, o.Object); len(diff.Changes) > 0 {
			result.Diff = &diff
		} else {
			result.Action = Unchanged
		}
	}
	if log := c.dispatcher.opts.Logger.V(1); changes && c.request.mode == step.Write && log.Enabled() {
		log.Info(o.Action, "cluster", cluster, "object", ref.String(), "reason", o.Reason, "detail", result.Detail())
	}
	if slot != drive.NoSlot {
		c.results[slot] = result
		if c.request.Observe == nil {
			return
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if slot == drive.NoSlot {
		c.pruned = append(c.pruned, result)
	}
	c.observe(result)
}

func (c *collector) observe(result Result) {
	if c.request.Observe != nil {
		c.request.Observe(result)
	}
}

// addUnknownClusters reports the clusters that the Dispatcher does not have, and
// that the scope, the resources or, in a deletion, the records name.
func (c *collector) addUnknownClusters(clusters []Cluster, resources []*federate.Resource, recorded map[federate.Ref][]string) {
	leftovers := maps.Clone(recorded)
	for _, resource := range resources {
		names := c.request.Clusters
		if names == nil && !c.request.deleting {
			names = resource.ClusterNames()
		}
		c.addUnknown(clusters, resource.Ref(), names, recorded[resource.Ref()])
		delete(leftovers, resource.Ref())
	}
	for _, ref := range slices.SortedFunc(maps.Keys(leftovers), compareRefs) {
		c.addUnknown(clusters, ref, nil, recorded[ref])
	}
}

func (c *collector) addUnknown(clusters []Cluster, ref federate.Ref, named, recorded []string) {
	for _, name := range slices.Sorted(slices.Values(recorded)) {
		inScope := c.request.Clusters == nil || slices.Contains(c.request.Clusters, name)
		if inScope && !slices.Contains(named, name) {
			named = append(slices.Clip(named), name)
		}
	}
	for _, name := range named {
		if _, known := findCluster(clusters, name); known {
			continue
		}
		result := Result{Cluster: name, Ref: ref, Action: Skipped, Reason: ReasonUnknownCluster, Message: "there is no cluster of this name"}
		if slices.Contains(recorded, name) {
			result.Message = "a copy is on record there, and stays until it is deleted with this cluster among the clusters"
		}
		// In a deletion, both the records and the scope name clusters that may hold a copy.
		result.stranded = c.request.deleting && !c.dispatcher.isDismissed(name)
		c.unknown = append(c.unknown, result)
		c.observe(result)
	}
}

func compareRefs(a, b federate.Ref) int { return cmp.Compare(a.String(), b.String()) }

func (c *collector) all() []Result {
	slices.SortFunc(c.pruned, func(a, b Result) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), compareRefs(a.Ref, b.Ref))
	})
	return append(append(c.results, c.pruned...), c.unknown...)
}
