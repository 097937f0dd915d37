package engine

import (
	"cmp"
	"crypto/sha256"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

// loaded is one revision of a federated object, as a bundle.
type loaded struct {
	bundle fleet.Bundle
	// ref is that of the copies. It is zero for an object that can have none.
	ref federate.Ref
	// reason is the status code for the bundle's Err.
	reason status.Code
}

// object is what planning and reporting share of one federated object.
type object struct {
	key hub.Key
	uid types.UID
	// hasHadState is set once the hub has had a state of ours. Only planning uses it.
	hasHadState bool

	mu     sync.Mutex
	loaded loaded
	// waitingSince is when reporting began to wait, or zero.
	waitingSince time.Time
	// superseded is a resourceVersion that a write of ours has replaced.
	superseded string
	// reported is a digest of the resourceVersion and the content, less its times, of the last status that was written.
	reported [sha256.Size]byte
	// milestone is that of the latest report. Until nextTurn, only another milestone is reported.
	milestone milestone
	nextTurn  time.Time
}

// milestone is the part of a status that users wait for.
type milestone struct {
	revision                 string
	isDone, isHealthy, fails bool
}

// object returns the object of a bundle's key, or nil.
func (e *Engine) object(key string) *object {
	found, _ := e.objects.Load(key)
	obj, _ := found.(*object)
	return obj
}

// with runs use while holding the object's lock.
func (o *object) with(use func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	use()
}

func (o *object) latest() (l loaded) {
	o.with(func() { l = o.loaded })
	return l
}

// wrote notes a write to the object in. Until the cache shows it, acting on the
// object would only repeat the write; the watch event brings the object back.
func (o *object) wrote(in *hub.Inputs, resourceVersion string) {
	if cached := in.Object.GetResourceVersion(); cached != resourceVersion {
		o.with(func() { o.superseded = cached })
	}
}

func (o *object) isAheadOf(in *hub.Inputs) (isAhead bool) {
	o.with(func() { isAhead = o.superseded == in.Object.GetResourceVersion() })
	return isAhead
}

// leftOfPatience returns how much longer a report waits for a member that has yet to answer.
func (o *object) leftOfPatience(isPending bool) (left time.Duration) {
	o.with(func() {
		if !isPending {
			o.waitingSince = time.Time{}
			return
		}
		o.waitingSince = cmp.Or(o.waitingSince, time.Now())
		left = patience - time.Since(o.waitingSince)
	})
	return left
}

func milestoneOf(now fleet.Status) milestone {
	return milestone{now.Revision, now.Done, now.Healthy, now.Err != nil}
}

// awaitsTurn spares the making of a report that the fleet would put off.
func (o *object) awaitsTurn(reached milestone) (left time.Duration) {
	o.with(func() {
		if reached == o.milestone {
			left = time.Until(o.nextTurn)
		}
	})
	return left
}

// turnToReport returns how long a report waits. With zero it takes the turn.
func (o *object) turnToReport(f *fleet.Fleet, reached milestone, report []byte) (left time.Duration) {
	o.with(func() {
		left = f.TurnToReport(o.key.String(), report, reached != o.milestone)
		o.nextTurn = time.Now().Add(left)
		if left == 0 {
			o.milestone = reached
		}
	})
	return left
}
