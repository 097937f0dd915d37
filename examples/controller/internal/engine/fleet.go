package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/go-logr/logr"

	"github.com/fedsync/fedsync/examples/controller/internal/members"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

// fleet is one immutable view of the members. Each has its own dispatcher, so
// that a task is carried out under the very labels that it was planned with.
type fleet struct {
	clusters   []federate.Cluster
	lanes      map[string]*lane
	dispatcher *propagate.Dispatcher
}

// syncFleet gives each member a lane, and each lane the enabled kinds.
func (e *Engine) syncFleet(ctx context.Context) error {
	all, complete := e.registry.Members()
	if !complete {
		return nil
	}
	e.metrics.setMembers(ctx, all)
	usable := slices.DeleteFunc(all, func(m members.Member) bool { return m.Phase == members.Duplicate })
	current := e.fleet.Load()
	if !current.describes(usable) {
		next, err := e.nextFleet(ctx, current, usable)
		if err != nil {
			return err
		}
		e.fleet.Store(next)
		current = next
		logr.FromContextOrDiscard(ctx).Info("The fleet has changed", "clusters", len(next.clusters))
		for _, key := range e.store.Keys() {
			e.plans.Add(key)
		}
	}
	kinds := e.store.Kinds()
	for _, member := range usable {
		lane := current.lanes[member.Name]
		before := lane.member.Swap(&member)
		lane.watch(kinds)
		if before.Phase != member.Phase {
			e.revisit(lane)
		}
	}
	return nil
}

func (f *fleet) describes(usable []members.Member) bool {
	return f != nil && slices.EqualFunc(f.clusters, usable, func(cluster federate.Cluster, member members.Member) bool {
		return cluster.Name == member.Name && maps.Equal(cluster.Labels, member.Labels) && f.lanes[member.Name].serves(member)
	})
}

func (e *Engine) nextFleet(ctx context.Context, previous *fleet, usable []members.Member) (*fleet, error) {
	next := &fleet{lanes: map[string]*lane{}}
	if previous != nil {
		for name, lane := range previous.lanes {
			if slices.ContainsFunc(usable, lane.serves) {
				next.lanes[name] = lane
			} else {
				// Waiting keeps two lanes from working on one copy.
				lane.stop()
			}
		}
	}
	var clusters []propagate.Cluster
	for _, member := range usable {
		if next.lanes[member.Name] == nil {
			next.lanes[member.Name] = e.startLane(ctx, member)
		}
		next.clusters = append(next.clusters, member.Cluster)
		clusters = append(clusters, propagate.Cluster{Name: member.Name, Labels: member.Labels, Client: member.Client, Cache: next.lanes[member.Name].cache})
	}
	var err error
	next.dispatcher, err = propagate.New(clusters, propagate.Options{
		Owner: e.opts.Owner, LeaveSets: true, KubeFed: true, ServerSideApply: e.opts.ServerSide, Tracker: promptJobRecords{e.records},
		RequestTimeout: e.opts.RequestTimeout, Logger: logr.FromContextOrDiscard(ctx),
	})
	return next, err
}

// revisit redoes every object's task in a member that has come or gone.
func (e *Engine) revisit(lane *lane) {
	for _, obj := range e.objects.all() {
		if plan := obj.discardOutcome(lane.name); plan.resource != nil {
			lane.queue.Add(plan.resource.Ref())
		}
		e.reports.Add(obj.key)
	}
}
