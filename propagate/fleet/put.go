package fleet

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/backoff"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/version"
)

const (
	// errorCalm is how long an Err keeps its words. Those of a network error vary, and each
	// change would lead to a new status, and so to another Put.
	errorCalm = 5 * time.Second
	// churnWindow is how soon after a revision other content has to come to look like its consequence.
	churnWindow = 5 * time.Second
)

// input is what was put for a bundle. It is immutable.
type input struct {
	Bundle
	revision *plan.Revision
	putAt    time.Time
	// digest is empty unless the bundle needs one.
	digest string
	// ignoredErr is the Err of a deletion.
	ignoredErr error
	// isEcho is set if the content can have changed only because of the status that was written for it.
	isEcho bool
}

// bundle is what the Fleet knows of one key.
type bundle struct {
	key string
	// set marks the bundle's copies. It is empty with LeaveSets.
	set string

	// asked is the latest that was accepted. input is the same, unless that has been rolled back.
	asked, input *input
	revisions    revisions
	// deferred is a later input that waits, since the content differs at every Put. churn spaces those.
	deferred   *input
	churn      backoff.Repeats
	acceptedAt time.Time
	// ownStatus is that of the latest Put.
	ownStatus map[string]any
	// refusal is why the input is not worked on: a garbled state, or another bundle's claim.
	refusal error
	claimed []federate.Ref
	strays  strays

	store
	// entries are the records, unless the user gave a tracker. A nil one has been removed.
	entries map[state.Copy]*version.Entry
	// rollouts is the latest that is known of the soaks and the failures. haltedAt is set while nobody follows them.
	rollouts map[string]state.Rollout
	haltedAt time.Time

	// requests counts the requests for a layout. No copy is removed by a layout from before the one in doubtedSince.
	requests, doubtedSince int
	// doubtedAt is when another bundle that has one of its objects last changed.
	doubtedAt time.Time
	// layout is the one that has been started, and draft one that waits to be saved. Each may be nil.
	layout, draft *layout
	assignments   map[string]*assignment
	// withdrawnFor is the latest input whose error was told of.
	withdrawnFor *input

	// seen is what the latest review of a handover went by. rebalances counts the limits that were lifted during it.
	seen       map[state.Copy]state.Replicas
	rebalances int
	reports    reports
	// neighbours are the bundles of its user.
	neighbours *neighbourhood
	readback

	uncleared []state.Removal
	// verdicts are the budget's, until the state has them.
	verdicts map[state.Copy]state.Phase
}

// running returns the layout of the present revision, or nil.
func (b *bundle) running() *layout {
	if b.layout == nil || b.err() != nil || !b.layout.Revision.Is(b.input.revision) {
		return nil
	}
	return b.layout
}

// err returns why the bundle's copies are left as they are, or nil.
func (b *bundle) err() error {
	if b.refusal != nil {
		return b.refusal
	}
	return b.input.Err
}

func (b *bundle) savesState() bool { return b.err() == nil && !b.input.Deleting }

// Put adds a bundle, or replaces the one of its key. Putting the same content again is free. A new
// revision cancels the work on the old one. Content that differs at every Put meets a backoff.
//
// It returns an error if the bundle is invalid, its State is garbled, or another bundle has one of
// its objects. The copies then stay as they are, and the status has the error too, if there is a Key.
// A bundle that waits for an object takes its copies over, in place, once the other has given it up.
func (f *Fleet) Put(put Bundle) error { return f.put(put, false) }

// put is Put. lacksFinalizer is set if the state has to be saved again, whatever State says.
func (f *Fleet) put(put Bundle, lacksFinalizer bool) error {
	if put.Key == "" {
		return errors.New("a bundle needs a key")
	}
	watches, badWatch := resolveWatches(put)
	if put.Err == nil && !put.Deleting {
		put.Err = badWatch
	}
	next, invalid := f.newInput(put)
	f.identify(next)

	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.ensureBundleLocked(put.Key)
	next.isEcho = b.isEchoedBy(next)
	b.ownStatus = put.ownStatus
	f.offerLocked(b, next)
	if f.opts.Save != nil {
		f.noteStoredLocked(b, put.State, lacksFinalizer)
	}
	// One that has an error most likely had no chance to name them, or its user.
	isNamed := len(watches) > 0 && !b.lacksUser()
	if next.Err == nil || isNamed {
		f.watchLocked(b, watches)
	}
	return cmp.Or(invalid, badWatch, b.refusal)
}

// offerLocked finds out what is new about an input.
func (f *Fleet) offerLocked(b *bundle, next *input) {
	hasOtherState := b.asked != nil && !b.isLoaded && b.asked.State != next.State
	if b.asked == nil || hasOtherState || !b.asked.hasIntentOf(next) {
		b.churn = backoff.Repeats{}
		f.acceptLocked(b, next)
		return
	}
	switch {
	case b.asked.hasContentOf(next):
		b.churn = backoff.Repeats{}
		f.dropDeferredLocked(b)
		f.adoptFunctionsLocked(b, next)
	case b.deferred != nil && b.deferred.hasContentOf(next):
		// The same content twice is no churn.
		b.churn = backoff.Repeats{}
		next.isEcho = b.deferred.isEcho
		f.acceptLocked(b, next)
	default:
		if b.deferred == nil && next.putAt.Sub(b.acceptedAt) > churnWindow {
			b.churn = backoff.Repeats{}
		}
		wasDeferred := b.deferred != nil
		b.deferred = next
		f.acceptDeferredLocked(b, next.putAt)
		if b.deferred != nil && !wasDeferred {
			f.limitLocked(b, next.putAt)
			f.statusChangedLocked(b)
		}
	}
}

func (f *Fleet) dropDeferredLocked(b *bundle) {
	if b.deferred != nil {
		b.deferred = nil
		f.limitLocked(b, time.Now())
		f.statusChangedLocked(b)
	}
}

// acceptDeferredLocked accepts a deferred input if its time has come.
func (f *Fleet) acceptDeferredLocked(b *bundle, now time.Time) {
	switch {
	case b.deferred == nil:
	case b.churn.Next().After(now):
		f.timed.Insert(b)
	default:
		b.churn.Count(now)
		f.acceptLocked(b, b.deferred)
	}
}

// adoptFunctionsLocked lays the same revision out again, if only a Revision could show that its functions are the same.
func (f *Fleet) adoptFunctionsLocked(b *bundle, next *input) {
	mayHaveOtherFunction := func(resource *federate.Resource) bool {
		return hasFunction(resource) && resource != b.asked.revision.Resource(resource.Ref())
	}
	if next.Revision != "" || b.input != b.asked || !slices.ContainsFunc(next.Resources, mayHaveOtherFunction) {
		return
	}
	same := *b.asked
	same.Resources = next.Resources
	same.revision = b.asked.revision.WithFunctionsOf(next.Resources)
	b.asked = &same
	b.input = &same
	f.requestLayoutLocked(b)
}

// acceptLocked makes an input the bundle's revision.
func (f *Fleet) acceptLocked(b *bundle, next *input) {
	f.haltLocked(b)
	if b.asked != nil && b.asked.changesASecret(next) {
		b.rollouts = state.WithoutFailures(b.rollouts)
	}
	b.asked = next
	b.input = next
	b.deferred = nil
	f.settleAmongLocked(b, next.Impersonate)
	b.acceptedAt = time.Now()
	b.refusal = f.loadLocked(b)
	f.noteRevisionLocked(b)
	f.runLocked(b)
}

// runLocked starts afresh on what a bundle is to run now.
func (f *Fleet) runLocked(b *bundle) {
	f.haltLocked(b)
	b.input = f.inputToRunLocked(b)
	b.strays = nil
	if f.refused.Has(b) {
		b.refusal = f.loadLocked(b)
	}
	f.claimLocked(b)
	f.offerToNeighboursLocked(b)
	f.noteTypesLocked(b)
	f.tellOtherClaimantsLocked(b)
	f.saves.unstick(b.key)
	f.requestLayoutLocked(b)
}

// haltLocked ends the work on a bundle's present layout.
func (f *Fleet) haltLocked(b *bundle) {
	if b.layout != nil && b.haltedAt.IsZero() {
		b.rollouts = b.layout.Rollouts()
		b.haltedAt = time.Now()
	}
	for _, a := range b.assignments {
		a.cancelStep()
		a.unstick()
	}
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
	delete(f.bundlesBySet, b.set)
	f.unplanned.Delete(key)
	for _, set := range []sets.Set[*bundle]{f.refused, f.awaitingMembers, f.timed, f.failover.unsettled, f.failover.passingOver} {
		set.Delete(b)
	}
	f.saves.unstick(key)
	f.histories.unstick(key)
	f.setUnclearedLocked(b, nil)
	f.withdrawLocked(b)
	f.watchLocked(b, nil)
	f.leaveNeighboursLocked(b)
	others := f.claims.sharingWith(b)
	f.setClaimsLocked(b, nil)
	f.doubtAllLocked(others)
	f.retryRefusedLocked()
}

func (f *Fleet) ensureBundleLocked(key string) *bundle {
	if b := f.bundles[key]; b != nil {
		return b
	}
	b := &bundle{key: key, set: f.setOf(key), assignments: map[string]*assignment{}, verdicts: map[state.Copy]state.Phase{}}
	f.bundles[key] = b
	if b.set != "" {
		f.bundlesBySet[b.set] = b
	}
	f.review.lastNewKey = time.Now()
	return b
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
