package command

import (
	"context"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/examples/fedctl/internal/output"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/version"
)

// warnOfPlacements warns of what looks like a typo, given the whole fleet.
func warnOfPlacements(w io.Writer, resources []*federate.Resource, fleet []federate.Cluster) {
	unknown := sets.New[string]()
	var unplaced []*federate.Resource
	for _, resource := range resources {
		unknown.Insert(resource.ClusterNames()...)
		if !slices.ContainsFunc(fleet, func(cluster federate.Cluster) bool { return resource.Target(cluster).Decision != federate.Remove }) {
			unplaced = append(unplaced, resource)
		}
	}
	for _, cluster := range fleet {
		unknown.Delete(cluster.Name)
	}
	for _, name := range sets.List(unknown) {
		output.Warningf(w, "the input names the cluster %q, which the config file does not have", name)
	}
	if len(unplaced) > 0 {
		output.Warningf(w, "objects that are placed in no cluster, and so are removed from all: %d, such as %s; in %s, %s",
			len(unplaced), unplaced[0].Ref(), fleet[0].Name, unplaced[0].WhyDeselected(fleet[0]))
	}
}

// warnIfNoRecords is for a command that knows a set only by the hub's records and its labels.
func (o *operation) warnIfNoRecords() {
	if o.records == nil || len(o.resources) > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(o.cmd.Context(), o.flags.requestTimeout)
	defer cancel()
	// The command itself has reported any failure.
	records, err := o.records.List(ctx, version.ListOptions{Owner: string(o.flags.owner), Set: string(o.flags.set)})
	if err == nil && len(records) == 0 {
		output.Warningf(o.cmd.ErrOrStderr(), "the hub has no record of set %q: if it has copies, check --hub-namespace, or leave --hub out", o.flags.set)
	}
}
