// Package fence keeps a leader from writing after a pause. client-go's elector notices
// that its lease has run out only once it has failed to renew that for several seconds.
//
// Give a [Lock] to the elector, and its Check as fleet.Options.BeforeWrite.
package fence

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errLapsed = errors.New("this process cannot show that it is still the leader")

// Lock is a leader election's lock that knows when it was last renewed.
type Lock struct {
	resourcelock.Interface
	validFor time.Duration
	// renewedAt is nil while the lock is not ours.
	renewedAt atomic.Pointer[time.Time]
	// isOthers is set if the latest reading had another holder, and we have not taken the lock since.
	isOthers atomic.Bool
}

// New returns a lock that is trusted for some time after each renewal. That must be less than the lease's duration.
func New(lock resourcelock.Interface, validFor time.Duration) *Lock {
	return &Lock{Interface: lock, validFor: validFor}
}

// RenewDeadline returns how long a leader may fail to renew a Lease of some duration.
func RenewDeadline(duration time.Duration) time.Duration { return duration * 2 / 3 }

// NewLease returns a lock on a Lease, under an identity of this process's own.
func NewLease(config *rest.Config, namespace, name string, duration time.Duration) (*Lock, error) {
	host, _ := os.Hostname() // It is only for people.
	identity := resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, name, identity, config, RenewDeadline(duration))
	return New(lock, RenewDeadline(duration)), err
}

// Get implements resourcelock.Interface.
func (l *Lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil {
		l.isOthers.Store(record.HolderIdentity != l.Identity())
	}
	return record, raw, err
}

// Create implements resourcelock.Interface.
func (l *Lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update implements resourcelock.Interface.
func (l *Lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *Lock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	if record.HolderIdentity != l.Identity() {
		l.renewedAt.Store(nil)
		// The elector goes by an earlier reading when it gives the lock up. After a
		// pause it would free its successor's, and a third process would lead beside that.
		if l.isOthers.Load() {
			return nil
		}
		return send(ctx, record)
	}
	// The process may be paused between the request and its answer.
	sentAt := time.Now()
	err := send(ctx, record)
	if err == nil {
		l.renewedAt.Store(&sentAt)
		l.isOthers.Store(false)
	}
	return err
}

// Check fails once another process may have become the leader. It makes no request.
func (l *Lock) Check() error {
	renewedAt := l.renewedAt.Load()
	// Only the wall clock runs while the whole machine sleeps.
	if renewedAt == nil || max(time.Since(*renewedAt), time.Since(renewedAt.Round(0))) > l.validFor {
		return errLapsed
	}
	return nil
}
