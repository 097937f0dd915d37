package informercache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fedsync/fedsync/propagate/internal/member"
)

const (
	probeInterval = 10 * time.Second
	// probePatience is how long reads go on while a probe has no answer, unless the cluster is known to be slow.
	probePatience         = 4 * time.Second
	defaultRequestTimeout = 15 * time.Second
	// busyInterval is the interval while the cluster asks for fewer requests.
	busyInterval = time.Minute
	// probeRetry is the interval while the cluster is down. It is also how long a
	// probe waits for the watch to report a deletion.
	probeRetry = time.Second
)

var (
	errDiverged   = errors.New("the cluster is not in the state that was cached: it may have been restored or replaced")
	errOverdue    = fmt.Errorf("%w: its probe is overdue", member.ErrSilent)
	errRecovering = errors.New("the cache is listing again after an outage")
)

// prober is what the latest probe has found. Only the probing goroutine uses it.
type prober struct {
	isDown, isBusy bool
	latency        time.Duration
}

// keepProbing probes the cluster until ctx ends, and more often while it is down.
func (c *Cache) keepProbing(ctx context.Context) {
	interval := wait.DelayFunc(func() time.Duration {
		switch {
		case c.prober.isBusy:
			return busyInterval
		case c.prober.isDown:
			return probeRetry
		}
		return probeInterval
	})
	// The only error is that ctx has ended.
	_ = interval.Until(ctx, false, true, func(ctx context.Context) (done bool, _ error) {
		c.probeCluster(ctx)
		return false, nil
	})
}

// probeCluster makes reads fail while the cluster is down. It has all resources
// listed again once the cluster is back, or if it was restored or replaced.
func (c *Cache) probeCluster(ctx context.Context) {
	watchers := c.allWatchers()
	if len(watchers) == 0 {
		return
	}
	started := time.Now()
	err := c.awaitProbe(ctx, pickWitness(watchers))
	wasDown := c.prober.isDown
	// A request to wait shows that the cluster lives. A stalled watch is still noticed by its timeout.
	c.prober.isBusy = member.SignOf(err) == member.Busy
	c.prober.isDown = err != nil && !c.prober.isBusy && !errors.Is(err, errDiverged)
	switch {
	case c.prober.isDown:
		c.outage.Store(&err)
		if !wasDown && ctx.Err() == nil {
			c.opts.Logger.Error(err, "The cache cannot show that it is current")
		}
		return
	case errors.Is(err, errDiverged):
		restartAll(watchers, err)
	case wasDown:
		restartAll(watchers, errRecovering)
	case err == nil:
		c.prober.latency = time.Since(started)
	}
	c.outage.Store(nil)
}

// awaitProbe makes reads fail while the answer is overdue. One that is only late costs no new list.
// During an outage a request may have been lost, so further ones are sent, and the first answer counts.
func (c *Cache) awaitProbe(ctx context.Context, witness *watcher) error {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answered := make(chan error)
	ask := func() {
		select {
		case answered <- witness.probe(ctx, cmp.Or(c.opts.RequestTimeout, defaultRequestTimeout)):
		case <-ctx.Done():
		}
	}
	asking.Go(ask)
	for {
		select {
		case err := <-answered:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(probePatience, 2*c.prober.latency)):
			c.outage.CompareAndSwap(nil, &errOverdue)
			if c.prober.isDown {
				asking.Go(ask)
			}
		}
	}
}

func restartAll(watchers []*watcher, why error) {
	for _, w := range watchers {
		w.restart(why)
	}
}

func (c *Cache) allWatchers() []*watcher {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.watchers))
}

// pickWitness chooses the resource to probe. It prefers one that is being watched,
// and then one that has copies.
func pickWitness(watchers []*watcher) *watcher {
	worth := func(w *watcher) int {
		switch held, _, err := w.store.sample(); {
		case err != nil:
			return 0
		case held == nil:
			return 1
		}
		return 2
	}
	return slices.MaxFunc(watchers, func(a, b *watcher) int { return worth(a) - worth(b) })
}

// probe returns nil if the cluster answers, and is the one that the store describes.
// It lists one copy by name, which is cheap and needs no further rights.
func (w *watcher) probe(ctx context.Context, timeout time.Duration) error {
	held, reached, whyUntrusted := w.store.sample()
	isTrusted := whyUntrusted == nil
	api, opts := w.api, metav1.ListOptions{Limit: 1}
	if held != nil {
		api = w.resource.Namespace(held.key.Namespace)
		opts = metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", held.key.Name).String()}
	}
	list, err := member.Attempt(ctx, timeout, func(ctx context.Context) (*unstructured.UnstructuredList, error) { return api.List(ctx, opts) })
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
		// The cluster is up. Only this resource has a problem.
		if isTrusted {
			w.restart(err)
		}
		return nil
	case err != nil:
		return markSilence(err)
	case !isTrusted:
		return nil
	case isBefore(list.GetResourceVersion(), reached):
		return errDiverged
	case held == nil || slices.ContainsFunc(list.Items, held.isSameObject):
		return nil
	}
	// The copy may have been deleted just now. Give the watch time to report it.
	pause(ctx, probeRetry)
	if still, _ := w.store.get(held.key.Namespace, held.key.Name); still == held {
		return errDiverged
	}
	return nil
}

func (p *packed) isSameObject(obj unstructured.Unstructured) bool {
	return obj.GetName() == p.key.Name && obj.GetUID() == p.revision.UID
}

// isBefore compares resourceVersions, where they are numbers.
func isBefore(a, b string) bool {
	x, errA := strconv.ParseUint(a, 10, 64)
	y, errB := strconv.ParseUint(b, 10, 64)
	return errA == nil && errB == nil && x < y
}

// pause waits for length, or until ctx ends.
func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
