// Command reconciler is a whole operator on package fleet. Each Tenant on a hub gets a
// namespace, a quota and an admin binding in the clusters that it selects, canaries first.
// This file is what any such operator needs, and tenant.go is this one's own.
package main

import (
	"context"
	"log"
	"log/slog"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/inventory"
)

func main() {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		log.Fatal(err)
	}
	config.QPS = -1
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	members := inventory.Options{Source: inventory.Secrets, Namespace: "tenant-system", Logger: logr.FromSlogHandler(slog.Default().Handler())}
	if err := run(ctx, dynamic.NewForConfigOrDie(config), members); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, hub dynamic.Interface, members inventory.Options) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	tenants := fleet.CustomResources{Hub: hub, Resource: tenantResource, Finalizer: "example.com/copies", Bundle: bundleOf}
	f, err := fleet.New(fleet.Options{
		Dispatch: propagate.Options{Owner: "tenants", Logger: members.Logger},
		Save:     tenants.Save,
		OnStatus: queue.Add,
	})
	if err != nil {
		return err
	}
	enqueue := func(obj any) {
		if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(obj); err == nil {
			queue.Add(key)
		}
	}
	informer := dynamicinformer.NewFilteredDynamicInformer(hub, tenantResource, "", 0, nil, nil).Informer()
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, DeleteFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }})
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.Start(ctx) })
	group.Go(func() error { return inventory.Watch(ctx, hub, members, f.SetMembers) })
	group.Go(func() error {
		defer queue.ShutDown()
		informer.RunWithContext(ctx)
		return nil
	})
	for key, ended := queue.Get(); !ended; key, ended = queue.Get() {
		switch againIn, err := tenants.Reconcile(ctx, f, key); {
		case err != nil:
			members.Logger.Error(err, "Will retry", "tenant", key)
			queue.AddRateLimited(key)
		case againIn > 0:
			queue.AddAfter(key, againIn)
		default:
			queue.Forget(key)
		}
		queue.Done(key)
	}
	return group.Wait()
}
