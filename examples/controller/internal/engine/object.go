package engine

import (
	"cmp"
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
	revision hub.Revision
	bundle   fleet.Bundle
	// ref is that of the copies. It is zero for an object that can have none.
	ref federate.Ref
	// reason is the status code for the bundle's Err.
	reason status.Code
}

// object is what planning and reporting share of one federated object.
type object struct {
	key hub.Key
	uid types.UID

	mu     sync.Mutex
	loaded loaded
	// waitingSince is when reporting began to wait, or zero.
	waitingSince time.Time
	// superseded is a resourceVersion that a write of ours has replaced.
	superseded string
	// reported is the resourceVersion and the content, less its times, of the last status that was written.
	reported [2]string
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

// keepsWaiting reports whether a status that has reason to wait for up to limit still does.
func (o *object) keepsWaiting(limit time.Duration) (waits bool) {
	o.with(func() {
		o.waitingSince = cmp.Or(o.waitingSince, time.Now())
		waits = time.Since(o.waitingSince) < limit
		if limit == 0 {
			o.waitingSince = time.Time{}
		}
	})
	return waits
}
