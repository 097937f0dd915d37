package command

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fedsync/fedsync/examples/fedctl/internal/output"
	"github.com/fedsync/fedsync/propagate"
)

// shortfall returns an error that sums up the results which cause exit status 2.
func (f *fleetFlags) shortfall(report propagate.Report, callErr error) error {
	has := func(reason propagate.Reason) bool {
		return slices.ContainsFunc(report.Results, func(r propagate.Result) bool { return r.Reason == reason })
	}
	failed := 0
	for _, r := range report.Results {
		if r.Action == propagate.Failed {
			failed++
		}
	}
	var errs []error
	if failed > 0 {
		errs = append(errs, fmt.Errorf("%d of %d results failed", failed, len(report.Results)), report.Setback)
	} else {
		errs = append(errs, callErr)
	}
	if has(propagate.ReasonImmutable) && !f.recreate {
		errs = append(errs, errors.New("some changes take a new object: --recreate deletes and creates those copies"))
	}
	if has(propagate.ReasonRemovalLimit) {
		errs = append(errs, errors.New("removals are held: if they are intended, do as their results say, such as giving --max-removals"))
	}
	switch {
	case has(propagate.ReasonRolledBack) || has(propagate.ReasonNotRolledBack):
		errs = append(errs, errors.New("the rollout failed: the copies marked RolledBack are as they were before it, and those marked NotRolledBack stay as they are"))
	case has(propagate.ReasonRemovalWaiting):
		errs = append(errs, errors.New("some removals wait for other objects: run this again once those are in order "+
			"(see --wait, --prune-despite-failures and --finalizer-wait)"))
		fallthrough
	default:
		errs = append(errs, f.rolloutShortfall(report, has))
	}
	if report.RecordErr != nil {
		errs = append(errs, fmt.Errorf("the hub's records failed, which did not hold the members back:\n%w", report.RecordErr))
	}
	errs = append(errs, report.HistoryErr)
	return output.AsOne(errors.Join(errs...))
}
