package informercache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

const (
	// firstListPatience is how long Get waits for a resource's first list, counted
	// from the start of its watcher. After that, reading from the server is likely
	// faster.
	firstListPatience = 2 * time.Second
	pageSize          = 100
	pageTimeout       = time.Minute

	// The server is asked to end each watch after watchLength. One that ends
	// earlier was cut, and one that outlasts it by watchGrace has stalled.
	watchLength = 30 * time.Second
	watchGrace  = 5 * time.Second
	// shortestWatch bounds how far watches are shortened for a client that cuts them.
	shortestWatch = 2 * time.Second

	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
)

var (
	errCut     = errors.New("its watch was cut")
	errStalled = errors.New("its watch has stalled")
)

// watcher keeps the store of one resource current. It does not use client-go's
// reflector, which resumes a cut watch without a list. The server may be another
// one by then, and that watch would stay silent.
type watcher struct {
	resource       dynamic.NamespaceableResourceInterface
	api            dynamic.ResourceInterface
	name, selector string
	only           func(federate.Ref) bool
	log            logr.Logger
	store          *store
	stop           context.CancelFunc
	patience       time.Time
	// length is what each watch asks for. lastCut is how long the latest one that was cut had lasted.
	length, lastCut time.Duration

	mu sync.Mutex
	// abort ends the present attempt, or the pause after it.
	abort context.CancelCauseFunc
}

func (c *Cache) startWatcher(resource schema.GroupVersionResource) *watcher {
	w := &watcher{
		resource: c.client.Resource(resource),
		api:      c.client.Resource(resource).Namespace(c.opts.Namespace),
		selector: marker.Owner,
		only:     c.opts.Only,
		log:      c.opts.Logger,
		name:     resource.String(),
		length:   watchLength,
		store:    newStore(c.opts.OnChange),
		patience: time.Now().Add(firstListPatience),
		abort:    func(error) {},
	}
	if c.opts.Selector != nil {
		w.selector = c.opts.Selector.String()
	}
	w.stop = c.start(w.run)
	return w
}

func (w *watcher) run(ctx context.Context) {
	pauses := wait.Backoff{Duration: firstRetry, Factor: 2, Jitter: 0.2, Steps: int(lastRetry / firstRetry), Cap: lastRetry}
	for backoff := pauses; ctx.Err() == nil; {
		attempt, abort := context.WithCancelCause(ctx)
		w.mu.Lock()
		w.abort = abort
		w.mu.Unlock()

		started := time.Now()
		err := w.listAndWatch(attempt)
		if attempt.Err() != nil {
			err = context.Cause(attempt)
		} else {
			w.log.Error(err, "The cache is not current, and will list again", "resource", w.name)
		}
		w.store.fail(err)
		if attempt.Err() != nil || time.Since(started) > watchLength {
			backoff = pauses
		}
		pause(attempt, backoff.Step())
		abort(nil)
	}
}

// restart makes reads fail with why, and lists again at once.
func (w *watcher) restart(why error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.store.fail(why)
	w.abort(why)
}

// listAndWatch returns why the store can no longer be trusted.
func (w *watcher) listAndWatch(ctx context.Context) error {
	copies, resourceVersion, err := w.list(ctx)
	if err != nil {
		return markSilence(err)
	}
	// Store the list even if the watch is refused, so that OnChange is still called for what changed.
	err = w.watchOnce(ctx, resourceVersion, func(refused error) { w.store.replace(copies, resourceVersion, refused) })
	for err == nil {
		_, resourceVersion, _ = w.store.sample()
		err = w.watchOnce(ctx, resourceVersion, func(error) {})
	}
	return err
}

// watchOnce follows one watch, and returns nil if the server ended it on time.
// It calls opened with the result of the request.
func (w *watcher) watchOnce(ctx context.Context, resourceVersion string, opened func(error)) error {
	started := time.Now()
	seconds := int64(w.length / time.Second)
	ctx, cancel := context.WithTimeout(ctx, watchLength+watchGrace)
	defer cancel()
	events, err := w.api.Watch(ctx, metav1.ListOptions{
		LabelSelector: w.selector, ResourceVersion: resourceVersion, AllowWatchBookmarks: true, TimeoutSeconds: &seconds,
	})
	err = markSilence(err)
	opened(errors.Join(err, ctx.Err()))
	if err != nil {
		return err
	}
	defer events.Stop()
	for {
		select {
		case <-ctx.Done():
			return errStalled
		case event, open := <-events.ResultChan():
			obj, isObject := event.Object.(*unstructured.Unstructured)
			switch {
			case ctx.Err() != nil:
				return errStalled
			case !open && time.Since(started) < w.length-time.Second:
				w.noteCut(time.Since(started))
				return errCut
			case !open:
				return nil
			case event.Type == watch.Error || !isObject:
				w.noteCut(time.Since(started))
				return apierrors.FromObject(event.Object)
			}
			held, err := pack(obj, w.only)
			if err != nil {
				return err
			}
			w.store.apply(event.Type, held)
		}
	}
}

// noteCut has the watches end in time, if two in a row were cut at the same age. A client's
// timeout or a proxy does that, and each cut costs a list.
func (w *watcher) noteCut(age time.Duration) {
	isRegular := (age - w.lastCut).Abs() < time.Second/2
	w.lastCut = age
	if isRegular && age >= shortestWatch+time.Second {
		w.length = min(w.length, max(age*2/3, shortestWatch).Truncate(time.Second))
	}
}

// list returns every copy, and the resourceVersion to watch from.
func (w *watcher) list(ctx context.Context) (_ map[types.NamespacedName]*packed, resourceVersion string, _ error) {
	copies := map[types.NamespacedName]*packed{}
	// Each page is packed and emptied before the next is asked for, to keep memory low.
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		page, err := w.api.List(ctx, opts)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			held, err := pack(&page.Items[i], w.only)
			if err != nil {
				return nil, err
			}
			copies[held.key] = held
		}
		page.Items, resourceVersion = nil, page.GetResourceVersion()
		return page, nil
	}}
	_, _, err := pages.List(ctx, metav1.ListOptions{LabelSelector: w.selector})
	if err != nil {
		return nil, "", err
	}
	return copies, resourceVersion, nil
}

// markSilence marks an error as "the cluster did not answer". A Dispatcher then
// skips its own read, which would time out too.
func markSilence(err error) error {
	if err == nil || !member.Unanswered(err) {
		return err
	}
	return fmt.Errorf("%w: %w", member.ErrSilent, err)
}

func (w *watcher) awaitFirstList(ctx context.Context) error {
	select {
	case <-w.store.settled:
		return nil
	default:
	}
	// Under synctest, timers that are due at once crash the race detector if two run side by side.
	if left := time.Until(w.patience); left > 0 {
		select {
		case <-w.store.settled:
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
