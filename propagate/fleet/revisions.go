package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/internal/archive"
	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/version"
)

// This file has what a bundle remembers of its revisions. history.go stores that, and setback.go rolls back by it.

// mostUnsaved bounds the revisions that wait for a history which cannot be written.
const mostUnsaved = 10

// revision is one content of a bundle. The Fleet's lock guards its entry.
type revision struct {
	plan *plan.Revision
	// entry has no number until it is stored, and no digest unless the bundle needs one.
	entry version.Revision
	// isAssumed is set if the digest is that of a revision which an earlier process has given up, and whose Secrets are not known.
	isAssumed bool
	// wasInPlace is set if it has become stable without a change to any copy.
	wasInPlace bool
}

func (r *revision) content() archive.Content {
	return archive.Content{Resources: r.plan.Resources, Waves: r.plan.Rollout.Waves}
}

// revisions is all that a bundle remembers of them.
type revisions struct {
	// current is what was last put without an error. It may be the stable one. Either may be nil.
	current, stable *revision
	// overtaken came between those two.
	overtaken []*revision
	// behind is the stable one's predecessor, if that has passed a cluster over. Otherwise it is nil.
	behind *revision
	// setback is zero unless current has been given up. target is then what is planned instead, if that is known.
	setback state.Setback
	target  *revision
	// asker is nil until the gate is asked about the present input.
	asker *call.Asker
	archived
}

func (r *revisions) known() []*revision {
	return slices.DeleteFunc(slices.Concat([]*revision{r.current, r.stable, r.target, r.behind}, r.overtaken), func(known *revision) bool { return known == nil })
}

func (r *revisions) find(digest string) *revision {
	for _, known := range r.known() {
		if digest != "" && known.entry.Digest == digest {
			return known
		}
	}
	return nil
}

// earlier returns the revisions that the clusters may have while the current one rolls out.
func (r *revisions) earlier() (earlier plan.Earlier) {
	if r.stable != nil {
		earlier = plan.Earlier{Revisions: []*plan.Revision{r.stable.plan}, HasStable: true}
	}
	if r.behind != nil {
		earlier.Revisions = append(earlier.Revisions, r.behind.plan)
	}
	for _, overtaken := range r.overtaken {
		earlier.Revisions = append(earlier.Revisions, overtaken.plan)
	}
	return earlier
}

func (f *Fleet) keepsHistory(in *input) bool { return f.opts.Dispatch.History != nil && !in.NoHistory }

// needsDigest reports whether anything has to tell an input's revision from others, beyond this process.
func (f *Fleet) needsDigest(in *input) bool {
	return f.keepsHistory(in) || f.opts.Gate != nil || in.rollsBack()
}

// identify gives an input its digest. That is costly, so it takes the lock only to find that of the same content.
func (f *Fleet) identify(in *input) {
	if in.Err != nil || in.Deleting || !f.needsDigest(in) {
		return
	}
	f.mu.Lock()
	var latest *input
	if b := f.bundles[in.Key]; b != nil {
		latest = b.asked
	}
	f.mu.Unlock()
	if latest != nil && latest.digest != "" && latest.Revision == in.Revision && latest.hasContentOf(in) {
		in.digest = latest.digest
		return
	}
	in.digest = archive.Content{Resources: in.Resources, Waves: in.Waves}.NewDigest(in.Revision)
}

// noteRevisionLocked follows a new input, whose state has been loaded.
func (f *Fleet) noteRevisionLocked(b *bundle) {
	in := b.asked
	r := &b.revisions
	r.asker = nil
	if in.Deleting {
		r.setback = state.Setback{}
		f.requestHistoryLocked(b)
	}
	if b.err() != nil || in.Deleting {
		return
	}
	next := &revision{plan: in.revision}
	next.entry = version.Revision{Digest: in.digest, Label: in.Revision, Author: in.Author, Time: in.putAt, Outcome: version.Started}
	same := r.sameAs(next)
	switch same {
	case nil:
		r.replaceCurrent(next)
	case r.current:
		same.plan = in.revision
		same.entry.Digest = cmp.Or(same.entry.Digest, in.digest)
	default:
		next.entry.Digest = cmp.Or(same.entry.Digest, in.digest)
		r.replaceCurrent(next)
	}
	if in.isEcho {
		r.extendSetback()
	}
	if r.current.entry.Number == 0 {
		f.storeLocked(b, r.current)
	}
	f.reviewSetbackLocked(b)
}

// sameAs returns a known revision that has the same content, or nil.
func (r *revisions) sameAs(next *revision) *revision {
	for _, known := range r.known() {
		hasDigests := known.entry.Digest != "" && next.entry.Digest != ""
		isOther := hasDigests && !archive.MayBeSame(known.entry.Digest, next.entry.Digest)
		// Only its label tells one function from another.
		hasOtherFunction := known.entry.Label != next.entry.Label && slices.ContainsFunc(next.plan.Resources, hasFunction)
		if !isOther && !hasOtherFunction && known.content().Equal(next.content()) {
			return known
		}
	}
	return nil
}

func hasFunction(resource *federate.Resource) bool {
	return inside.Of(resource).Selector() == nil && !inside.Of(resource).Excludes("")
}

func (r *revisions) replaceCurrent(next *revision) {
	mayWait := next.plan.MayWait() || next.entry.Digest != ""
	for _, before := range []*revision{r.current, r.target} {
		if mayWait && before != nil && before != r.stable && !slices.Contains(r.overtaken, before) {
			r.overtaken = append(r.overtaken, before)
		}
	}
	r.overtaken = slices.Delete(r.overtaken, 0, max(len(r.overtaken)-archive.MostOvertaken, 0))
	r.current = next
}

// makeStable is for a revision that is not in the clusters yet.
func (r *revisions) makeStable(next *revision) {
	if r.stable != nil {
		r.overtaken = append(r.overtaken, r.stable)
	}
	r.stable = next
}

// noteStableLocked follows the news that what the bundle runs is done and healthy everywhere.
func (f *Fleet) noteStableLocked(b *bundle) {
	r := &b.revisions
	running := cmp.Or(r.target, r.current)
	if r.stable == running {
		return
	}
	// A cluster that has been down for several revisions has the oldest.
	r.behind = cmp.Or(r.behind, r.stable)
	if !b.layout.HasPassedOver() {
		r.behind = nil
	}
	r.stable = running
	running.wasInPlace = !b.layout.HasChangedCopies()
	r.overtaken = nil
	if r.target == nil {
		running.entry.Message = ""
	}
	running.entry.Outcome = version.Succeeded
	f.storeLocked(b, running)
	if f.keepsHistory(b.asked) || r.behind != nil {
		f.requestLayoutSoonLocked(b)
	}
}

// savedRevisions returns what a bundle's state is to have of them.
func (f *Fleet) savedRevisions(b *bundle) state.Revisions {
	r := &b.revisions
	saved := state.Revisions{HasHistory: b.mayHaveHistory(), Setback: r.setback}
	switch {
	case !f.keepsHistory(b.asked):
	case r.stable == nil, f.awaitsStableDigest(b):
		saved.Stable = b.state.Revisions.Stable
		saved.Behind = b.state.Revisions.Behind
	default:
		saved.Stable = r.stable.entry.Digest
		if r.behind != nil {
			saved.Behind = r.behind.entry.Digest
		}
	}
	return saved
}

// awaitsStableDigest reports whether the history may yet show that the stable revision is the saved one.
// After a restart, content with a Secret has a new digest until then, which no later process could look up.
func (f *Fleet) awaitsStableDigest(b *bundle) bool {
	r := &b.revisions
	if r.stable == nil || r.isRead || !archive.MayBeSame(r.stable.entry.Digest, b.state.Revisions.Stable) {
		return false
	}
	// While the history is down, a Secret that had to be written is likely a new one.
	return !r.isTried || r.stable.wasInPlace
}

// askGateLocked puts a planner's questions to the user's gate, and passes on the answers.
func (f *Fleet) askGateLocked(b *bundle, questions []plan.Question) {
	r := &b.revisions
	if len(questions) == 0 || b.running() == nil || !f.isRunningLocked() {
		return
	}
	r.asker = cmp.Or(r.asker, call.NewAsker(f.base.Concurrency, f.base.RequestTimeout))
	asker := r.asker
	ctx := f.ctx
	asked := b.layout.Revision
	for _, q := range questions {
		request := propagate.GateRequest{Key: b.key, Digest: r.current.entry.Digest, Label: b.asked.Revision, Object: q.Object, Wave: q.Wave, Cluster: q.Cluster}
		f.running.Go(func() {
			answer := asker.Ask(ctx, func(ctx context.Context) (plan.Answer, error) {
				answer, err := f.opts.Gate(ctx, request)
				return plan.Answer(answer), err
			})
			f.mu.Lock()
			defer f.mu.Unlock()
			if l := b.running(); l != nil && l.Revision.Is(asked) && ctx.Err() == nil {
				l.Answer(q, answer, time.Now())
				f.followNewsLocked(b)
			}
		})
	}
}

// isRunningStable reports whether the input itself is the stable revision. A rollback has to prove itself again.
func (r *revisions) isRunningStable() bool {
	return r.stable != nil && r.stable == r.current && r.setback.Digest == ""
}
