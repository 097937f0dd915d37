package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/propagate/internal/decide"
)

// This file has fedsync.io/after reach across bundles.

// resolve finds the object that a name in an annotation means.
func (n *Neighbourhood) resolve(name, from federate.Ref) (federate.Ref, error) {
	var among []federate.Ref
	for _, at := range addressesOf(name, from) {
		for _, r := range n.owners[at] {
			for _, resource := range r.resources() {
				if ref := resource.Ref(); addressOf(ref) == at && !slices.Contains(among, ref) {
					among = append(among, ref)
				}
			}
		}
	}
	return decide.Resolve(name, from, among)
}

func (p *Planner) blockByOutsideName(t *task, name federate.Ref) block {
	ref, err := p.home.resolve(name, t.Ref)
	switch {
	case errors.Is(err, decide.ErrUnknownName):
		return blockFor("waits for %s, which no bundle has%s", name, decide.Suggest(name, p.Revision.refs()))
	case err != nil:
		return blockFor("annotation %s: %v", policy.After, err)
	case p.limits.HoldsFollowers:
		return blockFor("waits a moment, in case %s changes too", ref)
	}
	owner := p.home.ownerOf(ref)
	if why := owner.whyUnplanned(); why != "" {
		return blockFor("waits for %s, which %s", ref, why)
	}
	needed := owner.planner.task(t.cluster.Name, ref)
	if needed == nil || needed.purpose != toPlace {
		return blockFor("waits for %s, which %s", ref, whyNotPlaced)
	}
	return owner.blockBy(needed, "waits for %[1]s, which %[3]s")
}

// isAwaitedByNeighbours leaves configuration out, which most workloads follow and none waits for.
func (p *Planner) isAwaitedByNeighbours(t *task) bool {
	return !kinds.IsConfiguration(t.GroupKind()) && p.isFollowed(t)
}

// CycleOf describes a cycle of fedsync.io/after that leads through a bundle and others. It is empty if there is none.
func (n *Neighbourhood) CycleOf(key string) string {
	r := n.residents[key]
	if r == nil || r.revision == nil || len(r.revision.Order.Outside) == 0 {
		return ""
	}
	for _, first := range slices.SortedFunc(maps.Keys(r.revision.Order.Outside), compareRefs) {
		if path := n.pathTo(first, first, sets.New[federate.Ref]()); path != nil {
			return fmt.Sprintf("annotation %s makes a cycle: %s after %s", policy.After, first, strings.Join(path, " after "))
		}
	}
	return ""
}

// pathTo returns the prerequisites by which one object comes after another, or nil.
func (n *Neighbourhood) pathTo(goal, from federate.Ref, visited sets.Set[federate.Ref]) []string {
	owner := n.ownerOf(from)
	if owner == nil || visited.Has(from) {
		return nil
	}
	visited.Insert(from)
	order := owner.revision.Order
	prerequisites := slices.Clone(order.After[from])
	for _, name := range order.Outside[from] {
		if ref, err := n.resolve(name, from); err == nil {
			prerequisites = append(prerequisites, ref)
		}
	}
	for _, ref := range prerequisites {
		if ref == goal {
			return []string{ref.String()}
		}
		if rest := n.pathTo(goal, ref, visited); rest != nil {
			return append([]string{ref.String()}, rest...)
		}
	}
	return nil
}

// FollowsNeighbours reports whether any object comes after one of another bundle.
func (p *Planner) FollowsNeighbours() bool {
	return slices.ContainsFunc(p.clusters, func(c *cluster) bool { return len(c.order.Outside) > 0 })
}
