package fleet

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// step is one piece of a bundle's work in one member.
type step struct {
	*assignment
	session *session
	input   *input
	work    *work.Work
	visit   *engine.Visit
}

// step has a bundle's next work in one member done, if any is due, and reports whether a request has failed.
func (f *Fleet) step(ctx context.Context, s *session, key string, isStuck bool) (hasFailed bool) {
	cancellable, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	next := f.beginStep(s, key, isStuck, cancel)
	if next == nil {
		return false
	}

	started := time.Now()
	kept := f.openLedger(ctx, next.bundle, next.visit.Options, next.work)
	next.visit.Ledger = kept
	report := engine.Apply(cancellable, next.visit, next.work)
	report.IsIncomplete = !kept.close(ctx)
	// The visit may wait in a long line for its next turn, and a ledger takes kilobytes.
	next.visit.Ledger = nil
	if ctx.Err() != nil {
		return false
	}

	f.publish(next, &report, time.Since(started))
	hasFailed = slices.ContainsFunc(report.Observations, func(seen work.Observation) bool {
		return member.IsTransient(seen.Fault) && !seen.Fault.Is(outcome.Cancelled)
	})
	f.endStep(next, &report, hasFailed)
	return hasFailed
}

// beginStep returns nil if nothing is due.
func (f *Fleet) beginStep(s *session, key string, isStuck bool, cancel context.CancelCauseFunc) *step {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := s.cluster.assignments[key]
	// The next layout queues the assignment again.
	if a == nil || s.cluster.session != s || a.bundle.running() == nil {
		return nil
	}
	l := a.bundle.layout
	w, again := l.Next(a.cluster.Name, time.Now())
	f.followNewsLocked(a.bundle)
	if w == nil {
		a.visit = nil
		if !again.IsZero() {
			s.queue.addAt(key, again)
		}
		return nil
	}

	if a.visit == nil || a.visit.Member != s.memberFor(isStuck) {
		a.visit = &engine.Visit{Member: s.memberFor(isStuck), Surroundings: a.surroundings}
	}
	a.visit.Options = f.engineOptionsLocked(l.input, a.cluster)
	a.cancel = cancel
	return &step{assignment: a, session: s, input: l.input, work: w, visit: a.visit}
}

// engineOptionsLocked returns how an input is carried out in a member.
func (f *Fleet) engineOptionsLocked(in *input, c *cluster) *engine.Options {
	o := f.base
	o.Policy = in.revision.Policy
	if f.opts.BeforeRepair != nil {
		o.BeforeRepair = func(ctx context.Context) error { return f.opts.BeforeRepair(ctx, in.Key) }
	}
	if !in.Deleting {
		return &o
	}

	// The hub's own Namespaces and CRDs may hold the user's custom resources.
	o.DeleteContainers = f.opts.HubID == "" || c.uid != f.opts.HubID
	o.Release = in.Deletion.Release
	o.Deletion = metav1.DeleteOptions{PropagationPolicy: in.Deletion.PropagationPolicy, GracePeriodSeconds: in.Deletion.GracePeriodSeconds}
	switch in.Deletion.Contents {
	case ContentsDeleteAll:
		o.DeleteContents = true
	case ContentsAwaitEmpty:
		o.AwaitEmptyNamespaces = true
		o.PruneTypes = append(federate.DefaultTypes(), f.knownTypesLocked(c)...)
	default:
		o.PruneTypes = f.knownTypesLocked(c)
		// A bundle that has yet to be put may have copies of any kind.
		o.LikelyTypes = federate.DefaultTypes()
	}
	return &o
}

// publish logs a step's writes and failures, and tells Options.Observe of it.
func (f *Fleet) publish(s *step, report *work.Report, took time.Duration) {
	log := f.log.V(1)
	isHeard := f.opts.Observe != nil || log.Enabled()
	if !isHeard || s.work.Op == work.Look {
		return
	}
	told := Step{Key: s.input.Key, Cluster: s.work.Cluster.Name, Duration: took, Age: time.Since(s.input.putAt)}
	repairs := 0
	changes := 0
	for i, seen := range report.Observations {
		if seen.Fault.Is(outcome.Cancelled) {
			continue
		}
		task := &s.work.Tasks[i]
		result := publicResult(told.Cluster, task.Ref, seen.Outcome, s.input.IncludeObjects)
		told.Results = append(told.Results, result)
		if seen.Action == outcome.Unchanged || seen.Action == outcome.Skipped {
			continue
		}
		log.Info(string(result.Action), "cluster", result.Cluster, "object", result.Ref.String(), "reason", string(result.Reason), "detail", result.Detail())
		if task.WasDone || seen.Repair {
			repairs++
		} else {
			changes++
		}
	}
	told.Repair = repairs > 0 && changes == 0
	if f.opts.Observe != nil && len(told.Results) > 0 {
		f.opts.Observe(told)
	}
}

// endStep gives the planner a step's observations, unless the member has been lost meanwhile.
func (f *Fleet) endStep(s *step, report *work.Report, hasFailed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := s.assignment
	if a.cluster.session != s.session {
		return
	}
	a.cancel = nil
	a.surroundings = s.visit.Surroundings
	if hasFailed {
		// The next try starts afresh.
		a.visit = nil
	} else {
		a.unstick()
	}
	f.noteSignsLocked(a.cluster, report)
	// The bundle may have lost its work here, and been given new work since.
	if a.cluster.assignments[a.bundle.key] != a {
		return
	}
	f.tellLocked(a, func(p *plan.Planner, name string, now time.Time) { p.Observe(name, report, now) })
	f.followNamespacesLocked(s, report)
	f.noteStraysLocked(s, report)
}

// noteSignsLocked draws the consequences of what a step shows about its member.
func (f *Fleet) noteSignsLocked(c *cluster, report *work.Report) {
	for _, seen := range report.Observations {
		switch {
		case seen.Fault.Is(outcome.Unreachable):
			signal(c.connection.probeNow)
		case seen.Fault.Is(outcome.Throttled):
			seconds, _ := apierrors.SuggestsClientDelay(seen.Fault.Err)
			c.session.queue.pause(min(max(time.Duration(seconds)*time.Second, time.Second), lastRetry))
		}
	}
}

// followNamespacesLocked lets objects follow another bundle's Namespace at once.
func (f *Fleet) followNamespacesLocked(s *step, report *work.Report) {
	c := s.cluster
	for i, seen := range report.Observations {
		switch task := &s.work.Tasks[i]; {
		case task.Namespace != "" && !seen.IsOutdated && plan.AwaitsNamespace(seen.Outcome):
			s.awaitNamespace(task.Namespace)
		case task.GroupKind() == kinds.Namespace && seen.Writes():
			for waiting := range c.awaitingNamespace[task.Name] {
				f.tellLocked(waiting, func(p *plan.Planner, name string, now time.Time) { p.SawNamespace(name, task.Name, now) })
			}
			delete(c.awaitingNamespace, task.Name)
		}
	}
}

// publicResult returns what the user sees of an outcome.
func publicResult(cluster string, ref federate.Ref, from outcome.Outcome, showsObject bool) propagate.Result {
	result := propagate.Result{
		Cluster: cluster, Ref: ref, Message: from.Message, Unverified: from.Unverified,
		Action: propagate.Action(from.Action), Reason: propagate.Reason(from.Reason),
	}
	if fault := from.Fault; fault != nil {
		result.Err = &propagate.Error{Cluster: cluster, Ref: ref, Reason: result.Reason, Fields: fault.Fields, Missing: fault.Missing, Err: fault.Err}
	}
	if showsObject {
		result.Object = from.Object
	}
	return inside.Of(result).WithWarnings(from.Warnings)
}
