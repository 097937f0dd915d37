// Package drive runs the steps of one call in order: clusters side by side,
// waves in turn, and within a cluster stage by stage. All waiting happens here.
package drive

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/step"
	"github.com/fedsync/fedsync/version"
)

// NoSlot is the slot of an outcome that is about none of the call's resources.
const NoSlot = -1

// Cluster is one member of the fleet.
type Cluster struct {
	federate.Cluster
	Client     *member.Client
	Cache      member.Cache
	PruneTypes func(context.Context) ([]federate.Type, error)
	// Visit is false outside the call's scope. Such a cluster still counts for
	// replica splits and waves.
	Visit bool
}

// Call is one Sync, Plan or Delete. Package propagate documents its settings.
type Call struct {
	Clusters  []Cluster
	Resources []*federate.Resource
	Mode      step.Mode
	Deleting  bool

	Policy    decide.Policy
	Retain    map[schema.GroupKind]merge.Policy
	Transform func(ctx context.Context, cluster federate.Cluster, desired, live *unstructured.Unstructured) error
	// Hold is the error by which Transform holds an object.
	Hold     error
	Recreate bool
	Deletion metav1.DeleteOptions

	Prune       bool
	PruneTypes  []federate.Type
	MaxRemovals int

	Waves  []labels.Selector
	Wait   time.Duration
	Health health.Checks

	ListReads   bool
	NeedObjects bool
	Tracker     version.Tracker
	Concurrency int
	Timeout     time.Duration

	// Report is called concurrently, once for each outcome. Slots count through
	// the resources, for one visited cluster after another.
	Report func(slot int, cluster string, ref federate.Ref, result outcome.Outcome)

	items   []*item
	inInput map[federate.Ref]bool
	// rollout is that of the call's own waves, or nil.
	rollout *rollout
	// rollouts also has those of single resources.
	rollouts []*rollout
	// lastWave is the latest wave of any rollout that has a visited cluster.
	lastWave int
	ledger   *ledger
}

// Run makes the call. It returns the Tracker's failures and, also by itself, that
// of the listing without which pruning is incomplete.
func (c *Call) Run(ctx context.Context) (recordErrs []error, listErr error) {
	c.prepareItems()
	c.ledger = newLedger(c)
	listErr = c.ledger.load(ctx)

	visits := c.prepareVisits()
	gatekeepers := make([]sync.WaitGroup, c.lastWave+1)
	for wave := range gatekeepers {
		for _, visit := range visits {
			if visit.gatesWave(wave) {
				gatekeepers[wave].Add(1)
			}
		}
	}
	each(len(visits), visits, func(visit *visit) { visit.run(ctx, gatekeepers) })
	if c.Mode == step.Write {
		c.ledger.save(ctx)
	}
	return c.ledger.errs, listErr
}

func (c *Call) prepareVisits() []*visit {
	var visits []*visit
	firstSlot := 0
	for _, cluster := range c.Clusters {
		if cluster.Visit {
			visits = append(visits, c.newVisit(cluster, firstSlot))
			firstSlot += len(c.items)
		} else if c.lastWave > 0 {
			visits = append(visits, c.newVisit(cluster, NoSlot))
		}
	}
	return visits
}

// each calls do for every one of values, at most limit at a time.
func each[T any](limit int, values []T, do func(T)) {
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(values)); i = next.Add(1) - 1 {
			do(values[i])
		}
	}
	var workers sync.WaitGroup
	for range min(limit, len(values)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
}

// poll calls done, at growing intervals, until it is true or time is up. It
// always calls it once, and reports whether it was true.
func poll(ctx context.Context, deadline time.Time, done func() bool) bool {
	for interval := 10 * time.Millisecond; !done(); interval = min(2*interval, time.Second) {
		left := time.Until(deadline)
		if left <= 0 {
			return false
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(interval, left)):
		}
	}
	return true
}
