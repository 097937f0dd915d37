package fleet

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/version"
)

// batch is the tasks of one step, and all that the engine needs for them.
type batch struct {
	assignment *assignment
	session    *session
	plan       *plan
	tasks      map[federate.Ref]*task
	member     *member.Member
	opts       engine.Options
	// sightings is the bundle's count when the step began.
	sightings int
	isRepair  bool
}

// stepResult is the engine's result, and what is kept of it.
type stepResult struct {
	engine.Result
	public   propagate.Result
	replicas health.Summary
}

// step carries out those of a bundle's tasks in one member that are due.
func (f *Fleet) step(ctx context.Context, s *session, key string) {
	b := f.nextBatch(s, key)
	if b == nil {
		return
	}
	started := time.Now()
	var mu sync.Mutex
	var results []*stepResult
	run := engine.Prepare(ctx, *b.plan.view, []*member.Member{b.member}, b.plan.resources, &b.opts)
	run.Reconcile(ctx, b.member, func(result engine.Result) {
		mu.Lock()
		defer mu.Unlock()
		results = append(results, &stepResult{Result: result})
	})
	summary := run.Finish(ctx)

	step := Step{Key: key, Cluster: b.member.Name, Duration: time.Since(started), Age: time.Since(b.plan.input.putAt), Repair: b.isRepair}
	for _, r := range results {
		r.public = f.publish(&r.Result, &b.opts)
		if !b.plan.input.IncludeObjects {
			r.public.Object = nil
		}
		if r.Health.Status != "" {
			r.replicas = f.base.Health.Summarize(r.Object)
		}
		step.Results = append(step.Results, r.public)
	}
	if ctx.Err() != nil {
		return
	}
	if f.opts.Observe != nil {
		f.opts.Observe(step)
	}
	f.noteResults(b, results, summary)
}

// nextBatch returns nil if nothing is due.
func (f *Fleet) nextBatch(s *session, key string) *batch {
	f.mu.Lock()
	defer f.mu.Unlock()
	a, now := s.cluster.assignments[key], time.Now()
	// A plan for a new revision queues the assignment again.
	if a == nil || s.cluster.session != s || a.bundle.plan.input != a.bundle.input {
		return nil
	}
	defer a.scheduleRetry(now)
	due := f.dueTasks(a, s, now)
	if len(due) == 0 {
		return nil
	}
	b := &batch{assignment: a, session: s, plan: a.bundle.plan, tasks: map[federate.Ref]*task{}, sightings: a.bundle.sightings, isRepair: true}
	b.member = &member.Member{
		Cluster: a.planned,
		Dynamic: s.client, Cache: s.cache, Secrets: &s.cluster.secrets, Slots: s.slots,
	}
	// What a repair of a healthy copy needs to know has been read before.
	if slices.ContainsFunc(due, func(t *task) bool { return t.seenBy != s || t.isAmiss() }) || a.surroundings == nil {
		a.surroundings = &engine.Lookups{}
	}
	known := &engine.Known{
		Only: sets.New[federate.Ref](), Resting: sets.New[federate.Ref](), Removals: map[federate.Ref]engine.KnownRemoval{},
		Others: sights{f, a.bundle, b.plan, map[federate.Ref]string{}}, Surroundings: a.surroundings,
	}
	known.StandIns, known.OwnShares = a.bundle.exemptions(a.cluster.Name)
	for _, t := range due {
		t.hasChanged, t.isInStep, t.retryAt = false, true, time.Time{}
		b.tasks[t.Ref], b.isRepair = t, b.isRepair && t.wasDone
		known.Only.Insert(t.Ref)
		if t.purpose != place {
			known.Removals[t.Ref] = engine.KnownRemoval{Resource: t.Resource, Listed: t.isListed, Wait: t.wait}
		}
		if t.nextRepair().After(now) {
			known.Resting.Insert(t.Ref)
		}
	}
	known.Failed = a.failedBeyond(known.Only)
	if f.opts.BeforeRepair != nil {
		known.BeforeWrite = f.beforeRepairOf(key, due)
	}
	f.configure(b, known)
	return b
}

// beforeRepairOf calls Options.BeforeRepair for the writes that bring a copy back to a revision that it had.
func (f *Fleet) beforeRepairOf(key string, due []*task) func(context.Context, federate.Ref, bool) error {
	wasDone := make(map[federate.Ref]bool, len(due))
	for _, t := range due {
		wasDone[t.Ref] = t.wasDone
	}
	return func(ctx context.Context, ref federate.Ref, isRepair bool) error {
		if !isRepair && !wasDone[ref] {
			return nil
		}
		return f.opts.BeforeRepair(ctx, key)
	}
}

// dueTasks returns the placements that are due or, if any removal is, all tasks.
// Removals are ordered, and pruning has to know how the placements stand.
func (f *Fleet) dueTasks(a *assignment, s *session, now time.Time) []*task {
	var placements []*task
	hasRemoval := false
	for _, t := range a.ordered {
		switch {
		case !t.isDue(s, now):
		case t.purpose != place:
			hasRemoval = true
		case t.isListed:
			placements = append(placements, t)
		}
	}
	if hasRemoval && f.mayRemove(a) {
		return a.ordered
	}
	return placements
}

// mayRemove is false while the evidence for a removal may be about to change. The
// assignment is queued again by the next plan, or once all bundles are known.
func (f *Fleet) mayRemove(a *assignment) bool {
	in := a.bundle.input
	isContainer := func(t *task) bool { return kinds.IsContainer(t.GroupKind()) }
	mayTakeOthersAlong := in.Deleting && !in.Deletion.Release && in.Deletion.Contents != ContentsDeleteAll && slices.ContainsFunc(a.ordered, isContainer)
	return a.bundle.plan.view == f.view && !a.hasUnlisted() && (f.review.hasAllBundles || !mayTakeOthersAlong)
}

// configure gives a batch the engine's options.
func (f *Fleet) configure(b *batch, known *engine.Known) {
	in, owner := b.plan.input, b.assignment.bundle
	b.opts = f.base
	o := &b.opts
	// The budget has counted the removals.
	o.Known, o.Set, o.MaxRemovals = known, owner.set, math.MaxInt
	o.Rollout, o.PruneDespiteFailures = in.rules(), in.PruneDespiteFailures
	o.DeleteData = in.DeleteData
	switch tracker := f.opts.Dispatch.Tracker.(type) {
	case nil:
		o.SetTracker(f.trackerOf(owner, b.member.Name))
	case *version.Buffer:
		// It reads as the buffer does, also narrowly.
		o.Tracker = promptBuffer{tracker}
	}
	hasNamespace := false
	for ref := range known.Removals {
		o.Prune = o.Prune || in.byRef[ref] == nil
		hasNamespace = hasNamespace || ref.GroupKind() == kinds.Namespace
	}
	if !in.Deleting {
		return
	}
	isHub := f.opts.HubID != "" && b.session.id == f.opts.HubID
	o.Deleting, o.DeleteContainers, o.Release = true, !isHub || !hasNamespace, in.Deletion.Release
	o.Deletion = metav1.DeleteOptions{PropagationPolicy: in.Deletion.PropagationPolicy, GracePeriodSeconds: in.Deletion.GracePeriodSeconds}
	switch in.Deletion.Contents {
	case ContentsDeleteAll:
		o.DeleteContents = true
	case ContentsAwaitEmpty:
		o.AwaitEmptyNamespaces, o.PruneTypes = true, append(federate.DefaultTypes(), f.knownTypes(b.session.cluster)...)
	default:
		o.PruneTypes = f.knownTypes(b.session.cluster)
	}
}

// noteResults keeps a step's results, for the tasks that have not been replaced meanwhile.
func (f *Fleet) noteResults(b *batch, results []*stepResult, summary engine.Summary) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a, now := b.assignment, time.Now()
	if a.cluster.session != b.session || a.ordered == nil {
		return
	}
	isNews, opensGate, freesRemoval := !slices.Equal(a.warnings, summary.Warnings), false, false
	a.warnings = summary.Warnings
	for _, t := range b.tasks {
		opensGate = opensGate || t.holdsGate
		t.isInStep, t.holdsGate = false, false
	}
	for _, r := range results {
		t := b.tasks[r.Ref]
		if a.task(r.Ref) != t {
			continue
		}
		before := t.progress
		t.note(b.session, r, now)
		isJudged := !t.isAmiss() || !b.opts.Known.Surroundings.HasFailed()
		t.nextTry = t.nextRetry(&r.Result, isJudged && len(summary.RecordErrs) == 0, now)
		isNews = isNews || t.differsFrom(before)
		opensGate = opensGate || before.seenBy != t.seenBy || before.sight != t.sight || before.hasTurn != t.hasTurn || before.result.Done() != t.result.Done()
		freesRemoval = freesRemoval || t.result.Done() && !before.result.Done()
		f.followUp(a, t, r)
	}
	if isNews {
		f.statusChanged(a.bundle)
	}
	if b.sightings != a.bundle.sightings {
		// A gate may have opened after this step had asked.
		a.wake(propagate.ReasonWaveWaiting)
		a.wakeIf(a.awaitsReplacement)
	}
	if opensGate {
		a.wake(propagate.ReasonDependencyWaiting)
		a.bundle.wakeMoves()
		if len(b.plan.rollouts)+len(b.plan.schedules) > 0 {
			f.advance(a.bundle)
		}
	}
	if freesRemoval && len(b.opts.Known.Removals) == 0 {
		a.wake(propagate.ReasonRemovalWaiting, propagate.ReasonSuspended)
	}
	a.scheduleRetry(now)
}

// followUp passes a result on to whatever else depends on it.
func (f *Fleet) followUp(a *assignment, t *task, r *stepResult) {
	if t.isShort && f.opts.FailoverAfter > 0 && a.bundle.plan.schedules[t.Ref][a.cluster.Name] > 0 {
		f.failover.unsettled.Insert(a.bundle)
	}
	switch reason := r.public.Reason; {
	case reason == propagate.ReasonUnreachable:
		signal(a.cluster.connection.probeNow)
	case t.hasGone() && !t.input.Deleting, t.isFound():
		f.requestPlanSoon(a.bundle)
	case t.Namespace != "" && (reason == propagate.ReasonMissingDependency || reason == propagate.ReasonWaveWaiting):
		a.awaitNamespace(t.Namespace)
	case t.GroupKind() == kinds.Namespace && r.Writes():
		a.cluster.namespaceWritten(t.Name)
	}
}

// note keeps a result. One that adds nothing does not replace the write that went before it.
func (t *task) note(s *session, r *stepResult, now time.Time) {
	result := r.public
	switch wasWritten := t.result.Action == propagate.Created || t.result.Action == propagate.Updated; {
	case t.hasGone() && (result.Action == propagate.Failed || result.Action == propagate.Skipped && result.Done()):
		result = t.result
	case wasWritten && result.Action == propagate.Unchanged:
		result = t.result
		result.Object = r.public.Object
	}
	if t.wasDone && r.Writes() {
		t.countRepair(now)
	}
	t.seenBy, t.seenAt, t.result, t.wasDone = s, now, result, t.wasDone || result.Done()
	t.health, t.replicas, t.revision = r.Health, r.replicas, member.Revision{}
	if r.Object != nil {
		t.revision = member.Revision{UID: r.Object.GetUID(), ResourceVersion: r.Object.GetResourceVersion()}
	}
	isShort := decide.IsCurrent(r.Outcome) && r.replicas.ReadyReplicas < r.replicas.DesiredReplicas
	if t.since.IsZero() || isShort != t.isShort || (r.Sight.Why == "") != (t.sight.Why == "") {
		t.since = now
	}
	t.sight, t.isShort = r.Sight, isShort
	t.hasTurn = t.hasTurn && t.sight.Has(decide.Outdated|decide.Failed|decide.Unreachable)
}

// differsFrom reports whether the status may show a difference.
func (t *task) differsFrom(before progress) bool {
	now, was := t.result, before.result
	return now.Action != was.Action || now.Reason != was.Reason || now.Detail() != was.Detail() || !slices.Equal(now.Warnings(), was.Warnings()) ||
		t.health != before.health || t.replicas != before.replicas || now.Object != nil && t.revision != before.revision
}
