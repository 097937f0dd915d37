package fakecluster

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
)

// maxBacklog is how many changes a watch may fall behind. Then it is ended, as a
// server ends a slow one, so that a watch that nobody reads cannot use up memory.
const maxBacklog = 100_000

// event is a watch.Event that is not yet decoded.
type event struct {
	kind watch.EventType
	// record is nil for a bookmark and for an error.
	record   *record
	revision int64
}

// watcher implements watch.Interface. Writers only add to its backlog, so they never wait for it.
type watcher struct {
	cluster  *Cluster
	kind     kind
	selector selector
	direct   bool
	// since is the revision up to which the client has seen the changes.
	since  int64
	cancel context.CancelFunc
	result chan watch.Event
	// wake tells the goroutine that one of the fields below has changed.
	wake chan struct{}

	// The cluster's lock guards these.
	backlog  []event
	room     int
	finished bool
}

func (w *watcher) Stop()                          { w.cancel() }
func (w *watcher) ResultChan() <-chan watch.Event { return w.result }

// startWatch starts a watch that ends with ctx. cancel must end ctx.
func (c client) startWatch(ctx context.Context, cancel context.CancelFunc, k kind, opts metav1.ListOptions) (*watcher, error) {
	if opts.SendInitialEvents != nil {
		return nil, unsupported("a watch with sendInitialEvents is not supported: list, and then watch")
	}
	selected, err := parseSelector(k, c.namespace, opts)
	if err != nil {
		return nil, err
	}
	since, err := parseRevision(opts.ResourceVersion)
	if err != nil {
		return nil, err
	}
	w := &watcher{
		cluster: c.cluster, kind: k, selector: selected, direct: c.direct, since: since, room: maxBacklog,
		cancel: cancel, result: make(chan watch.Event), wake: make(chan struct{}, 1),
	}
	t := c.cluster.table(k.resource)
	w.catchUp(t)
	t.watchers[w] = struct{}{}
	stopTimer := w.finishOnTimeout(opts)
	go func() {
		w.deliver(ctx)
		stopTimer()
		c.cluster.mu.Lock()
		delete(t.watchers, w)
		c.cluster.mu.Unlock()
		close(w.result)
	}()
	return w, nil
}

// catchUp queues what happened before the watch started.
func (w *watcher) catchUp(t *table) {
	if w.since == 0 {
		for r := range w.selector.scan(t.objects, "") {
			w.backlog = append(w.backlog, event{kind: watch.Added, record: r})
		}
		w.room += len(w.backlog)
		return
	}
	missed, kept := t.changesAfter(w.since)
	if !kept {
		w.push(event{kind: watch.Error, revision: w.since})
		w.finish()
		return
	}
	for _, change := range missed {
		w.notify(change)
	}
}

func (w *watcher) finishOnTimeout(opts metav1.ListOptions) (stop func()) {
	if opts.TimeoutSeconds == nil || *opts.TimeoutSeconds <= 0 {
		return func() {}
	}
	timer := time.AfterFunc(time.Duration(*opts.TimeoutSeconds)*time.Second, func() {
		w.cluster.mu.Lock()
		defer w.cluster.mu.Unlock()
		// The bookmark lets a quiet watch resume, however much else has changed.
		if opts.AllowWatchBookmarks && w.cluster.revision >= w.since {
			w.push(event{kind: watch.Bookmark, revision: w.cluster.revision})
		}
		w.finish()
	})
	return func() { timer.Stop() }
}

// notify queues a change. An object that enters or leaves the selector is added or deleted.
func (w *watcher) notify(c change) {
	matched, matches := w.selector.matches(c.before), w.selector.matches(c.after)
	switch {
	case c.revision <= w.since:
	case matched && matches:
		w.push(event{kind: watch.Modified, record: c.after})
	case matches:
		w.push(event{kind: watch.Added, record: c.after})
	case matched:
		w.push(event{kind: watch.Deleted, record: c.before, revision: c.revision})
	}
}

func (w *watcher) push(e event) {
	if len(w.backlog) >= w.room {
		w.finish()
	}
	if !w.finished {
		w.backlog = append(w.backlog, e)
		w.signal()
	}
}

// finish ends the watch once its backlog has been delivered.
func (w *watcher) finish() {
	w.finished = true
	w.signal()
}

func (w *watcher) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *watcher) deliver(ctx context.Context) {
	for {
		next, more := w.next(ctx)
		if !more {
			return
		}
		select {
		case w.result <- next.decodeAs(w.kind):
		case <-ctx.Done():
			return
		}
	}
}

// next waits for an event. It returns false when the watch is over.
func (w *watcher) next(ctx context.Context) (event, bool) {
	c := w.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	for ctx.Err() == nil && (w.direct || c.awaitRunning(ctx) == nil) {
		if len(w.backlog) > 0 {
			first := w.backlog[0]
			w.backlog[0] = event{}
			w.backlog = w.backlog[1:]
			return first, true
		}
		if w.finished {
			break
		}
		c.unlocked(func() {
			select {
			case <-w.wake:
			case <-ctx.Done():
			}
		})
	}
	return event{}, false
}

func (e event) decodeAs(k kind) watch.Event {
	obj := &unstructured.Unstructured{}
	switch e.kind {
	case watch.Error:
		return watch.Event{Type: e.kind, Object: &expired(e.revision).ErrStatus}
	case watch.Bookmark:
		obj.SetGroupVersionKind(k.GroupVersionKind)
	default:
		obj = e.record.decodeAs(k)
	}
	if e.revision != 0 {
		obj.SetResourceVersion(formatRevision(e.revision))
	}
	return watch.Event{Type: e.kind, Object: obj}
}

func (c *Cluster) allWatchers(yield func(*watcher) bool) {
	for _, t := range c.tables {
		for w := range t.watchers {
			if !yield(w) {
				return
			}
		}
	}
}
