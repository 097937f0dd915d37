package propagate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/propagate/internal/drive"
	"github.com/fedsync/fedsync/propagate/internal/step"
	"github.com/fedsync/fedsync/version"
)

// Cluster is a member that receives copies.
type Cluster struct {
	// Name is what placements, reports and records call the cluster.
	Name   string
	Labels map[string]string
	// Client should have its rate limit raised: client-go's default is 5 requests a second.
	Client dynamic.Interface
	// Cache, if not nil, serves reads.
	Cache Cache
	// PruneTypes, if not nil, gives further types to list here when pruning, as
	// from the cluster's discovery. It runs beside the other clusters' work,
	// under the request timeout.
	PruneTypes func(context.Context) ([]federate.Type, error)
	// ContentTypes, if not nil, gives types that are not pruned, but are searched
	// like PruneTypes before a Namespace is deleted here.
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
	opts    Options
	retain  map[schema.GroupKind]merge.Policy
	secrets drive.SecretUIDs

	mu sync.RWMutex
	// clusters is sorted by name, and replaced rather than edited.
	clusters []Cluster
	// dismissed are the names given to RemoveCluster, for which nothing waits.
	dismissed sets.Set[string]
}

// New returns a Dispatcher. It contacts no cluster.
func New(clusters []Cluster, opts Options) (*Dispatcher, error) {
	opts.Owner = cmp.Or(opts.Owner, defaultOwner)
	opts.Concurrency = cmp.Or(opts.Concurrency, defaultConcurrency)
	opts.RequestTimeout = cmp.Or(opts.RequestTimeout, defaultRequestTimeout)
	opts.Health = maps.Clone(opts.Health)
	if opts.Tracker == nil {
		opts.Tracker = version.NewMemory()
	}
	if opts.Concurrency < 0 || opts.RequestTimeout < 0 {
		return nil, errors.New("the concurrency and the request timeout must not be negative")
	}
	if err := checkLabelValue("owner", opts.Owner); err != nil {
		return nil, err
	}
	retain, err := compileRetentions(opts.Retain)
	if err != nil {
		return nil, err
	}
	d := &Dispatcher{opts: opts, retain: retain, dismissed: sets.New[string]()}
	for i, cluster := range clusters {
		if err := d.SetCluster(cluster); err != nil {
			return nil, err
		}
		if len(d.clusters) <= i {
			return nil, fmt.Errorf("cluster %q is given twice", cluster.Name)
		}
	}
	return d, nil
}

// SetCluster adds a cluster, or replaces the one of its name. Calls under way
// keep the clusters that they started with.
func (d *Dispatcher) SetCluster(cluster Cluster) error {
	if cluster.Name == "" || cluster.Client == nil {
		return fmt.Errorf("cluster %q needs a name and a client", cluster.Name)
	}
	cluster.Labels = maps.Clone(cluster.Labels)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dismissed.Delete(cluster.Name)
	i, found := findCluster(d.clusters, cluster.Name)
	rest := d.clusters[i:]
	if found {
		rest = rest[1:]
	}
	d.clusters = slices.Concat(d.clusters[:i], []Cluster{cluster}, rest)
	return nil
}

// RemoveCluster forgets a cluster. Its copies stay, and nothing waits for it any
// more. That also holds for a cluster that only the records know.
func (d *Dispatcher) RemoveCluster(name string) {
	d.secrets.Forget(name)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dismissed.Insert(name)
	if i, found := findCluster(d.clusters, name); found {
		d.clusters = slices.Concat(d.clusters[:i], d.clusters[i+1:])
	}
}

// Sync converges the clusters on resources: it creates and repairs copies where
// they are placed, and removes ours where they are not.
//
// The error joins those of the failed results, and the report is complete all
// the same. Invalid arguments give an error before any request, and an empty report.
func (d *Dispatcher) Sync(ctx context.Context, resources []*federate.Resource, opts SyncOptions) (Report, error) {
	return d.dispatch(ctx, resources, request{SyncOptions: opts, mode: step.Write})
}

// Plan reports what Sync would do, with a Diff for each change. It writes
// nothing, to the clusters or to the Tracker.
func (d *Dispatcher) Plan(ctx context.Context, resources []*federate.Resource, opts PlanOptions) (Report, error) {
	req := request{SyncOptions: opts.SyncOptions, mode: step.Offline}
	if opts.DryRun {
		req.mode = step.DryRun
	}
	req.Wait = 0
	return d.dispatch(ctx, resources, req)
}

// Delete removes our copies of resources, wherever they are placed and however
// many they are. Call it until the report is done. Namespaces and CRDs are
// deleted only if we created them and nothing in them should stay, and are
// otherwise released. The report and the error are as for Sync.
//
// The report is not done while the records or the options name a cluster that
// the Dispatcher does not have. Add that cluster, or give it up with RemoveCluster.
func (d *Dispatcher) Delete(ctx context.Context, resources []*federate.Resource, opts DeleteOptions) (Report, error) {
	return d.dispatch(ctx, resources, request{
		SyncOptions: SyncOptions{
			Clusters: opts.Clusters, Set: opts.Set, Prune: opts.Prune, PruneTypes: opts.PruneTypes, FinalizerWait: opts.FinalizerWait,
			Release: opts.Release, DeleteNamespacesAndCRDs: true, Observe: opts.Observe,
		},
		mode:     step.Write,
		deleting: true,
		deletion: metav1.DeleteOptions{PropagationPolicy: opts.PropagationPolicy, GracePeriodSeconds: opts.GracePeriodSeconds},
	})
}

func (d *Dispatcher) snapshot() []Cluster {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.clusters
}

func (d *Dispatcher) isDismissed(name string) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.dismissed.Has(name)
}

func (c Cluster) describe() federate.Cluster { return federate.Cluster{Name: c.Name, Labels: c.Labels} }

func describeAll(clusters []Cluster) []federate.Cluster {
	fleet := make([]federate.Cluster, len(clusters))
	for i, cluster := range clusters {
		fleet[i] = cluster.describe()
	}
	return fleet
}

func findCluster(sorted []Cluster, name string) (int, bool) {
	return slices.BinarySearchFunc(sorted, name, func(c Cluster, name string) int { return strings.Compare(c.Name, name) })
}

func checkLabelValue(what, value string) error {
	if faults := validation.IsValidLabelValue(value); len(faults) > 0 {
		return fmt.Errorf("%s %q: %s", what, value, faults[0])
	}
	return nil
}
