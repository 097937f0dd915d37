// Package informercache is a propagate.Cache that watches our copies in one
// cluster, and calls back when one changes.
//
// It watches a resource from the first time that it is asked about it, which
// takes the rights to list and watch that resource. Copies are held compactly,
// with their managed fields only if we applied them or others wrote to them.
//
// A silent watch proves nothing, so the cache also asks its cluster for one copy
// every 10 seconds. Within 15 seconds of the cluster falling silent, being
// restored to an earlier state or being replaced by another, Get gives an error,
// until everything has been listed again. A single watch that stalls is noticed
// within 40 seconds.
package informercache

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// Options configures a [Cache].
type Options struct {
	// Selector must match all our copies. It defaults to every object with the
	// label fedsync.io/owner.
	Selector labels.Selector
	// Namespace, if not empty, limits the cache to that namespace.
	Namespace string
	// Only, if not nil, saves memory where processes divide the copies among them. It is asked
	// whenever a copy is listed or changes. For one that it refuses, Get gives an error, and a
	// Dispatcher reads from the server. It is called concurrently, and must not block.
	Only func(federate.Ref) bool
	// OnChange is called after a copy was first seen, changed, or went away, our
	// own writes included. It is called concurrently, and must not block.
	OnChange func(federate.Ref)
	// RequestTimeout is how long the cluster may take to answer a probe before everything is listed again. It defaults to 15 seconds.
	RequestTimeout time.Duration
	// Logger gets the failures of lists and watches. The zero value is silent.
	Logger logr.Logger
}

// revisions is embedded under this name so that it stays out of the API.
type revisions = member.Revisions

// Cache is safe for concurrent use. It must be closed.
type Cache struct {
	revisions
	client dynamic.Interface
	opts   Options
	// outage is why the latest probe failed or is overdue, or nil.
	outage atomic.Pointer[error]
	prober prober

	mu       sync.RWMutex
	watchers map[schema.GroupVersionResource]*watcher
	closed   bool
	running  sync.WaitGroup
	// stopProbing is nil until the first watch.
	stopProbing context.CancelFunc
}

var errNotCovered = errors.New("the cache is closed, or does not cover this namespace")

// New returns a Cache that watches nothing yet.
func New(client dynamic.Interface, opts Options) *Cache {
	c := &Cache{client: client, opts: opts, watchers: map[schema.GroupVersionResource]*watcher{}}
	c.revisions = member.NewRevisions(c.revisionOf, c.follows)
	return c
}

// Get implements propagate.Cache. The caller may edit the result. Get waits briefly
// for a resource's first list. It returns an error whenever the cache may be stale,
// and a Dispatcher then reads from the server.
func (c *Cache) Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error) {
	if c.opts.Namespace != "" && namespace != c.opts.Namespace {
		return nil, errNotCovered
	}
	w := c.watcherOf(resource)
	if w == nil {
		return nil, errNotCovered
	}
	if outage := c.outage.Load(); outage != nil {
		return nil, *outage
	}
	if err := w.awaitFirstList(ctx); err != nil {
		return nil, err
	}
	held, err := w.store.get(namespace, name)
	if held == nil || err != nil {
		return nil, err
	}
	return held.unpack()
}

// Watch starts watching a resource ahead of the first Get, so that OnChange is
// called for each of its copies. It does not wait.
func (c *Cache) Watch(resource schema.GroupVersionResource) { c.watcherOf(resource) }

// Forget stops watching a resource and drops its copies, until it is next asked for.
func (c *Cache) Forget(resource schema.GroupVersionResource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.watchers[resource]; w != nil {
		w.stop()
		delete(c.watchers, resource)
	}
}

// Close stops all watches and waits for them to end. It is idempotent, and must
// not be called from OnChange.
func (c *Cache) Close() {
	c.mu.Lock()
	for _, w := range c.watchers {
		w.stop()
	}
	if c.stopProbing != nil {
		c.stopProbing()
	}
	c.watchers, c.closed = nil, true
	c.mu.Unlock()
	c.running.Wait()
}

func (c *Cache) existing(resource schema.GroupVersionResource) *watcher {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.watchers[resource]
}

func (c *Cache) watcherOf(resource schema.GroupVersionResource) *watcher {
	if w := c.existing(resource); w != nil {
		return w
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watchers[resource] == nil && !c.closed {
		c.watchers[resource] = c.startWatcher(resource)
		if c.stopProbing == nil {
			c.stopProbing = c.start(c.keepProbing)
		}
	}
	return c.watchers[resource]
}

// start runs a goroutine that Close waits for.
func (c *Cache) start(run func(context.Context)) (stop context.CancelFunc) {
	// Given a verbose logger, or klog, client-go would log the bodies of Secrets.
	ctx, stop := context.WithCancel(logr.NewContext(context.Background(), logr.Discard()))
	c.running.Go(func() { run(ctx) })
	return stop
}

func (c *Cache) follows(resource schema.GroupVersionResource) bool {
	w := c.existing(resource)
	if w == nil || c.outage.Load() != nil {
		return false
	}
	_, _, err := w.store.sample()
	return err == nil
}

func (c *Cache) revisionOf(at member.Address) (member.Revision, bool) {
	if w := c.existing(at.Resource); w != nil && c.outage.Load() == nil {
		if held, err := w.store.get(at.Namespace, at.Name); held != nil && err == nil {
			return held.revision, true
		}
	}
	return member.Revision{}, false
}
