package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// This file reads objects back from the members. It adds no watch: the cache
// only says when one of our copies has changed, and the bundle's user reads it.

var errNoMember = errors.New("there is no such member")

// Watch names an object to read back. A change to a copy of the Fleet's shows
// at once, and one to any other object within Options.ProbeInterval.
type Watch struct {
	Ref federate.Ref
	// Type is needed only for a custom kind that is not among the bundle's Resources.
	Type federate.Type
	// Clusters are the members to read it in. Nil means those that may hold a copy of the bundle's.
	Clusters []string
}

// Reading is a watched object in one member.
type Reading struct {
	Cluster string
	Ref     federate.Ref
	// Object is nil if there is none, or if Time is zero. Do not change it.
	Object *unstructured.Unstructured
	// Time is when the object was first read as it is, or was first found absent. It is zero until this process has read it.
	Time time.Time
	// Err says why Object may be out of date: the member does not answer, or the latest read has failed.
	Err error
}

// Into fills in a typed object. It leaves that as it is if there is no Object.
func (r Reading) Into(typed runtime.Object) error {
	if r.Object == nil {
		return nil
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(r.Object.Object, typed)
}

func (r Reading) isPending() bool { return r.Time.IsZero() && r.Err == nil }

// readback is what a bundle reads back.
type readback struct {
	// watches all have a Type. readings has those of each cluster.
	watches  []Watch
	readings map[string]map[federate.Ref]*reading
}

type reading struct {
	Reading
	at member.Address
	// isDue is set by news of the object. Without any, it is read again at again.
	isDue bool
	again time.Time
}

// resolveWatches gives each watch its Type. A deletion reads nothing back.
func resolveWatches(put Bundle) (watches []Watch, _ error) {
	if put.Deleting {
		return nil, nil
	}
	for _, watch := range put.Watches {
		kind := watch.Ref.GroupKind()
		builtIn, _ := federate.BuiltinType(kind)
		for _, resource := range put.Resources {
			if resource != nil && resource.Ref().GroupKind() == kind {
				watch.Type = cmp.Or(watch.Type, resource.Type())
			}
		}
		watch.Type = cmp.Or(watch.Type, builtIn)
		watch.Clusters = slices.Clone(watch.Clusters)
		switch {
		case watch.Type.GroupKind() != kind || watch.Type.Version == "" || watch.Type.Plural == "":
			return nil, fmt.Errorf("the watch of %s has an unknown kind: check its group, or give its Type", watch.Ref)
		case watch.Ref.Name == "" || watch.Type.Namespaced != (watch.Ref.Namespace != ""):
			return nil, fmt.Errorf("the watch of %s needs a name, and a namespace exactly if its kind has one", watch.Ref)
		}
		watches = append(watches, watch)
	}
	return watches, nil
}

// watchLocked replaces a bundle's watches.
func (f *Fleet) watchLocked(b *bundle, watches []Watch) {
	if reflect.DeepEqual(b.watches, watches) {
		return
	}
	for _, watch := range b.watches {
		if f.readers[watch.Ref].Delete(b).Len() == 0 {
			delete(f.readers, watch.Ref)
		}
	}
	for _, watch := range watches {
		if f.readers[watch.Ref] == nil {
			f.readers[watch.Ref] = sets.New[*bundle]()
		}
		f.readers[watch.Ref].Insert(b)
	}
	b.watches = watches
	f.reviewReadingsLocked(b)
}

// reviewReadingsLocked follows a change of a bundle's watches or clusters.
func (f *Fleet) reviewReadingsLocked(b *bundle) {
	if len(b.watches) == 0 && len(b.readings) == 0 {
		return
	}
	own := b.state.Clusters()
	before := b.readings
	b.readings = map[string]map[federate.Ref]*reading{}
	for _, watch := range b.watches {
		clusters := watch.Clusters
		if clusters == nil {
			clusters = own
		}
		at := member.Address{Ref: watch.Ref, Resource: watch.Type.GroupVersionResource()}
		for _, name := range clusters {
			r := before[name][watch.Ref]
			if r == nil || r.at != at {
				r = &reading{Reading: Reading{Cluster: name, Ref: watch.Ref}, at: at}
				f.requestReadLocked(b, r)
			}
			if b.readings[name] == nil {
				b.readings[name] = map[federate.Ref]*reading{}
			}
			b.readings[name][watch.Ref] = r
		}
	}
	if !maps.EqualFunc(before, b.readings, maps.Equal) {
		f.statusChangedLocked(b)
	}
}

func (f *Fleet) requestReadLocked(b *bundle, r *reading) {
	r.isDue = true
	if c := f.clusters[r.Cluster]; c != nil && c.session != nil {
		c.session.reads.add(b.key)
	}
}

// readAgainLocked follows an event of a member's cache.
func (f *Fleet) readAgainLocked(s *session, ref federate.Ref) {
	for b := range f.readers[ref] {
		if r := b.readings[s.cluster.Name][ref]; r != nil {
			f.requestReadLocked(b, r)
		}
	}
}

// doubtReadingsLocked follows the start or the end of a member's outage. What is from before that stays marked until it is read again.
func (f *Fleet) doubtReadingsLocked(c *cluster) {
	for ref, readers := range f.readers {
		for b := range readers {
			if r := b.readings[c.Name][ref]; r != nil {
				r.Err = cmp.Or(c.outage(), r.Err)
				f.requestReadLocked(b, r)
				f.statusChangedLocked(b)
			}
		}
	}
}

// readBack reads what is due of a bundle's watches in one member, and reports whether a request has failed.
func (f *Fleet) readBack(ctx context.Context, s *session, key string) (hasFailed bool) {
	b, user, due := f.takeDueReadings(s, key)
	if len(due) == 0 {
		return false
	}
	client := s.stuckMember.NewClient(f.base.RequestTimeout, false)
	client.Impersonate(user)
	for _, r := range due {
		obj, fault := client.Get(ctx, r.at)
		if ctx.Err() != nil {
			return false
		}
		hasFailed = hasFailed || member.IsTransient(fault)
		f.noteReading(s, b, r, obj, fault)
	}
	if !hasFailed {
		s.reads.unstick(key)
	}
	// That finds the time of the next read.
	s.reads.add(key)
	return hasFailed
}

func (f *Fleet) takeDueReadings(s *session, key string) (_ *bundle, user string, due []*reading) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.bundles[key]
	if b == nil || s.cluster.session != s {
		return nil, "", nil
	}
	for _, r := range b.readings[s.cluster.Name] {
		if r.isDue || !r.again.After(time.Now()) {
			r.isDue = false
			due = append(due, r)
			continue
		}
		s.reads.addAt(key, r.again)
	}
	return b, b.input.Impersonate, due
}

func (f *Fleet) noteReading(s *session, b *bundle, r *reading, obj *unstructured.Unstructured, fault *outcome.Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.cluster.session != s {
		return
	}
	now := time.Now()
	// The words of a network error vary, and would rewrite a status each time.
	isNews := (fault == nil) != (r.Err == nil)
	r.Err = nil
	switch {
	case fault != nil:
		r.Err = fault.Err
	case r.Time.IsZero() || member.RevisionOf(obj) != member.RevisionOf(r.Object):
		if obj != nil {
			obj.SetManagedFields(nil)
		}
		r.Object = obj
		r.Time = now
		isNews = true
	}
	r.again = now.Add(f.readingInterval(s, b, r, fault))
	if isNews {
		f.statusChangedLocked(b)
	}
}

// readingInterval is long where an event will come, or where someone has to act first.
func (f *Fleet) readingInterval(s *session, b *bundle, r *reading, fault *outcome.Fault) time.Duration {
	isToCome := r.Object == nil && b.state.Objects[r.Ref].Phases[r.Cluster] == state.Placed
	isOurs := isToCome || s.has(r.at)
	isFollowed := fault == nil && isOurs && member.IsFollowing(s.cache, r.at.Resource)
	if isFollowed || fault.Is(outcome.Forbidden, outcome.KindNotServed) {
		return max(reviewInterval, f.opts.ProbeInterval)
	}
	return f.opts.ProbeInterval
}

func (f *Fleet) readingsLocked(b *bundle) (all []Reading) {
	for _, name := range slices.Sorted(maps.Keys(b.readings)) {
		outage := errNoMember
		switch c := f.clusters[name]; {
		case c != nil:
			outage = c.outage()
		case f.view == nil:
			outage = nil
		}
		told := sets.New[federate.Ref]()
		for _, watch := range b.watches {
			if r := b.readings[name][watch.Ref]; r != nil && !told.Has(watch.Ref) {
				told.Insert(watch.Ref)
				shown := r.Reading
				shown.Err = cmp.Or(outage, r.Err)
				all = append(all, shown)
			}
		}
	}
	return all
}
