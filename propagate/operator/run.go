package operator

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fedsync/fedsync/propagate/fleet"
)

// Run is for tests. It runs the operator until ctx ends, on controller-runtime's fake client and members
// such as those of package fakecluster. There is no election and no Event. It works under testing/synctest.
//
// Build the fake with WithStatusSubresource for T. It does not count generations, so
// conditions may be an earlier spec's until the members have answered.
func (o Operator[T]) Run(ctx context.Context, fake client.WithWatch, members ...fleet.Member) error {
	if err := o.check(); err != nil {
		return err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	hub := &backend{client: fake, reader: fake, log: logr.FromContextOrDiscard(ctx)}
	hub.members = func(_ context.Context, set func([]fleet.Member) error) error { return set(members) }
	hub.watch = func(ctx context.Context, kind schema.GroupVersionKind, changed func(client.ObjectKey)) error {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		events, err := fake.Watch(ctx, list)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, events.Stop)
		watching.Go(func() {
			for event := range events.ResultChan() {
				if obj, isObject := event.Object.(client.Object); isObject {
					changed(client.ObjectKeyFromObject(obj))
				}
			}
		})
		err = fake.List(ctx, list)
		for _, obj := range list.Items {
			changed(client.ObjectKeyFromObject(&obj))
		}
		return err
	}
	return o.run(ctx, hub)
}
