package plan

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// Options says what a planner can rely on, and how long it waits.
type Options struct {
	// TrustsState is set if the state lists every copy that was written. Otherwise any cluster may have one.
	TrustsState bool
	// Searches lists each cluster for what has left the input.
	Searches bool
	// Watched is set if the planner is told of each change to a copy, with [Planner.Saw].
	Watched bool
	// Retries keeps every task open: it tries failures again, and repairs drift. It needs ReportsHealth.
	Retries bool
	// HasNeighbours is set if the planner is to join a [Neighbourhood].
	HasNeighbours bool
	// ShowsEnd follows no waves and no order, and so shows where the work would end.
	ShowsEnd bool
	// AssumesConfirmation lets the removals go ahead that wait to be counted or confirmed.
	AssumesConfirmation bool

	// Wait is how long a copy may take to become healthy. With zero, nothing waits, and no copy fails for its health.
	Wait time.Duration
	// Rollback ends the work if a rollout has more failures than it tolerates. It then reverts
	// all writes, unless LeavesRollback is set, since the driver has the stable revision.
	Rollback, LeavesRollback bool
	// NeedsVerdict has all objects in a rollout, even one without rules.
	NeedsVerdict bool
	// HasGate has each wave and each cluster wait for an answer to a [Question].
	HasGate bool
	// ProgressDeadline, if not zero, fails a copy that has been unhealthy and unchanged for that long. It needs Retries.
	ProgressDeadline time.Duration

	// ReportsHealth judges every copy, and KeepsObjects keeps the object of every result.
	ReportsHealth, KeepsObjects bool
	// ReadsValues is set if any copy may depend on any of its cluster's values.
	ReadsValues bool
	// MostPerStep, if not zero, bounds a step's new placements, so that their results come sooner.
	MostPerStep int
}

// Planner has one revision's tasks in all clusters, and how far each has got.
type Planner struct {
	Layout
	opts Options

	objects []*object
	// leftovers are the objects that have left the input.
	leftovers map[federate.Ref]*object
	// clusters are in order of name. They include only those that have a task.
	clusters []*cluster
	// rollouts has that of the whole first, if there is one.
	rollouts []*rollout
	// inherited has the failures of the objects that come from other bundles, and passedOn of those that may go to one.
	inherited, passedOn map[string]state.Rollout
	formerSets          map[federate.Ref][]string

	// home is nil unless it has neighbours. follows are their objects that it waits or restarts
	// for, until it has a home. wantsRestarts is set if it would restart for any that has no waves.
	home          *resident
	follows       sets.Set[address]
	wantsRestarts bool
	// hasWitness is set if the waves of their configuration may wait for one of its workloads.
	hasWitness bool

	// earlier are the revisions that clusters may still have. They are dropped once this one is stable.
	earlier Earlier
	verdict verdict
	// questions counts those that were put to the gate.
	questions int

	stage stage
	// willRollBack is set once there is to be a rollback.
	willRollBack bool
	// interruption, if not nil, ends every wait.
	interruption *outcome.Fault
	limits       Limits

	news News
	// touched are the rollouts whose counts have changed since they were last decided, and moved those decided since the last news.
	touched, moved []*rollout
}

// News is what has changed since it was last taken.
type News struct {
	// Ready are the clusters that may have work.
	Ready []string
	// Results are final, and valid until the planner is next called. There are none with Options.Retries.
	Results []work.Result
	// Progress has the rollouts that have moved on.
	Progress []Progress
	// StatusChanged is set if a copy's result or health has changed.
	StatusChanged bool
	// StateChanged is set if a new layout would have another state.
	StateChanged bool
	// HasShortCopy is set if a copy with a share of replicas lacks ready ones.
	HasShortCopy bool
	// Questions are for the user's gate. Each needs its [Planner.Answer].
	Questions []Question
	// HasBecomeStable is set once. MayHaveFailed is set if [Planner.Failure] is worth asking. Both need Options.Retries.
	HasBecomeStable, MayHaveFailed bool
}

// Start makes the planner ready for Next. It takes over from previous, which may be nil, all that still holds.
// Remembered is what is known of the rollouts, under the names that the clusters had before this layout.
func (p *Planner) Start(previous *Planner, remembered map[string]state.Rollout, now time.Time) {
	p.remember(state.RenameRollouts(remembered, p.Renames))
	if previous != nil && previous.Revision.Is(p.Revision) {
		p.inherit(previous)
	} else {
		p.news.StatusChanged = true
	}
	for _, r := range p.rollouts {
		p.touch(r)
	}
	p.Review(now)
}

// Review wakes every cluster that has anything left to do. That costs no step unless one is due.
func (p *Planner) Review(now time.Time) {
	for _, c := range p.clusters {
		p.recount(c)
		if c.has(func(t *task) bool { return !t.isAtRest(now) }) {
			p.wake(c)
		}
	}
	p.decideTouched(now)
}

// TakeNews returns what has changed, and forgets it.
func (p *Planner) TakeNews() News {
	p.reviewVerdict()
	news := p.news
	p.news = News{Results: news.Results[:0]}
	for _, name := range news.Ready {
		p.cluster(name).isWoken = false
	}
	for _, r := range p.moved {
		r.hasMoved = false
		if progress := r.progress(); progress != r.told {
			r.told = progress
			news.Progress = append(news.Progress, progress)
		}
	}
	p.moved = nil
	return news
}

// wake has the driver ask for a cluster's next step.
func (p *Planner) wake(c *cluster) {
	if !c.isWoken {
		c.isWoken = true
		p.news.Ready = append(p.news.Ready, c.Name)
	}
}

// cluster returns nil for one that has no task.
func (p *Planner) cluster(name string) *cluster {
	i, isFound := slices.BinarySearchFunc(p.clusters, name, func(c *cluster, name string) int { return strings.Compare(c.Name, name) })
	if !isFound {
		return nil
	}
	return p.clusters[i]
}

// object returns nil for one that is neither in the input nor left over.
func (p *Planner) object(ref federate.Ref) *object {
	if i := p.Revision.IndexOf(ref); i >= 0 {
		return p.objects[i]
	}
	return p.leftovers[ref]
}

// followsWaves is false for a plan, and for a deletion.
func (p *Planner) followsWaves() bool { return !p.opts.ShowsEnd && !p.Revision.Policy.Deleting }
