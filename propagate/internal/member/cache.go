package member

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/internal/parallel"
)

// Cache is propagate.Cache.
type Cache interface {
	Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error)
}

// ErrSilent is in the error of a cache that has found its cluster not to answer.
var ErrSilent = errors.New("the cluster does not answer")

// ErrLeftOut is the error of a cache that has seen a copy, and was told not to keep it.
var ErrLeftOut = errors.New("the cache leaves this copy out")

// Revision identifies one state of one object.
type Revision struct {
	UID             types.UID
	ResourceVersion string
}

// Revisions lets a cache that embeds it tell an object's revision without
// decoding the object, and adds nothing to that cache's exported API.
type Revisions struct {
	lookup  func(Address) (Revision, bool)
	follows func(schema.GroupVersionResource) bool
}

// NewRevisions returns Revisions that ask the given functions.
func NewRevisions(lookup func(Address) (Revision, bool), follows func(schema.GroupVersionResource) bool) Revisions {
	return Revisions{lookup: lookup, follows: follows}
}

func (r Revisions) revision(at Address) (Revision, bool) { return r.lookup(at) }

func (r Revisions) isFollowing(resource schema.GroupVersionResource) bool { return r.follows(resource) }

// IsFollowing reports whether cache would now notice a change to a copy of a resource.
func IsFollowing(cache Cache, resource schema.GroupVersionResource) bool {
	index, ok := cache.(interface {
		isFollowing(schema.GroupVersionResource) bool
	})
	return ok && index.isFollowing(resource)
}

// CachedRevision returns the revision of an object, if cache can tell it cheaply.
func CachedRevision(cache Cache, at Address) (Revision, bool) {
	if index, ok := cache.(interface {
		revision(Address) (Revision, bool)
	}); ok {
		return index.revision(at)
	}
	return Revision{}, false
}

// Listings is a Cache of one list per resource, each made when first needed.
type Listings struct {
	client   *Client
	selector string
	lists    map[schema.GroupVersionResource]*listing
}

type listing struct {
	at   Address
	once parallel.Once
	objs map[types.NamespacedName]*unstructured.Unstructured
	err  error
}

// NewListings returns Listings of the objects that match selector.
func NewListings(client *Client, selector string) *Listings {
	return &Listings{client: client, selector: selector, lists: map[schema.GroupVersionResource]*listing{}}
}

// Expect announces an object, and must come before any Get. A resource whose
// objects share one namespace is listed there alone, which needs fewer rights.
func (l *Listings) Expect(at Address) {
	if list := l.lists[at.Resource]; list == nil {
		l.lists[at.Resource] = &listing{at: at}
	} else if list.at.Namespace != at.Namespace {
		list.at.Namespace = ""
	}
}

var errNotListed = errors.New("not covered by a list")

// Get implements Cache for the objects that were announced.
func (l *Listings) Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error) {
	list := l.lists[resource]
	if list == nil || list.at.Namespace != "" && list.at.Namespace != namespace {
		return nil, errNotListed
	}
	list.once.Do(func() {
		objs, fault := l.client.List(ctx, list.at, l.selector)
		if fault != nil {
			list.err = fault.Err
		}
		list.objs = make(map[types.NamespacedName]*unstructured.Unstructured, len(objs))
		for _, obj := range objs {
			list.objs[types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}] = obj
		}
	})
	return list.objs[types.NamespacedName{Namespace: namespace, Name: name}], list.err
}

// RevisionOf returns an object's revision, which is zero for nil.
func RevisionOf(obj *unstructured.Unstructured) Revision {
	if obj == nil {
		return Revision{}
	}
	return Revision{UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()}
}
