package fakecluster

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Request describes one call of a client.
type Request struct {
	// Fields may be added, so this forbids == and literals without field names.
	_ [0]func()

	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	// An apply is a patch.
	Verb     string
	Resource schema.GroupVersionResource
	// Subresource is "status", or empty for the object itself.
	Subresource string
	// Namespace is empty for a cluster-scoped kind, and for all namespaces.
	Namespace string
	// Name is empty for a collection, and for a create that uses generateName.
	Name   string
	DryRun bool
	// User is who the client impersonates, or empty. No rights are checked: an [Interceptor] can do that.
	User string

	// badDryRun is set if the dry-run option has another value than All.
	badDryRun bool
}

// Writes reports whether the request may change the cluster. A dry run does not.
func (r Request) Writes() bool {
	return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" && !r.DryRun
}

// An Interceptor stands between [Cluster.Client] and the cluster. It calls serve to
// pass the request on, and the client gets the error that it returns. So it can:
//
//   - delay a request, by waiting before it calls serve;
//   - refuse it, by returning an error without calling serve;
//   - lose the reply, by calling serve and then returning an error.
//
// It is called concurrently, and may use the cluster. serve works also after ctx has
// ended, as a server can finish a request that its client gave up. The client then
// gets ctx's error.
type Interceptor func(ctx context.Context, request Request, serve func() error) error

// Intercept sets the interceptor for later requests, in place of any earlier one.
// Nil removes it. It also sees the requests to a cluster that is down or frozen.
func (c *Cluster) Intercept(interceptor Interceptor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interceptor = interceptor
}

// TakeRequests returns the requests of [Cluster.Client] since the last call, oldest
// first, including those that failed. [Options.MaxRequests] limits their number.
func (c *Cluster) TakeRequests() []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	requests := c.requests
	c.requests = nil
	return requests
}

// receive records a request, and returns the interceptor for it, or nil.
func (c *Cluster) receive(request Request) Interceptor {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opts.MaxRequests > 0 {
		if len(c.requests) == c.opts.MaxRequests {
			c.requests = c.requests[1:]
		}
		c.requests = append(c.requests, request)
	}
	return c.interceptor
}

// send takes a request through the interceptor and the cluster's faults to handle,
// which runs with the lock held.
func send[T any](ctx context.Context, from client, request Request, handle func(kind) (*T, error)) (*T, error) {
	c := from.cluster
	switch {
	case ctx == nil:
		return nil, unsupported("the context is nil")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	// An interceptor may call serve from another goroutine, even after it has returned.
	var reply atomic.Pointer[T]
	serve := func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !from.direct {
			if err := c.awaitRunning(ctx); err != nil {
				return err
			}
		}
		k, err := c.route(request)
		if err != nil {
			return err
		}
		value, err := handle(k)
		reply.Store(value)
		return err
	}

	var intercept Interceptor
	if !from.direct {
		intercept = c.receive(request)
	}
	var err error
	if intercept == nil {
		err = serve()
	} else {
		err = intercept(ctx, request, serve)
	}
	value := reply.Load()
	switch {
	case err != nil:
		return nil, err
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case value == nil:
		return nil, unsupported("the interceptor returned no error, but there is no reply: it must call serve, and cannot hide its error")
	}
	return value, nil
}
