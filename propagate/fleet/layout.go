package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

const (
	// companionGrace lets a bundle be put that changes together with another: one that an object moves to, or comes after.
	companionGrace = 2 * time.Second
	// longestHalt is how long a soak goes on while nobody follows it.
	longestHalt = 10 * time.Second
)

// layout is the planner for one input and one view of the members.
type layout struct {
	*plan.Planner
	input *input
	view  *view
	// request is the bundle's count of them when this was begun.
	request int
	// before is the state that it was made from, and verdicts those that it has taken in. Both are dropped when it starts.
	before   *state.State
	verdicts map[state.Copy]state.Phase

	// strays are those that it takes over.
	strays   strays
	warnings []string
	// noPlacement is about a resource that has none, and so is never written.
	noPlacement error
}

func (f *Fleet) requestLayoutLocked(b *bundle) {
	b.requests++
	f.unplanned.Insert(b.key)
	f.layouts.add(b.key)
}

// queueUnplannedLocked queues the bundles that had to wait for the members, or for their probes.
func (f *Fleet) queueUnplannedLocked() {
	for key := range f.unplanned {
		f.layouts.add(key)
	}
}

// layOut makes a bundle's next layout. It starts that at once, unless its state has to be saved first.
func (f *Fleet) layOut(_ context.Context, key string, _ bool) (hasFailed bool) {
	f.mu.Lock()
	b := f.bundles[key]
	l, situation := f.beginLayoutLocked(b)
	f.mu.Unlock()
	if l == nil {
		return false
	}

	// This calls the user's placement functions.
	var err error
	l.Planner, err = plan.New(situation, f.plannerOptions(l.input))
	if err == nil {
		l.noteWarnings(f.opts.FailoverAfter > 0)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.unlockStateLocked(key)
	if f.bundles[key] != b {
		return false
	}
	if b.requests == l.request {
		f.unplanned.Delete(key)
	}
	switch {
	case !l.input.revision.Is(b.input.revision):
	case err != nil:
		f.haltLocked(b)
		b.refusal = err
		f.offerToNeighboursLocked(b)
		f.withdrawLocked(b)
	default:
		f.finishLayoutLocked(b, l)
	}
	return false
}

func (f *Fleet) plannerOptions(in *input) plan.Options {
	opts := plan.Options{
		TrustsState: true, Watched: true, Retries: true, HasNeighbours: true,
		ReportsHealth: true, KeepsObjects: in.IncludeObjects, ReadsValues: f.base.Transform != nil,
		NeedsVerdict: in.digest != "", HasGate: f.opts.Gate != nil,
	}
	if in.rollsBack() && !in.revision.Policy.RollingBack {
		opts.ProgressDeadline = cmp.Or(in.ProgressDeadline, defaultProgressDeadline)
	}
	return opts
}

// beginLayoutLocked returns nil if there is nothing to lay out now. Otherwise it has locked the bundle's state.
func (f *Fleet) beginLayoutLocked(b *bundle) (*layout, plan.Situation) {
	switch {
	case b == nil:
		return nil, plan.Situation{}
	case !f.admitted || (f.unadmitted > 0 && !b.needsNoProbes()):
		f.unplanned.Insert(b.key)
		return nil, plan.Situation{}
	case b.err() != nil:
		f.unplanned.Delete(b.key)
		f.setUnclearedLocked(b, nil)
		f.withdrawLocked(b)
		return nil, plan.Situation{}
	case b.revisions.setback.To != "" && b.revisions.target == nil && f.awaitsHistory(b):
		return nil, plan.Situation{}
	case !f.tryLockStateLocked(b.key):
		b.awaitsLock = true
		return nil, plan.Situation{}
	}

	now := time.Now()
	members := f.snapshotLocked()
	before := f.bind(b.state, b.input.Resources)
	s := plan.Situation{
		Revision: b.input.revision, Members: f.view.clusters, Scope: f.view.clusters, State: before,
		Facts:    state.Facts{IDs: members.ids, Ready: members.ready, Namespaces: members.namespaces, KeepsMissing: f.keepsMissingLocked(now), Verdicts: maps.Clone(b.verdicts)},
		Failover: f.failoverLocked(b),
		Shows:    members.shows,
	}
	s.State.Clearances = f.budget.Recent(f.review.clearances[b.key], now)
	s.State.Rollouts = b.rollouts
	s.State.Impersonates = b.input.Impersonate != ""
	s.State.Revisions = f.savedRevisions(b)
	s.Earlier = b.revisions.earlier()
	s.IsStable = b.revisions.isRunningStable()
	s.Predecessors, s.Successors = f.claims.handoversOf(b)
	s.Strays = f.givenUpStraysLocked(b)
	s.Failover.Holdings = b.neighbours.HoldingsOf(b.key)
	if b.layout != nil {
		s.Facts.Gone, s.Facts.Found = b.layout.Findings()
		s.Facts.Previous = b.layout.Revision.Resource
	}
	return &layout{input: b.input, view: f.view, request: b.requests, before: &before, verdicts: s.Facts.Verdicts, strays: s.Strays}, s
}

// bind returns a state as it applies to a bundle's resources. Without sets, it is about
// nothing else: a state that was copied or forged must not remove another bundle's copies.
func (f *Fleet) bind(saved state.State, resources []*federate.Resource) state.State {
	saved = saved.Bind(resources)
	if f.opts.Dispatch.LeaveSets {
		return saved.Limit(resources)
	}
	return saved
}

// needsNoProbes reports whether a bundle is laid out although new members have yet to
// answer. Waiting for them saves one state for all. But a new revision does not wait,
// unless it picks clusters or splits replicas.
func (b *bundle) needsNoProbes() bool {
	return b.running() == nil && !slices.ContainsFunc(b.input.Resources, decide.IsScheduled)
}

func (f *Fleet) finishLayoutLocked(b *bundle, l *layout) {
	f.awaitingMembers.Delete(b)
	if len(l.Missing) > 0 {
		f.awaitingMembers.Insert(b)
	}
	// Without a missing member's labels, its picks and replicas would go to others.
	if l.SchedulesMissing() && !l.input.Deleting {
		return
	}
	// The budget counts the removals, whether or not saving them succeeds.
	f.setUnclearedLocked(b, l.Uncleared)
	b.draft = nil
	if f.needsSavingLocked(b, l) {
		b.draft = l
		f.saves.add(b.key)
		return
	}
	f.startLocked(b, l)
}

// startLocked makes a layout and its state the bundle's, and has the members work on it.
func (f *Fleet) startLocked(b *bundle, l *layout) {
	now := time.Now()
	previous := b.layout
	var previousPlanner *plan.Planner
	switch {
	case previous != nil && b.haltedAt.IsZero():
		previousPlanner = previous.Planner
		b.rollouts = previous.Rollouts()
	case now.Sub(b.haltedAt) > longestHalt:
		b.rollouts = state.WithoutRunningSoaks(b.rollouts)
	}
	b.neighbours.Admit(b.key, l.Planner, previousPlanner, b.rollouts, now)
	b.layout = l
	b.haltedAt = time.Time{}
	b.rollouts = l.Rollouts()
	if previous == nil || previous.view != l.view || !slices.Equal(previous.warnings, l.warnings) || b.saveErr != nil {
		f.statusChangedLocked(b)
	}
	f.adoptStateLocked(b, l)
	f.assignLocked(b, previousPlanner == nil, now)
	f.notePassedOverLocked(b)
	f.limitLocked(b, now)
	// The rollouts may have moved on while the state was being saved.
	if b.savesState() && !state.StoreAlike(b.rollouts, b.state.Rollouts) {
		f.requestLayoutSoonLocked(b)
	}
}

func (f *Fleet) adoptStateLocked(b *bundle, l *layout) {
	before := b.state
	b.state = l.State
	b.saveErr = nil
	b.dropUsedVerdicts(l.verdicts)
	b.dropUnlistedEntries(l.Renames)
	l.before = nil
	l.verdicts = nil
	f.noteHandoversLocked(b, before)
	f.shareHoldingsLocked(b)
	f.reviewReadingsLocked(b)

	hasSameObjects := maps.EqualFunc(before.Objects, b.state.Objects, func(_, _ state.Object) bool { return true })
	if !hasSameObjects {
		others := f.claims.sharingWith(b)
		claimed := len(b.claimed)
		f.setClaimsLocked(b, b.toClaim())
		f.doubtAllLocked(append(others, f.claims.sharingWith(b)...))
		if len(b.claimed) < claimed {
			f.retryRefusedLocked()
		}
	}
}

// withdrawLocked takes a bundle's work away from the members.
func (f *Fleet) withdrawLocked(b *bundle) {
	f.haltLocked(b)
	for _, a := range b.assignments {
		f.dropAssignmentLocked(a)
	}
	if f.bundles[b.key] == b && b.withdrawnFor != b.input {
		b.withdrawnFor = b.input
		f.statusChangedLocked(b)
	}
	b.layout = nil
	b.draft = nil
}

// limitLocked tells a bundle's planner what has to wait for now, and cancels the steps that are no longer wanted.
func (f *Fleet) limitLocked(b *bundle, now time.Time) {
	l := b.running()
	if l == nil {
		return
	}
	in := l.input
	isOutdated := l.view != f.view
	isDoubted := l.request < b.doubtedSince || b.deferred != nil
	// Until all bundles are known, one may yet want the object, or have copies in the Namespace.
	sparesContents := in.Deletion.Contents != ContentsDeleteAll && l.HasContainer()
	mayBeWanted := b.set != "" || sparesContents
	mayTakeOthersAlong := in.Deleting && !in.Deletion.Release && mayBeWanted
	prunes := !in.Deleting && l.Prunes()
	concernsOthers := mayTakeOthersAlong || prunes || l.LeavesAGroup()
	awaitsBundles := !f.review.hasAllBundles && concernsOthers
	awaitsSuccessor := prunes && min(now.Sub(in.putAt), now.Sub(b.doubtedAt)) < companionGrace
	// What it comes after may be changed in the same go, and be put a moment later.
	awaitsPrerequisites := now.Sub(in.putAt) < companionGrace && l.FollowsNeighbours()
	if awaitsBundles || awaitsSuccessor || awaitsPrerequisites {
		f.timed.Insert(b)
	}

	l.SetLimits(plan.Limits{
		HoldsChanges:   isOutdated,
		HoldsRemovals:  isOutdated || isDoubted || awaitsBundles || awaitsSuccessor,
		HoldsFollowers: awaitsPrerequisites,
		HoldsQuestions: f.awaitsHistory(b),
		Refusal:        b.revisions.refusal(),
	}, now)
	for name, a := range b.assignments {
		if a.cancel != nil && !l.WantsStep(name) {
			a.cancelStep()
		}
	}
	f.followNewsLocked(b)
}

// followNewsLocked passes on what a bundle's planner has to say. It follows every call that tells the planner anything.
func (f *Fleet) followNewsLocked(b *bundle) {
	l := b.layout
	news := l.TakeNews()
	for _, name := range news.Ready {
		if a := b.assignments[name]; a != nil {
			a.enqueue()
		}
	}
	if news.StatusChanged || len(news.Progress) > 0 {
		f.statusChangedLocked(b)
	}
	if news.StateChanged && b.haltedAt.IsZero() {
		b.rollouts = l.Rollouts()
		f.requestLayoutSoonLocked(b)
	}
	if news.HasShortCopy && f.opts.FailoverAfter > 0 {
		f.failover.unsettled.Insert(b)
	}
	if !l.Alarm().IsZero() || news.MayHaveFailed {
		f.timed.Insert(b)
	}
	if news.HasBecomeStable && b.running() != nil {
		f.noteStableLocked(b)
	}
	f.askGateLocked(b, news.Questions)
	f.followNeighboursLocked(b.neighbours)
}

// noteWarnings adds to the planner's warnings what a call would have among its results.
func (l *layout) noteWarnings(hasFailover bool) {
	if l.input.Deleting {
		return
	}
	holds, noPlacement := l.Holds()
	if noPlacement.Text != "" {
		l.noPlacement = errors.New(l.input.describe(noPlacement.Object, noPlacement.Text))
	}
	all := slices.Concat(l.Warnings, holds)
	for _, resource := range l.input.Resources {
		for _, note := range resource.Notes() {
			if note != policy.RebalanceNote || !hasFailover {
				all = append(all, plan.Warning{Object: resource.Ref(), Text: note})
			}
		}
		for _, name := range resource.ClusterNames() {
			if !l.view.has(name) {
				all = append(all, plan.Warning{Object: resource.Ref(), Text: fmt.Sprintf("there is no cluster %q", name)})
			}
		}
	}
	told := sets.New[string]()
	for _, warning := range all {
		if text := l.input.describe(warning.Object, warning.Text); !told.Has(text) {
			told.Insert(text)
			l.warnings = append(l.warnings, text)
		}
	}
}
