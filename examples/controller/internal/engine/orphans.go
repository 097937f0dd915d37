package engine

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/federate"
)

const (
	// strayGrace lets planning catch up, and gathers the events of all members.
	strayGrace = 2 * time.Second
	// strayRecheck is for what happens in other shards, which sends no event here.
	strayRecheck = 30 * time.Minute
)

// checkStray finds out whether copies that no bundle has are orphans. Those are
// never deleted: a hub that was restored from an old backup looks just the same.
func (e *Engine) checkStray(ctx context.Context, ref federate.Ref) error {
	if e.isBusy() {
		return queue.ErrAgain
	}
	clusters, err := e.orphanedIn(ctx, ref)
	if err != nil {
		return err
	}
	if len(clusters) == 0 {
		e.orphans.Delete(ref)
		return nil
	}
	if before, _ := e.orphans.Swap(ref, clusters); !reflect.DeepEqual(before, clusters) {
		e.log.Info("Found copies with no federated object, and left them alone", "object", ref.String(), "clusters", clusters)
	}
	return nil
}

func (e *Engine) orphanedIn(ctx context.Context, ref federate.Ref) ([]string, error) {
	kinds, clusters := e.store.Kinds(), e.fleet.Strays(ctx, ref)
	i := slices.IndexFunc(kinds, func(kind hub.Kind) bool { return kind.Target.GroupKind() == ref.GroupKind() })
	if i < 0 || len(clusters) == 0 {
		return nil, nil
	}
	e.strays.AddAfter(ref, strayRecheck)
	if exists, err := e.store.HasFederated(ctx, kinds[i], ref); exists || err != nil {
		return nil, err
	}
	return clusters, nil
}
