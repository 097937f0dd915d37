package memcluster

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
)

type change struct {
	event watch.EventType
	stored
}

// watcher queues changes without bound, so that a writer never waits for it.
type watcher struct {
	mu      sync.Mutex
	pending []change
	wake    chan struct{}
}

func (w *watcher) push(event watch.EventType, state stored) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = append(w.pending, change{event, state})
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *watcher) take() []change {
	w.mu.Lock()
	defer w.mu.Unlock()
	changes := w.pending
	w.pending = nil
	return changes
}

// Watch starts with the latest state of what changed since opts.ResourceVersion.
// An object that does not match the selector is sent as deleted.
func (c client) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	matches, err := c.matcher(opts)
	if err != nil {
		return nil, err
	}
	since, _ := strconv.ParseInt(opts.ResourceVersion, 10, 64)
	w := &watcher{wake: make(chan struct{}, 1)}
	if _, err := c.do(ctx, "watch", "", nil, func(Request, *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		c.cluster.table(c.resource).subscribe(w, since)
		return nil, nil
	}); err != nil {
		return nil, err
	}
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go func() {
		w.deliver(events, proxy.StopChan(), matches)
		c.cluster.mu.Lock()
		defer c.cluster.mu.Unlock()
		delete(c.cluster.table(c.resource).watchers, w)
	}()
	return proxy, nil
}

func (t *table) subscribe(w *watcher, since int64) {
	for _, state := range t.objects {
		w.pending = append(w.pending, change{watch.Modified, state})
	}
	for _, state := range t.deleted {
		w.pending = append(w.pending, change{watch.Deleted, state})
	}
	w.pending = slices.DeleteFunc(w.pending, func(c change) bool { return c.revision <= since })
	slices.SortFunc(w.pending, func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
	t.watchers[w] = struct{}{}
}

func (w *watcher) deliver(events chan<- watch.Event, stopped <-chan struct{}, matches func(*unstructured.Unstructured) bool) {
	for {
		for _, change := range w.take() {
			obj := change.decode()
			if !matches(obj) {
				change.event = watch.Deleted
			}
			select {
			case events <- watch.Event{Type: change.event, Object: obj}:
			case <-stopped:
				return
			}
		}
		select {
		case <-w.wake:
		case <-stopped:
			return
		}
	}
}
