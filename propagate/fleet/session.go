package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/informercache"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/plan"
)

// session is a member's queue, workers and cache, for as long as one client reaches
// one cluster. After an outage a new one starts, since old watches may have missed anything.
type session struct {
	cluster *cluster
	// member makes the requests. Those of bundles that are stuck are made by stuckMember, which gets half as many.
	member, stuckMember *member.Member
	cache               *memberCache
	// queue has the keys of bundles, and reads those of the bundles with something to read back.
	queue, reads *queue
	stop         context.CancelFunc
}

// typeUse counts a member's assignments that have one type.
type typeUse struct {
	federate.Type
	assignments int
}

func (f *Fleet) startSessionLocked(c *cluster) {
	if !f.isRunningLocked() {
		return
	}
	// Given a verbose logger, or klog, client-go would log the bodies of Secrets.
	ctx, stop := context.WithCancel(logr.NewContext(f.ctx, logr.Discard()))
	s := &session{cluster: c, stop: stop}
	s.queue = newQueue(f.base.Concurrency, func(ctx context.Context, key string, isStuck bool) bool { return f.step(ctx, s, key, isStuck) })
	s.reads = newQueue(s.queue.half(), func(ctx context.Context, key string, _ bool) bool { return f.readBack(ctx, s, key) })
	s.cache = newMemberCache(c.Member, informercache.Options{
		Selector: f.base.Selector().AsSelector(), Only: f.opts.CacheOnly, Logger: c.log, RequestTimeout: f.base.RequestTimeout,
		OnChange: func(ref federate.Ref) { f.copyChanged(s, ref) },
	})
	slots := make(chan struct{}, f.base.Concurrency)
	stuckSlots := make(chan struct{}, s.queue.half())
	s.member = &member.Member{Dynamic: c.Client, Namespaces: c.Namespaces, Cache: s.cache, Secrets: &c.secrets, Slots: []chan struct{}{slots}}
	s.stuckMember = &member.Member{Dynamic: c.Client, Namespaces: c.Namespaces, Cache: s.cache, Secrets: &c.secrets, Slots: []chan struct{}{stuckSlots, slots}}
	c.session = s
	f.snapshot = nil

	for _, use := range c.types {
		s.cache.watch(use.Type)
	}
	for _, typ := range f.watched {
		s.cache.watch(typ)
	}
	f.doubtReadingsLocked(c)
	for _, a := range c.assignments {
		a.enqueue()
		f.listMemberLocked(a)
	}
	f.stopPassingOverLocked(c)
	f.runSessionLocked(ctx, s)
}

// listMemberLocked has a member that has become ready added to a bundle's state, or told apart from the cluster that had its name.
func (f *Fleet) listMemberLocked(a *assignment) {
	b := a.bundle
	c := a.cluster
	listedID := b.state.IDs[c.Name]
	isAnother := listedID != "" && c.id != "" && listedID != c.id
	if isAnother {
		f.doubtAllLocked([]*bundle{b})
	} else if b.layout != nil && b.layout.HasUnlisted(c.Name) {
		f.requestLayoutSoonLocked(b)
	}
}

func (f *Fleet) runSessionLocked(ctx context.Context, s *session) {
	name := s.cluster.Name
	previous := f.lastSessions[name]
	ended := make(chan struct{})
	f.lastSessions[name] = ended
	f.running.Go(func() {
		// Waiting keeps two sessions from working on one copy.
		if previous != nil {
			<-previous
		}
		var reading sync.WaitGroup
		reading.Go(func() { s.reads.run(ctx) })
		s.queue.run(ctx)
		reading.Wait()
		s.cache.close()
		close(ended)
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.lastSessions[name] == ended {
			delete(f.lastSessions, name)
		}
	})
}

func (s *session) memberFor(isStuck bool) *member.Member {
	if isStuck {
		return s.stuckMember
	}
	return s.member
}

// endSessionLocked has all of a member's copies seen again in the next.
func (f *Fleet) endSessionLocked(c *cluster) {
	if c.session == nil {
		return
	}
	c.session.stop()
	c.session = nil
	f.snapshot = nil
	for _, a := range c.assignments {
		a.cancel = nil
		a.visit = nil
		a.surroundings = nil
		f.tellLocked(a, (*plan.Planner).Doubt)
	}
}

// copyChanged follows an event of a member's cache.
func (f *Fleet) copyChanged(s *session, ref federate.Ref) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := s.cluster
	if c.session != s {
		return
	}
	f.readAgainLocked(s, ref)
	if len(f.claims[ref]) == 0 {
		f.mayBeOrphanLocked(ref)
	}
	for _, b := range f.claims[ref] {
		if b.layout == nil {
			continue
		}
		if at, hasTask := b.layout.AddressOf(c.Name, ref); hasTask {
			revision, _ := member.CachedRevision(s.cache, at)
			b.layout.Saw(c.Name, ref, revision, time.Now())
			f.followNewsLocked(b)
			continue
		}
		// The copy may be where the bundle has no task for it.
		if resource := b.input.revision.Resource(ref); resource != nil && b.savesState() && s.has(member.AddressOf(resource)) {
			f.requestLayoutSoonLocked(b)
		}
	}
}

// has reports whether the cache has a copy. It starts no watch.
func (s *session) has(at member.Address) bool {
	_, found := member.CachedRevision(s.cache, at)
	return found
}

// checkWatchesLocked tells the planners which of a member's watches fail.
func (f *Fleet) checkWatchesLocked(c *cluster, now time.Time) {
	var unwatched sets.Set[schema.GroupVersionResource]
	for resource, use := range c.types {
		if c.session != nil && c.session.cache.covers(use.Type) && !member.IsFollowing(c.session.cache, resource) {
			unwatched = unwatched.Union(sets.New(resource))
		}
	}
	if len(unwatched) == 0 {
		return
	}
	for _, a := range c.assignments {
		f.tellLocked(a, func(p *plan.Planner, name string, _ time.Time) { p.LostWatches(name, unwatched, now) })
	}
}

// useTypeLocked adds to the count of a type's assignments in a member, and starts or ends its watch.
func (f *Fleet) useTypeLocked(c *cluster, typ federate.Type, change int) *typeUse {
	resource := typ.GroupVersionResource()
	use := c.types[resource]
	if use == nil {
		use = &typeUse{Type: typ}
		c.types[resource] = use
		if c.session != nil {
			c.session.cache.watch(typ)
		}
	}
	use.assignments += change
	if use.assignments == 0 {
		delete(c.types, resource)
		f.unwatchIfUnusedLocked(c, resource)
	}
	return use
}

func (f *Fleet) unwatchIfUnusedLocked(c *cluster, resource schema.GroupVersionResource) {
	if _, isWatched := f.watched[resource]; !isWatched && c.types[resource] == nil && c.session != nil {
		c.session.cache.forget(resource)
	}
}

func typeOf(ref federate.Ref, resource schema.GroupVersionResource) federate.Type {
	return federate.Type{Group: ref.Group, Version: resource.Version, Kind: ref.Kind, Plural: resource.Resource, Namespaced: ref.Namespace != ""}
}

// noteTypesLocked remembers the types in a bundle's input and state. Its copies may be in a
// Namespace although it has no work there, as when it has an error.
func (f *Fleet) noteTypesLocked(b *bundle) {
	for _, resource := range b.input.Resources {
		f.bundleTypes[resource.Type().GroupVersionResource()] = resource.Type()
	}
	for ref, object := range b.state.Objects {
		f.bundleTypes[object.Resource] = typeOf(ref, object.Resource)
	}
}

// knownTypesLocked returns the types of which a member may hold copies.
func (f *Fleet) knownTypesLocked(c *cluster) []federate.Type {
	all := slices.AppendSeq(slices.Collect(maps.Values(f.watched)), maps.Values(f.bundleTypes))
	for _, use := range c.types {
		all = append(all, use.Type)
	}
	return all
}
