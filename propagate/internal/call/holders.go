package call

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// holderPatience is how long a silent cluster delays the picks and splits that its answer would not change.
const holderPatience = time.Second

// holderSearch is the requests by which the copies with a pick or a share are found.
type holderSearch struct {
	running sync.WaitGroup
	cancel  context.CancelFunc
	// ended has an *engine.Visit for each cluster that has answered.
	ended sync.Map
}

// stop ends the requests that nobody has waited for.
func (s *holderSearch) stop() {
	if s.cancel != nil {
		s.cancel()
	}
	s.running.Wait()
}

// readState returns where the copies are of those objects for which that matters to other clusters, and which clusters do not answer.
func (c *call) readState(ctx context.Context) (state.State, state.Failover) {
	known := c.newCensus()
	unsure := known.unsure()
	if len(unsure) == 0 {
		return known.state(nil)
	}

	answers := c.askForCopies(ctx, unsure)
	patience := time.After(holderPatience)
	silent := sets.New[string]()
	for _, m := range c.fleet.Members() {
		silent.Insert(m.Name)
	}
	for len(silent) > 0 {
		if patience == nil && !known.dependsOn(silent) {
			break
		}
		select {
		case <-patience:
			patience = nil
		case answer := <-answers:
			silent.Delete(answer.cluster)
			known.add(answer.cluster, unsure, answer.report.Observations)
		}
	}
	return known.state(nil)
}

// askForCopies gives one answer for each member.
func (c *call) askForCopies(ctx context.Context, resources []*federate.Resource) <-chan event {
	ctx, c.holders.cancel = context.WithCancel(ctx)
	tasks := make([]work.Task, len(resources))
	for i, resource := range resources {
		tasks[i].Object = &work.Object{Address: member.AddressOf(resource), Index: -1, Input: resource}
	}
	answers := make(chan event, len(c.fleet.Members()))
	for _, m := range c.fleet.Members() {
		visit := c.newVisit(m.Name)
		c.holders.running.Go(func() {
			report := engine.Apply(ctx, visit, &work.Work{Op: work.Find, Cluster: m.Cluster, Tasks: tasks, Input: c.resources})
			c.holders.keep(m.Name, visit)
			answers <- event{cluster: m.Name, report: &report}
		})
	}
	return answers
}

// keep lets the cluster's first step go on from a search that has ended, with its lists and its verdict on the cluster.
func (s *holderSearch) keep(cluster string, visit *engine.Visit) { s.ended.Store(cluster, visit) }

// take returns the visit of a search that has ended, or nil.
func (s *holderSearch) take(cluster string) *engine.Visit {
	kept, _ := s.ended.LoadAndDelete(cluster)
	visit, _ := kept.(*engine.Visit)
	return visit
}
