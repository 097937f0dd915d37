package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/propagate/internal/archive"
	"github.com/fedsync/fedsync/propagate/internal/backoff"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/version"
)

// This file rolls a set back by planning an earlier revision of its history.

// A rollback that meets a passing failure is repeated after these pauses.
const (
	firstPause = 100 * time.Millisecond
	lastPause  = 5 * time.Second
	// leastPatience is how long that goes on in a call that does not wait.
	leastPatience = 2 * time.Second
)

// Return is a rollback that someone has asked for.
type Return struct {
	Resources []*federate.Resource

	recorder *recorder
	target   *archive.Revision
}

// PrepareReturn reads the revision of a number. Zero means the stable one or, if that is the latest, the one that was stable before.
func PrepareReturn(ctx context.Context, fleet member.Fleet, scope []*member.Member, number int64, opts *Options) (*Return, error) {
	r := newRecorder(fleet, scope, opts)
	var err error
	r.entries, err = r.store.List(ctx)
	if err != nil {
		return nil, err
	}
	if len(r.entries) == 0 {
		return nil, fmt.Errorf("set %q has no history: %w", opts.Set, version.ErrNoRevision)
	}
	index, err := r.findTarget(number)
	if err != nil {
		return nil, err
	}
	target, err := r.store.Read(ctx, r.entries[index])
	if err != nil {
		return nil, err
	}
	if why := whyNowhere(target.Content, fleet); why != "" {
		return nil, fmt.Errorf("revision %d goes to no cluster, so check the clusters' labels: %s", target.Number, why)
	}
	for _, entry := range r.entries[index+1:] {
		later, err := r.store.Read(ctx, entry)
		if err != nil {
			r.errs = append(r.errs, fmt.Errorf("%w; what it has added stays", err))
			continue
		}
		r.known = append(r.known, later)
	}
	return &Return{Resources: target.Resources, recorder: r, target: target}, nil
}

// whyNowhere is empty unless each of some objects selects no cluster.
func whyNowhere(content archive.Content, fleet member.Fleet) (why string) {
	for _, resource := range slices.Backward(content.Resources) {
		whyUnplaced := inside.Of(resource).WhyUnplaced(fleet.Clusters())
		if whyUnplaced == "" {
			return ""
		}
		why = fmt.Sprintf("for %s, %s", resource.Ref(), whyUnplaced)
	}
	return why
}

func (r *recorder) findTarget(number int64) (int, error) {
	if number != 0 {
		return archive.Find(r.entries, number)
	}
	latest := r.entries[len(r.entries)-1]
	index := archive.Latest(r.entries, func(entry version.Revision) bool {
		isPresent := entry.Digest == latest.Digest && archive.HasSucceeded(latest)
		return archive.HasSucceeded(entry) && !isPresent
	})
	if index < 0 {
		return 0, errors.New("no earlier revision is known to have been healthy everywhere" + r.opts.AdviceOnTarget())
	}
	return index, nil
}

// Run is as the function [Run]. The revision becomes the latest of the history.
func (ret *Return) Run(ctx context.Context, report func(work.Result)) (Summary, error) {
	r := ret.recorder
	latest := r.entries[len(r.entries)-1]
	r.current = archive.Revision{Revision: latest, Content: ret.target.Content}
	if latest.Digest != ret.target.Digest {
		r.giveUpAllAfter(ctx, ret.target.Revision)
		r.current.Revision = version.Revision{
			Digest: ret.target.Digest, Label: ret.target.Label, Author: r.opts.Author, Time: time.Now(),
			Outcome: version.Started, Message: fmt.Sprintf("a rollback to revision %d", ret.target.Number),
		}
	}
	r.begin(ctx)
	givenUp := plan.NewRevision(nil, decide.Rollout{}, r.opts.Policy)
	if len(r.known) > 0 {
		content := r.known[len(r.known)-1].Content
		givenUp = plan.NewRevision(content.Resources, decide.Rollout{Waves: content.Waves}, r.opts.Policy)
	}
	summary, err := r.restore(ctx, givenUp, ret.target, r.known, report)
	// While it is not whole, the same call finishes it, and does not go back further.
	if summary.isStable && !summary.hasPassedOver && r.current.Outcome != version.Succeeded {
		r.setOutcome(ctx, &r.current.Revision, version.Succeeded, r.current.Message)
	}
	return r.finish(summary, err)
}

func (r *recorder) giveUpAllAfter(ctx context.Context, target version.Revision) {
	for _, entry := range slices.Backward(r.entries) {
		isLater := entry.Number > target.Number && entry.Digest != target.Digest
		if isLater && entry.Outcome != version.RolledBack {
			r.setOutcome(ctx, &entry, version.RolledBack, entry.Message)
		}
	}
}

// restore plans target in place of the later revisions, and reports each result once.
func (r *recorder) restore(ctx context.Context, givenUp *plan.Revision, target *archive.Revision, later []*archive.Revision, report func(work.Result)) (Summary, error) {
	next := target.Time
	var contents []archive.Content
	for i, revision := range later {
		if i == 0 {
			next = revision.Time
		}
		contents = append(contents, revision.Content)
	}
	back := pass{revision: givenUp.RollbackTo(target.Resources, target.Waves, archive.CreatedSince(target.Time, next)), digest: target.Digest, wantsVerdict: true}
	back.leftovers = addressesBeyond(back.revision, contents)
	opts := *r.opts
	opts.Policy = back.revision.Policy
	opts.Rollout = decide.Rollout{}
	opts.Gate = nil
	opts.Prune = false
	opts.Rollback = false

	results := map[state.Copy]work.Result{}
	defer func() {
		for _, at := range slices.SortedFunc(maps.Keys(results), compareCopies) {
			report(results[at])
		}
	}()
	giveUpAt := time.Now().Add(max(opts.Wait, leastPatience))
	for tries := 0; ; tries++ {
		mayPass := false
		summary, err := back.run(ctx, r.fleet, r.scope, &opts, func(result work.Result) {
			at := state.Copy{Ref: result.Ref, Cluster: result.Cluster}
			mayPass = mayPass || member.MayPassSoon(result.Fault)
			if result.Action != outcome.Unchanged || !results[at].Writes() {
				results[at] = result
			}
		})
		pause := backoff.Doubled(firstPause, lastPause, tries)
		if !mayPass || time.Until(giveUpAt) < pause {
			return summary, err
		}
		select {
		case <-ctx.Done():
			return summary, err
		case <-time.After(pause):
		}
		maps.DeleteFunc(results, func(_ state.Copy, result work.Result) bool { return !result.IsDone() })
	}
}

func compareCopies(a, b state.Copy) int {
	return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Ref.String(), b.Ref.String()))
}

// rollBack follows the failure of the input, in this call or an earlier one.
func (r *recorder) rollBack(ctx context.Context, target *archive.Revision, account *account, summary Summary) (Summary, error) {
	later := slices.Concat(r.known[slices.Index(r.known, target)+1:], []*archive.Revision{&r.current})
	back, err := r.restore(ctx, account.input, target, later, account.addRollback)
	summary.RecordErrs = append(summary.RecordErrs, back.RecordErrs...)
	summary.Setback = fmt.Errorf("this revision was given up for revision %d%s: %s",
		target.Number, r.opts.AdviceOnRetry(), cmp.Or(r.current.Message, "someone has rolled it back"))
	if len(r.scope) < len(r.fleet.Members()) {
		r.warnings = append(r.warnings, "the clusters outside this call are not rolled back until a call includes them")
	}
	return summary, err
}

// account tells a rollback in terms of the input that it undoes.
type account struct {
	input  *plan.Revision
	report func(work.Result)
	// faults are those of the rollout.
	faults map[state.Copy]*outcome.Fault
}

// newAccount reports at once that the input is not tried in some clusters.
func newAccount(input *plan.Revision, untried []*member.Member, report func(work.Result)) *account {
	for _, m := range untried {
		for i, resource := range input.Resources {
			report(work.Result{Cluster: m.Name, Ref: resource.Ref(), Index: i, Outcome: outcome.Skip(outcome.RolledBack, "this revision has been given up")})
		}
	}
	return &account{input: input, report: report, faults: map[state.Copy]*outcome.Fault{}}
}

func (a *account) add(result work.Result) {
	if result.Fault != nil {
		a.faults[state.Copy{Ref: result.Ref, Cluster: result.Cluster}] = result.Fault
	}
	a.report(result)
}

func (a *account) addRollback(result work.Result) {
	result.Index = a.input.IndexOf(result.Ref)
	earlier := a.faults[state.Copy{Ref: result.Ref, Cluster: result.Cluster}]
	isRemoved := result.Action == outcome.Deleted || result.Action == outcome.Released
	switch {
	case result.Fault.Is(outcome.Unhealthy):
		result.Outcome = result.WithFault(outcome.Faultf(outcome.RolledBack, "has the stable revision again: it %w", result.Fault.Err))
	case result.Fault != nil:
		result.Outcome = result.WithFault(outcome.Faultf(outcome.NotRolledBack, "%w", result.Fault.Err))
	case result.Writes(), isRemoved:
		result.Fault = earlier
		result.Outcome = result.AfterRollback(outcome.RolledBack, cmp.Or(result.Message, "it has the stable revision again"))
	case !result.IsDone():
		result.Fault = earlier
		result.Outcome = result.AfterRollback(outcome.NotRolledBack, result.Message)
	default:
		return
	}
	a.report(result)
}
