package call

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/archive"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/version"
)

// recorder is one call's use of its set's history. A history that fails stops nothing.
type recorder struct {
	fleet member.Fleet
	scope []*member.Member
	opts  *Options
	store archive.Store

	entries []version.Revision
	// known has the stable revision, if hasStable is set, and the latest of those after it.
	known     []*archive.Revision
	hasStable bool
	// current has no number if it could not be stored.
	current archive.Revision
	// isUnproven is set if current has objects that the call does not look at, and that are not known to be stable.
	isUnproven bool
	errs       []error
	warnings   []string
}

func newRecorder(fleet member.Fleet, scope []*member.Member, opts *Options) *recorder {
	store := archive.Store{History: opts.History, Owner: opts.Owner, Set: opts.Set, Timeout: opts.RequestTimeout}
	return &recorder{fleet: fleet, scope: scope, opts: opts, store: store}
}

// sync is [Run] for a set that has a history.
func (r *recorder) sync(ctx context.Context, resources []*federate.Resource, report func(work.Result)) (Summary, error) {
	isRead := r.read(ctx)
	r.identify(resources)
	if isRead && !r.opts.Retry {
		r.recognizeGivenUp(ctx)
	}
	if isRead {
		r.reviewPast(ctx)
	}
	input := plan.NewRevision(resources, r.opts.Rollout, r.opts.Policy)
	hasEarlier := r.hasStable && r.known[0].Digest != r.current.Digest
	mayRollBack := r.opts.Rollback && hasEarlier
	if r.current.Outcome == version.RolledBack && !r.opts.Retry && r.replacement() != nil {
		return r.finish(r.rollBack(ctx, r.replacement(), newAccount(input, r.scope, report), Summary{Digest: r.current.Digest}))
	}
	if isRead {
		r.begin(ctx)
	}

	account := newAccount(input, nil, report)
	forward := pass{revision: input, digest: r.current.Digest, wantsVerdict: true, leavesRollback: mayRollBack}
	forward.isStable = r.current.Outcome == version.Succeeded && r.opts.Prune
	forward.earlier, forward.leftovers = r.earlierThan(input)
	summary, err := forward.run(ctx, r.fleet, r.scope, r.opts, account.add)
	switch {
	case err != nil, ctx.Err() != nil:
	case summary.failure != "" && mayRollBack:
		r.setOutcome(ctx, &r.current.Revision, version.RolledBack, summary.failure)
		return r.finish(r.rollBack(ctx, r.known[0], account, summary))
	case r.current.Outcome == version.Succeeded:
	case summary.isStable && (!r.isUnproven || r.isDone(ctx, r.current.Content)):
		r.setOutcome(ctx, &r.current.Revision, version.Succeeded, "")
	case summary.failure != "" && r.current.Outcome != version.Failed:
		r.setOutcome(ctx, &r.current.Revision, version.Failed, summary.failure)
	}
	return r.finish(summary, err)
}

func (r *recorder) finish(summary Summary, err error) (Summary, error) {
	summary.HistoryErr = errors.Join(r.errs...)
	summary.Warnings = append(summary.Warnings, r.warnings...)
	return summary, err
}

// read reports whether the list of revisions could be read.
func (r *recorder) read(ctx context.Context) bool {
	var err error
	r.entries, err = r.store.List(ctx)
	if err != nil {
		r.errs = append(r.errs, err)
		return false
	}
	stable := archive.Latest(r.entries, archive.HasSucceeded)
	for i, entry := range r.entries {
		isRecent := i > stable && i >= len(r.entries)-1-archive.MostOvertaken
		if i != stable && !isRecent {
			continue
		}
		revision, err := r.store.Read(ctx, entry)
		if err != nil {
			r.errs = append(r.errs, err)
			continue
		}
		r.known = append(r.known, revision)
		r.hasStable = r.hasStable || i == stable
	}
	return true
}

// identify works out the present revision. Without pruning, that has what the set had before, beside the input.
func (r *recorder) identify(resources []*federate.Resource) {
	content := archive.Content{Resources: resources, Waves: r.opts.Rollout.Waves}
	for _, before := range slices.Backward(r.known) {
		if !r.opts.Prune && before.Outcome != version.RolledBack {
			content.Resources = slices.Concat(resources, before.Without(resources).Resources)
			r.isUnproven = before.Outcome != version.Succeeded && len(content.Resources) > len(resources)
			break
		}
	}
	r.current = archive.Revision{Content: content}
	r.current.Revision = version.Revision{Label: r.opts.Label, Author: r.opts.Author, Time: time.Now(), Outcome: version.Started}
	for _, before := range r.known {
		switch {
		case !before.Equal(content):
		case before.Number == r.entries[len(r.entries)-1].Number:
			r.current.Revision = before.Revision
		default:
			r.current.Digest = before.Digest
		}
	}
	if r.current.Digest == "" {
		r.current.Digest = r.opts.Identify(content)
	}
}

// recognizeGivenUp finds the present content among the revisions that were rolled back, and that no new content has followed.
func (r *recorder) recognizeGivenUp(ctx context.Context) {
	seen := sets.New[string]()
	for i, entry := range slices.Backward(r.entries) {
		isSameDigest := func(other version.Revision) bool { return other.Digest == entry.Digest }
		isGivenUp := entry.Outcome == version.RolledBack
		if !isGivenUp && !slices.ContainsFunc(r.entries[:i], isSameDigest) {
			return
		}
		if isGivenUp && !seen.Has(entry.Digest) && entry.Number != r.current.Number && archive.MayBeSame(entry.Digest, r.current.Digest) {
			stored, err := r.store.Read(ctx, entry)
			r.errs = append(r.errs, err)
			if err == nil && stored.Equal(r.current.Content) {
				r.current.Revision = entry
				return
			}
		}
		seen.Insert(entry.Digest)
	}
}

// replacement returns the revision that stands in for the present one, which was given up. It is nil if none is known.
func (r *recorder) replacement() *archive.Revision {
	for _, revision := range slices.Backward(r.known) {
		if revision.Number > r.current.Number && revision.Outcome != version.RolledBack {
			return revision
		}
	}
	if r.hasStable && r.known[0].Digest != r.current.Digest {
		return r.known[0]
	}
	return nil
}

// begin puts the revision on record before any copy is written.
func (r *recorder) begin(ctx context.Context) {
	if r.current.Outcome == version.RolledBack {
		r.setOutcome(ctx, &r.current.Revision, version.Started, "")
	}
	if r.current.Number != 0 {
		return
	}
	number, err := r.store.Add(ctx, r.current)
	r.current.Number = number
	r.errs = append(r.errs, err)
}

func (r *recorder) setOutcome(ctx context.Context, revision *version.Revision, outcome version.Outcome, message string) {
	revision.Outcome = outcome
	revision.Message = message
	if revision.Number != 0 {
		r.errs = append(r.errs, r.store.SetOutcome(ctx, *revision))
	}
}

// earlierThan returns the revisions that the clusters may have, and those of their objects that are to be pruned.
func (r *recorder) earlierThan(input *plan.Revision) (earlier plan.Earlier, leftovers []member.Address) {
	earlier.HasStable = r.hasStable
	var contents []archive.Content
	for i, revision := range r.known {
		isStable := i == 0 && r.hasStable
		if isStable || revision.Digest != r.current.Digest {
			earlier.Revisions = append(earlier.Revisions, plan.NewRevision(revision.Resources, decide.Rollout{}, r.opts.Policy))
			contents = append(contents, revision.Content)
		}
	}
	if r.opts.Prune {
		leftovers = addressesBeyond(input, contents)
	}
	return earlier, leftovers
}

// addressesBeyond returns the objects of some contents that a revision does not have.
func addressesBeyond(revision *plan.Revision, contents []archive.Content) (addresses []member.Address) {
	seen := sets.New[federate.Ref]()
	for _, content := range slices.Backward(contents) {
		for _, resource := range content.Resources {
			if ref := resource.Ref(); revision.Resource(ref) == nil && !seen.Has(ref) {
				seen.Insert(ref)
				addresses = append(addresses, member.AddressOf(resource))
			}
		}
	}
	return addresses
}
