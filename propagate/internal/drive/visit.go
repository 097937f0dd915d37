package drive

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/step"
)

// visit is the call's work in one cluster.
type visit struct {
	Cluster
	call      *Call
	runner    *step.Runner
	firstSlot int

	placements [kinds.Stages][]*job
	removals   []*job
	// removalWave is when the removals run: all together, to be counted together.
	removalWave int
	// staying are the objects that this call does not take out of the cluster.
	staying []*job
	// waiting says why, if an object here waits for an earlier wave.
	waiting atomic.Pointer[string]

	arrivals arrivals
}

// job is one object in one cluster.
type job struct {
	*item
	slot           int
	wave           int
	variant        string
	retainReplicas bool
	noSpec         bool
	suspended      bool
	cause          decide.Cause
}

func (c *Call) newVisit(cluster Cluster, firstSlot int) *visit {
	runner := &step.Runner{Client: cluster.Client, Cache: cluster.Cache, Policy: c.Policy, Recreate: c.Recreate, Deletion: c.Deletion}
	if c.ListReads && cluster.Cache == nil {
		selector := labels.Set{marker.Owner: c.Policy.Owner}
		if c.Policy.KubeFed {
			selector = labels.Set{marker.KubeFed: "true"}
		}
		listings := member.NewListings(cluster.Client, selector.String())
		for _, it := range c.items {
			listings.Expect(it.Address)
		}
		runner.Cache = listings
	}
	return &visit{Cluster: cluster, call: c, runner: runner, firstSlot: firstSlot}
}

// run goes through the waves. Each waits only for the clusters that gate it.
func (v *visit) run(ctx context.Context, gatekeepers []sync.WaitGroup) {
	v.sortJobs()
	for wave := range gatekeepers {
		v.runWave(ctx, wave)
		if v.gatesWave(wave) {
			gatekeepers[wave].Done()
		}
		gatekeepers[wave].Wait()
	}
}

func (v *visit) gatesWave(wave int) bool {
	return slices.ContainsFunc(v.call.rollouts, func(r *rollout) bool { return r.gates(wave) && r.waveOf(v.Cluster) == wave })
}

func (v *visit) runWave(ctx context.Context, wave int) {
	if !v.Visit {
		v.inspect(ctx, wave)
		return
	}
	watched := v.placeAll(ctx, wave)
	if wave == v.removalWave {
		v.removeAll(ctx)
	}
	v.awaitHealth(ctx, watched)
}

// sortJobs asks each resource what it wants here, and settles what needs no request.
func (v *visit) sortJobs() {
	if v.call.Prune {
		v.removalWave = v.call.rollout.waveOf(v.Cluster)
	}
	jobs := make([]job, len(v.call.items))
	for i, it := range v.call.items {
		target := it.resource.Target(v.Cluster.Cluster)
		j := &jobs[i]
		*j = job{
			item: it, slot: v.firstSlot + i, wave: it.rollout.waveOf(v.Cluster),
			variant: target.Variant, retainReplicas: target.RetainReplicas, noSpec: target.NoSpec, suspended: target.Suspended,
		}
		if v.call.Deleting {
			target.Decision, j.cause = federate.Remove, decide.Deletion
		}
		if v.call.Prune || target.Decision == federate.Remove {
			v.removalWave = max(v.removalWave, j.wave)
		}
		switch target.Decision {
		case federate.Remove:
			v.removals = append(v.removals, j)
			continue
		case federate.Place:
			v.placements[it.stage] = append(v.placements[it.stage], j)
		default:
			if v.Visit {
				v.report(j, outcome.Skip(outcome.Held, target.Why))
			}
		}
		if v.call.Policy.DeleteContainers {
			v.staying = append(v.staying, j)
		}
	}
}

func (v *visit) subject(j *job) step.Subject {
	entry, recorded := j.account.record.Clusters[v.Name]
	return step.Subject{Address: j.Address, Entry: entry, Recorded: recorded}
}

// report hands on a job's final outcome.
func (v *visit) report(j *job, result outcome.Outcome) {
	j.account.book(v.Name, result)
	v.call.Report(j.slot, v.Name, j.Ref, result)
}
