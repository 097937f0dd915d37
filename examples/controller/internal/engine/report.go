package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/version"
)

const (
	// patience is how long a status waits for a slow member before it says Pending.
	patience = time.Minute
	// sweepInterval is between writes of the records that reporting has left behind.
	sweepInterval = 5 * time.Minute
	// writeGrace and flushTimeout together fit in the manager's 30 seconds for shutting down.
	writeGrace   = 5 * time.Second
	flushTimeout = 20 * time.Second
)

// report writes an object's status and record, once each for all clusters.
func (e *Engine) report(ctx context.Context, key hub.Key) error {
	e.bursts.awaitLull(ctx)
	if e.reports.Len() == 0 {
		e.bursts.noteAllReported()
	}
	// A write that shutdown cut short may have landed, and the flush would repeat it.
	writing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, cancel) })()
	return e.reportNow(writing, key)
}

func (e *Engine) reportNow(ctx context.Context, key hub.Key) error {
	obj := e.object(key.String())
	now, _ := e.fleet.Status(key.String())
	isPlanning := now.Pending && !slices.ContainsFunc(now.Clusters, func(c fleet.ClusterStatus) bool { return c.Pending })
	// Wherever this returns for want of facts, whatever comes next reports again.
	if obj == nil || isPlanning || errors.Is(now.Err, queue.ErrAgain) {
		return nil
	}
	if left := obj.leftOfPatience(now.Pending); left > 0 {
		e.reports.AddAfter(key, left)
		return nil
	}
	in, err := e.store.Inputs(key)
	current := obj.latest()
	if in == nil || current.bundle.Revision != in.Revision() || now.Revision != current.bundle.Revision || obj.isAheadOf(in) || in.Deleting() && now.Done {
		return err
	}
	if left := obj.awaitsTurn(milestoneOf(now)); left > 0 {
		e.reports.AddAfter(key, left)
		return nil
	}
	if err := e.writeStatus(ctx, obj, in, e.observe(in, current, now), milestoneOf(now)); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	if current.bundle.Resources == nil || in.Deleting() {
		return nil
	}
	return e.records.FlushKey(ctx, version.Key(current.ref))
}

func (e *Engine) writeStatus(ctx context.Context, obj *object, in *hub.Inputs, seen status.Observation, reached milestone) error {
	stored := status.Of(in.Object)
	next, changed := stored.Next(seen, time.Now())
	if !changed {
		return nil
	}
	// KubeFed's CRDs prune our fields, so there the stored status never equals ours.
	timeless, _ := status.Status{}.Next(seen, time.Time{})
	content := timeless.JSON()
	digestAt := func(resourceVersion string) [sha256.Size]byte {
		return sha256.Sum256(append(content, resourceVersion...))
	}
	obj.with(func() { changed = obj.reported != digestAt(in.Object.GetResourceVersion()) })
	if !changed {
		return nil
	}
	if left := obj.turnToReport(e.fleet, reached, content); left > 0 {
		e.reports.AddAfter(obj.key, left)
		return nil
	}
	resourceVersion, err := e.store.WriteStatus(ctx, in, next.JSON())
	if err != nil {
		return err
	}
	obj.wrote(in, resourceVersion)
	obj.with(func() { obj.reported = digestAt(resourceVersion) })
	if now := next.Propagation(); now.NeedsAttention() && now.Message != stored.Propagation().Message {
		e.opts.Events.Eventf(in.Object, nil, corev1.EventTypeWarning, string(now.Reason), "Propagate", "%s", now.Message)
	}
	return nil
}

func (e *Engine) observe(in *hub.Inputs, current loaded, now fleet.Status) status.Observation {
	seen := status.Observation{Generation: in.Object.GetGeneration(), SpecSize: in.SpecSize(), Notes: now.Warnings}
	if now.Err != nil {
		seen.Problem = status.Problem{Reason: cmp.Or(current.reason, status.ComputePlacementFailed), Message: now.Err.Error()}
	}
	if errors.Is(now.Err, fleet.ErrGivenUp) {
		seen.Problem.Reason = status.RolledBack
	}
	// A bundle has one object, and so at most one rollout, and one result for each cluster.
	if len(now.Rollouts) > 0 && now.Rollouts[0].Done < now.Rollouts[0].Clusters {
		seen.Rollout = now.Rollouts[0]
	}
	results := map[string]propagate.Result{}
	for _, result := range now.Results {
		results[result.Cluster] = result
	}
	for _, cluster := range now.Clusters {
		result, isKnown := results[cluster.Name]
		switch {
		case !isKnown:
			seen.Copies = append(seen.Copies, status.Copy{Cluster: status.Cluster{Name: cluster.Name, Status: status.Pending}, Summary: cluster.Summary})
		case cluster.Summary.Selected > 0:
			seen.Copies = append(seen.Copies, status.Placed(result, cluster))
		case !result.Done():
			seen.Copies = append(seen.Copies, e.withAdvice(status.Removed(result), in))
		}
	}
	return seen
}

// withAdvice adds the way out to a removal that is stuck.
func (e *Engine) withAdvice(removal status.Copy, in *hub.Inputs) status.Copy {
	switch code := removal.Status; {
	case code == status.RemovalHeld:
		removal.Message += e.confirmationAdvice(removal.Name)
	case !in.Deleting() && code == status.DeletionHeld:
		removal.Status = status.WaitingForRemoval
	case !in.Deleting():
	case code == status.ClusterNotReady:
		removal.Message += ", and may hold a copy; if it is lost, list it in the annotation " + annotation.Abandon
	case in.Key().Target == hub.NamespaceKind && (code == status.DeletionHeld || code == status.DeletionFailed):
		removal.Message += ", " + namespaceAdvice
	}
	return removal
}

// flush writes what is still owed at shutdown. Nothing is lost if it fails: the
// next start arrives at the same status and records.
func (e *Engine) flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	keys := e.store.Keys()
	workqueue.ParallelizeUntil(ctx, e.opts.Fleet.Dispatch.Concurrency, len(keys), func(i int) {
		if obj := e.object(keys[i].String()); obj != nil {
			obj.with(func() { obj.milestone = milestone{} })
		}
		if err := e.reportNow(ctx, keys[i]); err != nil {
			e.log.Error(err, "Could not report at shutdown", "object", keys[i])
		}
	})
	e.flushRecords(ctx)
}

// flushRecords also writes the records of objects that have gone or left the shard.
func (e *Engine) flushRecords(ctx context.Context) {
	if err := e.records.Flush(ctx); err != nil {
		e.log.Error(err, "Could not write version records")
	}
}
