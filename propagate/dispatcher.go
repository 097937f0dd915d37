package propagate

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/version"
)

// Cluster is a member that receives copies.
type Cluster struct {
	// Name is what placements, reports and records call the cluster.
	Name   string
	Labels map[string]string
	// Values are for variables, as in federate.Cluster.
	Values map[string]string
	// Client should have its rate limit raised: client-go's default is 5 requests a second.
	Client dynamic.Interface
	// Err says why there is no Client. The cluster keeps its place in waves and picks, and counts as unreachable.
	Err error
	// Namespaces, if there are any, are all that Client may use. Any other copy, or one
	// that is cluster-scoped, is Forbidden without a request.
	Namespaces []string
	// Cache, if not nil, serves reads, unless a call has an Impersonate.
	Cache Cache
	// PruneTypes, if not nil, gives further types to list here when pruning, as
	// from the cluster's discovery. It runs beside the other clusters' work,
	// under the request timeout.
	PruneTypes func(context.Context) ([]federate.Type, error)
	// ContentTypes, if not nil, gives types that are not pruned, but are searched
	// like PruneTypes before a Namespace is deleted here. Claims, workloads and
	// the kinds of all CRDs are searched in any case.
	ContentTypes func(context.Context) ([]federate.Type, error)
}

// Cache serves reads of one cluster. Package informercache has one. A stale
// cache may delay a repair, but never causes a wrong write or delete.
type Cache interface {
	// Get returns an object, which the caller does not modify. Nil with no error
	// means that no copy of ours was seen. After an error the caller asks the
	// server. Get should not block for long.
	Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error)
}

// Dispatcher propagates resources to its clusters. It is safe for concurrent
// use, and runs no goroutine between calls. Concurrent calls should not give it
// different input for one object in one cluster.
type Dispatcher struct {
	// base has what all calls share. Each call adds its own options to a copy.
	base call.Options
	log  logr.Logger
	// hasOwnTracker is set if the records end with the Dispatcher.
	hasOwnTracker bool

	mu    sync.RWMutex
	fleet member.Fleet
	// dismissed are the names given to RemoveCluster, for which nothing waits.
	dismissed sets.Set[string]
	// identified is by set. It has only those with a Gate or a History.
	identified map[string]identified
}

// New returns a Dispatcher. It contacts no cluster.
func New(clusters []Cluster, opts Options) (*Dispatcher, error) {
	compiled, err := engine.UserOptions[Adoption, Retention, TransformFunc](opts).Compile()
	if err != nil {
		return nil, err
	}
	d := &Dispatcher{log: opts.Logger.V(1), hasOwnTracker: opts.Tracker == nil, dismissed: sets.New[string](), identified: map[string]identified{}}
	d.base = call.Options{Options: compiled, Tracker: opts.Tracker, History: opts.History, IsDismissed: d.isDismissed}
	if d.hasOwnTracker {
		d.base.Tracker = version.NewMemory()
	}
	for _, cluster := range clusters {
		twice := d.fleet.Has(cluster.Name)
		if err := d.SetCluster(cluster); err != nil {
			return nil, err
		}
		if twice {
			return nil, fmt.Errorf("cluster %q is given twice", cluster.Name)
		}
	}
	return d, nil
}

// SetCluster adds a cluster, or replaces the one of its name. Calls under way
// keep the clusters that they started with.
func (d *Dispatcher) SetCluster(cluster Cluster) error {
	lacksClient := cluster.Client == nil && cluster.Err == nil
	if cluster.Name == "" || lacksClient {
		return fmt.Errorf("cluster %q needs a name and a client", cluster.Name)
	}
	namespaces, err := member.CleanNamespaces(cluster.Namespaces)
	if err != nil {
		return fmt.Errorf("cluster %q: %w", cluster.Name, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dismissed.Delete(cluster.Name)
	d.fleet = d.fleet.With(&member.Member{
		Cluster: federate.Cluster{Name: cluster.Name, Labels: maps.Clone(cluster.Labels), Values: maps.Clone(cluster.Values)},
		Dynamic: cluster.Client, Err: cluster.Err, Namespaces: namespaces, Cache: cluster.Cache, PruneTypes: cluster.PruneTypes, ContentTypes: cluster.ContentTypes,
	})
	return nil
}

// RemoveCluster forgets a cluster. Its copies stay, and nothing waits for it any
// more. That also holds for a cluster that only the records know.
func (d *Dispatcher) RemoveCluster(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dismissed.Insert(name)
	d.fleet = d.fleet.Without(name)
}

func (d *Dispatcher) snapshot() member.Fleet {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.fleet
}

func (d *Dispatcher) isDismissed(name string) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.dismissed.Has(name)
}
