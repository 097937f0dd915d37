package simulation_test

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/propagate/fakecluster"
)

type cacheKind string

const (
	noCache       cacheKind = "none"
	informerCache cacheKind = "informer"
	// snapshotCache stands for a user's own cache, which may be stale for any length of time.
	snapshotCache cacheKind = "snapshot"
)

func (m *member) takeSnapshot() {
	m.snapshot, m.snapshotTaken = map[*object]*unstructured.Unstructured{}, m.world.events
	for _, o := range allObjects {
		if live := m.now(o).live; live != nil && live.GetLabels()[ownerLabel] != "" {
			m.snapshot[o] = live
		}
	}
}

type snapshotReader struct{ member *member }

func (r snapshotReader) Get(_ context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error) {
	r.member.world.mu.Lock()
	defer r.member.world.mu.Unlock()
	return r.member.snapshot[objectOf(fakecluster.Request{Resource: resource, Namespace: namespace, Name: name})], nil
}

// laggingClient delays the events of its watches by the member's watchLag.
type laggingClient struct {
	dynamic.Interface
	member *member
}

func (c laggingClient) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return laggingResource{c.Interface.Resource(resource), c.member}
}

type laggingResource struct {
	dynamic.NamespaceableResourceInterface
	member *member
}

func (r laggingResource) Namespace(namespace string) dynamic.ResourceInterface {
	return laggingNamespace{r.NamespaceableResourceInterface.Namespace(namespace), r.member}
}

type laggingNamespace struct {
	dynamic.ResourceInterface
	member *member
}

func (n laggingNamespace) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	source, err := n.ResourceInterface.Watch(ctx, opts)
	if err != nil {
		return nil, err
	}
	events := make(chan watch.Event)
	delayed := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		for event := range source.ResultChan() {
			var lag time.Duration
			n.member.world.locked(func() { lag = n.member.faults.watchLag })
			// Under synctest, timers that are due at once crash the race detector if two run side by side.
			if lag > 0 {
				select {
				case <-time.After(lag):
				case <-delayed.StopChan():
					return
				}
			}
			select {
			case events <- event:
			case <-delayed.StopChan():
				return
			}
		}
	}()
	return delayed, nil
}
