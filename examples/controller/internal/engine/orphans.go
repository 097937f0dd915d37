package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/federate"
)

const (
	// strayGrace lets planning catch up, and gathers the events of all members.
	strayGrace = 2 * time.Second
	// strayRecheck is for what happens in other shards, which sends no event here.
	strayRecheck = 30 * time.Minute
)

// orphans are the copies that have no federated object. They are never deleted:
// a hub that was restored from an old backup looks just the same.
type orphans struct {
	mu       sync.Mutex
	clusters map[federate.Ref][]string
}

// set records where ref is orphaned, and reports whether that is news.
func (o *orphans) set(ref federate.Ref, clusters []string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	before := o.clusters[ref]
	delete(o.clusters, ref)
	if len(clusters) > 0 {
		o.clusters[ref] = clusters
	}
	return !slices.Equal(before, clusters)
}

func (o *orphans) countByCluster() map[string]int {
	o.mu.Lock()
	defer o.mu.Unlock()
	counts := map[string]int{}
	for _, clusters := range o.clusters {
		for _, name := range clusters {
			counts[name]++
		}
	}
	return counts
}

// checkStray finds out whether copies that no planned object accounts for are orphans.
func (e *Engine) checkStray(ctx context.Context, ref federate.Ref) error {
	if err := e.pacer.yield(ctx); err != nil {
		return err
	}
	clusters, err := e.orphanedIn(ctx, ref)
	if err != nil {
		return err
	}
	if e.orphans.set(ref, clusters) && len(clusters) > 0 {
		logr.FromContextOrDiscard(ctx).Info("Found copies with no federated object, and left them alone", "object", ref.String(), "clusters", clusters)
	}
	return nil
}

func (e *Engine) orphanedIn(ctx context.Context, ref federate.Ref) ([]string, error) {
	kinds, fleet := e.store.Kinds(), e.fleet.Load()
	i := slices.IndexFunc(kinds, func(kind hub.Kind) bool { return kind.Target.GroupKind() == ref.GroupKind() })
	if i < 0 || fleet == nil || e.objects.ownerOf(ref) != nil {
		return nil, nil
	}
	var clusters []string
	var sample *unstructured.Unstructured
	for _, cluster := range fleet.clusters {
		if lane := fleet.lanes[cluster.Name]; lane.ready() {
			// Children, such as a Deployment's ReplicaSets, can inherit the label.
			if seen := lane.cached(ctx, kinds[i].Target, ref); seen != nil && len(seen.GetOwnerReferences()) == 0 && !e.isAnothers(seen) {
				clusters, sample = append(clusters, cluster.Name), seen
			}
		}
	}
	if sample == nil {
		return nil, nil
	}
	e.strays.AddAfter(ref, strayRecheck)
	if exists, err := e.store.HasFederated(ctx, kinds[i], sample); exists || err != nil {
		return nil, err
	}
	return clusters, nil
}

// isAnothers reports whether a copy with KubeFed's label belongs to another owner, or to a set.
func (e *Engine) isAnothers(seen *unstructured.Unstructured) bool {
	labels := seen.GetLabels()
	return cmp.Or(labels["fedsync.io/owner"], e.opts.Owner) != e.opts.Owner || labels["fedsync.io/set"] != ""
}
