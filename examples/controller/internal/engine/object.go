package engine

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

// task is what a lane is to do about an object.
type task int

const (
	// leave is for a cluster that is held, or none of the object's business.
	leave task = iota
	// inspect looks for a copy in a deselected cluster that should have none.
	inspect
	place
	// awaitApproval is a removal that the guard has not allowed.
	awaitApproval
	deselect
	// destroy removes the copy of a deleted object.
	destroy
)

// loaded is one revision of an object against one fleet. Its address is its identity.
type loaded struct {
	revision   hub.Revision
	fleet      *fleet
	at         time.Time
	kind       hub.Kind
	generation int64
	// resource is nil for an object that can have no copies. With a fault, it is
	// good only for its identity.
	resource *federate.Resource
	fault    status.Problem
	deletion propagate.DeleteOptions
	// confirmed lets a deleted FederatedNamespace take its contents with it.
	confirmed bool
	// unsure is set if the hub could not say why the object was deleted.
	unsure bool
}

// plan is immutable once it is published.
type plan struct {
	*loaded
	tasks map[string]task
	// problem is the fault, or whatever else stops the object.
	problem status.Problem
}

// outcome is how a task went.
type outcome struct {
	copy status.Copy
	done bool
	// warnings are the report's.
	warnings []string
	// settled stays set once the task has been done, so that any later write is a repair.
	settled bool
	// resourceVersion is the copy's, where the task is to place it.
	resourceVersion string
	// repairs counts the recent repairs of drift, the last of which was at repairedAt.
	repairs    int
	repairedAt time.Time
}

// object is what the stages share of one federated object.
type object struct {
	key hub.Key

	mu   sync.Mutex
	plan *plan
	// outcomes are all of the present plan, so that no status mixes two generations.
	outcomes map[string]outcome
	// askedAt is when a lane was last given a task whose outcome is awaited.
	askedAt time.Time
	// superseded is a resourceVersion that a write of ours has replaced.
	superseded string
	// reported is the last status that was written, less its times, and
	// reportedAt the resourceVersion that the write gave.
	reported, reportedAt string
}

// publish makes next the plan, and returns the clusters whose task is new.
func (o *object) publish(next *plan) (changed []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name := range next.fleet.lanes {
		if !next.agrees(o.plan, name) {
			delete(o.outcomes, name)
			changed, o.askedAt = append(changed, name), time.Now()
		}
	}
	if next.loaded != o.plan.loaded {
		clear(o.outcomes)
	}
	o.plan = next
	return changed
}

func (p *plan) agrees(other *plan, cluster string) bool {
	return p.loaded == other.loaded && p.tasks[cluster] == other.tasks[cluster]
}

// note keeps the outcome of a task of from, unless the task has been replaced meanwhile.
func (o *object) note(from *plan, cluster string, result outcome) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.plan.agrees(from, cluster) {
		o.outcomes[cluster] = result
	}
}

// discardOutcome forgets what was seen in a cluster, unless it is that the copy has gone.
func (o *object) discardOutcome(cluster string) *plan {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.plan.tasks[cluster] == place || !o.outcomes[cluster].done {
		delete(o.outcomes, cluster)
		o.askedAt = time.Now()
	}
	return o.plan
}

func (o *object) waited() time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	return time.Since(o.askedAt)
}

func (o *object) stateIn(cluster string) (current *plan, last outcome, known bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	last, known = o.outcomes[cluster]
	return o.plan, last, known
}

func (o *object) state() (*plan, map[string]outcome) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.plan, maps.Clone(o.outcomes)
}

// findings returns the clusters in which the lanes, working on l, have seen a
// copy that is not listed, and those that they have cleared.
func (o *object) findings(l *loaded) (sighted, gone sets.Set[string]) {
	o.mu.Lock()
	defer o.mu.Unlock()
	sighted, gone = sets.New[string](), sets.New[string]()
	for name, result := range o.outcomes {
		switch task := o.plan.tasks[name]; {
		case o.plan.loaded != l:
		case task == inspect:
			sighted.Insert(name)
		case result.done && (task == deselect || task == destroy):
			gone.Insert(name)
		}
	}
	return sighted, gone
}

// wrote notes a write to the object in. Until the cache shows it, acting on the
// object would only repeat the write; the watch event brings the object back.
func (o *object) wrote(in *hub.Inputs, resourceVersion string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if cached := in.Object.GetResourceVersion(); cached != resourceVersion {
		o.superseded = cached
	}
}

// hasReported reports whether a status is the last thing that was written to the object.
func (o *object) hasReported(in *hub.Inputs, status string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.reported == status && o.reportedAt == in.Object.GetResourceVersion()
}

func (o *object) noteReported(status, resourceVersion string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reported, o.reportedAt = status, resourceVersion
}

func (o *object) isAheadOf(in *hub.Inputs) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.superseded == in.Object.GetResourceVersion()
}

// objects indexes the planned objects by their own identity, and by their copies'.
type objects struct {
	mu    sync.RWMutex
	byKey map[hub.Key]*object
	byRef map[federate.Ref]*object
}

func (s *objects) get(key hub.Key) *object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byKey[key]
}

func (s *objects) ownerOf(ref federate.Ref) *object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byRef[ref]
}

func (s *objects) all() []*object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.byKey))
}

// ensure returns an object, whose plan is empty if it is new.
func (s *objects) ensure(key hub.Key) *object {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[key] == nil {
		s.byKey[key] = &object{key: key, plan: &plan{loaded: &loaded{}}, outcomes: map[string]outcome{}}
	}
	return s.byKey[key]
}

// reindex moves obj from the copies of one resource to those of another. Either may be nil.
func (s *objects) reindex(obj *object, from, to *federate.Resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from != nil && s.byRef[from.Ref()] == obj {
		delete(s.byRef, from.Ref())
	}
	if to != nil {
		s.byRef[to.Ref()] = obj
	}
}

func (s *objects) remove(key hub.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byKey, key)
}
