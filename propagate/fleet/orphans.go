package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// WatchTypes has every member's cache watch these types, in place of those of the last
// call. Without it, a cache watches only the types that bundles have in that member.
// Use it to find copies where no state lists them.
func (f *Fleet) WatchTypes(types []federate.Type) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.watched
	f.watched = make(map[schema.GroupVersionResource]federate.Type, len(types))
	for _, typ := range types {
		f.watched[typ.GroupVersionResource()] = typ
	}
	for _, c := range f.clusters {
		for resource := range before {
			f.unwatchIfUnusedLocked(c, resource)
		}
		for _, typ := range f.watched {
			if c.session != nil {
				c.session.cache.watch(typ)
			}
		}
	}
}

// Orphans returns the sorted names of the ready members whose caches have a copy of ours,
// if no bundle has that object. Such a copy is never deleted: its bundle may be another
// process's, or be missing only because a hub was restored from an old backup.
//
// It reads a copy that CacheOnly leaves out from its member, and names that member also if the read fails.
func (f *Fleet) Orphans(ctx context.Context, ref federate.Ref) []string {
	// Given a verbose logger, client-go would log the bodies of Secrets.
	ctx = logr.NewContext(ctx, logr.Discard())
	copies := f.cachedCopies(ref)
	var mu sync.Mutex
	var names []string
	parallel.Each(len(copies), slices.Collect(maps.Keys(copies)), func(name string) {
		if f.isOrphan(ctx, copies[name]) {
			mu.Lock()
			defer mu.Unlock()
			names = append(names, name)
		}
	})
	slices.Sort(names)
	return names
}

func (f *Fleet) isOrphan(ctx context.Context, seen cachedCopy) bool {
	live, err := seen.session.cache.Get(ctx, seen.Resource, seen.Namespace, seen.Name)
	if errors.Is(err, member.ErrLeftOut) {
		var fault *outcome.Fault
		live, fault = (&member.Member{Dynamic: seen.session.member.Dynamic}).NewClient(f.base.RequestTimeout, false).Get(ctx, seen.Address)
		if fault != nil {
			return true
		}
	}
	rules := f.base.Policy
	rules.AnySet = !f.opts.Dispatch.LeaveSets
	// Children, such as a Deployment's ReplicaSets, can inherit the labels.
	return live != nil && len(live.GetOwnerReferences()) == 0 && rules.Remove(&decide.Removal{Ref: seen.Ref, Cause: decide.Deletion, Live: live}).Removes()
}

type cachedCopy struct {
	member.Address
	session *session
}

// cachedCopies returns, by member, where the caches have an object that no bundle claims.
func (f *Fleet) cachedCopies(ref federate.Ref) map[string]cachedCopy {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.claims[ref]) > 0 {
		return nil
	}
	copies := map[string]cachedCopy{}
	for name, c := range f.clusters {
		for _, typ := range f.knownTypesLocked(c) {
			at := member.Address{Ref: ref, Resource: typ.GroupVersionResource()}
			if typ.GroupKind() == ref.GroupKind() && c.session != nil && c.session.has(at) {
				copies[name] = cachedCopy{at, c.session}
			}
		}
	}
	return copies
}
