package call

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/archive"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/version"
)

// Forget takes deleted resources out of their set's history. If the set has no others, or isWhole is set, it deletes that.
// It does neither while a cluster outside the scope may have a copy.
func Forget(ctx context.Context, fleet member.Fleet, scope []*member.Member, resources []*federate.Resource, isWhole bool, opts *Options) error {
	r := newRecorder(fleet, scope, opts)
	others := slices.DeleteFunc(slices.Clone(fleet.Members()), func(m *member.Member) bool { return slices.Contains(scope, m) })
	if isWhole && len(others) == 0 {
		return r.store.Delete(ctx)
	}
	if !r.read(ctx) || len(r.known) == 0 {
		return errors.Join(r.errs...)
	}
	deleted := archive.Content{Resources: resources}
	for _, revision := range r.known {
		if isWhole {
			deleted.Resources = slices.Concat(deleted.Resources, revision.Without(deleted.Resources).Resources)
		}
	}
	switch {
	case len(others) > 0 && r.mayHaveAny(ctx, deleted, others):
		return nil
	case isWhole:
		return r.store.Delete(ctx)
	}
	var left []archive.Revision
	for i, revision := range r.known {
		isLatest := i == len(r.known)-1 && revision.Outcome != version.RolledBack
		if revision.Outcome == version.Succeeded || isLatest {
			left = append(left, archive.Revision{Revision: revision.Revision, Content: revision.Without(resources)})
		}
	}
	if !slices.ContainsFunc(left, func(revision archive.Revision) bool { return len(revision.Resources) > 0 }) {
		return r.store.Delete(ctx)
	}
	hasDeleted := func(revision *archive.Revision) bool {
		return len(revision.Without(resources).Resources) < len(revision.Resources)
	}
	if !slices.ContainsFunc(r.known, hasDeleted) {
		return nil
	}
	// The stable revision must not bring them back.
	for _, revision := range left {
		revision.Message = fmt.Sprintf("revision %d, less what was deleted", revision.Number)
		revision.Digest = revision.NewDigest("")
		revision.Time = time.Now()
		if _, err := r.store.Add(ctx, revision); err != nil {
			return err
		}
	}
	return nil
}

func (r *recorder) mayHaveAny(ctx context.Context, content archive.Content, clusters []*member.Member) bool {
	sightings := r.recall(ctx, content, clusters, false)
	for _, seen := range sightings {
		if len(seen.copies) > 0 {
			return true
		}
	}
	return len(sightings) < len(clusters)
}
