package lock

import (
	"context"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	// leaseDuration is how long a killed run keeps the next one waiting.
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = time.Second
)

type state int

const (
	pending state = iota
	busy
	held
	// unavailable has refused, as for want of a right.
	unavailable
)

// lease is the lock in one cluster. It follows what its elector reads and writes.
type lease struct {
	*resourcelock.LeaseLock
	lock     *Lock
	cluster  string
	elector  *leaderelection.LeaderElector
	unlocked *unlockedWrites

	// The lock's mutex guards the rest.
	state     state
	holder    string
	renewedAt time.Time
	// first is the record as it was when the run began, if hasPeeked is set.
	first     resourcelock.LeaderElectionRecord
	hasPeeked bool
	// hasSeenOther is set if another run has had the Lease since then, and wasTakenOver if one has taken it from us.
	hasSeenOther, wasTakenOver bool
	// ended is closed while the elector does not run. giveUp ends that.
	ended  chan struct{}
	giveUp context.CancelFunc
}

// Guard adds a cluster, and returns a config whose writes wait for the lock.
func (l *Lock) Guard(cluster string, config *rest.Config) (*rest.Config, error) {
	quiet := rest.CopyConfig(config)
	quiet.Timeout = renewDeadline
	quiet.WarningHandlerWithContext = rest.NoWarnings{}
	client, err := coordinationv1.NewForConfig(quiet)
	if err != nil {
		return nil, err
	}
	added := &lease{lock: l, cluster: cluster, unlocked: &unlockedWrites{cluster: cluster}, ended: make(chan struct{})}
	close(added.ended)
	added.LeaseLock = &resourcelock.LeaseLock{
		// Every cluster has this namespace, and hosted ones may forbid writes to kube-system.
		LeaseMeta:  metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: l.name},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: l.identity},
	}
	added.elector, err = leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: added, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	l.leases = append(l.leases, added)
	guarded := rest.CopyConfig(config)
	guarded.Wrap(func(next http.RoundTripper) http.RoundTripper { return guard{added, next} })
	return guarded, err
}

// hold takes the Lease, and again after an outage, until ctx ends.
func (e *lease) hold(ctx context.Context) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	e.lock.update(func() { e.giveUp = giveUp })
	for ctx.Err() == nil {
		e.elector.Run(ctx)
	}
}

// peek notes the record, so that a run which comes and goes before our first write does not go unnoticed.
func (e *lease) peek(ctx context.Context) {
	reader := resourcelock.LeaseLock{LeaseMeta: e.LeaseMeta, Client: e.Client}
	record, _, err := reader.Get(ctx)
	e.lock.update(func() {
		e.hasPeeked = err == nil || apierrors.IsNotFound(err)
		if err == nil {
			e.first = *record
		}
	})
}

// Get implements resourcelock.Interface.
func (e *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := e.LeaseLock.Get(ctx)
	e.lock.update(func() {
		if err != nil {
			e.holder = ""
			if !apierrors.IsNotFound(err) {
				e.noteFailure(err)
			}
			return
		}
		e.holder = record.HolderIdentity
		if e.holder == e.lock.identity {
			return
		}
		isUntouched := e.hasPeeked && e.holder == "" && record.RenewTime.Equal(&e.first.RenewTime)
		e.hasSeenOther = e.hasSeenOther || !isUntouched
		e.wasTakenOver = e.wasTakenOver || e.state == held
		if e.holder != "" {
			e.state = busy
		}
	})
	return record, raw, err
}

// Create implements resourcelock.Interface.
func (e *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(ctx, record, e.LeaseLock.Create)
}

// Update implements resourcelock.Interface.
func (e *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	e.lock.mu.Lock()
	isOthers := e.holder != e.lock.identity
	e.lock.mu.Unlock()
	// The elector goes by an earlier reading when it gives the Lease up.
	if record.HolderIdentity == "" && isOthers {
		return nil
	}
	return e.write(ctx, record, e.LeaseLock.Update)
}

func (e *lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	sentAt := time.Now()
	err := send(ctx, record)
	e.lock.update(func() {
		switch {
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
			e.hasSeenOther = true
			if e.state == pending {
				e.state = busy
			}
		case err != nil:
			e.noteFailure(err)
		case record.HolderIdentity == "":
			e.state = pending
		default:
			e.state = held
			e.holder = record.HolderIdentity
			e.renewedAt = sentAt
		}
	})
	return err
}

// noteFailure gives up on a cluster that refuses. One that is down, or in trouble, is tried again.
func (e *lease) noteFailure(err error) {
	isRefused := apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	switch {
	case isRefused && e.state != unavailable:
		e.state = unavailable
		e.giveUp()
		e.lock.notef("%s gives no Lease, so another run may write this set at the same time; removals there check for that first: %v", e.cluster, err)
	case e.state == busy:
		e.state = pending
	}
}
