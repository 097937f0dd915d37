package plan

import (
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// object is what all clusters share of one object.
type object struct {
	work.Object
	// position orders the objects: first the input, and then what has left it.
	position int
	rollout  *rollout
	// group is nil unless the object has a pick.
	group *pickGroup
	// isWorkload and needs are known only with a pick or a split. needs is what the workload refers to, even through others.
	isWorkload bool
	needs      []federate.Ref
	// split is nil unless the object has a replica split.
	split *split
	// containers are its Namespace and CRD, if those are in the input and follow other waves than it does.
	containers []*object
	// outerNamespace is not in the input, and has the rules in outerRules.
	outerNamespace *federate.Resource
	outerRules     *decide.Rollout
	// wentFirst names the cluster beyond the first wave that got it alone, if one did.
	wentFirst string
	// whyUnplaced is set if it goes to no cluster, and that looks like a slip.
	whyUnplaced string
	// successor is the bundle that takes it over, if one does.
	successor string
	// latestTarget is the one that a task was last given.
	latestTarget *federate.Target
}

// share returns a target that tasks can point to. Most clusters have the same one as the cluster before them.
func (o *object) share(target federate.Target) *federate.Target {
	if o.latestTarget == nil || *o.latestTarget != target {
		own := target
		o.latestTarget = &own
	}
	return o.latestTarget
}

// cluster is one member, and its tasks.
type cluster struct {
	federate.Cluster
	id state.ID
	// isPassive is set outside the scope. Such a cluster is only looked at, and only if another waits for it.
	isPassive bool
	// outage is why it cannot be worked on, or nil.
	outage error
	// misdirection is an outage that lasts as long as the layout: its address leads to another member's cluster.
	misdirection error
	// isAway is set if the cause is that it has dropped out of the list.
	isAway bool

	// tasks are in the order of their objects.
	tasks        []*task
	participants []*participant
	order        decide.Order
	restarts     restarts
	// shares are the tasks that place a share of replicas.
	shares  []share
	pruning pruning
	// upkeep is nil until the cluster has anything to do with an earlier revision.
	upkeep   *upkeep
	standing standing
	warnings []string

	// changedAt is when the revision last changed a copy here, or zero.
	changedAt time.Time

	// step is the latest that was handed out.
	step    step
	isWoken bool
	// reconnects is set if the next step is to start afresh.
	reconnects bool
	// checks counts the checks of the awaited copies, and checkAt is when the next is due.
	checks  int
	checkAt time.Time
}

// step is the work that a cluster is doing.
type step struct {
	op work.Op
	// tasks is nil once the step has been observed. An entry is nil if that task has been replaced since.
	tasks     []*task
	startedAt time.Time
	// isRecheck is set if all its copies had been placed before.
	isRecheck bool
	// kept is nil unless the step is for earlier revisions. Then tasks is empty.
	kept []keptCopy
}

// purpose is what is to become of a copy.
type purpose uint8

const (
	toPlace purpose = iota
	// toLeaveAlone is a copy that its placement holds.
	toLeaveAlone
	toRemove
	// toInspect is a copy that a cache shows, and the state does not list.
	toInspect
	// toSearch stands for all that may have left the input.
	toSearch
)

// phase is where the latest observation has left a task.
type phase uint8

const (
	// unseen has had no observation that still counts.
	unseen phase = iota
	// gated has a change or a removal to come, once its gate is open.
	gated
	// unreached is current. Its wait for health begins when its wave does.
	unreached
	// awaited has until its deadline to become healthy.
	awaited
	settled
)

// need says whether a task's observation has to be renewed.
type need uint8

const (
	noNeed need = iota
	// doubted opens no gate, and is renewed once something waits for it.
	doubted
	due
	// dueLive has to come from the server.
	dueLive
)

// goal is what a layout asks of one copy. A task keeps its progress while its goal stays equal.
type goal struct {
	purpose purpose
	// target is shared with other tasks, and never nil.
	target *federate.Target
	// isListed is set if the state says that the copy may be there.
	isListed bool
	// isOutside is set if the state leaves the copy out, since its member is limited to other namespaces.
	isOutside bool
	hold      hold
	// isUnwritable is set if the cluster's overrides spoil the order of its objects.
	isUnwritable bool
}

func (g goal) equals(other goal) bool {
	isSameTarget := *g.target == *other.target
	other.target = g.target
	return isSameTarget && g == other
}

// task is one object in one cluster.
type task struct {
	*object
	goal
	progress
	// assessment is nil for a placement whose health nobody asks about. That saves a third of a large call's memory.
	*assessment
	cluster *cluster
	// participant is nil if the task counts in no rollout.
	participant *participant
	// outside is nil unless it is a workload that may restart for objects of other bundles.
	outside *outsideConfig
	// trial is nil unless it places a workload that follows waves. trialIndex is its place among the trial's copies.
	trial      *trial
	trialIndex int
}

// progress is how far a task has got. It is zero before its first step.
type progress struct {
	phase     phase
	need      need
	isRunning bool
	// wasDone stays set once the task has been done, so that any later write is a repair.
	wasDone bool
	// isReported is set once the result has been given as final.
	isReported bool
	// isSuperseded is set if its running step was given what no longer holds.
	isSuperseded bool
	// triedExemption is set if an exemption has not got it past its gate.
	triedExemption bool
	// isReverted is set once it has its previous content again.
	isReverted bool

	result outcome.Outcome
	// revision is that of the copy in result.
	revision member.Revision
	// event is that of the latest event during a step, or nil.
	event *member.Revision

	// retry is nil until one is set, which most of a call's tasks never need.
	retry *retry
	undo  *work.Undo
}

// assessment is what is known of a copy's health. It is zero before the first step.
type assessment struct {
	health health.Result
	// evidence is what the gates go by. A look renews it, and leaves the result as it is.
	evidence evidence
	replicas replicas
	// deadline is when the wait for its health ends, or zero.
	deadline time.Time
	// verdictEnds is when its health may change without an event, or zero.
	verdictEnds time.Time
	// stuckSince is when it last changed, if it has been unhealthy since.
	stuckSince time.Time
	// toConfirm is nil unless a look is to show, for that participant, that it is still healthy.
	toConfirm *participant
	capacity  *decide.Capacity
	blame     blame
	// serving counts the ready replicas of a share. kept is zero unless the copy keeps that many, which is more.
	serving, kept int32
	// change is the latest to the data of an object that restarts others.
	change string
}

// replicas is how a workload copes with its replicas.
type replicas struct {
	desired, ready int32
	// since is when it last became healthy or short of replicas, or ceased to be.
	since time.Time
}

func (r replicas) isShort() bool { return r.ready < r.desired }

func (t *task) isRemoval() bool { return t.purpose == toRemove || t.purpose == toInspect }

func (t *task) isDone() bool { return t.phase != unseen && t.result.IsDone() }

func (t *task) hasGone() bool { return t.purpose == toRemove && t.isDone() }

// isFound reports whether a copy of ours is where the state lists none.
func (t *task) isFound() bool {
	return t.purpose == toInspect && t.phase != unseen && t.result.Action == outcome.Skipped && !t.result.IsDone()
}

// isAtRest reports whether only an event or a timer can give a task another step.
func (t *task) isAtRest(now time.Time) bool {
	return t.phase == settled && t.need < due && t.undo == nil && !t.retry.isDue(now)
}

// isInDoubt reports whether a task's evidence may be about to change.
func (t *task) isInDoubt() bool {
	isAwaited := t.phase == awaited || t.phase == unreached
	return t.need != noNeed || t.isRunning || isAwaited || t.isBeingConfirmed()
}

// needsAsking reports whether a task gets no step unless someone asks for it.
func (t *task) needsAsking() bool {
	isUnasked := t.cluster.isPassive && t.phase == unseen && t.need == noNeed
	isWaiting := t.need == doubted || isUnasked
	return !t.isRunning && isWaiting
}

// task returns a cluster's task for an object, or nil.
func (c *cluster) task(o *object) *task {
	if o == nil {
		return nil
	}
	i, isFound := slices.BinarySearchFunc(c.tasks, o.position, func(t *task, position int) int { return t.position - position })
	if !isFound {
		return nil
	}
	return c.tasks[i]
}

// add puts a task in its place.
func (c *cluster) add(t *task) {
	i, _ := slices.BinarySearchFunc(c.tasks, t.position, func(t *task, position int) int { return t.position - position })
	c.tasks = slices.Insert(c.tasks, i, t)
}

// has reports whether any of a cluster's tasks matches.
func (c *cluster) has(matches func(*task) bool) bool { return slices.ContainsFunc(c.tasks, matches) }

func (t *task) hasNoPlacement() bool { return inside.Of(t.Input).IsUnplaced(*t.target) }
