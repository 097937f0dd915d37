package operator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/version"
)

const (
	workers          = 32
	reconcileTimeout = time.Minute
	firstRetry       = 100 * time.Millisecond
	lastRetry        = time.Minute
)

// loop is an operator while it leads. Its keys are those of fleet.CustomResources.
type loop[T client.Object] struct {
	Operator[T]
	hub      dynamicHub
	resource schema.GroupVersionResource
	fleet    *fleet.Fleet
	queue    workqueue.TypedRateLimitingInterface[string]
	sources  *sources
}

// run returns once ctx has ended and all work has stopped.
func (o Operator[T]) run(ctx context.Context, hub *backend) error {
	kind, err := apiutil.GVKForObject(newObject[T](), hub.client.Scheme())
	if err != nil {
		return err
	}
	l := &loop[T]{Operator: o, resource: resourceOf(kind, hub)}
	l.hub = dynamicHub{backend: hub, kinds: map[schema.GroupResource]string{l.resource.GroupResource(): kind.Kind}}
	for _, builtIn := range []schema.GroupKind{kinds.Secret, kinds.CRD, kinds.Namespace} {
		l.hub.kinds[member.BuiltIn(builtIn, "", "").Resource.GroupResource()] = builtIn.Kind
	}
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, lastRetry)
	l.queue = workqueue.NewTypedRateLimitingQueueWithConfig(retries, workqueue.TypedRateLimitingQueueConfig[string]{Name: o.Name})
	defer l.queue.ShutDown()
	if l.fleet, err = l.newFleet(ctx); err != nil {
		return err
	}
	reconciler, err := controller.NewTypedUnmanaged(o.Name, controller.TypedOptions[string]{
		Reconciler: l, Logger: hub.log, MaxConcurrentReconciles: workers, ReconciliationTimeout: reconcileTimeout, SkipNameValidation: ptr.To(true),
		NewQueue: func(string, workqueue.TypedRateLimiter[string]) workqueue.TypedRateLimitingInterface[string] {
			return l.queue
		},
		LogConstructor: func(key *string) logr.Logger { return hub.log.WithValues("object", ptr.Deref(key, "")) },
	})
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	l.sources = newSources(func(kind schema.GroupVersionKind) error {
		return hub.watch(ctx, kind, func(changed client.ObjectKey) {
			for _, key := range l.sources.readersOf(kind, changed) {
				l.queue.Add(key)
			}
		})
	})
	group.Go(func() error { return l.fleet.Start(ctx) })
	group.Go(func() error { return hub.members(ctx, l.fleet.SetMembers) })
	group.Go(func() error { return reconciler.Start(ctx) })
	group.Go(func() error {
		return hub.watch(ctx, kind, func(changed client.ObjectKey) { l.queue.Add(cache.NamespacedNameAsObjectName(changed).String()) })
	})
	return group.Wait()
}

// resourceOf guesses where the hub does not know the kind. A fake knows none, and a real one then fails the watch.
func resourceOf(kind schema.GroupVersionKind, hub *backend) schema.GroupVersionResource {
	if mapping, err := hub.client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err == nil {
		return mapping.Resource
	}
	guess, _ := meta.UnsafeGuessKindToResource(kind)
	return guess
}

func (l *loop[T]) newFleet(ctx context.Context) (_ *fleet.Fleet, err error) {
	opts := l.Fleet
	opts.Dispatch.Owner = cmp.Or(opts.Dispatch.Owner, l.Name)
	if opts.Dispatch.Logger.GetSink() == nil {
		opts.Dispatch.Logger = l.hub.log
	}
	opts.Dispatch.OptionNames = optionNames(opts.Dispatch.OptionNames)
	if opts.Dispatch.History == nil {
		if opts.Dispatch.History, err = version.NewSecretHistory(l.hub, l.Namespace, version.HistoryOptions{}); err != nil {
			return nil, err
		}
	}
	if opts.HubID == "" {
		if opts.HubID, err = l.hubID(ctx); err != nil {
			return nil, err
		}
	}
	opts.Save = l.newPass().resources().Save
	opts.OnStatus = l.queue.Add
	opts.BeforeWrite = l.hub.mayWrite
	if l.Gate != nil {
		opts.Gate = l.askGate
	}
	l.addMetrics(&opts)
	return fleet.New(opts)
}

// optionNames has messages name the annotations, which is all that an object's author can set.
func optionNames(own map[string]string) map[string]string {
	names := map[string]string{"Abandon": "the annotation " + fleet.AnnotationAbandon, "Retry": "a new value of the annotation " + fleet.AnnotationRetry}
	maps.Copy(names, own)
	return names
}

func (l *loop[T]) hubID(ctx context.Context) (types.UID, error) {
	system, err := l.hub.Resource(member.BuiltIn(kinds.Namespace, "", "").Resource).Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("finding out which cluster the hub is: %w", err)
	}
	return system.GetUID(), nil
}
