package inventory

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// watch is a cache of one resource on the hub. It is a cache.ListerWatcher.
type watch struct {
	hub       dynamic.Interface
	namespace string
	// selector is the source's own. The user's is applied by [watch.list].
	selector string
	resource schema.GroupResource
	// versions are tried in order, and served is the index of the one that last worked.
	versions []string
	served   atomic.Int32
	// keys, if not nil, are the only entries of a Secret's data to keep in memory.
	keys []string
	// suffix ends the names of the Secrets whose data is kept at all.
	suffix string

	store cache.Store
}

func secretsIn(hub dynamic.Interface, namespace, selector string, keys ...string) *watch {
	return &watch{hub: hub, namespace: namespace, selector: selector, resource: schema.GroupResource{Resource: "secrets"}, versions: []string{"v1"}, keys: keys}
}

// start returns an informer that signals changed, for the caller to run.
func (w *watch) start(changed chan<- struct{}, log logr.Logger) cache.SharedInformer {
	informer := cache.NewSharedInformer(plainLister{&cache.ListWatch{ListWithContextFunc: w.listServed, WatchFuncWithContext: w.watchServed}}, &unstructured.Unstructured{}, 0)
	w.store = informer.GetStore()
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	// These fail only on an informer that has been started.
	_ = informer.SetTransform(func(item any) (any, error) {
		if obj, ok := item.(*unstructured.Unstructured); ok {
			w.trim(obj)
		}
		return item, nil
	})
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		if ctx.Err() == nil {
			log.Error(err, "Cannot read the members, and will try again", "resource", w.resource.String())
		}
	})
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { signal() }, UpdateFunc: func(_, _ any) { signal() }, DeleteFunc: func(any) { signal() },
	})
	return informer
}

// plainLister makes an informer start with a list, which is what finds the served version.
type plainLister struct{ *cache.ListWatch }

// IsWatchListSemanticsUnSupported is asked by client-go.
func (plainLister) IsWatchListSemanticsUnSupported() bool { return true }

func (w *watch) api(version int) dynamic.ResourceInterface {
	return w.hub.Resource(w.resource.WithVersion(w.versions[version])).Namespace(w.namespace)
}

func (w *watch) listServed(ctx context.Context, opts metav1.ListOptions) (list runtime.Object, err error) {
	// The informer's own version would allow a stale answer, which may lack a member.
	opts.LabelSelector, opts.ResourceVersion, opts.ResourceVersionMatch = w.selector, "", ""
	for version := range w.versions {
		list, err = w.api(version).List(ctx, opts)
		if !apierrors.IsNotFound(err) {
			w.served.Store(int32(version))
			break
		}
	}
	return list, err
}

func (w *watch) watchServed(ctx context.Context, opts metav1.ListOptions) (apiwatch.Interface, error) {
	opts.LabelSelector = w.selector
	return w.api(int(w.served.Load())).Watch(ctx, opts)
}

func (w *watch) trim(obj *unstructured.Unstructured) {
	tree.Delete(obj.Object, "metadata", "managedFields")
	tree.Delete(obj.Object, "metadata", "annotations", marker.LastApplied)
	if !strings.HasSuffix(obj.GetName(), w.suffix) {
		delete(obj.Object, "data")
	}
	if w.keys != nil {
		maps.DeleteFunc(tree.Map(obj.Object, "data"), func(key string, _ any) bool { return !slices.Contains(w.keys, key) })
	}
}

// list returns the objects that a selector matches, oldest first. A nil one matches all.
func (w *watch) list(selector labels.Selector) []*unstructured.Unstructured {
	var objs []*unstructured.Unstructured
	for _, item := range w.store.List() {
		if obj, ok := item.(*unstructured.Unstructured); ok && (selector == nil || selector.Matches(labels.Set(obj.GetLabels()))) {
			objs = append(objs, obj)
		}
	}
	slices.SortFunc(objs, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(qualifiedName(a), qualifiedName(b)))
	})
	return objs
}

// get returns an object, or nil.
func (w *watch) get(namespace, name string) *unstructured.Unstructured {
	item, _, _ := w.store.GetByKey(cache.NewObjectName(namespace, name).String())
	obj, _ := item.(*unstructured.Unstructured)
	return obj
}

func qualifiedName(obj *unstructured.Unstructured) string {
	return cache.MetaObjectToName(obj).String()
}

// valueIn returns one of a Secret's values. It is empty if the Secret is nil, or lacks it.
func valueIn(secret *unstructured.Unstructured, key string) string {
	if secret == nil {
		return ""
	}
	// A server stores only valid base64.
	value, _ := base64.StdEncoding.DecodeString(tree.String(secret.Object, "data", key))
	return string(value)
}
