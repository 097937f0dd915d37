package plan

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// hold is why a removal waits, whatever the clusters show.
type hold uint8

const (
	notHeld hold = iota
	// These wait for the budget, or for a confirmation.
	beingCounted
	pastLimit
	neverPlaced
	placedNowhere
	// These look like slips.
	slipOfPlacement
	slipOfLabel
	slipOfNamespace
	slipAfterFailure
	// These go to another bundle, which has yet to save that or to write the copy.
	awaitingSuccessor
	handedOver
)

// needsClearing reports whether the budget or a confirmation ends the hold.
func (h hold) needsClearing() bool { return h >= beingCounted && h <= placedNowhere }

// isUnconfirmed reports whether only a confirmation ends the hold.
func (h hold) isUnconfirmed() bool { return h.needsClearing() && h != beingCounted }

func (h hold) isHandover() bool { return h == awaitingSuccessor || h == handedOver }

// goalSetter works out what a layout asks of each copy.
type goalSetter struct {
	*Planner
	Situation Situation
	// search is nil unless the clusters are searched.
	search *object
	// scratch is reused for each cluster.
	scratch []objectGoal
}

type objectGoal struct {
	*object
	goal
}

// newCluster returns nil for a member that has no task, and cannot get one.
func (g *goalSetter) newCluster(m federate.Cluster, isPassive bool) *cluster {
	g.scratch = g.scratch[:0]
	if g.search != nil && !isPassive {
		g.scratch = append(g.scratch, objectGoal{g.search, goal{purpose: toSearch, target: g.search.share(federate.Target{})}})
	}
	for _, o := range g.objects {
		if isPassive && o.rollout == nil && !o.mayMove() {
			continue
		}
		wanted, hasTask := g.goalOf(o, m)
		if isPassive && wanted.purpose == toRemove {
			continue
		}
		if hasTask {
			g.scratch = append(g.scratch, objectGoal{o, wanted})
		}
	}
	if len(g.scratch) == 0 && !isPassive {
		return nil
	}

	c := &cluster{Cluster: m, isPassive: isPassive, tasks: make([]*task, len(g.scratch))}
	tasks := make([]task, len(g.scratch))
	for i, wanted := range g.scratch {
		t := &tasks[i]
		t.object = wanted.object
		t.goal = wanted.goal
		t.cluster = c
		c.tasks[i] = t
	}
	return c
}

func (g *goalSetter) goalOf(o *object, m federate.Cluster) (_ goal, hasTask bool) {
	var target federate.Target
	if o.Input != nil {
		target = o.Input.Target(m)
	}
	target.Suspended = target.Suspended || g.Revision.isSuspendedSince(o.Ref, m)
	isDeleting := g.Revision.Policy.Deleting
	if o.Input == nil || isDeleting {
		target.Decision = federate.Remove
	}
	phase := g.State.Objects[o.Ref].Phases[m.Name]
	wanted := goal{target: o.share(target), isListed: phase != 0}
	switch {
	case target.Decision == federate.Place:
		wanted.purpose = toPlace
		wanted.isOutside = !wanted.isListed && g.Situation.Facts.IsOutside(state.Copy{Ref: o.Ref, Cluster: m.Name})
		return wanted, true
	case target.Decision != federate.Remove:
		wanted.purpose = toLeaveAlone
		return wanted, true
	}

	wanted.purpose = toRemove
	switch {
	case !g.opts.TrustsState:
		wanted.hold = g.slipOf(o, m)
		return wanted, true
	case o.successor != "":
		wanted.hold = awaitingSuccessor
		if g.Situation.Successors[o.Ref].HasTaken {
			wanted.hold = handedOver
		}
		return wanted, wanted.isListed
	case isDeleting:
		return wanted, wanted.isListed || g.mayHaveRejoined(o, m.Name)
	case !wanted.isListed:
		wanted.purpose = toInspect
		wanted.hold = neverPlaced
		return wanted, o.Input != nil && g.Situation.Shows(m.Name, o.Address)
	}
	wanted.hold = g.holdOf(o, phase)
	return wanted, true
}

// holdOf says what a listed copy's removal waits for.
func (g *goalSetter) holdOf(o *object, phase state.Phase) hold {
	switch {
	case phase == state.Leaving:
		return notHeld
	case phase == state.Found:
		return neverPlaced
	case o.whyUnplaced != "":
		return placedNowhere
	case phase == state.Held:
		return pastLimit
	}
	return beingCounted
}

// slipOf holds a deselection that looks like a slip.
func (p *Planner) slipOf(o *object, m federate.Cluster) hold {
	policy := p.Revision.Policy
	switch {
	case policy.Deleting, policy.RollingBack && o.Input == nil:
		return notHeld
	case o.Input == nil:
		twin := o.Ref
		twin.Namespace = metav1.NamespaceDefault
		if policy.HoldsSlips && p.Revision.IndexOf(twin) >= 0 {
			return slipOfNamespace
		}
	case policy.WaitForLabel(o.Input, m).Reason != "" && !p.Revision.undoes(o.Ref, m):
		return slipOfLabel
	case o.whyUnplaced != "":
		return slipOfPlacement
	}
	return notHeld
}

// mayHaveRejoined reports whether a deletion looks for a copy in a ready member. A state from an
// earlier release has no identities, so a cluster that has left may be this one under its old name.
func (g *goalSetter) mayHaveRejoined(o *object, cluster string) bool {
	if !g.Situation.Facts.Ready.Has(cluster) {
		return false
	}
	for name := range g.State.Objects[o.Ref].Phases {
		if g.State.IDs[name] == "" && !isAmong(g.Situation.Members, name) {
			return true
		}
	}
	return false
}

// waitOfHold says, for people, why a task is held.
func (p *Planner) waitOfHold(t *task) decide.Wait {
	policy := p.Revision.Policy
	switch t.hold {
	case beingCounted:
		return decide.Wait{Reason: outcome.RemovalWaiting, Message: "nobody asked for its removal, so that is being counted against the limit"}
	case pastLimit:
		return policy.WaitForConfirmation("too many copies would be removed that nobody asked to remove")
	case neverPlaced:
		return policy.WaitForConfirmation("it was never placed here, so this may be another member under a second name")
	case placedNowhere:
		return policy.WaitForConfirmation(t.whyUnplaced + ", and only an empty list of clusters removes every copy unconfirmed")
	case slipOfPlacement:
		return policy.WaitForUnplaced(t.whyUnplaced)
	case slipOfLabel:
		return policy.WaitForLabel(t.Input, t.cluster.Cluster)
	case slipOfNamespace:
		return policy.WaitForNamespace()
	case slipAfterFailure:
		return policy.WaitForFailure()
	case awaitingSuccessor, handedOver:
		return decide.Wait{Reason: outcome.RemovalWaiting, Message: fmt.Sprintf("it stays until bundle %q has taken it over", t.successor)}
	}
	return decide.Wait{}
}
