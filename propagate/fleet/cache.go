package fleet

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/informercache"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

var errNotWatched = errors.New("the member's cache does not cover this namespace")

// memberCache watches our copies in all of a member, or in each of its namespaces.
type memberCache struct {
	member.Revisions
	// parts are by namespace. That of a whole member has an empty one.
	parts map[string]*informercache.Cache
}

func newMemberCache(m Member, opts informercache.Options) *memberCache {
	c := &memberCache{parts: map[string]*informercache.Cache{}}
	c.Revisions = member.NewRevisions(c.revisionOf, c.follows)
	if len(m.Namespaces) == 0 {
		c.parts[""] = informercache.New(m.Client, opts)
	}
	for _, opts.Namespace = range m.Namespaces {
		c.parts[opts.Namespace] = informercache.New(m.Client, opts)
	}
	return c
}

// partFor returns nil for a namespace that is not covered.
func (c *memberCache) partFor(namespace string) *informercache.Cache {
	if whole := c.parts[""]; whole != nil {
		return whole
	}
	return c.parts[namespace]
}

// Get implements member.Cache.
func (c *memberCache) Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error) {
	if part := c.partFor(namespace); part != nil {
		return part.Get(ctx, resource, namespace, name)
	}
	return nil, errNotWatched
}

func (c *memberCache) revisionOf(at member.Address) (member.Revision, bool) {
	if part := c.partFor(at.Namespace); part != nil {
		return member.CachedRevision(part, at)
	}
	return member.Revision{}, false
}

func (c *memberCache) follows(resource schema.GroupVersionResource) bool {
	for _, part := range c.parts {
		if !member.IsFollowing(part, resource) {
			return false
		}
	}
	return true
}

func (c *memberCache) covers(typ federate.Type) bool { return typ.Namespaced || c.parts[""] != nil }

func (c *memberCache) watch(typ federate.Type) {
	if !c.covers(typ) {
		return
	}
	for _, part := range c.parts {
		part.Watch(typ.GroupVersionResource())
	}
}

func (c *memberCache) forget(resource schema.GroupVersionResource) {
	for _, part := range c.parts {
		part.Forget(resource)
	}
}

func (c *memberCache) close() {
	for _, part := range c.parts {
		part.Close()
	}
}
