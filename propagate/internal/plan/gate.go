package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// blockKind is what keeps a change or a removal from going ahead.
type blockKind uint8

const (
	unblocked blockKind = iota
	byContainer
	byRollout
	// byRolloutUnlessExempt is a change that may pass, if it only takes over from a member that has failed.
	byRolloutUnlessExempt
	byPrerequisite
	// byNeighbour is an object of another bundle, for a placement or a removal.
	byNeighbour

	byHold
	byRollback
	byReplacement
	byReplicas
	byWorkload
	byEarlierCopy
	byPruning
)

// block is a task's gate, as it stands now. It mostly has no words, since it is asked for often.
type block struct {
	kind blockKind
	// on is the task that it waits for, if it is one. For a prerequisite that has no task, there is only object.
	on     *task
	object *object
	// why is for byNeighbour, and in is the bundle that has the task.
	why string
	in  *resident
}

const whyNotPlaced = "is not placed in this cluster; place it here, or take it out of the annotation by an override"

// blockOf returns what a task waits for.
func (p *Planner) blockOf(t *task, now time.Time) block {
	if t.purpose == toPlace {
		return p.blockOfPlacement(t, now)
	}
	own := p.ownBlockOfRemoval(t)
	if t.participant == nil || p.mayChange(t.participant) {
		return own
	}
	// A removal asks for its turn only once nothing else keeps it.
	isWaveShut := t.participant.wave.index > t.rollout.open
	comesAfterRollout := own.kind == byEarlierCopy || own.kind == byPruning
	waitsForWaveFirst := comesAfterRollout && isWaveShut
	if own.kind == unblocked || waitsForWaveFirst {
		return block{kind: byRollout}
	}
	return own
}

func (p *Planner) blockOfPlacement(t *task, now time.Time) block {
	for _, o := range t.containers {
		if container := t.cluster.task(o); container != nil && container.purpose == toPlace && container.phase == gated {
			return block{kind: byContainer, object: o}
		}
	}
	prerequisite := p.blockByPrerequisite(t, now)
	switch {
	case t.participant == nil || p.mayChange(t.participant):
		return prerequisite
	case prerequisite.kind == unblocked && p.exemptionOf(t) != nil:
		return block{kind: byRolloutUnlessExempt}
	}
	return block{kind: byRollout}
}

func (p *Planner) blockByPrerequisite(t *task, now time.Time) block {
	var inDoubt block
	for _, ref := range t.cluster.order.After[t.Ref] {
		o := p.object(ref)
		needed := t.cluster.task(o)
		if needed == nil || needed.purpose != toPlace {
			return block{kind: byPrerequisite, object: o}
		}
		if _, why := p.shows(needed); why != "" {
			return block{kind: byPrerequisite, on: needed, object: o}
		}
		if needed.isInDoubt() || p.isOld(needed, now) {
			inDoubt = block{kind: byPrerequisite, on: needed, object: o}
		}
	}
	if inDoubt.kind != unblocked {
		return inDoubt
	}
	return p.blockByNeighbours(t)
}

// isOld reports whether a task's evidence is too old to rely on.
func (p *Planner) isOld(t *task, now time.Time) bool {
	return !p.opts.Watched && p.opts.Wait > 0 && t.phase == settled && now.Sub(t.evidence.seenAt) > freshFor
}

// ownBlockOfRemoval returns what a removal waits for, beside its rollout's permission.
func (p *Planner) ownBlockOfRemoval(t *task) block {
	isExcused := p.opts.AssumesConfirmation && t.hold.needsClearing()
	if t.hold != notHeld && !isExcused {
		return block{kind: byHold}
	}
	if p.willRollBack {
		return block{kind: byRollback}
	}
	if unready := p.unreadyReplacement(t); unready != nil {
		return block{kind: byReplacement, on: unready}
	}
	if t.split != nil && p.keepOf(t) > 0 {
		return block{kind: byReplicas}
	}
	if workload := p.lingeringWorkload(t); workload != nil {
		return block{kind: byWorkload, on: workload}
	}
	if b := p.blockByCompanions(t); b.kind != unblocked {
		return b
	}
	if earlier := t.earlierCopy(); earlier != nil {
		return block{kind: byEarlierCopy, on: earlier}
	}
	if cause := t.cluster.pruning.causeFor(t); cause != nil {
		return block{kind: byPruning, on: cause}
	}
	return block{}
}

// waitOf puts a task's block into words.
func (p *Planner) waitOf(t *task, b block, now time.Time) decide.Wait {
	switch b.kind {
	case byContainer:
		return decide.Wait{Reason: outcome.WaveWaiting, Message: decide.WaitsForContainer(b.object.Ref)}
	case byRollout, byRolloutUnlessExempt:
		return decide.Wait{Reason: outcome.WaveWaiting, Message: p.whyNoChange(t.participant)}
	case byPrerequisite:
		why := whyNotPlaced
		if b.on != nil {
			why = p.whyUnready(b.on)
		}
		return decide.WaitForPrerequisite(t.Input, b.object.Input, why)
	case byNeighbour:
		if t.isRemoval() {
			return decide.Wait{Reason: outcome.RemovalWaiting, Message: b.why}
		}
		return decide.Wait{Reason: outcome.DependencyWaiting, Message: b.why}
	case byHold:
		return p.waitOfHold(t)
	case byRollback:
		return decide.Wait{Reason: outcome.RemovalWaiting, Message: "it stays, since the rollout has failed"}
	case byReplacement:
		message := fmt.Sprintf("it stays until the picked clusters are healthy, and %s in %s %s", b.on.Ref, b.on.cluster.Name, p.whyUnready(b.on))
		return decide.Wait{Reason: outcome.RemovalWaiting, Message: message}
	case byReplicas:
		return decide.Wait{Reason: outcome.RemovalWaiting, Message: "it stays " + p.whyKept(t)}
	case byWorkload:
		return decide.Wait{Reason: outcome.RemovalWaiting, Message: fmt.Sprintf("it stays until %s has left this cluster", b.on.Ref)}
	case byEarlierCopy:
		where := fmt.Sprintf("%s in %s %s", t.Ref, b.on.cluster.Name, decide.WhyNotGone(b.on.result))
		return decide.Wait{Reason: outcome.WaveWaiting, Message: waitsForWave(t.rollout.Waves.Of(b.on.cluster.Cluster), where)}
	case byPruning:
		return p.waitOfPruning(t, b.on, now)
	}
	return decide.Wait{}
}

func (p *Planner) whyUnready(t *task) string {
	_, why := p.shows(t)
	return cmp.Or(why, "has to be looked at again")
}

// askForCause has the evidence renewed that is all that a gated task waits for.
func (p *Planner) askForCause(t *task, b block, now time.Time) {
	switch b.kind {
	case byPrerequisite:
		if b.on == nil || b.on.evidence.why != "" {
			return
		}
		for _, ref := range t.cluster.order.After[t.Ref] {
			if needed := t.cluster.task(p.object(ref)); needed.need == doubted || p.isOld(needed, now) {
				needed.need = due
			}
		}
	case byNeighbour:
		p.awaitNeighbour(t, b)
	case byReplacement:
		p.ask(t.group.placed)
	case byReplicas:
		p.ask(t.split.placed)
	case byEarlierCopy:
		p.ask(t.earlierCopies())
	case byRolloutUnlessExempt:
		p.askGate(t.participant, now)
	case byRollout:
		p.askGate(t.participant, now)
		// A removal asks for its wave only once the earlier copies have gone.
		if t.isRemoval() && p.ownBlockOfRemoval(t).kind == byEarlierCopy {
			p.ask(t.earlierCopies())
		}
	}
}
