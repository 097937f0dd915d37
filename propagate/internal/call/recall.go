package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/archive"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/version"
)

// This file asks the clusters which of a history's revisions they have.

// sighting is how one revision stands in one cluster.
type sighting struct {
	// isWhole is set if every copy is current, and isHealthy if each is healthy too.
	isWhole, isHealthy bool
	placed             sets.Set[federate.Ref]
	// others are the copies of ours that have never had this revision, and own those that have.
	others, own sets.Set[federate.Ref]
	// copies are those of both kinds that exist.
	copies sets.Set[federate.Ref]
}

// recall leaves out the clusters that do not answer and, unless isPatient is set, those that are far behind the first.
func (r *recorder) recall(ctx context.Context, content archive.Content, scope []*member.Member, isPatient bool) map[string]sighting {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opts := *r.opts
	opts.Deleting = false
	c := open(ctx, r.fleet, scope, content.Resources, &opts)
	defer c.close()
	known, failover := c.readState(ctx)
	resources := known.Schedule(content.Resources, r.fleet.Clusters(), failover).Bind(content.Resources)

	started := time.Now()
	var mu sync.Mutex
	var patience *time.Timer
	sightings := map[string]sighting{}
	parallel.Each(len(scope), scope, func(m *member.Member) {
		seen, hasAnswered := c.sight(ctx, m.Cluster, resources)
		mu.Lock()
		defer mu.Unlock()
		if !hasAnswered {
			return
		}
		sightings[m.Name] = seen
		if patience == nil && !isPatient {
			patience = time.AfterFunc(holderPatience+time.Since(started), cancel)
		}
	})
	if patience != nil {
		patience.Stop()
	}
	return sightings
}

func (c *call) sight(ctx context.Context, cluster federate.Cluster, resources []*federate.Resource) (_ sighting, hasAnswered bool) {
	w := &work.Work{Op: work.Look, Cluster: cluster, Input: resources}
	for i, resource := range resources {
		if target := resource.Target(cluster); target.Decision == federate.Place {
			object := &work.Object{Address: member.AddressOf(resource), Index: i, Input: resource}
			w.Tasks = append(w.Tasks, work.Task{Object: object.AtVersion(target.Version), Target: &target, WantsHealth: true, Share: decide.KeptShare(resource, target, 0)})
		}
	}
	seen := sighting{isWhole: true, isHealthy: true, placed: sets.New[federate.Ref](), others: sets.New[federate.Ref](), own: sets.New[federate.Ref](), copies: sets.New[federate.Ref]()}
	for i, found := range engine.Apply(ctx, c.newVisit(cluster.Name), w).Observations {
		ref := w.Tasks[i].Ref
		isCurrent := decide.IsCurrent(found.Outcome)
		isLeftAlone := found.Reason == outcome.Ignored || found.Reason == outcome.Held
		switch {
		case member.IsTransient(found.Fault):
			return sighting{}, false
		case isLeftAlone:
			continue
		case isCurrent || found.Repair:
			seen.own.Insert(ref)
		case found.Reason == outcome.WaveWaiting && !found.IsAbsent && !decide.RunsOnce(w.Tasks[i].Input):
			seen.others.Insert(ref)
		}
		seen.placed.Insert(ref)
		if !found.IsAbsent && (seen.own.Has(ref) || seen.others.Has(ref)) {
			seen.copies.Insert(ref)
		}
		// A rollback leaves a later revision's Job where it is.
		isInPlace := isCurrent || decide.RunsOnce(w.Tasks[i].Input)
		seen.isWhole = seen.isWhole && isInPlace
		seen.isHealthy = seen.isHealthy && isCurrent && found.Health.Status == health.Healthy
	}
	return seen, true
}

// reviewPast corrects the history by the clusters, before a new revision goes by it.
func (r *recorder) reviewPast(ctx context.Context) {
	if len(r.known) == 0 {
		return
	}
	// A call that does not wait cannot see its revision succeed.
	latest := r.known[len(r.known)-1]
	isOpen := latest.Outcome == version.Started || latest.Outcome == version.Failed
	if isOpen && latest.Digest != r.current.Digest && r.isDone(ctx, latest.Content) {
		r.setOutcome(ctx, &latest.Revision, version.Succeeded, "")
		r.known = []*archive.Revision{latest}
		r.hasStable = true
		return
	}
	isGivenUp := r.current.Outcome == version.RolledBack
	mayRollBack := r.opts.Rollback || isGivenUp
	if !mayRollBack || !r.hasStable || r.known[0].Digest == r.current.Digest {
		return
	}
	if stranger := r.findStranger(ctx); stranger != "" {
		r.hasStable = false
		r.warnings = append(r.warnings, fmt.Sprintf("%s has content that the history lacks, so a rollback goes by the copies, and not by revision %d", stranger, r.known[0].Number))
	}
}

// isDone reports whether some content is healthy everywhere, and the copies that it drops from the stable revision are gone.
func (r *recorder) isDone(ctx context.Context, content archive.Content) bool {
	if !r.isHealthyEverywhere(ctx, content) {
		return false
	}
	if !r.hasStable {
		return true
	}
	for _, seen := range r.recallSurplus(ctx, r.known[0].Content, content) {
		if len(seen.copies) > 0 {
			return false
		}
	}
	return true
}

// recallSurplus is recall for the copies that content places, and other does not. Only its own, others and copies are set.
func (r *recorder) recallSurplus(ctx context.Context, content, other archive.Content) map[string]sighting {
	counterparts := plan.NewRevision(other.Resources, decide.Rollout{}, r.opts.Policy)
	surplus := map[string]sets.Set[federate.Ref]{}
	var concerned archive.Content
	for _, resource := range content.Resources {
		counterpart := counterparts.Resource(resource.Ref())
		isConcerned := false
		for _, m := range r.scope {
			if isWanted(resource, m) && !isWanted(counterpart, m) {
				if surplus[m.Name] == nil {
					surplus[m.Name] = sets.New[federate.Ref]()
				}
				surplus[m.Name].Insert(resource.Ref())
				isConcerned = true
			}
		}
		if isConcerned {
			concerned.Resources = append(concerned.Resources, resource)
		}
	}
	if len(surplus) == 0 {
		return nil
	}
	scope := slices.DeleteFunc(slices.Clone(r.scope), func(m *member.Member) bool { return surplus[m.Name] == nil })
	sightings := r.recall(ctx, concerned, scope, false)
	for name, seen := range sightings {
		refs := surplus[name]
		sightings[name] = sighting{own: seen.own.Intersection(refs), others: seen.others.Intersection(refs), copies: seen.copies.Intersection(refs)}
	}
	return sightings
}

// isWanted counts a cluster that a pick may choose. The resource may be nil.
func isWanted(resource *federate.Resource, m *member.Member) bool {
	if resource == nil {
		return false
	}
	target := resource.Target(m.Cluster)
	return target.Decision != federate.Remove && !inside.Of(resource).IsUnplaced(target)
}

func (r *recorder) isHealthyEverywhere(ctx context.Context, content archive.Content) bool {
	sightings := r.recall(ctx, content, r.scope, false)
	hasCopy := false
	for _, seen := range sightings {
		if !seen.isHealthy {
			return false
		}
		hasCopy = hasCopy || len(seen.placed) > 0
	}
	return hasCopy && len(sightings) == len(r.fleet.Members())
}

// findStranger names a copy that no revision of the history accounts for. It is empty if there is none.
func (r *recorder) findStranger(ctx context.Context) string {
	// What the stable revision does not place must be the work of a later one, or a rollback would remove it.
	unplaced := r.recallSurplus(ctx, r.current.Content, r.known[0].Content)
	strangers := map[string]sets.Set[federate.Ref]{}
	for name, seen := range r.recall(ctx, r.known[0].Content, r.scope, false) {
		strangers[name] = seen.others.Union(unplaced[name].copies)
	}
	for _, revision := range slices.Concat(r.known[1:], []*archive.Revision{&r.current}) {
		scope := slices.DeleteFunc(slices.Clone(r.scope), func(m *member.Member) bool { return len(strangers[m.Name]) == 0 })
		if len(scope) == 0 {
			return ""
		}
		for name, seen := range r.recall(ctx, revision.Content, scope, false) {
			if revision.Number == 0 {
				seen.own = seen.own.Difference(unplaced[name].copies)
			}
			strangers[name] = strangers[name].Difference(seen.own)
		}
	}
	for _, m := range r.scope {
		for _, resource := range slices.Concat(r.known[0].Resources, r.current.Resources) {
			if strangers[m.Name].Has(resource.Ref()) {
				return fmt.Sprintf("%s in %s", resource.Ref(), m.Name)
			}
		}
	}
	return ""
}

// Whereabouts returns a set's revisions and, by number, the clusters that have each one whole. Of
// several that fit a cluster, that is the one with most objects, then one that was not given up, then the latest.
func Whereabouts(ctx context.Context, fleet member.Fleet, scope []*member.Member, opts *Options) ([]version.Revision, map[int64][]string, error) {
	r := newRecorder(fleet, scope, opts)
	entries, err := r.store.List(ctx)
	if err != nil || len(scope) == 0 {
		return entries, nil, err
	}
	type fit struct {
		number int64
		score  int
	}
	best := map[string]fit{}
	for _, entry := range slices.Backward(entries) {
		revision, err := r.store.Read(ctx, entry)
		if err != nil {
			r.errs = append(r.errs, err)
			continue
		}
		sightings := r.recall(ctx, revision.Content, scope, true)
		scope = slices.DeleteFunc(slices.Clone(scope), func(m *member.Member) bool {
			seen, hasAnswered := sightings[m.Name]
			if !hasAnswered {
				r.errs = append(r.errs, fmt.Errorf("the revision of %s is not known: %w", m.Name, cmp.Or(m.Err, member.ErrSilent)))
			}
			score := 2 * len(seen.own)
			if entry.Outcome != version.RolledBack {
				score++
			}
			if seen.isWhole && len(seen.own) > 0 && score > best[m.Name].score {
				best[m.Name] = fit{entry.Number, score}
			}
			return !hasAnswered
		})
	}
	clusters := map[int64][]string{}
	for _, name := range slices.Sorted(maps.Keys(best)) {
		clusters[best[name].number] = append(clusters[best[name].number], name)
	}
	return entries, clusters, errors.Join(r.errs...)
}
