package drive

import (
	"cmp"
	"context"
	"slices"
	"sync"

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

	arrivals arrivals
	lookups  lookups
	// pendingRemovals is asked by the clusters of later waves.
	pendingRemovals member.Memo[federate.Ref, bool]

	mu sync.Mutex
	// pruningWait says why the input is not in place here.
	pruningWait decide.Wait
	// leftAlone names an object of the input that is held or ignored here.
	leftAlone string
	// containerReasons has the reason with which each Namespace and CRD was placed.
	containerReasons map[*item]string
	removed          map[federate.Ref]bool
}

// job is one object in one cluster.
type job struct {
	*item
	// Address is the item's, at the API version that this cluster gets.
	member.Address
	slot int
	// wave is the cluster's, in the object's rollout. turn is the wave during
	// which the job runs, which is later if it waits for its container.
	wave, turn     int
	variant        string
	retainReplicas bool
	noSpec         bool
	suspended      bool
	cause          decide.Cause
}

func (c *Call) newVisit(cluster Cluster, firstSlot int) *visit {
	v := &visit{Cluster: cluster, call: c, firstSlot: firstSlot, containerReasons: map[*item]string{}, removed: map[federate.Ref]bool{}}
	v.runner = &step.Runner{Client: cluster.Client, Cache: cluster.Cache, Policy: c.Policy, Journal: v, Recreate: c.Recreate, Deletion: c.Deletion}
	if c.ListReads && cluster.Cache == nil {
		selector := labels.Set{marker.Owner: c.Policy.Owner}
		if c.Policy.KubeFed {
			selector = labels.Set{marker.KubeFed: "true"}
		}
		listings := member.NewListings(cluster.Client, selector.String())
		for _, it := range c.items {
			listings.Expect(it.Address)
		}
		v.runner.Cache = listings
	}
	return v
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
	watched := v.placeAll(ctx, wave)
	// Pruning needs to know that the input is healthy. Without that need,
	// removing first may free what the new copies are waiting for.
	if v.call.Prune && !v.call.Policy.PruneDespiteFailures {
		v.awaitHealth(ctx, watched)
		watched = nil
	}
	if wave == v.removalWave {
		v.removeAll(ctx)
	}
	v.awaitHealth(ctx, watched)
}

func (v *visit) newJob(it *item, slot int) (job, federate.Target) {
	target := it.resource.Target(v.Cluster.Cluster)
	j := job{
		item: it, Address: it.Address, slot: slot, wave: it.rollout.waveOf(v.Cluster),
		variant: target.Variant, retainReplicas: target.RetainReplicas, noSpec: target.NoSpec, suspended: target.Suspended,
	}
	j.turn, j.Resource.Version = j.wave, cmp.Or(target.Version, j.Resource.Version)
	for _, container := range it.containers {
		// A job that others wait for must report in its own wave.
		if v.call.inInput[container.Ref] == container && !it.rollout.gates(j.wave) {
			j.turn = max(j.turn, container.rollout.waveOf(v.Cluster))
		}
	}
	if v.call.Deleting {
		target.Decision, j.cause = federate.Remove, decide.Deletion
	}
	return j, target
}

// sortJobs asks each resource what it wants here, and settles what needs no request.
func (v *visit) sortJobs() {
	if v.call.Prune {
		v.removalWave = v.call.rollout.waveOf(v.Cluster)
	}
	jobs := make([]job, len(v.call.items))
	for i, it := range v.call.items {
		var target federate.Target
		jobs[i], target = v.newJob(it, v.firstSlot+i)
		j := &jobs[i]
		if v.call.Prune || target.Decision == federate.Remove {
			v.removalWave = max(v.removalWave, j.turn)
		}
		switch target.Decision {
		case federate.Remove:
			v.removals = append(v.removals, j)
			continue
		case federate.Place:
			v.placements[it.stage] = append(v.placements[it.stage], j)
		default:
			v.gateHeld(j)
			v.reportPlacement(j, outcome.Skip(outcome.Held, target.Why))
		}
		if v.call.Policy.DeleteContainers {
			v.staying = append(v.staying, j)
		}
	}
}

func (v *visit) subject(j *job) step.Subject {
	subject := step.Subject{Address: j.Address, History: j.account.history(v.Name), Awaited: v.call.Wait > 0 || j.rollout.precedes(j.wave)}
	if j.GroupKind() == kinds.Secret {
		subject.SecretUID = v.call.Secrets.get(v.Name, j.Ref)
	}
	return subject
}

// report hands on a job's final outcome.
func (v *visit) report(j *job, result outcome.Outcome) {
	j.account.book(v.Name, result)
	if j.GroupKind() == kinds.Secret && v.call.Mode == step.Write {
		v.call.Secrets.note(v.Name, j, result)
	}
	v.call.Report(j.slot, v.Name, j.Ref, result)
}

func (v *visit) reportPlacement(j *job, result outcome.Outcome) {
	v.holdPruning(j, result)
	v.report(j, result)
}

// holdPruning stops pruning here if an outcome shows that the input is not in place.
func (v *visit) holdPruning(j *job, result outcome.Outcome) {
	if !v.call.Prune {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.pruningWait = v.pruningWait.Or(v.call.Policy.PruningWaitsFor(j.Ref, result))
	if result.Reason == outcome.Held || result.Reason == outcome.Ignored {
		v.leftAlone = max(v.leftAlone, j.String())
	}
}

func (v *visit) notePlaced(j *job, result outcome.Outcome) {
	if j.stage == kinds.Containers {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.containerReasons[j.item] = result.Reason
	}
}

func (v *visit) placedAs(container *item) (reason string, placed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	reason, placed = v.containerReasons[container]
	return reason, placed
}

func (v *visit) noteRemoved(ref federate.Ref) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.removed[ref] = true
}

func (v *visit) hasRemoved(ref federate.Ref) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.removed[ref]
}
