package clusters

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/restmapper"
)

// Mapper returns a RESTMapper that makes no request until it is used. It answers
// from the first cluster that knows a kind, and so waits for a dead one only if
// no other does. It is not safe for concurrent use.
func (f *Fleet) Mapper(ctx context.Context) meta.RESTMapper {
	return &mapper{
		pending: len(f.discovery),
		answers: sync.OnceValue(func() <-chan answer[[]*restmapper.APIGroupResources] {
			answers := make(chan answer[[]*restmapper.APIGroupResources], len(f.discovery))
			for cluster := range f.discovery {
				// GetAPIGroupResources leaves out the groups that do not answer.
				go func() { answers <- ask(ctx, f, cluster, restmapper.GetAPIGroupResources) }()
			}
			return answers
		}),
	}
}

type mapper struct {
	answers  func() <-chan answer[[]*restmapper.APIGroupResources]
	pending  int
	answered []meta.RESTMapper
	failures error
}

// awaitNext waits for one more cluster's kinds, and reports whether there was one.
func (m *mapper) awaitNext() bool {
	for m.pending > 0 {
		m.pending--
		got := <-m.answers()
		if got.err == nil {
			m.answered = append(m.answered, restmapper.NewDiscoveryRESTMapper(got.value))
			return true
		}
		m.failures = errors.Join(m.failures, got.err)
	}
	return false
}

func firstMatch[T any](m *mapper, lookup func(meta.RESTMapper) (T, error)) (found T, err error) {
	for i := 0; i < len(m.answered) || m.awaitNext(); i++ {
		found, err = lookup(m.answered[i])
		if !meta.IsNoMatchError(err) {
			return found, err
		}
	}
	if m.failures != nil {
		return found, fmt.Errorf("no cluster that answered serves it: %w", m.failures)
	}
	return found, err
}

func (m *mapper) KindFor(resource schema.GroupVersionResource) (schema.GroupVersionKind, error) {
	return firstMatch(m, func(in meta.RESTMapper) (schema.GroupVersionKind, error) { return in.KindFor(resource) })
}

func (m *mapper) KindsFor(resource schema.GroupVersionResource) ([]schema.GroupVersionKind, error) {
	return firstMatch(m, func(in meta.RESTMapper) ([]schema.GroupVersionKind, error) { return in.KindsFor(resource) })
}

func (m *mapper) ResourceFor(resource schema.GroupVersionResource) (schema.GroupVersionResource, error) {
	return firstMatch(m, func(in meta.RESTMapper) (schema.GroupVersionResource, error) { return in.ResourceFor(resource) })
}

func (m *mapper) ResourcesFor(resource schema.GroupVersionResource) ([]schema.GroupVersionResource, error) {
	return firstMatch(m, func(in meta.RESTMapper) ([]schema.GroupVersionResource, error) { return in.ResourcesFor(resource) })
}

func (m *mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	return firstMatch(m, func(in meta.RESTMapper) (*meta.RESTMapping, error) { return in.RESTMapping(kind, versions...) })
}

func (m *mapper) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	return firstMatch(m, func(in meta.RESTMapper) ([]*meta.RESTMapping, error) { return in.RESTMappings(kind, versions...) })
}

func (m *mapper) ResourceSingularizer(resource string) (string, error) {
	return firstMatch(m, func(in meta.RESTMapper) (string, error) { return in.ResourceSingularizer(resource) })
}
