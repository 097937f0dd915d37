package informercache

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// firstListPatience is how long after a watch starts Get waits for its first
// list. Past that, reading from the server is the better bet.
const firstListPatience = 2 * time.Second

const pageSize = 100

// watcher keeps the store of one resource current.
type watcher struct {
	store    *store
	stop     context.CancelFunc
	patience time.Time
}

func (c *Cache) startWatcher(resource schema.GroupVersionResource, selector string) *watcher {
	// A reflector logs through the context's logger, and else through klog.
	ctx, stop := context.WithCancel(logr.NewContext(context.Background(), c.opts.Logger.WithValues("resource", resource.String())))
	w := &watcher{store: newStore(c.opts.OnChange), stop: stop, patience: time.Now().Add(firstListPatience)}
	api := c.client.Resource(resource).Namespace(c.opts.Namespace)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			list, err := listPacked(ctx, api, selector)
			if err != nil {
				w.store.fail(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			opts.LabelSelector = selector
			events, err := api.Watch(ctx, opts)
			// A streamed list counts when it is complete, and a server that
			// cannot stream one is listed next.
			if opts.SendInitialEvents == nil {
				w.store.fail(err)
			}
			return events, err
		},
	}
	reflector := cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(source, c.client),
		&unstructured.Unstructured{}, w.store, cache.ReflectorOptions{Name: resource.String(), TypeDescription: resource.String()})
	c.running.Go(func() { reflector.RunWithContext(ctx) })
	return w
}

// listPacked lists in small pages and packs each as it comes. A reflector's own
// list asks for any version, which a server answers with every object at once.
func listPacked(ctx context.Context, api dynamic.ResourceInterface, selector string) (runtime.Object, error) {
	list := &internalversion.List{}
	for opts := (metav1.ListOptions{LabelSelector: selector, Limit: pageSize}); ; {
		page, err := api.List(ctx, opts)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			held, err := pack(&page.Items[i])
			if err != nil {
				return nil, err
			}
			list.Items = append(list.Items, held)
		}
		if opts.Continue = page.GetContinue(); opts.Continue == "" {
			list.ResourceVersion = page.GetResourceVersion()
			return list, nil
		}
	}
}

func (w *watcher) awaitFirstList(ctx context.Context) error {
	select {
	case <-w.store.settled:
		return nil
	default:
	}
	select {
	case <-w.store.settled:
	case <-time.After(time.Until(w.patience)):
	case <-ctx.Done():
	}
	return ctx.Err()
}
