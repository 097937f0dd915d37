// Package call drives the planner and the engine until nothing is left to do. It is
// behind Sync, Delete and Status, and behind the Plan of a Dispatcher and of a Fleet.
package call

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/archive"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/records"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/version"
)

// resultsPerStep is the most placements whose results come together, if someone follows them.
const resultsPerStep = 250

// Options is all that configures a call. Package propagate documents the fields under the same names.
type Options struct {
	engine.Options
	Tracker version.Tracker
	History version.History

	Prune, AllowEmpty bool
	Rollout           decide.Rollout
	Wait              time.Duration
	Rollback          bool

	Retry         bool
	Author, Label string
	// Gate may be nil. It is given the revision's digest, which Identify makes where there is no history.
	Gate     func(ctx context.Context, digest string, question plan.Question) (plan.Answer, error)
	Identify func(archive.Content) string
	// IsFollowed is set if someone looks at the results as they come.
	IsFollowed bool
	// OnProgress and IsDismissed may be nil. The failures of a dismissed cluster hold no rollout up.
	OnProgress  func(plan.Progress)
	IsDismissed func(cluster string) bool
}

// Summary is what a call has to say besides its results.
type Summary struct {
	// RecordErrs are the Tracker's failures. ListErr is set if one of them left pruning incomplete.
	RecordErrs []error
	ListErr    error
	Warnings   []string
	Rollouts   []plan.Progress
	// Recorded has, for a deletion, the clusters where each object has a copy on record.
	Recorded map[federate.Ref][]string
	// Departed are the clusters outside the fleet where the records have copies.
	Departed []string
	// Digest is empty unless there is a history or a gate. HistoryErr joins the history's failures.
	Digest     string
	HistoryErr error
	// Setback is set if the revision has been given up, which the results may not show.
	Setback error

	// These are the planner's verdict.
	isStable, hasPassedOver bool
	failure                 string
}

// Check refuses options that cannot be meant.
func (o *Options) Check() error {
	switch {
	case o.Prune && o.Set == "":
		return errors.New("pruning needs a set")
	case o.MaxRemovals < 0, o.Wait < 0, o.FinalizerWait < 0:
		return errors.New("the removal limit and the waits must not be negative")
	case o.Rollback && o.Wait == 0:
		return errors.New("a rollback needs a time to wait, in which the rollout can fail")
	}
	return errors.Join(engine.CheckLabelValue("set", o.Set), engine.CheckTypes(o.PruneTypes))
}

// CheckInput refuses resources that cannot go to some clusters with these options.
func (o *Options) CheckInput(resources []*federate.Resource, clusters []*member.Member) error {
	if err := plan.CheckResources(resources); err != nil || o.Deleting {
		return err
	}
	if o.Prune && len(resources) == 0 && !o.AllowEmpty {
		return fmt.Errorf("there are no resources, so pruning would remove all of set %q: if that is meant, set AllowEmpty, or call Delete", o.Set)
	}
	for _, m := range clusters {
		if _, err := decide.OrderIn(m.Cluster, resources); err != nil {
			return err
		}
	}
	return o.Rollout.Check(resources)
}

// call is some resources on their way to some clusters.
type call struct {
	opts      *Options
	fleet     member.Fleet
	scope     []*member.Member
	resources []*federate.Resource
	records   *records.Records
	planner   *plan.Planner

	renderings *engine.Renderings
	holders    holderSearch
}

// pass is one revision's way through the clusters. A call that rolls back has two.
type pass struct {
	revision *plan.Revision
	digest   string
	// earlier, leftovers and isStable are as in plan.Situation.
	earlier   plan.Earlier
	leftovers []member.Address
	isStable  bool
	// wantsVerdict and leavesRollback are for a revision that is in a history.
	wantsVerdict, leavesRollback bool
}

// Run brings the members in scope in line with resources, whose options and input have been checked. It calls report,
// never concurrently, once for each resource and each pruned copy, and again for one that relapses or is rolled back.
func Run(ctx context.Context, fleet member.Fleet, scope []*member.Member, resources []*federate.Resource, opts *Options, report func(work.Result)) (Summary, error) {
	if opts.History != nil && opts.Set != "" && opts.Mode == engine.Write && !opts.Deleting {
		return newRecorder(fleet, scope, opts).sync(ctx, resources, report)
	}
	only := pass{revision: plan.NewRevision(resources, opts.Rollout, opts.Policy)}
	if opts.Gate != nil {
		only.digest = opts.Identify(archive.Content{Resources: resources, Waves: opts.Rollout.Waves})
	}
	return only.run(ctx, fleet, scope, opts, report)
}

func (p pass) run(ctx context.Context, fleet member.Fleet, scope []*member.Member, opts *Options, report func(work.Result)) (Summary, error) {
	c := open(ctx, fleet, scope, p.revision.Resources, opts, p.leftovers...)
	if err := c.layOut(ctx, p); err != nil {
		c.close()
		return Summary{}, err
	}
	c.planner.Start(nil, c.readRollouts(), time.Now())
	driver := Driver{Planner: c.planner, Visit: c.newVisit, OnProgress: opts.OnProgress, Recorded: c.records.InSet}
	driver.OnResult = func(result work.Result) {
		if !result.IsUnasked() {
			report(result)
		}
	}
	if opts.Gate != nil {
		asker := NewAsker(opts.Concurrency, opts.RequestTimeout)
		driver.Ask = func(ctx context.Context, question plan.Question) plan.Answer {
			return asker.Ask(ctx, func(ctx context.Context) (plan.Answer, error) { return opts.Gate(ctx, p.digest, question) })
		}
	}
	driver.Run(ctx)
	summary := c.finish(ctx)
	summary.Digest = p.digest
	return summary, nil
}

// open starts a call by reading the records of its resources, and of some other objects.
func open(ctx context.Context, fleet member.Fleet, scope []*member.Member, resources []*federate.Resource, opts *Options, others ...member.Address) *call {
	c := &call{
		opts: opts, fleet: fleet, scope: scope, resources: resources,
		records:    records.New(opts.Tracker, opts.Policy, opts.Concurrency, opts.RequestTimeout),
		renderings: engine.NewRenderings(len(resources)),
	}
	for _, resource := range resources {
		c.records.Add(resource.Ref(), records.SourceOf(resource, opts.Deleting))
	}
	for _, at := range others {
		c.records.Add(at.Ref, nil)
	}
	if len(scope) < len(fleet.Members()) && !opts.Deleting && !slices.ContainsFunc(resources, c.dependsOnOthers) && !opts.Rollout.HasRules() {
		names := make([]string, len(scope))
		for i, m := range scope {
			names[i] = m.Name
		}
		c.records.Narrow(names)
	}
	c.records.Load(ctx, opts.Prune)
	return c
}

// dependsOnOthers reports whether what becomes of a resource in one cluster may depend on the others.
func (c *call) dependsOnOthers(resource *federate.Resource) bool {
	rollout, _ := c.opts.Rollout.For(resource)
	return rollout.HasRules() || rollout.Object.Name != "" || decide.IsScheduled(resource)
}

func (c *call) layOut(ctx context.Context, p pass) (err error) {
	situation := plan.Situation{Revision: p.revision, Members: c.fleet.Clusters(), Earlier: p.earlier, Leftovers: p.leftovers, IsStable: p.isStable}
	situation.State, situation.Failover = c.readState(ctx)
	for _, m := range c.scope {
		situation.Scope = append(situation.Scope, m.Cluster)
	}
	opts := plan.Options{
		Searches:       c.opts.Prune,
		ReportsHealth:  c.opts.JudgeHealth || p.wantsVerdict,
		NeedsVerdict:   p.wantsVerdict && !p.revision.Policy.RollingBack,
		HasGate:        c.opts.Gate != nil,
		LeavesRollback: p.leavesRollback,
		ShowsEnd:       c.opts.Mode != engine.Write,
		Wait:           c.opts.Wait,
		Rollback:       c.opts.Rollback,
		KeepsObjects:   !c.opts.OmitObjects || c.opts.Mode != engine.Write,
	}
	if c.opts.IsFollowed {
		opts.MostPerStep = resultsPerStep
	}
	c.planner, err = plan.New(situation, opts)
	return err
}

func (c *call) newVisit(name string) *engine.Visit {
	if visit := c.holders.take(name); visit != nil {
		return visit
	}
	ledger := records.Ledger{Records: c.records, Cluster: name}
	// Only a set is pruned by its records.
	if c.opts.Set != "" {
		ledger.Ahead = c.entriesAhead
	}
	return &engine.Visit{Member: c.fleet.Member(name), Options: &c.opts.Options, Ledger: ledger, Renderings: c.renderings}
}

// entriesAhead returns an entry for each cluster in the scope that is to get a copy.
func (c *call) entriesAhead(ref federate.Ref) map[string]version.Entry {
	entries := map[string]version.Entry{}
	// An earlier revision's object is found by the history.
	if c.planner.Revision.Resource(ref) == nil {
		return entries
	}
	resource := c.planner.Resource(ref)
	for _, m := range c.scope {
		if resource.Target(m.Cluster).Decision == federate.Place {
			entries[m.Name] = *c.opts.UncertainEntry(resource.Type().GroupVersionResource(), version.Entry{})
		}
	}
	return entries
}

// readRollouts returns the soaks and failures that earlier calls have put on record.
func (c *call) readRollouts() map[string]state.Rollout {
	all := map[string]state.Rollout{}
	for _, outline := range c.planner.Outlines() {
		rollout := c.records.ReadRollout(outline.Objects, len(outline.Waves), outline.Content)
		if c.opts.IsDismissed != nil {
			maps.DeleteFunc(rollout.Failed, func(name string, _ int) bool { return c.opts.IsDismissed(name) })
		}
		all[outline.Object.String()] = rollout
	}
	return all
}

func (c *call) noteRollouts() {
	remembered := c.planner.Rollouts()
	for _, outline := range c.planner.Outlines() {
		waves := map[string]int{}
		for _, m := range c.fleet.Clusters() {
			waves[m.Name] = outline.Waves.Of(m)
		}
		c.records.NoteRollout(outline.Objects, remembered[outline.Object.String()], waves)
	}
}

// close ends the requests that nobody has waited for.
func (c *call) close() {
	c.holders.stop()
	c.records.Wait()
}

// finish writes the records.
func (c *call) finish(ctx context.Context) Summary {
	c.close()
	if c.opts.Mode == engine.Write {
		c.noteRollouts()
		c.records.Flush(ctx)
	}
	summary := Summary{Rollouts: c.planner.Progress(), Warnings: c.planner.StepWarnings()}
	for _, warning := range c.planner.Warnings {
		summary.Warnings = append(summary.Warnings, warning.String())
	}
	slices.Sort(summary.Warnings)
	summary.RecordErrs, summary.ListErr = c.records.Errors()
	if c.opts.Deleting {
		summary.Recorded = c.records.Clusters()
	} else {
		summary.Departed = c.records.ClustersBeyond(c.fleet.Has)
	}
	isWholeFleet := len(c.scope) == len(c.fleet.Members()) && !slices.ContainsFunc(summary.Departed, c.isAwaited)
	summary.isStable = isWholeFleet && c.planner.IsStable()
	summary.hasPassedOver = c.planner.HasPassedOver()
	failure, isByGate := c.planner.Failure()
	summary.failure = failure
	if isByGate {
		summary.Setback = errors.New(failure)
	}
	return summary
}

func (c *call) isAwaited(cluster string) bool {
	return c.opts.IsDismissed == nil || !c.opts.IsDismissed(cluster)
}

// Schedule returns resources with the picks and the replicas that a sync would give them now.
func Schedule(ctx context.Context, fleet member.Fleet, resources []*federate.Resource, opts Options) []*federate.Resource {
	if !slices.ContainsFunc(resources, func(r *federate.Resource) bool { return r.Pick().Count > 0 }) {
		// Only picks need the records.
		opts.Tracker = version.NewMemory()
	}
	c := open(ctx, fleet, nil, resources, &opts)
	defer c.close()
	known, failover := c.readState(ctx)
	return known.Schedule(resources, fleet.Clusters(), failover).Bind(resources)
}

// Survey returns our copies in the scope that are not among resources, and the Tracker's failures. It writes nothing.
func Survey(ctx context.Context, fleet member.Fleet, scope []*member.Member, resources []*federate.Resource, opts Options) (results []work.Result, _ []error) {
	// That has the records listed.
	opts.Prune = true
	c := open(ctx, fleet, scope, resources, &opts)
	var mu sync.Mutex
	parallel.Each(len(scope), scope, func(m *member.Member) {
		found := engine.Survey(ctx, c.newVisit(m.Name), &work.Work{Cluster: m.Cluster, Input: resources, Recorded: c.records.InSet()})
		mu.Lock()
		defer mu.Unlock()
		results = append(results, found...)
	})
	c.close()
	errs, _ := c.records.Errors()
	return results, errs
}
