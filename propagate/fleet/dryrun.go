package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/records"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// PlannedChange is what a bundle would do to one object in one member.
type PlannedChange struct {
	// Fields may be added, so this forbids == and literals without field names.
	_ [0]func()

	propagate.Result
	// NeedsConfirmation is set for a removal that would wait for [Fleet.ConfirmRemovals].
	NeedsConfirmation bool
}

// Plan says where putting some bundles would end, as Dispatcher.Plan does with DryRun. It
// puts nothing, saves nothing and writes nothing. Removals are counted among these bundles
// alone. Those that are Deleting, or have an Err, are left out. No failover is planned.
//
// It waits for Start and SetMembers, for each member's first probe, and for the dry runs.
// A failure of one object is in its PlannedChange, not in the error.
func (f *Fleet) Plan(ctx context.Context, bundles []Bundle) ([]PlannedChange, error) {
	members, err := f.awaitProbedMembers(ctx)
	if err != nil {
		return nil, err
	}
	previews, err := f.layOutPreviews(bundles, members)
	if err != nil {
		return nil, err
	}
	// A bundle's objects may need another's Namespace or CRD, so those go first.
	byStage := make([][]*preview, kinds.Stages)
	for _, p := range previews {
		byStage[p.firstStage()] = append(byStage[p.firstStage()], p)
	}
	for _, stage := range byStage {
		parallel.Each(f.base.Concurrency, stage, func(p *preview) { f.runPreview(ctx, p, members) })
	}

	needsConfirmation := f.judgePreviews(previews)
	var changes []PlannedChange
	for _, p := range previews {
		changes = append(changes, p.changes(needsConfirmation)...)
	}
	return changes, nil
}

// preview is the dry run of one bundle. That bundle is not the Fleet's own.
type preview struct {
	*bundle
	planner *plan.Planner
	// successors have the objects that move to another of the bundles, whose plan has them.
	successors map[federate.Ref]plan.Successor
	results    []work.Result
}

// previewed is the members as a dry run sees them.
type previewed struct {
	*view
	*snapshot
	outages map[string]error
	// members make the requests, and changes has what the bundles so far would write.
	members map[string]*member.Member
	changes map[string]*engine.Changes
}

// awaitProbedMembers returns the members once none is Probing.
func (f *Fleet) awaitProbedMembers(ctx context.Context) (*previewed, error) {
	p := &previewed{outages: map[string]error{}, members: map[string]*member.Member{}, changes: map[string]*engine.Changes{}}
	err := wait.PollUntilContextCancel(ctx, firstRetry, true, func(context.Context) (bool, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, c := range f.clusters {
			if c.probed == MemberProbing && !c.isAway() {
				return false, nil
			}
		}
		if f.view == nil {
			return false, nil
		}
		p.view = f.view
		p.snapshot = f.snapshotLocked()
		for name, c := range f.clusters {
			p.outages[name] = c.outage()
			p.members[name] = &member.Member{Dynamic: c.Client, Namespaces: c.Namespaces, Secrets: &c.secrets, Slots: []chan struct{}{make(chan struct{}, f.base.Concurrency)}}
			p.changes[name] = &engine.Changes{}
		}
		return true, nil
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for the members: %w", err)
	}
	return p, nil
}

func (f *Fleet) layOutPreviews(bundles []Bundle, members *previewed) (previews []*preview, _ error) {
	among := claims{}
	neighbours := map[string]*plan.Neighbourhood{}
	for _, put := range bundles {
		if put.Deleting || put.Err != nil {
			continue
		}
		in, invalid := f.newInput(put)
		loaded, garbled := state.Decode(put.State)
		if err := errors.Join(garbled, invalid); err != nil {
			return nil, fmt.Errorf("bundle %q: %w", put.Key, err)
		}
		b := &bundle{key: put.Key, set: f.setOf(put.Key), input: in, store: store{state: f.bind(loaded, in.Resources), isLoaded: true}}
		among.set(b, b.toClaim())
		neighbours[in.Impersonate] = cmp.Or(neighbours[in.Impersonate], plan.NewNeighbourhood())
		neighbours[in.Impersonate].Offer(b.key, in.revision, in.putAt)
		neighbours[in.Impersonate].Hold(b.key, b.state.Holdings(in.Resources))
		previews = append(previews, &preview{bundle: b})
	}

	for _, p := range previews {
		s := plan.Situation{
			Revision: p.input.revision, Members: members.clusters, Scope: members.clusters, State: p.state,
			Facts:    state.Facts{IDs: members.ids, Ready: members.ready, Namespaces: members.namespaces, Previous: f.previousOf(p.key)},
			Failover: state.Failover{Down: members.down, Holdings: neighbours[p.input.Impersonate].HoldingsOf(p.key)},
			// No cache may have seen these kinds, so every member is asked.
			Shows: func(string, member.Address) bool { return true },
		}
		s.Predecessors, s.Successors = among.handoversOf(p.bundle)
		for ref, successor := range s.Successors {
			successor.HasTaken = true
			s.Successors[ref] = successor
		}
		p.successors = s.Successors
		var err error
		p.planner, err = plan.New(s, plan.Options{TrustsState: true, ShowsEnd: true, AssumesConfirmation: true, KeepsObjects: true})
		if err != nil {
			return nil, fmt.Errorf("bundle %q: %w", p.key, err)
		}
	}
	for _, p := range previews {
		p.state = p.planner.State
	}
	return previews, nil
}

// previousOf gives the resources that a bundle of the Fleet's is running, or is nil.
func (f *Fleet) previousOf(key string) func(federate.Ref) *federate.Resource {
	f.mu.Lock()
	defer f.mu.Unlock()
	if b := f.bundles[key]; b != nil && b.layout != nil {
		return b.layout.Revision.Resource
	}
	return nil
}

func (p *preview) firstStage() kinds.Stage {
	first := kinds.Stages - 1
	for _, resource := range p.input.Resources {
		first = min(first, kinds.StageOf(resource.Ref().GroupKind()))
	}
	return first
}

func (f *Fleet) runPreview(ctx context.Context, p *preview, members *previewed) {
	opts := f.base
	opts.Policy = p.input.revision.Policy
	opts.Mode = engine.DryRun
	var kept *records.Records
	if tracker := f.opts.Dispatch.Tracker; tracker != nil {
		kept = records.New(tracker, opts.Policy, opts.Concurrency, opts.RequestTimeout)
		for _, ref := range p.claimed {
			kept.Add(ref, nil)
		}
		kept.Load(ctx, false)
		defer kept.Wait()
	}

	now := time.Now()
	p.planner.Start(nil, nil, now)
	for _, name := range p.planner.Clusters() {
		p.planner.SetOutage(name, members.outages[name], now)
	}
	driver := call.Driver{Planner: p.planner, OnResult: func(result work.Result) { p.results = append(p.results, result) }}
	driver.Visit = func(name string) *engine.Visit {
		visit := &engine.Visit{Member: members.members[name], Options: &opts, Changes: members.changes[name]}
		visit.Ledger = &stateLedger{fleet: f, bundle: p.bundle, cluster: name}
		if kept != nil {
			visit.Ledger = records.Ledger{Records: kept, Cluster: name}
		}
		return visit
	}
	driver.Run(ctx)
}

// judgePreviews returns the removals that the budget would not clear.
func (f *Fleet) judgePreviews(previews []*preview) sets.Set[state.Copy] {
	var uncleared []state.Removal
	var clearances []state.Clearance
	for _, p := range previews {
		uncleared = append(uncleared, p.planner.Uncleared...)
		clearances = append(clearances, p.state.Clearances...)
	}
	held := sets.New[state.Copy]()
	for i, verdict := range f.budget.Judge(uncleared, f.budget.Spent(clearances, time.Now())) {
		if verdict != state.Leaving {
			held.Insert(uncleared[i].Copy)
		}
	}
	return held
}

// changes returns the results by cluster, and then in the order of the input. After those come the pruned copies.
func (p *preview) changes(held sets.Set[state.Copy]) (changes []PlannedChange) {
	slices.SortFunc(p.results, func(a, b work.Result) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(uint(a.Index), uint(b.Index)), cmp.Compare(a.Ref.String(), b.Ref.String()))
	})
	// Pruning waits for a deselected copy that is held.
	holdsPruning := sets.New[string]()
	for _, result := range p.results {
		isPruned := result.Index < 0
		_, moves := p.successors[result.Ref]
		if moves || result.IsUnasked() {
			continue
		}
		change := PlannedChange{Result: withDiff(publicResult(result.Cluster, result.Ref, result.Outcome, true), result.Before)}
		if result.Action == outcome.Deleted || result.Action == outcome.Released {
			at := state.Copy{Ref: result.Ref, Cluster: result.Cluster}
			waitsForHeld := isPruned && holdsPruning.Has(at.Cluster)
			change.NeedsConfirmation = held.Has(at) || p.planner.IsUnlisted(at) || waitsForHeld
		}
		if change.NeedsConfirmation && !isPruned {
			holdsPruning.Insert(result.Cluster)
		}
		changes = append(changes, change)
	}
	return changes
}

// withDiff completes a planned change. Only its content shows that a dry run would change nothing.
func withDiff(result propagate.Result, before *unstructured.Unstructured) propagate.Result {
	if result.Action == propagate.Unchanged || result.Action == propagate.Skipped || result.Action == propagate.Failed {
		return result
	}
	diff := propagate.Diff(before, result.Object)
	if len(diff.Changes) == 0 {
		result.Action = propagate.Unchanged
	} else {
		result.Diff = &diff
	}
	return result
}
