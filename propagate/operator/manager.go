package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fence"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/inventory"
)

const defaultLeaseDuration = 15 * time.Second

// SetupWithManager has the operator run with a manager, whose scheme must have T.
//
// It elects its own leader, whether or not the manager does, since it has to know when its Lease
// was last renewed. A leader that loses that writes nothing more, and ends the manager with an error.
func (o Operator[T]) SetupWithManager(mgr manager.Manager) error {
	if err := errors.Join(o.check(), registerMetrics()); err != nil {
		return err
	}
	duration := cmp.Or(o.LeaseDuration, defaultLeaseDuration)
	lock, err := fence.NewLease(mgr.GetConfig(), o.Namespace, o.Name, duration)
	if err != nil {
		return err
	}
	inventoryClient, err := propagate.NewClient(mgr.GetConfig())
	if err != nil {
		return err
	}
	hub := &backend{
		client: mgr.GetClient(), reader: mgr.GetAPIReader(), log: mgr.GetLogger().WithValues("operator", o.Name),
		events: mgr.GetEventRecorder(o.Name), mayWrite: lock.Check,
	}
	hub.watch = func(ctx context.Context, kind schema.GroupVersionKind, changed func(client.ObjectKey)) error {
		return watchInCache(ctx, mgr.GetCache(), kind, changed)
	}
	hub.members = func(ctx context.Context, set func([]fleet.Member) error) error {
		return inventory.Watch(ctx, inventoryClient, o.inventory(hub), set)
	}
	return mgr.Add(&election{lock: lock, duration: duration, lead: func(ctx context.Context) error { return o.run(ctx, hub) }})
}

func (o Operator[T]) inventory(hub *backend) inventory.Options {
	opts := o.Members
	opts.Source = cmp.Or(opts.Source, inventory.Secrets)
	if opts.Source == inventory.Secrets {
		opts.Namespace = cmp.Or(opts.Namespace, o.Namespace)
	}
	if opts.Logger.GetSink() == nil {
		opts.Logger = hub.log
	}
	return opts
}

// watchInCache watches only metadata. So no Secret's value is kept, and an object that does not fit its Go type holds up no other.
func watchInCache(ctx context.Context, informers cache.Informers, kind schema.GroupVersionKind, changed func(client.ObjectKey)) error {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	informer, err := informers.GetInformer(ctx, obj, cache.BlockUntilSynced(false))
	if err != nil {
		return fmt.Errorf("watching %s: %w", kind.Kind, err)
	}
	tell := func(obj any) {
		if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
			changed(name.AsNamespacedName())
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: tell, DeleteFunc: tell, UpdateFunc: func(_, obj any) { tell(obj) }})
	return err
}

// election is a manager.Runnable that leads while it has the Lease.
type election struct {
	lock     *fence.Lock
	duration time.Duration
	lead     func(context.Context) error
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*election) NeedLeaderElection() bool { return false }

// Start gives the Lease up only after the last write.
func (e *election) Start(ctx context.Context) error {
	term := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: e.lock, LeaseDuration: e.duration, RenewDeadline: fence.RenewDeadline(e.duration), RetryPeriod: e.duration / 8, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(leading context.Context) { term <- leading }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() {
		elector.Run(electing)
		close(resigned)
	}()
	defer func() {
		resign()
		<-resigned
	}()

	select {
	case <-ctx.Done():
		return nil
	case leading := <-term:
		leading, stop := context.WithCancel(leading)
		defer stop()
		context.AfterFunc(ctx, stop)
		if err := e.lead(leading); err != nil || ctx.Err() != nil {
			return err
		}
		return fmt.Errorf("the Lease %s was lost", e.lock.Describe())
	}
}
