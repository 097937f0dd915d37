package fakecluster

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/internal/tree"
)

// client turns the calls of dynamic.Interface into requests.
type client struct {
	// ResourceInterface serves only the methods that are not defined here.
	dynamic.ResourceInterface
	cluster *Cluster
	// direct requests skip the record, the interceptor and the faults.
	direct    bool
	resource  schema.GroupVersionResource
	namespace string
	user      string
}

// Impersonate implements propagate.Impersonator.
func (c client) Impersonate(user string) (dynamic.Interface, error) {
	c.user = user
	return c, nil
}

func (c client) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	c.resource, c.namespace = resource, ""
	return c
}

func (c client) Namespace(namespace string) dynamic.ResourceInterface {
	c.namespace = namespace
	return c
}

// IsWatchListSemanticsUnSupported tells client-go's informers to start with a list.
func (client) IsWatchListSemanticsUnSupported() bool { return true }

func (c client) request(verb, name string, dryRun, subresources []string) Request {
	return Request{
		Verb: verb, Resource: c.resource, Subresource: strings.Join(subresources, "/"),
		Namespace: c.namespace, Name: name, DryRun: len(dryRun) > 0, User: c.user,
		badDryRun: slices.ContainsFunc(dryRun, func(value string) bool { return value != metav1.DryRunAll }),
	}
}

func (c client) Get(ctx context.Context, name string, _ metav1.GetOptions, subresources ...string) (*unstructured.Unstructured, error) {
	return send(ctx, c, c.request("get", name, nil, subresources), func(k kind) (*unstructured.Unstructured, error) {
		found := c.cluster.table(k.resource).objects.get(keyOf(c.namespace, name))
		if found == nil {
			return nil, k.notFound(name)
		}
		return found.decodeAs(k), nil
	})
}

func (c client) List(ctx context.Context, opts metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	found, err := send(ctx, c, c.request("list", "", nil, nil), func(k kind) (*page, error) {
		return c.cluster.list(k, c.namespace, opts)
	})
	if err != nil {
		return nil, err
	}
	return found.decode(), nil
}

func (c client) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if ctx == nil {
		return nil, unsupported("the context is nil")
	}
	ctx, cancel := context.WithCancel(ctx)
	w, err := send(ctx, c, c.request("watch", "", nil, nil), func(k kind) (*watcher, error) {
		return c.startWatch(ctx, cancel, k, opts)
	})
	if err != nil {
		// This ends a watch whose reply was lost.
		cancel()
		return nil, err
	}
	return w, nil
}

func (c client) Create(ctx context.Context, obj *unstructured.Unstructured, opts metav1.CreateOptions, subresources ...string) (*unstructured.Unstructured, error) {
	return c.sendObject(ctx, c.request("create", "", opts.DryRun, subresources), obj, write.create)
}

func (c client) Update(ctx context.Context, obj *unstructured.Unstructured, opts metav1.UpdateOptions, subresources ...string) (*unstructured.Unstructured, error) {
	return c.sendObject(ctx, c.request("update", "", opts.DryRun, subresources), obj, write.update)
}

func (c client) UpdateStatus(ctx context.Context, obj *unstructured.Unstructured, opts metav1.UpdateOptions) (*unstructured.Unstructured, error) {
	return c.Update(ctx, obj, opts, "status")
}

func (c client) sendObject(ctx context.Context, request Request, obj *unstructured.Unstructured, store func(write, map[string]any) (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	if obj == nil {
		return nil, unsupported("the object is nil")
	}
	content, err := tree.NormalizeMap(obj.Object)
	if err != nil {
		return nil, apierrors.NewBadRequest("the object " + err.Error())
	}
	request.Name = tree.String(content, "metadata", "name")
	return c.sendWrite(ctx, request, func(w write) (*unstructured.Unstructured, error) {
		// A write edits its content, and may run more than once.
		return store(w, tree.CopyMap(content))
	})
}

func (c client) sendWrite(ctx context.Context, request Request, attempt func(write) (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	return send(ctx, c, request, func(kind) (*unstructured.Unstructured, error) {
		return c.cluster.write(request, attempt)
	})
}

func (c client) Patch(ctx context.Context, name string, format types.PatchType, patch []byte, opts metav1.PatchOptions, subresources ...string) (*unstructured.Unstructured, error) {
	patch = slices.Clone(patch)
	return c.sendWrite(ctx, c.request("patch", name, opts.DryRun, subresources), func(w write) (*unstructured.Unstructured, error) {
		return w.patch(format, patch)
	})
}

func (c client) Apply(ctx context.Context, name string, _ *unstructured.Unstructured, opts metav1.ApplyOptions, subresources ...string) (*unstructured.Unstructured, error) {
	return c.Patch(ctx, name, types.ApplyPatchType, nil, opts.ToPatchOptions(), subresources...)
}

func (c client) ApplyStatus(ctx context.Context, name string, obj *unstructured.Unstructured, opts metav1.ApplyOptions) (*unstructured.Unstructured, error) {
	return c.Apply(ctx, name, obj, opts, "status")
}

func (c client) Delete(ctx context.Context, name string, opts metav1.DeleteOptions, subresources ...string) error {
	_, err := send(ctx, c, c.request("delete", name, opts.DryRun, subresources), func(k kind) (*struct{}, error) {
		found := c.cluster.table(k.resource).objects.get(keyOf(c.namespace, name))
		if found == nil {
			return nil, k.notFound(name)
		}
		return &struct{}{}, c.cluster.delete(k, found, opts)
	})
	return err
}

func (c client) DeleteCollection(ctx context.Context, opts metav1.DeleteOptions, listOpts metav1.ListOptions) error {
	_, err := send(ctx, c, c.request("deletecollection", "", opts.DryRun, nil), func(k kind) (*struct{}, error) {
		return &struct{}{}, c.cluster.deleteCollection(k, c.namespace, opts, listOpts)
	})
	return err
}
