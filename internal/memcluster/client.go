package memcluster

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/internal/tree"
)

type client struct {
	// The verbs that nothing here uses are left to this nil interface.
	dynamic.ResourceInterface

	cluster   *Cluster
	hook      Hook
	resource  schema.GroupVersionResource
	namespace string
}

func (c client) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	c.resource = resource
	return c
}

func (c client) Namespace(namespace string) dynamic.ResourceInterface {
	c.namespace = namespace
	return c
}

// IsWatchListSemanticsUnSupported tells reflectors to list first.
func (client) IsWatchListSemanticsUnSupported() bool { return true }

// handler serves a request, given the object that it names or nil.
type handler func(request Request, old *unstructured.Unstructured) (*unstructured.Unstructured, error)

func (c client) do(ctx context.Context, verb, name string, dryRun []string, handle handler) (*unstructured.Unstructured, error) {
	request := Request{Verb: verb, Resource: c.resource, NamespacedName: types.NamespacedName{Namespace: c.namespace, Name: name}, DryRun: len(dryRun) > 0}
	var reply *unstructured.Unstructured
	serve := func() (err error) {
		c.cluster.mu.Lock()
		defer c.cluster.mu.Unlock()
		var old *unstructured.Unstructured
		if state, exists := c.cluster.table(c.resource).objects[request.NamespacedName]; exists {
			old = state.decode()
		}
		reply, err = handle(request, old)
		return err
	}
	err := ctx.Err()
	if err == nil && c.hook != nil {
		err = c.hook(ctx, request, serve)
	} else if err == nil {
		err = serve()
	}
	if err != nil {
		return nil, err
	}
	return reply, nil
}

func notFound(request Request) error {
	return apierrors.NewNotFound(request.Resource.GroupResource(), request.Name)
}

func conflict(request Request) error {
	return apierrors.NewConflict(request.Resource.GroupResource(), request.Name, errors.New("a precondition failed"))
}

func (c client) Get(ctx context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	return c.do(ctx, "get", name, nil, func(request Request, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if old == nil {
			return nil, notFound(request)
		}
		return old, nil
	})
}

func (c client) List(ctx context.Context, opts metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list := &unstructured.UnstructuredList{}
	_, err := c.do(ctx, "list", "", nil, func(Request, *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		matches, err := c.matcher(opts)
		if err != nil {
			return nil, err
		}
		for _, state := range c.cluster.table(c.resource).objects {
			if obj := state.decode(); matches(obj) {
				list.Items = append(list.Items, *obj)
			}
		}
		list.SetResourceVersion(strconv.FormatInt(c.cluster.revision, 10))
		return nil, nil
	})
	return list, err
}

func (c client) matcher(opts metav1.ListOptions) (func(*unstructured.Unstructured) bool, error) {
	selector, err := labels.Parse(opts.LabelSelector)
	return func(obj *unstructured.Unstructured) bool {
		return (c.namespace == "" || c.namespace == obj.GetNamespace()) && selector.Matches(labels.Set(obj.GetLabels()))
	}, err
}

func (c client) Create(ctx context.Context, obj *unstructured.Unstructured, opts metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	return c.do(ctx, "create", obj.GetName(), opts.DryRun, func(request Request, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if old != nil {
			return nil, apierrors.NewAlreadyExists(request.Resource.GroupResource(), request.Name)
		}
		return c.create(request, obj.DeepCopy())
	})
}

func (c client) create(request Request, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	obj.SetNamespace(request.Namespace)
	obj.SetUID(uuid.NewUUID())
	if isDeployment(obj) {
		obj.SetGeneration(1)
		setDefaults(obj)
	}
	return obj, c.cluster.commit(request, obj, watch.Added)
}

func (c client) Update(ctx context.Context, obj *unstructured.Unstructured, opts metav1.UpdateOptions, _ ...string) (*unstructured.Unstructured, error) {
	return c.do(ctx, "update", obj.GetName(), opts.DryRun, func(request Request, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		switch {
		case old != nil:
			return c.update(request, old, obj.DeepCopy())
		case obj.GetUID() != "":
			return nil, conflict(request)
		case obj.GetKind() == "Role":
			// One of the kinds that an update creates, whatever its resourceVersion.
			return c.create(request, obj.DeepCopy())
		}
		return nil, notFound(request)
	})
}

func (c client) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, opts metav1.PatchOptions, _ ...string) (*unstructured.Unstructured, error) {
	return c.do(ctx, "patch", name, opts.DryRun, func(request Request, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if old == nil {
			return nil, notFound(request)
		}
		if kind != types.MergePatchType {
			return nil, apierrors.NewMethodNotSupported(request.Resource.GroupResource(), string(kind))
		}
		content, err := json.Marshal(old.Object)
		if err == nil {
			content, err = jsonpatch.MergePatch(content, patch)
		}
		if err != nil {
			return nil, err
		}
		return c.update(request, old, stored{content: content}.decode())
	})
}

func (c client) update(request Request, old, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if uid, version := obj.GetUID(), obj.GetResourceVersion(); uid != "" && uid != old.GetUID() || version != "" && version != old.GetResourceVersion() {
		return nil, conflict(request)
	}
	for _, field := range []string{"namespace", "uid", "resourceVersion", "generation", "deletionTimestamp"} {
		tree.Fill(obj.Object, old.Object, "metadata", field)
	}
	if isDeployment(obj) {
		setDefaults(obj)
		if !tree.Equal(obj.Object["spec"], old.Object["spec"]) || !tree.Equal(tree.Get(obj.Object, "metadata", "annotations"), tree.Get(old.Object, "metadata", "annotations")) {
			obj.SetGeneration(old.GetGeneration() + 1)
		}
	}
	switch {
	case tree.Equal(obj.Object, old.Object):
		return old, nil
	case obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0:
		return obj, c.cluster.commit(request, obj, watch.Deleted)
	}
	return obj, c.cluster.commit(request, obj, watch.Modified)
}

func (c client) Delete(ctx context.Context, name string, opts metav1.DeleteOptions, _ ...string) error {
	_, err := c.do(ctx, "delete", name, opts.DryRun, func(request Request, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if old == nil {
			return nil, notFound(request)
		}
		if want := opts.Preconditions; want != nil &&
			(want.UID != nil && *want.UID != old.GetUID() || want.ResourceVersion != nil && *want.ResourceVersion != old.GetResourceVersion()) {
			return nil, conflict(request)
		}
		switch {
		case len(old.GetFinalizers()) == 0:
			return nil, c.cluster.commit(request, old, watch.Deleted)
		case old.GetDeletionTimestamp() != nil:
			return nil, nil
		}
		now := metav1.Now()
		old.SetDeletionTimestamp(&now)
		return nil, c.cluster.commit(request, old, watch.Modified)
	})
	return err
}

func isDeployment(obj *unstructured.Unstructured) bool { return obj.GetKind() == "Deployment" }

func setDefaults(deployment *unstructured.Unstructured) {
	for field, value := range map[string]int64{"replicas": 1, "revisionHistoryLimit": 10} {
		if tree.Get(deployment.Object, "spec", field) == nil {
			tree.Set(deployment.Object, value, "spec", field)
		}
	}
}
