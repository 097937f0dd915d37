package fleet

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/holding"
	"github.com/fedsync/fedsync/version"
)

// Bundle is the resources of one custom resource. They are ordered, gated and pruned together.
type Bundle struct {
	// Key names the bundle, and may have any length.
	Key string
	// Revision must change whenever a field below does, except AllowEmpty, DeleteData, Err, State, Deleting and Deletion.
	// Let it include the custom resource's UID, since generations start again at 1.
	Revision string
	// Resources are all that the bundle should have. What it had before is pruned.
	// With none, the bundle is invalid.
	Resources []*federate.Resource
	// AllowEmpty lets a bundle have no Resources, which prunes all that it had.
	AllowEmpty bool
	// DeleteData is as in propagate.SyncOptions, and for a deletion as in propagate.DeleteOptions.
	DeleteData bool
	// Err is why the resources could not be made. The copies then stay as they are, with
	// no repairs, and the status has the error. Another error for the same revision
	// replaces it only after five seconds. A deletion ignores it.
	Err error
	// State is what Options.Save last stored, or empty. The first Put of a key reads it.
	// After that the Fleet goes by its memory, and saves again if State differs.
	//
	// It is JSON, whose key "clusters" lists those that may hold a copy. The rest is
	// private. To take over copies of Resources that have no state yet, give that key
	// alone: {"clusters":["eu","us"]}.
	State string

	// Waves, AllowEmptyWaves, Pacing and PruneDespiteFailures are as in propagate.SyncOptions.
	Waves                []labels.Selector
	AllowEmptyWaves      bool
	Pacing               federate.Pacing
	PruneDespiteFailures bool
	// IncludeObjects fills in the Object of each result, at the cost of its memory.
	IncludeObjects bool

	// Deleting removes every copy that the state lists. Once the status is Done, remove
	// your finalizer and call Forget. Resources are optional, and add their keep markers and
	// suspensions. A copy that is not among them goes as in pruning.
	Deleting bool
	Deletion Deletion
}

// Deletion says how the copies of a bundle that is Deleting go.
type Deletion struct {
	// Release, PropagationPolicy and GracePeriodSeconds are as in propagate.DeleteOptions.
	Release            bool
	PropagationPolicy  *metav1.DeletionPropagation
	GracePeriodSeconds *int64
	// Abandon names the members to leave as they are, such as one that is lost.
	Abandon  []string
	Contents Contents
}

// Contents says what becomes of a Namespace that is to be deleted, and is not empty.
type Contents int

const (
	// ContentsSpareMarked releases the Namespace if it holds another bundle's or owner's copy, an
	// object that is marked to be kept, or someone else's claim, workload or custom resource.
	// It also looks among the kinds of all bundles, and those of [Fleet.WatchTypes].
	ContentsSpareMarked Contents = iota
	// ContentsAwaitEmpty waits until the Namespace has no object of those kinds, nor of
	// federate.DefaultTypes. What Kubernetes, Istio and OpenShift put in every namespace
	// does not count.
	ContentsAwaitEmpty
	// ContentsDeleteAll deletes the Namespace without a search.
	ContentsDeleteAll
)

// input is one revision of a bundle. It is immutable, and its address is its identity.
type input struct {
	Bundle
	byRef map[federate.Ref]*federate.Resource
	putAt time.Time
}

// bundle is what the Fleet knows of one key.
type bundle struct {
	key string
	// set marks the bundle's copies. It is empty with LeaveSets.
	set string
	// saving is held while the state is worked out, saved and replaced.
	saving chan struct{}

	input *input
	// refusal is why the input is not worked on: a garbled state, or another bundle's claim.
	refusal error
	claimed []federate.Ref

	// state is what has been saved. It is valid once isLoaded is set.
	state    holding.State
	isLoaded bool
	// saved is the text that stands for state, and stored what the user's store has, as far as we know.
	saved, stored string
	// mustSave is set after a Save that failed, since it may have landed or not.
	mustSave bool
	saveErr  error
	// records is nil until it is needed, which it never is if the user gave a tracker.
	records *version.Memory

	// requests counts the requests for a plan.
	requests int
	// plan is nil until the first one is published.
	plan        *plan
	assignments map[string]*assignment
	// sightings counts the changes that a gate may be waiting for.
	sightings int
	// pace has each rollout's latest verdict, by its Object. soaks has its soaks, and soaked
	// those that have ended, by that object's name.
	pace   map[federate.Ref]*decide.Verdict
	soaks  map[string][]decide.Soak
	soaked map[string][]string
	// seen is what the latest review of a handover went by. rebalances counts the limits that were lifted during it.
	seen       map[holding.Copy]holding.Replicas
	rebalances int

	// width is the most members that this revision has had work in.
	width int
	// reportedAt is when CustomResources last wrote its conditions.
	reportedAt time.Time

	uncleared []holding.Removal
	// verdicts are the budget's, until the state has them.
	verdicts map[holding.Copy]holding.Phase
}

// Put adds a bundle, or replaces the one of its key. Putting the same revision again is free.
//
// It returns an error if the bundle is invalid, its State is garbled, or an earlier bundle
// has one of its objects. The copies then stay as they are, and the status has the error
// too, if there is a Key and a Revision. A bundle that waits for an object goes on once the other has given it up.
func (f *Fleet) Put(put Bundle) error {
	if put.Key == "" || put.Revision == "" && !put.Deleting {
		return errors.New("a bundle needs a key and a revision")
	}
	next, invalid := newInput(put)
	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.ensureBundle(put.Key)
	isNew := b.input == nil || !b.input.isSameRevision(next) || !b.isLoaded && b.input.State != put.State
	if isNew {
		b.input = next
		b.refusal = f.load(b)
		f.claim(b)
		f.noteTypes(b)
	}
	if f.opts.Save != nil {
		b.stored = put.State
	}
	// A Save that has failed is retried with backoff.
	if isNew || b.stored != b.saved && b.savesState() && !b.mustSave {
		f.requestPlan(b)
	}
	if invalid != nil {
		return invalid
	}
	return b.refusal
}

// Forget drops a bundle from memory. It deletes nothing.
func (f *Fleet) Forget(key string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.bundles[key]
	if b == nil {
		return
	}
	delete(f.bundles, key)
	f.unplanned.Delete(key)
	f.refused.Delete(key)
	f.failover.unsettled.Delete(b)
	delete(f.soaking, b)
	f.setClaims(b, nil)
	f.setUncleared(b, nil)
	for _, a := range b.assignments {
		f.dropAssignment(a)
	}
}

func (f *Fleet) ensureBundle(key string) *bundle {
	if f.bundles[key] == nil {
		f.bundles[key] = &bundle{
			key: key, set: f.setOf(key), saving: make(chan struct{}, 1),
			assignments: map[string]*assignment{}, verdicts: map[holding.Copy]holding.Phase{},
		}
		f.review.lastNewKey = time.Now()
	}
	return f.bundles[key]
}

// setOf returns the key itself if it is a label value. The result is on copies, and so is a stored format.
func (f *Fleet) setOf(key string) string {
	switch {
	case f.opts.Dispatch.LeaveSets:
		return ""
	case engine.CheckLabelValue("set", key) == nil:
		return key
	}
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("bundle-%x", sum[:16])
}

// newInput also returns what is wrong with a bundle. The input then has that as its Err.
func newInput(put Bundle) (_ *input, invalid error) {
	invalid = engine.CheckResources(put.Resources)
	if put.Deleting && (put.Err != nil || invalid != nil) {
		put.Resources, put.Err, invalid = nil, nil, nil
	}
	if !put.Deleting && invalid == nil {
		// An order that only some members' overrides spoil fails the copies there.
		_, badOrder := decide.OrderIn(federate.Cluster{}, put.Resources)
		invalid = errors.Join(put.checkNotEmpty(), put.rules().Check(put.Resources), badOrder)
	}
	if put.Err != nil {
		put.Resources, invalid = nil, nil
	}
	if invalid != nil {
		put.Resources, put.Err = nil, invalid
	}
	put.Resources, put.Waves, put.Deletion.Abandon = slices.Clone(put.Resources), slices.Clone(put.Waves), slices.Clone(put.Deletion.Abandon)
	in := &input{Bundle: put, byRef: make(map[federate.Ref]*federate.Resource, len(put.Resources)), putAt: time.Now()}
	for _, resource := range put.Resources {
		in.byRef[resource.Ref()] = resource
	}
	return in, invalid
}

// checkNotEmpty refuses what a function's forgotten error path returns.
func (b *Bundle) checkNotEmpty() error {
	if len(b.Resources) == 0 && !b.AllowEmpty {
		return errors.New("the bundle has no resources, so all its copies would be removed: if that is meant, set AllowEmpty, and after a failure set Err")
	}
	return nil
}

// errorCalm is how long an Err keeps its words. Those of a network error vary, and each
// change would lead to a new status, and so to another Put.
const errorCalm = 5 * time.Second

func (in *input) isSameRevision(next *input) bool {
	isSameErr := fmt.Sprint(in.Err) == fmt.Sprint(next.Err) || in.Err != nil && next.Err != nil && next.putAt.Sub(in.putAt) < errorCalm
	return in.Revision == next.Revision && in.Deleting == next.Deleting && in.DeleteData == next.DeleteData && isSameErr &&
		(!in.Deleting || reflect.DeepEqual(in.Deletion, next.Deletion))
}

// load reads the state that was handed back, the first time.
func (f *Fleet) load(b *bundle) error {
	if !b.isLoaded {
		state, err := holding.Decode(b.input.State)
		if err != nil {
			return fmt.Errorf("the saved state cannot be read; mend it, or remove it and lose track of the copies: %w", err)
		}
		b.state, b.isLoaded, b.saved, b.stored = state, true, b.input.State, b.input.State
		b.restoreSoaks(state.Soaked)
		f.noteListed(state.Clusters())
		if len(state.Clearances) > 0 && f.review.clearances[b.key] == nil {
			f.review.clearances[b.key] = state.Clearances
		}
	}
	if b.input.Deleting && len(b.input.Resources) == 0 && (!b.state.IsBound() || b.set == "" && len(b.state.Clusters()) > 0) {
		return errors.New("this deletion needs the bundle's Resources, since the state alone does not say which copies are its own")
	}
	return nil
}

// err returns why the bundle's copies are left as they are, or nil.
func (b *bundle) err() error {
	if b.refusal != nil {
		return b.refusal
	}
	return b.input.Err
}

func (b *bundle) savesState() bool { return b.err() == nil && !b.input.Deleting }
