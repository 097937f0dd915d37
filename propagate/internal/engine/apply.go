package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/version"
)

// Ledger is what is on record for one cluster. It is safe for concurrent use.
type Ledger interface {
	// History returns what is known of a copy's past. It may be Unread until AwaitHistory has returned.
	History(federate.Ref) decide.History
	AwaitHistory()
	// FindRun returns the entry of a Job that has run in a cluster, under whichever name that had.
	FindRun(ctx context.Context, job federate.Ref, cluster types.UID) (_ version.Entry, isFound bool, _ error)
	// Announce puts a copy on record before its first write, so that pruning finds it even if this process is killed.
	Announce(context.Context, federate.Ref)
	// Save stores an entry now, and reports whether that worked.
	Save(context.Context, federate.Ref, version.Entry) bool
	// Note keeps what an outcome means for an entry, to be stored later.
	Note(federate.Ref, outcome.Outcome)
}

// Lookups has the objects that many copies depend on, such as their Namespaces.
type Lookups = member.Memo[member.Address, *unstructured.Unstructured]

// Visit is one cluster, and what some steps in a row have learnt of it. It takes one step at a time.
type Visit struct {
	Member  *member.Member
	Options *Options
	Ledger  Ledger
	// Renderings may be nil.
	Renderings *Renderings
	// Surroundings has what the latest step has read to judge health. It may be nil.
	Surroundings *Lookups
	// Changes may be nil. Visits that are planned together share it.
	Changes *Changes

	client *member.Client
	// listings is nil unless the options ask for lists.
	listings member.Cache
}

// applier carries out one step.
type applier struct {
	*Visit
	work  *work.Work
	rules *decide.Policy

	// lists has whole lists by kind and namespace, and owners the objects that owner references name.
	lists  member.Memo[member.Address, []*unstructured.Unstructured]
	owners Lookups

	findsTypes  sync.Once
	customTypes []federate.Type

	mu sync.Mutex
	// failed has the objects whose writes have failed here.
	failed sets.Set[federate.Ref]
	report work.Report
}

// task is one object in one step.
type task struct {
	*work.Task
	// seen is the task's place in the report.
	seen *work.Observation
	// rendered is nil until it is needed.
	rendered *rendering
}

// Apply carries out one step, and returns what it has seen.
func Apply(ctx context.Context, visit *Visit, w *work.Work) work.Report {
	a := newApplier(visit, w)
	tasks := a.newTasks()
	switch w.Op {
	case work.Place:
		a.inStages(tasks, func(t *task) { a.place(ctx, t) })
	case work.Look:
		a.sideBySide(tasks, func(t *task) { a.look(ctx, t) })
	case work.Check:
		a.sideBySide(tasks, func(t *task) { a.check(ctx, t) })
	case work.Find:
		a.sideBySide(tasks, func(t *task) { a.find(ctx, t) })
	case work.Search:
		a.search(ctx)
	case work.Remove:
		a.removeAll(ctx, tasks)
	case work.Revert:
		a.inStages(tasks, func(t *task) { a.revert(ctx, t) })
	}
	return a.report
}

func newApplier(visit *Visit, w *work.Work) *applier {
	visit.prepare(w)
	a := &applier{Visit: visit, work: w, rules: &visit.Options.Policy, failed: maps.Clone(w.Failed)}
	if len(w.FormerSets) > 0 {
		rules := visit.Options.Policy
		rules.FormerSets = w.FormerSets
		a.rules = &rules
	}
	if w.RollsBack {
		rules := a.rules.ForRollback(time.Time{})
		a.rules = &rules
	}
	return a
}

func (v *Visit) prepare(w *work.Work) {
	startsAfresh := v.client == nil || w.Reconnects
	if startsAfresh {
		v.client = v.Options.NewClient(v.Member)
	}
	if startsAfresh && v.Options.ListReads && v.cache() == nil {
		listings := member.NewListings(v.client, v.Options.Selector().String())
		for _, resource := range w.Input {
			listings.Expect(member.AddressOf(resource))
		}
		v.listings = listings
	}
	if v.Changes == nil {
		v.Changes = &Changes{}
	}
	if v.Surroundings == nil || !w.KeepsSurroundings {
		v.Surroundings = &Lookups{}
	}
}

// cache returns nil for another user, since the member's cache would show what that may not read.
func (v *Visit) cache() member.Cache {
	if v.Options.Impersonate != "" {
		return nil
	}
	return v.Member.Cache
}

func (a *applier) newTasks() []*task {
	a.report.Observations = make([]work.Observation, len(a.work.Tasks))
	all := make([]task, len(a.work.Tasks))
	tasks := make([]*task, len(all))
	for i := range all {
		asked := &a.work.Tasks[i]
		all[i] = task{Task: asked, seen: &a.report.Observations[i]}
		all[i].seen.Undo = asked.Undo
		if asked.WantsHealth {
			all[i].seen.Details = &work.Details{Capacity: asked.Capacity}
		}
		tasks[i] = &all[i]
	}
	return tasks
}

// inStages does the tasks of one stage together, so that a workload finds its configuration.
func (a *applier) inStages(tasks []*task, do func(*task)) {
	slices.SortStableFunc(tasks, func(x, y *task) int { return cmp.Compare(x.Stage, y.Stage) })
	for len(tasks) > 0 {
		end := slices.IndexFunc(tasks, func(t *task) bool { return t.Stage != tasks[0].Stage })
		if end < 0 {
			end = len(tasks)
		}
		a.sideBySide(tasks[:end], do)
		tasks = tasks[end:]
	}
}

// sideBySide lets a panic in a user's function fail only its own task.
func (a *applier) sideBySide(tasks []*task, do func(*task)) {
	parallel.Each(a.Options.Concurrency, tasks, func(t *task) {
		err := catchPanic(func() error {
			do(t)
			return nil
		})
		if err != nil {
			t.seen.Outcome = outcome.Fail(&outcome.Fault{Reason: outcome.RenderFailed, Err: err})
			a.noteFailure(t, t.seen.Outcome)
		}
	})
}

func catchPanic(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return call()
}

// history returns what is known of a task's past in this cluster.
func (a *applier) history(t *task) decide.History {
	past := a.Ledger.History(t.Ref)
	past.Recorded = past.Recorded || t.IsListed
	if t.GroupKind() == kinds.Secret {
		past.SecretUID = a.Member.Secrets.Get(t.Ref)
	}
	return past
}

// finish notes a task's outcome in its record, and in its observation.
func (a *applier) finish(t *task, result outcome.Outcome) {
	if !t.KeepsRecord {
		a.Ledger.Note(t.Ref, result)
	}
	if t.GroupKind() == kinds.Secret && a.Options.Mode == Write {
		a.rememberSecret(t, result)
	}
	t.seen.Outcome = result
	t.seen.Entry = nil
	t.seen.Revision = member.RevisionOf(result.Object)
	if result.Object != nil {
		cached, isCached := member.CachedRevision(a.Member.Cache, t.Address)
		t.seen.IsInCache = isCached && cached == t.seen.Revision
	}
}

func (a *applier) rememberSecret(t *task, result outcome.Outcome) {
	switch {
	case result.Forget:
		a.Member.Secrets.Set(t.Ref, "")
	case t.FollowsWaves && decide.IsCurrent(result) && result.Object != nil:
		a.Member.Secrets.Set(t.Ref, result.Object.GetUID())
	}
}

func (a *applier) warnf(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Warnings = append(a.report.Warnings, fmt.Sprintf(format, args...))
}
