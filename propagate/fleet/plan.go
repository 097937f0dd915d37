package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/holding"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// plan is one revision of a bundle against one view of the members. It is immutable.
type plan struct {
	input *input
	view  *member.Fleet
	// resources are bound to the schedules. They are nil if the bundle is left as it is.
	resources       []*federate.Resource
	schedules       holding.Schedules
	rollouts        []*rollout
	rolloutByObject map[federate.Ref]*rollout
	isRefused       bool
	warnings        []string
	// noPlacement is about a resource that has none, and so is never written.
	noPlacement error
}

// isLike reports whether two plans ask the same of every member.
func (p *plan) isLike(other *plan) bool {
	return p == other || p.input == other.input && p.view == other.view && p.isRefused == other.isRefused &&
		maps.EqualFunc(p.schedules, other.schedules, maps.Equal)
}

// draft is a plan in the making, with all that it is made from.
type draft struct {
	plan
	// departed has the objects that the state lists in a cluster that has left.
	departed sets.Set[federate.Ref]
	// whyUnplaced has the objects whose removals look like a slip.
	whyUnplaced map[federate.Ref]string
	state       holding.State
	facts       holding.Facts
	failover    holding.Failover
	soaked      map[string][]string
	sessions    map[string]*session
	request     int
}

func (f *Fleet) requestPlan(b *bundle) {
	b.requests++
	f.unplanned.Insert(b.key)
	if f.plans != nil {
		f.plans.Add(b.key)
	}
}

// planUnplanned queues the bundles that had to wait for the start, or for new members' probes.
func (f *Fleet) planUnplanned() {
	for key := range f.unplanned {
		if f.plans != nil {
			f.plans.Add(key)
		}
	}
}

func (f *Fleet) planOrRetry(ctx context.Context, key string) {
	f.mu.Lock()
	b := f.bundles[key]
	f.mu.Unlock()
	if b == nil || f.plan(ctx, b) == nil {
		f.plans.Forget(key)
		return
	}
	f.plans.AddRateLimited(key)
}

// plan works out a bundle's next state, saves it, and only then hands out its tasks.
func (f *Fleet) plan(ctx context.Context, b *bundle) error {
	b.saving <- struct{}{}
	defer func() { <-b.saving }()
	d := f.newDraft(b)
	if d == nil {
		return nil
	}
	before := d.state
	var uncleared []holding.Removal
	if !d.isRefused {
		var scheduled holding.State
		d.schedules, scheduled = before.Schedule(d.input.Resources, d.view.Clusters(), d.failover)
		d.resources = d.schedules.Bind(d.input.Resources)
		if !d.input.Deleting {
			d.facts.Resources, scheduled.Soaked = d.resources, d.soaked
			d.state, uncleared = scheduled.Next(d.facts)
		}
	}
	d.whyUnplaced = map[federate.Ref]string{}
	for _, removal := range uncleared {
		d.whyUnplaced[removal.Ref] = removal.WhyUnplaced
	}
	if f.noteDraft(b, d, uncleared) || d.state.NeedsSaving(before) {
		if err := f.save(ctx, b, d.state); err != nil {
			return err
		}
	}
	d.noteWarnings(f.opts.FailoverAfter > 0)
	d.layOutRollouts()
	f.publishPlan(b, d, d.goals())
	return nil
}

// newDraft returns nil if the bundle cannot be planned yet. It then stays unplanned.
func (f *Fleet) newDraft(b *bundle) *draft {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.bundles[b.key] != b {
		return nil
	}
	if !f.admitted || f.admitting && !b.needsNoProbes() {
		f.unplanned.Insert(b.key)
		return nil
	}
	if f.refused.Has(b.key) {
		b.refusal = nil
		f.claim(b)
	}
	d := &draft{plan: plan{input: b.input, view: f.view, isRefused: b.err() != nil}, state: b.state, sessions: map[string]*session{}, request: b.requests}
	if d.isRefused {
		return d
	}
	d.state = f.bind(d.state, b.input.Resources)
	d.state.Clearances = f.budget.Recent(f.review.clearances[b.key], time.Now())
	for name, c := range f.clusters {
		if c.session != nil {
			d.sessions[name] = c.session
		}
	}
	d.facts = holding.Facts{Clusters: f.view.Clusters(), Ready: sets.KeySet(d.sessions), Verdicts: maps.Clone(b.verdicts)}
	d.facts.Gone, d.facts.Found = b.findings()
	d.failover, d.soaked = f.failoverOf(b), b.soaked
	if b.plan != nil && !b.plan.isRefused {
		d.facts.Previous = b.plan.input.byRef
	}
	return d
}

// bind returns a state as it applies to a bundle's resources. Without sets, it is about
// nothing else: a state that was copied or forged must not remove another bundle's copies.
func (f *Fleet) bind(state holding.State, resources []*federate.Resource) holding.State {
	state = state.Bind(resources)
	if f.opts.Dispatch.LeaveSets {
		return state.Limit(resources)
	}
	return state
}

// needsNoProbes reports whether a bundle is planned although new members have yet to
// answer. Waiting for them saves one state for all. But a new revision does not wait,
// unless it picks clusters or splits replicas.
func (b *bundle) needsNoProbes() bool {
	isScheduled := func(resource *federate.Resource) bool { return resource.Among(nil) != resource }
	return (b.plan == nil || b.plan.input != b.input) && !slices.ContainsFunc(b.input.Resources, isScheduled)
}

// findings returns the listed copies that were seen to have gone, and the unlisted ones that were seen.
func (b *bundle) findings() (gone, found sets.Set[holding.Copy]) {
	gone, found = sets.New[holding.Copy](), sets.New[holding.Copy]()
	for name, a := range b.assignments {
		for _, t := range a.ordered {
			if t.hasGone() {
				gone.Insert(holding.Copy{Ref: t.Ref, Cluster: name})
			}
			if t.isFound() {
				found.Insert(holding.Copy{Ref: t.Ref, Cluster: name})
			}
		}
	}
	return gone, found
}

// noteDraft lets the budget count a draft's removals, whether or not saving it succeeds.
// It reports whether the user's store lacks the state, even if that is unchanged.
func (f *Fleet) noteDraft(b *bundle, d *draft, uncleared []holding.Removal) (isUnsaved bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.bundles[b.key] != b {
		return false
	}
	if b.requests == d.request {
		f.unplanned.Delete(b.key)
	}
	f.setUncleared(b, uncleared)
	return !d.isRefused && !d.input.Deleting && (b.mustSave || b.saved == "" || b.stored != b.saved)
}

// publishPlan makes a draft's state the bundle's, and gives each member its tasks.
func (f *Fleet) publishPlan(b *bundle, d *draft, goals map[string][]goal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.bundles[b.key] != b {
		return
	}
	published, before := d.plan, b.state
	isNews := b.plan == nil || !b.plan.isLike(&published) || !slices.Equal(b.plan.warnings, d.warnings) || b.saveErr != nil
	if b.plan == nil || b.plan.input != d.input {
		b.width = 0
	}
	b.width = max(b.width, len(goals))
	b.plan, b.state, b.saveErr = &published, d.state, nil
	f.noteHandovers(b, before)
	f.updateClaims(b)
	b.dropUsedVerdicts(d.facts.Verdicts)
	for name, a := range b.assignments {
		if goals[name] == nil || f.clusters[name] != a.cluster {
			f.dropAssignment(a)
			isNews = true
		}
	}
	for _, m := range d.view.Clusters() {
		if goals[m.Name] != nil && f.clusters[m.Name] != nil {
			isNews = f.assign(b, m, goals[m.Name]) || isNews
		}
	}
	if isNews {
		f.statusChanged(b)
		f.advance(b)
		b.wakeMoves()
	}
}
