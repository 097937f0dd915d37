package operator

import (
	"context"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fedsync/fedsync/propagate/fleet"
)

// backend is the hub, as a manager or a test gives it.
type backend struct {
	client client.Client
	// reader has no cache, since a stale state or finalizer would be taken for a lost one.
	reader client.Reader
	log    logr.Logger
	// events and mayWrite may be nil.
	events   events.EventRecorder
	mayWrite func() error

	// watch calls changed for each object of a kind, and then for each change, until ctx ends. It does not wait.
	watch func(ctx context.Context, kind schema.GroupVersionKind, changed func(client.ObjectKey)) error
	// members calls set at first and after each change, until ctx ends.
	members func(ctx context.Context, set func([]fleet.Member) error) error
}

// dynamicHub gives fleet.CustomResources and the history what they need of a dynamic client.
type dynamicHub struct {
	// ResourceInterface is nil. It stands for the methods that they do not call.
	dynamic.ResourceInterface
	*backend
	kinds map[schema.GroupResource]string
	// onStatus, if not nil, is told of each status that was written.
	onStatus func(*unstructured.Unstructured)

	kind      schema.GroupVersionKind
	namespace string
}

func (d dynamicHub) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	d.kind = resource.GroupVersion().WithKind(d.kinds[resource.GroupResource()])
	return d
}

func (d dynamicHub) Namespace(namespace string) dynamic.ResourceInterface {
	d.namespace = namespace
	return d
}

func (d dynamicHub) named(name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(d.kind)
	obj.SetNamespace(d.namespace)
	obj.SetName(name)
	return obj
}

func (d dynamicHub) Get(ctx context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	obj := d.named(name)
	return orNil(obj, d.reader.Get(ctx, client.ObjectKeyFromObject(obj), obj))
}

func (d dynamicHub) Create(ctx context.Context, obj *unstructured.Unstructured, _ metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	obj = obj.DeepCopy()
	obj.SetNamespace(d.namespace)
	return orNil(obj, d.client.Create(ctx, obj))
}

func (d dynamicHub) Update(ctx context.Context, obj *unstructured.Unstructured, _ metav1.UpdateOptions, _ ...string) (*unstructured.Unstructured, error) {
	obj = obj.DeepCopy()
	obj.SetNamespace(d.namespace)
	return orNil(obj, d.client.Update(ctx, obj))
}

func (d dynamicHub) UpdateStatus(ctx context.Context, obj *unstructured.Unstructured, _ metav1.UpdateOptions) (*unstructured.Unstructured, error) {
	obj = obj.DeepCopy()
	err := d.client.Status().Update(ctx, obj)
	if err == nil && d.onStatus != nil {
		d.onStatus(obj)
	}
	return orNil(obj, err)
}

func (d dynamicHub) Delete(ctx context.Context, name string, opts metav1.DeleteOptions, _ ...string) error {
	return d.client.Delete(ctx, d.named(name), &client.DeleteOptions{Preconditions: opts.Preconditions})
}

func orNil(obj *unstructured.Unstructured, err error) (*unstructured.Unstructured, error) {
	if err != nil {
		return nil, err
	}
	return obj, nil
}
