package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/members"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/federate"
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
	if err := e.pacer.yield(ctx); err != nil {
		return err
	}
	// A write that shutdown cut short may have landed, and the flush would repeat it.
	writing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, cancel) })()
	return e.reportNow(writing, key)
}

func (e *Engine) reportNow(ctx context.Context, key hub.Key) error {
	obj := e.objects.get(key)
	in, err := e.store.Inputs(key)
	if obj == nil || in == nil {
		return err
	}
	current, outcomes := obj.state()
	if current.revision != in.Revision() || obj.isAheadOf(in) {
		// Planning is still to come, and reports again.
		return nil
	}
	seen := e.observe(key, current, outcomes)
	pending := slices.ContainsFunc(seen.Copies, func(c status.Copy) bool { return c.Status == status.Pending })
	if left := patience - obj.waited(); pending && left > 0 {
		e.reports.AddAfter(key, left)
		return nil
	}
	if err := e.writeStatus(ctx, obj, in, seen); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	if current.resource == nil || in.Deleting() {
		return nil
	}
	return e.records.FlushKey(ctx, version.Key(current.resource.Ref()))
}

func (e *Engine) writeStatus(ctx context.Context, obj *object, in *hub.Inputs, seen status.Observation) error {
	stored := status.Of(in.Object)
	next, changed := stored.Next(seen, time.Now())
	// KubeFed's CRDs prune our fields, so there the stored status never equals ours.
	timeless, _ := status.Status{}.Next(seen, time.Time{})
	content := string(timeless.JSON())
	if !changed || obj.hasReported(in, content) {
		return nil
	}
	resourceVersion, err := e.store.WriteStatus(ctx, in, next.JSON())
	if err != nil {
		return err
	}
	obj.wrote(in, resourceVersion)
	obj.noteReported(content, resourceVersion)
	if now := next.Propagation(); now.NeedsAttention() && now.Message != stored.Propagation().Message {
		e.opts.Events.Eventf(in.Object, nil, corev1.EventTypeWarning, string(now.Reason), "Propagate", "%s", now.Message)
	}
	return nil
}

func (e *Engine) observe(key hub.Key, current *plan, outcomes map[string]outcome) status.Observation {
	seen := status.Observation{Generation: current.generation, Problem: current.problem}
	if current.problem.Reason == "" && current.resource != nil {
		seen.Notes = notesOn(current.resource, current.fleet)
	}
	for name, task := range current.tasks {
		result, known := outcomes[name]
		member := current.fleet.lanes[name].member.Load()
		entry := status.Cluster{Name: name, Status: status.Pending}
		switch {
		case task == inspect, task != place && result.done:
			continue
		case task == awaitApproval:
			if e.guard.Verdict(key).Held.Has(name) {
				entry.Status, entry.Message = status.RemovalHeld, e.guard.Advice(name)
			}
		case member.Phase == members.Probing:
		case member.Phase != members.Ready:
			entry.Status, entry.Message = status.ClusterNotReady, "the cluster is not ready"
			if task == destroy {
				entry.Message += fmt.Sprintf(", and may hold a copy; if it is lost, list it in the annotation %s", annotation.Abandon)
			}
		case known:
			for _, warning := range result.warnings {
				if !slices.Contains(seen.Notes, warning) {
					seen.Notes = append(seen.Notes, warning)
				}
			}
			seen.Copies = append(seen.Copies, result.copy)
			continue
		}
		seen.Copies = append(seen.Copies, status.Copy{Cluster: entry, Selected: task == place})
	}
	return seen
}

func notesOn(resource *federate.Resource, fleet *fleet) []string {
	notes := resource.Notes()
	for _, cluster := range fleet.clusters {
		if target := resource.Target(cluster); target.Decision == federate.Hold && !slices.Contains(notes, target.Why) {
			notes = append(notes, target.Why)
		}
	}
	for _, name := range resource.ClusterNames() {
		if fleet.lanes[name] == nil {
			notes = append(notes, fmt.Sprintf("there is no cluster %q", name))
		}
	}
	return notes
}

// sweepRecords writes the records of objects that have gone or left the shard.
func (e *Engine) sweepRecords(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if e.pacer.yield(ctx) == nil {
			e.logRecordError(ctx, e.records.Flush(ctx))
		}
	}, sweepInterval)
}

// flush writes what is still owed at shutdown. Nothing is lost if it fails: the
// next start arrives at the same status and records.
func (e *Engine) flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	all := e.objects.all()
	workqueue.ParallelizeUntil(ctx, e.opts.Workers, len(all), func(i int) {
		if err := e.reportNow(ctx, all[i].key); err != nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Could not report at shutdown", "object", all[i].key)
		}
	})
	e.logRecordError(ctx, e.records.Flush(ctx))
}

func (*Engine) logRecordError(ctx context.Context, err error) {
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Could not write version records")
	}
}
