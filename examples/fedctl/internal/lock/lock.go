// Package lock has two runs of fedctl take turns with a set, by a Lease in each cluster. It sits
// in the clusters' transports, so a run that writes nothing takes no Lease.
package lock

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// silencePatience is the most that a silent cluster delays the writes to the others.
	silencePatience = time.Second
	// releasePatience is the most that one delays the end. Its Lease then expires.
	releasePatience = 2 * time.Second
)

var errStale = errors.New("another run has written the set since this one began to read")

// Lock is one set's, in some clusters. It serves one command.
type Lock struct {
	name, identity string
	notef          func(format string, args ...any)
	leases         []*lease

	mu sync.Mutex
	// changed is closed, and replaced, whenever a lease's state changes.
	changed chan struct{}
	// attempt is nil outside of Do.
	attempt *attempt
	// stop gives the Leases up. It is nil until someone wants them.
	stop     context.CancelFunc
	wantedAt time.Time
}

// attempt is one try of the command's work.
type attempt struct {
	abort context.CancelCauseFunc
	// isOptimistic is set if it has begun without the lock.
	isOptimistic bool
}

// New returns a lock without clusters. It tells people what it waits for with notef.
func New(owner, set string, notef func(format string, args ...any)) *Lock {
	sum := sha256.Sum256([]byte(owner + "/" + set))
	host, _ := os.Hostname() // It is only for people.
	return &Lock{
		name:     fmt.Sprintf("fedctl-%x", sum[:10]),
		identity: fmt.Sprintf("%s-%s@%s", time.Now().UTC().Format("20060102T150405.000"), rand.Text()[:6], host),
		notef:    notef,
		changed:  make(chan struct{}),
	}
}

// Do calls work, and takes the lock when that first wants to write. If another run has been there
// meanwhile, it cancels work, waits for its turn and calls work again. With takesAtOnce it waits first.
func (l *Lock) Do(ctx context.Context, takesAtOnce bool, work func(context.Context)) error {
	defer l.release()
	if !takesAtOnce {
		for _, lease := range l.leases {
			go lease.peek(ctx)
		}
		if err := l.try(ctx, true, work); !errors.Is(err, errStale) {
			return err
		}
	}
	if err := l.awaitTurn(ctx); err != nil {
		return err
	}
	return l.try(ctx, false, work)
}

func (l *Lock) try(ctx context.Context, isOptimistic bool, work func(context.Context)) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	l.update(func() { l.attempt = &attempt{abort: abort, isOptimistic: isOptimistic} })
	work(ctx)
	l.update(func() { l.attempt = nil })
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, lease := range l.leases {
		if err := lease.unlocked.check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// update changes the state, and wakes those who wait for that.
func (l *Lock) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.changed)
	l.changed = make(chan struct{})
}

// await returns once isOver, which is called with the mutex held, says so.
func (l *Lock) await(ctx context.Context, isOver func() bool) error {
	for {
		l.mu.Lock()
		changed := l.changed
		done := isOver()
		l.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// wantLocked starts the electors, unless they run.
func (l *Lock) wantLocked() {
	if l.stop != nil {
		return
	}
	// The electors would log to stderr.
	ctx, stop := context.WithCancel(logr.NewContext(context.Background(), logr.Discard()))
	l.stop = stop
	l.wantedAt = time.Now()
	time.AfterFunc(silencePatience, func() { l.update(func() {}) })
	for _, lease := range l.leases {
		if lease.state != unavailable {
			lease.state = pending
			previous := lease.ended
			ended := make(chan struct{})
			lease.ended = ended
			go func() {
				defer close(ended)
				<-previous
				lease.hold(ctx)
			}()
		}
	}
}

func (l *Lock) anyLocked(matches func(*lease) bool) bool {
	return slices.ContainsFunc(l.leases, matches)
}

// isSettledLocked reports whether every cluster that answers has said that no other run has its Lease.
func (l *Lock) isSettledLocked() bool {
	isPatient := time.Since(l.wantedAt) < silencePatience
	return !l.anyLocked(func(lease *lease) bool {
		isAwaited := lease.state == pending && isPatient
		return lease.state == busy || isAwaited
	})
}

// awaitTurn takes the Leases of all clusters that answer. Of two runs that each have some, the younger gives way.
func (l *Lock) awaitTurn(ctx context.Context) error {
	isTold := false
	for {
		mustYield := false
		err := l.await(ctx, func() bool {
			l.wantLocked()
			for _, lease := range l.leases {
				if lease.state == busy && !isTold {
					isTold = true
					l.notef("waiting for another run to finish with this set in %s: %s", lease.cluster, lease.holder)
				}
			}
			hasOlder := l.anyLocked(func(lease *lease) bool { return lease.state == busy && lease.holder < l.identity })
			mustYield = hasOlder && l.anyLocked(func(lease *lease) bool { return lease.state == held })
			return mustYield || l.isSettledLocked()
		})
		if err != nil || !mustYield {
			return err
		}
		l.release()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(wait.Jitter(retryPeriod, 4)):
		}
	}
}

// admit returns once a write may go to a cluster, and whether it has the Lease there.
func (l *Lock) admit(ctx context.Context, own *lease) (isLocked bool, _ error) {
	var refusal error
	err := l.await(ctx, func() bool {
		if l.attempt == nil {
			refusal = context.Canceled
			return true
		}
		l.wantLocked()
		isStale := l.attempt.isOptimistic && l.anyLocked(func(lease *lease) bool { return lease.hasSeenOther })
		switch {
		case own.wasTakenOver:
			refusal = fmt.Errorf("another run has taken the set's lock in %s, which this one could not renew", own.cluster)
		case isStale:
			refusal = errStale
		}
		if refusal != nil {
			l.attempt.abort(refusal)
			return true
		}
		isLocked = own.state == held && time.Since(own.renewedAt) < leaseDuration
		hasAnswer := isLocked || own.state == unavailable
		return hasAnswer && l.isSettledLocked()
	})
	return isLocked, cmp.Or(err, refusal)
}

// abort ends the present attempt, and with it the command.
func (l *Lock) abort(cause error) {
	l.update(func() {
		if l.attempt != nil {
			l.attempt.abort(cause)
		}
	})
}

func (l *Lock) release() {
	var toEnd []chan struct{}
	l.update(func() {
		if l.stop != nil {
			l.stop()
			l.stop = nil
		}
		for _, lease := range l.leases {
			if lease.state != pending {
				toEnd = append(toEnd, lease.ended)
			}
		}
	})
	patience := time.After(releasePatience)
	for _, ended := range toEnd {
		select {
		case <-ended:
		case <-patience:
			return
		}
	}
}
