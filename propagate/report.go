package propagate

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Report is the outcome of one call.
type Report struct {
	// Results has one result per resource and visited cluster, by cluster name
	// and then in the order of the input. After those come pruned copies, and
	// then the names of unknown clusters.
	Results []Result `json:"results"`
	// Warnings are for people, about what looks like a mistake and is no failure:
	// a wave without a cluster, or a type to prune that a cluster does not serve.
	Warnings []string `json:"warnings,omitempty"`
	// Rollouts says where the call's rollout stands, and then each resource's own.
	Rollouts []Progress `json:"rollouts,omitempty"`
	// RecordErr joins the Tracker's failures. They do not hold the members back
	// and are not part of the call's error, except that of a listing which
	// pruning needed. A later call mends the records.
	RecordErr error `json:"-"`
	// Digest identifies the revision, if there is a Gate or a History.
	Digest string `json:"digest,omitempty"`
	// HistoryErr joins the History's failures. They hold no member back, and are not part of the call's error.
	HistoryErr error `json:"-"`
	// Setback says why the revision has been given up, by the Gate or for the stable one. It is part of the call's error.
	Setback error `json:"-"`

	// incomplete is set where there is work that no result stands for.
	incomplete bool
}

// newReport returns a call's report and its error.
func newReport(results []Result, summary call.Summary, deletedFromNoCluster bool) (Report, error) {
	report := Report{Results: results, Warnings: summary.Warnings, RecordErr: join(summary.RecordErrs), Digest: summary.Digest, HistoryErr: summary.HistoryErr}
	for _, progress := range summary.Rollouts {
		report.Rollouts = append(report.Rollouts, Progress(progress))
	}
	// With neither clusters nor records, a deletion has seen nothing at all.
	report.incomplete = summary.ListErr != nil || deletedFromNoCluster && report.RecordErr != nil
	if deletedFromNoCluster {
		report.Warnings = append(report.Warnings, "the dispatcher has no clusters, so nothing was deleted")
	}
	var errs []error
	if summary.Setback != nil {
		report.incomplete = true
		report.Setback = summary.Setback
		errs = append(errs, summary.Setback)
	}
	if summary.ListErr != nil {
		errs = append(errs, summary.ListErr)
	}
	for i := range results {
		if err := results[i].Err; err != nil {
			errs = append(errs, err)
		}
	}
	return report, join(errs)
}

// Done reports whether the members need nothing further: no failure, and nothing
// terminating, suspended, or waiting for a wave, another copy or a higher limit.
func (r Report) Done() bool {
	return !r.incomplete && !slices.ContainsFunc(r.Results, func(result Result) bool { return !result.Done() })
}

// RetryAfter returns when the same call could next make progress, or zero if it
// could not: the work is done, or needs other input or options. It is zero after a
// rollback, since the same call would bring the same revision again.
func (r Report) RetryAfter() time.Duration {
	if r.Setback != nil || slices.ContainsFunc(r.Results, func(result Result) bool { return result.Reason == ReasonRolledBack }) {
		return 0
	}
	isStopped := slices.ContainsFunc(r.Rollouts, func(p Progress) bool { return p.Stopped }) &&
		!slices.ContainsFunc(r.Rollouts, func(p Progress) bool { return p.WaitsFor != "" && !p.Stopped })
	var soonest time.Duration
	if r.RecordErr != nil || r.HistoryErr != nil {
		soonest = outcome.RetryLater
	}
	for i := range r.Results {
		delay := outcome.Reason(r.Results[i].Reason).RetryAfter()
		if r.Results[i].stranded {
			delay = outcome.RetryRarely
		}
		// What a removal waits for has a result of its own, which may be final.
		if delay == 0 || r.Results[i].Reason == ReasonRemovalWaiting || isStopped && r.Results[i].Reason == ReasonWaveWaiting {
			continue
		}
		if seconds, ok := apierrors.SuggestsClientDelay(r.Results[i].Err); ok {
			delay = max(delay, time.Duration(seconds)*time.Second)
		}
		if soonest == 0 || delay < soonest {
			soonest = delay
		}
	}
	return soonest
}

// Unreachable returns the sorted names of the clusters that did not answer.
// After a Delete, those may still hold a copy.
func (r Report) Unreachable() []string {
	var names []string
	for i := range r.Results {
		if r.Results[i].Reason == ReasonUnreachable {
			names = append(names, r.Results[i].Cluster)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
