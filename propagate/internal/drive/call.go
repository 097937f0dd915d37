// Package drive runs the steps of one call in order: clusters side by side,
// waves in turn, and within a cluster stage by stage. All waiting happens here.
package drive

import (
	"context"
	"slices"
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
	Client       *member.Client
	Cache        member.Cache
	PruneTypes   func(context.Context) ([]federate.Type, error)
	ContentTypes func(context.Context) ([]federate.Type, error)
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

	Prune         bool
	PruneTypes    []federate.Type
	MaxRemovals   int
	FinalizerWait time.Duration

	Waves           []labels.Selector
	AllowEmptyWaves bool
	Wait            time.Duration
	Health          health.Checks

	ListReads   bool
	NeedObjects bool
	Tracker     version.Tracker
	Secrets     *SecretUIDs
	Concurrency int
	Timeout     time.Duration

	// Report is called concurrently, once for each outcome. Slots count through
	// the resources, for one visited cluster after another.
	Report func(slot int, cluster string, ref federate.Ref, result outcome.Outcome)

	items   []*item
	inInput map[federate.Ref]*item
	// rollout is that of the call's own waves, or nil.
	rollout *rollout
	// rollouts also has those of single resources.
	rollouts []*rollout
	// lastWave is the latest wave of any rollout that has a visited cluster.
	lastWave int
	ledger   *ledger
	// visits also has the clusters outside the scope, if a rollout may ask about them.
	visits []*visit

	mu       sync.Mutex
	warnings []string
}

// Summary is what a call has to say besides its outcomes.
type Summary struct {
	// RecordErrs are the Tracker's failures. ListErr is also among them: it is
	// that of the listing without which pruning is incomplete.
	RecordErrs []error
	ListErr    error
	Warnings   []string
	// Recorded has, for a deletion, the clusters where each object has a copy on record.
	Recorded map[federate.Ref][]string
}

// Run makes the call.
func (c *Call) Run(ctx context.Context) Summary {
	c.prepareItems()
	c.ledger = newLedger(c)
	c.ledger.load(ctx)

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
	c.ledger.background.Wait()
	summary := Summary{ListErr: c.ledger.listErr}
	if c.Mode == step.Write {
		c.ledger.save(ctx)
	}
	if c.Deleting {
		summary.Recorded = c.ledger.recordedClusters()
	}
	slices.Sort(c.warnings)
	summary.RecordErrs, summary.Warnings = c.ledger.errs, c.warnings
	return summary
}

// prepareVisits returns the visits of the clusters in the call's scope.
func (c *Call) prepareVisits() (inScope []*visit) {
	for _, cluster := range c.Clusters {
		if cluster.Visit {
			v := c.newVisit(cluster, len(inScope)*len(c.items))
			inScope, c.visits = append(inScope, v), append(c.visits, v)
		} else if c.lastWave > 0 {
			c.visits = append(c.visits, c.newVisit(cluster, NoSlot))
		}
	}
	return inScope
}

func (c *Call) warn(warning string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warnings = append(c.warnings, warning)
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
