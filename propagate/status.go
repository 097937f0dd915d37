package propagate

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// StatusOptions configures one [Dispatcher.Status].
type StatusOptions struct {
	// Clusters and Set are as in SyncOptions, but without a Set the copies of any set count.
	Clusters []string
	Set      string
	// Impersonate is as in SyncOptions.
	Impersonate string
	// FindOthers also looks for the copies in Set that are not among the resources or, without
	// a Set, for all of the owner's. It lists Types, each Cluster's PruneTypes and
	// ContentTypes, and the types that the Tracker knows.
	FindOthers bool
	Types      []federate.Type
}

// CopyState says how a copy compares with what its cluster should have.
type CopyState string

// The states of a copy.
const (
	CopyCurrent CopyState = "Current"
	CopyDrifted CopyState = "Drifted"
	CopyMissing CopyState = "Missing"
	// CopyExtra is deselected, or has left its set's input.
	CopyExtra CopyState = "Extra"
	// CopyIgnored is held by its placement, or marked to be ignored.
	CopyIgnored CopyState = "Ignored"
	// CopyUnknown could not be read or rendered, or is suspended.
	CopyUnknown CopyState = "Unknown"
)

// CopyStatus is how one object stands in one cluster.
type CopyStatus struct {
	// Fields may be added, so this forbids == and literals without field names.
	_ [0]func()

	Cluster string
	// Ref has no name for a kind that could not be listed, and is zero if a cluster's kinds are not known.
	Ref federate.Ref
	// Set is the one that the copy is in, where that is known.
	Set   string
	State CopyState
	// Reason is that of the result which a plan would give, if it has one.
	Reason Reason
	// Health is zero if no copy was seen.
	Health health.Result
	// Message says, for people, what differs or went wrong. It quotes none of a Secret's values.
	Message string
}

// IsWell reports whether the copy is current and healthy, or is meant to be left alone.
func (s CopyStatus) IsWell() bool {
	return s.State == CopyIgnored || s.State == CopyCurrent && s.Health.Status == health.Healthy
}

// Status says how each resource stands where it is placed, or still has a copy. It is in
// order of cluster and then of Ref. It writes nothing, and needs only the right to read.
// Where it may, it confirms a difference by a dry run, so the dynamic fake would write.
//
// With no resources and with FindOthers, it judges each copy by itself. That one is then drifted
// if its managed fields show that someone else has changed it, and missing if only the
// Tracker has it. A field that was removed does not show, nor does a new template.
//
// The error is for invalid arguments, and for the Tracker's failures. A cluster's are in the statuses.
func (d *Dispatcher) Status(ctx context.Context, resources []*federate.Resource, opts StatusOptions) ([]CopyStatus, error) {
	o := d.base
	o.Mode = engine.Offline
	o.JudgeHealth = true
	o.Set = opts.Set
	o.Impersonate = opts.Impersonate
	o.PruneTypes = opts.Types
	o.MaxRemovals = math.MaxInt
	o.AnySet = true
	if err := errors.Join(o.Check(), plan.CheckResources(resources)); err != nil {
		return nil, err
	}
	fleet := d.snapshot()
	s := survey{fleet: fleet, scope: fleet.Select(opts.Clusters), found: map[copyKey]CopyStatus{}}
	s.run(ctx, resources, o, s.add)
	s.confirmDrift(ctx, resources, o)
	if opts.FindOthers {
		s.findOthers(ctx, resources, o)
	}
	return s.sorted(), errors.Join(append(s.errs, ctx.Err())...)
}

type copyKey struct {
	cluster string
	ref     federate.Ref
}

// survey gathers the statuses of one call.
type survey struct {
	fleet member.Fleet
	scope []*member.Member
	found map[copyKey]CopyStatus
	errs  []error
}

func (s *survey) add(status CopyStatus) { s.found[copyKey{status.Cluster, status.Ref}] = status }

// run plans resources in each cluster, and passes the statuses to keep.
func (s *survey) run(ctx context.Context, resources []*federate.Resource, opts call.Options, keep func(CopyStatus)) {
	summary, err := call.Run(ctx, s.fleet, s.scope, resources, &opts, func(result work.Result) {
		if status := statusOf(&result, &opts); status.State != "" {
			keep(status)
		}
	})
	s.errs = append(s.errs, err)
	s.errs = append(s.errs, summary.RecordErrs...)
}

// findOthers adds the copies that are not among resources.
func (s *survey) findOthers(ctx context.Context, resources []*federate.Resource, opts call.Options) {
	results, errs := call.Survey(ctx, s.fleet, s.scope, resources, opts)
	s.errs = append(s.errs, errs...)
	for _, result := range results {
		status := statusOf(&result, &opts)
		isThere := status.State == CopyDrifted || (status.State == CopyCurrent && status.Reason == "")
		switch {
		case status.State == "":
		case len(resources) == 0 || status.State == CopyUnknown || status.State == CopyIgnored:
			s.add(status)
		case isThere:
			status.State = CopyExtra
			status.Message = "it is not in the input"
			s.add(status)
		}
	}
}

// confirmDrift asks the servers, since an offline plan takes their defaults for differences.
func (s *survey) confirmDrift(ctx context.Context, resources []*federate.Resource, opts call.Options) {
	drifted := slices.DeleteFunc(slices.Clone(resources), func(resource *federate.Resource) bool {
		return !slices.ContainsFunc(s.scope, func(m *member.Member) bool { return s.found[copyKey{m.Name, resource.Ref()}].State == CopyDrifted })
	})
	confirming := *s
	confirming.scope = slices.DeleteFunc(slices.Clone(s.scope), func(m *member.Member) bool {
		return !slices.ContainsFunc(drifted, func(resource *federate.Resource) bool {
			return s.found[copyKey{m.Name, resource.Ref()}].State == CopyDrifted
		})
	})
	opts.Mode = engine.DryRun
	confirming.run(ctx, drifted, opts, func(status CopyStatus) {
		if status.State == CopyCurrent || status.State == CopyDrifted {
			s.add(status)
		}
	})
}

func (s *survey) sorted() []CopyStatus {
	all := make([]CopyStatus, 0, len(s.found))
	for _, status := range s.found {
		all = append(all, status)
	}
	slices.SortFunc(all, func(a, b CopyStatus) int { return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), compareRefs(a.Ref, b.Ref)) })
	return all
}

// statusOf gives no State for an object that is neither placed in a cluster nor there.
func statusOf(from *work.Result, opts *call.Options) CopyStatus {
	status := CopyStatus{Cluster: from.Cluster, Ref: from.Ref, Set: from.Set, Reason: Reason(from.Reason), Health: from.Health, Message: from.Message}
	if live := cmp.Or(from.Before, from.Object); live != nil && from.Action != outcome.Created {
		status.Set = marker.Label(live.Object, marker.Set)
	}
	result := Result{Action: Action(from.Action), Reason: status.Reason, Message: from.Message}
	if from.Index >= 0 || from.Fault != nil {
		result = newResult(from, opts)
	}
	status.State, status.Message = stateOf(result), result.Detail()
	switch {
	case status.State == CopyDrifted && result.Diff != nil:
		var paths []string
		for _, change := range result.Diff.Changes {
			paths = append(paths, change.Path)
		}
		status.Message = "it differs at " + decide.ListPointers(paths)
	case status.State == CopyMissing && from.Action == outcome.Created && from.Object != nil && decide.Expires(from.Object):
		status.Message = "it has a TTL, so it may have run and gone; only a record can show that"
	}
	return status
}

func stateOf(planned Result) CopyState {
	switch planned.Reason {
	case ReasonNotSelected, ReasonAbsent:
		return ""
	case ReasonExpired, ReasonJobFailed, ReasonVanished:
		return CopyCurrent
	case ReasonHeld, ReasonIgnored:
		return CopyIgnored
	case ReasonKindNotServed, ReasonMissingDependency, ReasonNotOwned, ReasonTerminating, ReasonAdopted:
		return CopyMissing
	case ReasonImmutable:
		return CopyDrifted
	case ReasonRemovalWaiting:
		return CopyExtra
	}
	states := map[Action]CopyState{Unchanged: CopyCurrent, Updated: CopyDrifted, Created: CopyMissing, Deleted: CopyExtra, Released: CopyExtra}
	return cmp.Or(states[planned.Action], CopyUnknown)
}
