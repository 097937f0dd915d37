// Package memcluster is an in-memory cluster with the versions, conflicts and
// finalizers that client-go's fake lacks, for simulations and benchmarks.
// Package contract holds it to a real server.
package memcluster

import (
	"context"
	"encoding/json"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/internal/tree"
)

// Request describes a call to a cluster.
type Request struct {
	Verb     string
	Resource schema.GroupVersionResource
	types.NamespacedName
	DryRun bool
}

// Writes reports whether the request may change the cluster.
func (r Request) Writes() bool {
	return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" && !r.DryRun
}

// Hook stands between a client and the cluster. It may delay, refuse or serve a
// request, and may lose the reply.
type Hook func(ctx context.Context, request Request, serve func() error) error

// Cluster serves any resource, and has no namespaces to be missing.
type Cluster struct {
	mu       sync.Mutex
	revision int64
	tables   map[schema.GroupVersionResource]*table
}

type table struct {
	objects  map[types.NamespacedName]stored
	deleted  []stored
	watchers map[*watcher]struct{}
}

// stored is one state of one object, as JSON so that a million fit in memory.
type stored struct {
	revision int64
	content  []byte
}

func (s stored) decode() *unstructured.Unstructured {
	decoded, _ := tree.Decode(s.content)
	content, _ := decoded.(map[string]any)
	return &unstructured.Unstructured{Object: content}
}

// New returns an empty cluster.
func New() *Cluster {
	return &Cluster{revision: 100, tables: map[schema.GroupVersionResource]*table{}}
}

// Client returns a client whose requests pass through hook, which may be nil.
func (c *Cluster) Client(hook Hook) dynamic.Interface { return client{cluster: c, hook: hook} }

func (c *Cluster) table(resource schema.GroupVersionResource) *table {
	if c.tables[resource] == nil {
		c.tables[resource] = &table{objects: map[types.NamespacedName]stored{}, watchers: map[*watcher]struct{}{}}
	}
	return c.tables[resource]
}

// commit stores or removes obj under a new resourceVersion, and tells the watchers.
func (c *Cluster) commit(request Request, obj *unstructured.Unstructured, event watch.EventType) error {
	if request.DryRun {
		return nil
	}
	c.revision++
	obj.SetResourceVersion(strconv.FormatInt(c.revision, 10))
	content, err := json.Marshal(obj.Object)
	if err != nil {
		return err
	}
	t, state := c.table(request.Resource), stored{revision: c.revision, content: content}
	if event == watch.Deleted {
		delete(t.objects, request.NamespacedName)
		t.deleted = append(t.deleted, state)
	} else {
		t.objects[request.NamespacedName] = state
	}
	for w := range t.watchers {
		w.push(event, state)
	}
	return nil
}
