package operator

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

// Hub is a client.Reader for making one object's bundle. It reads from the server with the
// operator's rights, which need list and watch too. So take care which names a tenant may choose.
type Hub struct {
	backend *backend
	// namespace is the object's.
	namespace string
	// noteRead has the object reconciled again when a source changes.
	noteRead func(source) error
}

// Get implements client.Reader.
func (h Hub) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if err := h.follow(obj, key); err != nil {
		return err
	}
	return h.backend.reader.Get(ctx, key, obj, opts...)
}

// List implements client.Reader. Any change to the kind in that namespace counts, whatever the selectors.
func (h Hub) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	namespace := new(client.ListOptions).ApplyOptions(opts).Namespace
	if err := h.follow(list, client.ObjectKey{Namespace: namespace}); err != nil {
		return err
	}
	return h.backend.reader.List(ctx, list, opts...)
}

// follow comes before the read, so that no change falls between the two.
func (h Hub) follow(obj runtime.Object, key client.ObjectKey) error {
	kind, err := apiutil.GVKForObject(obj, h.backend.client.Scheme())
	if err != nil {
		return err
	}
	if _, isList := obj.(client.ObjectList); isList && key.Name == "" {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	if isNamespaced, err := apiutil.IsGVKNamespaced(kind, h.backend.client.RESTMapper()); err == nil && !isNamespaced {
		key.Namespace = ""
	}
	return h.noteRead(source{kind, key})
}

// NewBundle returns a bundle of objects that share a placement. Those without a
// namespace get that of your object. A custom kind has to be in the manager's scheme, and be served by the hub.
func (h Hub) NewBundle(placement federate.Placement, objs ...client.Object) (bundle fleet.Bundle, _ error) {
	opts := federate.Options{Namespace: h.namespace, Scheme: h.backend.client.Scheme(), Mapper: h.backend.client.RESTMapper()}
	var errs []error
	for i, obj := range objs {
		if obj == nil {
			return fleet.Bundle{}, fmt.Errorf("object %d of the bundle is nil", i)
		}
		resource, err := federate.New(obj, federate.Spec{Placement: placement}, opts)
		errs = append(errs, err)
		bundle.Resources = append(bundle.Resources, resource)
	}
	if err := errors.Join(errs...); err != nil {
		return fleet.Bundle{}, err
	}
	return bundle, nil
}
