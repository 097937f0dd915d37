package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/records"
)

// Batch is some resources on their way to some clusters. It has what those
// clusters share: rendered objects, records and the state of the waves.
type Batch struct {
	opts *Options
	// rules is the part of opts that decides.
	rules *decide.Policy
	// fleet also has the clusters outside the scope, which count for replica splits and waves.
	fleet member.Fleet
	// scope has a pass for each cluster to be reconciled, by name.
	scope   map[string]*pass
	records *records.Records

	objects []*object
	byRef   map[federate.Ref]*object

	// pickGroups has the objects that are picked together.
	pickGroups map[string][]*object
	// asking is the search for their copies, which stopAsking ends.
	asking     sync.WaitGroup
	stopAsking context.CancelFunc

	// rollout follows Options.Rollout, and may be nil. rollouts also has those of single resources.
	rollout  *rollout
	rollouts []*rollout
	// waveEnds has, for each wave, the passes that a later wave waits for.
	waveEnds []sync.WaitGroup
	// isPaced is set if clusters take turns in any rollout.
	isPaced bool
	// boardsMu guards all boards, those with a turn that is undecided, and the number of turns that each cluster waits for.
	boardsMu      sync.Mutex
	awaitedBoards sets.Set[*board]
	awaitedTurns  map[string]int
	// removesLast is set if the removals depend on placements in any wave, and so come after all of them.
	removesLast bool
	// isDoomed is set once there is to be a rollback. judging waits for the last chance of that.
	isDoomed atomic.Bool
	judging  parallel.Once

	mu sync.Mutex
	// outsiders has a read-only pass for each cluster outside the scope that a gate has asked about.
	outsiders map[string]*pass
	warnings  []string
}

// Result is the final outcome for one object in one cluster.
type Result struct {
	Cluster string
	Ref     federate.Ref
	// Resource is the one that was given to Prepare. It is nil for what pruning found.
	Resource *federate.Resource
	outcome.Outcome
	// Set is the copy's, in a survey.
	Set string
	// Health is set with Options.Known or JudgeHealth, for a placed copy that was seen.
	Health health.Result
	// Awaited is set if another cluster or another copy waits for this one.
	Awaited bool
	// Sight is set with Options.Known.
	Sight decide.Sight
}

// Summary is what a Batch has to say besides its results.
type Summary struct {
	// RecordErrs are the Tracker's failures. ListErr is set if one of them left pruning incomplete.
	RecordErrs []error
	ListErr    error
	Warnings   []string
	Rollouts   []decide.Progress
	// Recorded has, for a deletion, the clusters where each object has a copy on record.
	Recorded map[federate.Ref][]string
	// Departed are the clusters outside the scope where the records have copies.
	Departed []string
}

// CheckResources refuses resources that Prepare cannot take.
func CheckResources(resources []*federate.Resource) error {
	seen := make(sets.Set[federate.Ref], len(resources))
	for i, resource := range resources {
		if resource == nil || resource.Ref().Name == "" {
			return fmt.Errorf("resource %d does not come from federate.Load or federate.New", i)
		}
		if seen.Has(resource.Ref()) {
			return fmt.Errorf("%s is in the input twice", resource.Ref())
		}
		seen.Insert(resource.Ref())
	}
	return nil
}

// Prepare makes a batch for the members in scope, and reads its records. The
// caller has checked opts and resources, and changes neither until Finish.
func Prepare(ctx context.Context, fleet member.Fleet, scope []*member.Member, resources []*federate.Resource, opts *Options) *Batch {
	b := &Batch{
		opts:    opts,
		rules:   &opts.Policy,
		fleet:   fleet,
		scope:   make(map[string]*pass, len(scope)),
		records: records.New(opts.Tracker, opts.Policy, opts.Concurrency, opts.RequestTimeout),
		byRef:   make(map[federate.Ref]*object, len(resources)),

		pickGroups: map[string][]*object{}, stopAsking: func() {}, awaitedBoards: sets.New[*board](), awaitedTurns: map[string]int{}, removesLast: opts.Rollback,
	}
	for _, resource := range resources {
		b.addObject(resource)
	}
	for _, m := range scope {
		b.scope[m.Name] = b.newPass(m)
	}
	b.addKnownLeftovers()
	if len(scope) < len(fleet.Members()) && !b.readsOutsiders() {
		b.records.Narrow(opts.ReadNarrowly, slices.Collect(maps.Keys(b.scope)))
	}
	b.records.Load(ctx, opts.Prune && opts.Known == nil)
	b.schedule(ctx)
	b.prepareWaves()
	return b
}

// Finish writes the records. It comes after the last Reconcile has returned.
func (b *Batch) Finish(ctx context.Context) Summary {
	b.stopAsking()
	b.asking.Wait()
	b.records.Wait()
	var summary Summary
	for _, r := range b.rollouts {
		if r.board != nil && r.board.isReported() {
			b.recordSoaks(r)
			summary.Rollouts = append(summary.Rollouts, r.board.verdict.Load().Progress)
		}
	}
	if b.opts.Mode == Write {
		b.records.Flush(ctx)
	}
	slices.Sort(b.warnings)
	summary.Warnings = b.warnings
	summary.RecordErrs, summary.ListErr = b.records.Errors()
	if b.opts.Deleting {
		summary.Recorded = b.records.Clusters()
	} else if b.opts.Known == nil {
		summary.Departed = b.records.ClustersBeyond(b.inScope)
	}
	return summary
}

// readsOutsiders reports whether the batch may need the entries of clusters outside its scope.
func (b *Batch) readsOutsiders() bool {
	dependsOnOthers := func(o *object) bool {
		_, hasOwnRollout := b.opts.Rollout.For(o.input)
		return hasOwnRollout || o.input.Pick().Count > 0
	}
	return b.opts.Known == nil && (b.opts.Deleting || b.opts.Rollout.HasRules() || slices.ContainsFunc(b.objects, dependsOnOthers))
}

func (b *Batch) inScope(cluster string) bool { return b.scope[cluster] != nil }

// passOf returns the pass of any member, for a gate to read through.
func (b *Batch) passOf(m *member.Member) *pass {
	if b.inScope(m.Name) {
		return b.scope[m.Name]
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.outsiders == nil {
		b.outsiders = map[string]*pass{}
	}
	if b.outsiders[m.Name] == nil {
		b.outsiders[m.Name] = b.newPass(m)
	}
	return b.outsiders[m.Name]
}

func (b *Batch) warnf(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.warnings = append(b.warnings, fmt.Sprintf(format, args...))
}
