package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Known is what a driver that keeps running knows before a batch for one cluster.
// With it, the batch lists nothing to prune, and makes no request to other clusters.
// Its resources have their picks made and their replicas divided.
type Known struct {
	// Only has the resources to work on. The others still count for the gates.
	Only sets.Set[federate.Ref]
	// Removals has the copies that are to go. Those that are not among the
	// batch's resources are pruned.
	Removals map[federate.Ref]KnownRemoval
	// Resting has the copies that are not to be repaired yet.
	Resting sets.Set[federate.Ref]
	// Failed has the resources outside Only whose latest writes have failed.
	Failed sets.Set[federate.Ref]
	// BeforeWrite, if not nil, can refuse to have a copy created or updated.
	BeforeWrite func(ctx context.Context, ref federate.Ref, isRepair bool) error
	// StandIns may be created whatever their rollouts say. So may the copies in
	// OwnShares be scaled up, if they already have that many replicas.
	StandIns  sets.Set[federate.Ref]
	OwnShares map[federate.Ref]int32
	Others    Others
	// Surroundings may hold what an earlier batch has read.
	Surroundings *Lookups
}

// KnownRemoval is a copy that is to go.
type KnownRemoval struct {
	Resource schema.GroupVersionResource
	// Listed is set if the driver's state says that the copy may be there.
	Listed bool
	// Wait is why it may not go yet.
	Wait decide.Wait
}

// Others says what the driver has last seen, beyond the tasks of this batch. An empty answer
// lets a change go on. A rollout is named by its Object.
type Others interface {
	// WhyWait says why a rollout may not change a cluster. Otherwise it gives the cluster its turn.
	WhyWait(rollout federate.Ref, cluster string) string
	// WhyBlocks says why a placed copy is not known to be current and healthy.
	WhyBlocks(cluster string, ref federate.Ref) string
	// WhyNotGone says why a rollout has to wait for a copy that is to go.
	WhyNotGone(rollout federate.Ref, cluster string, ref federate.Ref) string
}

func (k *Known) includes(ref federate.Ref) bool { return k == nil || k.Only.Has(ref) }

func (k *Known) removal(ref federate.Ref) KnownRemoval {
	if k == nil {
		return KnownRemoval{}
	}
	return k.Removals[ref]
}

// refusal returns why the driver does not want a change made, or nil.
func (k *Known) refusal(ctx context.Context, c *change) *outcome.Fault {
	if k == nil || k.BeforeWrite == nil || c.mode != Write {
		return nil
	}
	if err := k.BeforeWrite(ctx, c.Ref, c.decision.Repair); err != nil {
		return &outcome.Fault{Reason: outcome.RequestFailed, Err: err}
	}
	return nil
}

// addKnownLeftovers has the records read of the copies that the driver wants pruned.
func (b *Batch) addKnownLeftovers() {
	if b.opts.Known == nil {
		return
	}
	for ref := range b.opts.Known.Removals {
		if b.byRef[ref] == nil {
			b.records.Add(ref, nil)
		}
	}
}

func (p *pass) knownLeftovers() []*task {
	var tasks []*task
	for ref, removal := range p.opts.Known.Removals {
		if p.byRef[ref] == nil {
			tasks = append(tasks, p.leftoverTask(member.Address{Ref: ref, Resource: removal.Resource}, p.records.Leftover(ref)))
		}
	}
	return tasks
}

// restingOutcome reports whether a copy has drifted, and its repair has to wait.
func (p *pass) restingOutcome(ctx context.Context, t *task) (_ outcome.Outcome, waits bool) {
	if p.opts.Known == nil || !p.opts.Known.Resting.Has(t.Ref) {
		return outcome.Outcome{}, false
	}
	planned := p.inspect(ctx, t)
	result := outcome.Skip(outcome.Suspended, "something keeps changing it, so its next repair waits; look at its managed fields")
	result.Object = planned.Before
	return result, planned.Writes()
}
