package operator

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// source is what a bundle was made from. Without a name, it is a list.
type source struct {
	kind schema.GroupVersionKind
	client.ObjectKey
}

// sources knows which bundles have read what. It is safe for concurrent use.
type sources struct {
	// watch starts following a kind.
	watch func(schema.GroupVersionKind) error

	mu      sync.Mutex
	readers map[source]sets.Set[string]
	byKey   map[string]sets.Set[source]

	watching sync.Mutex
	watched  sets.Set[schema.GroupVersionKind]
}

func newSources(watch func(schema.GroupVersionKind) error) *sources {
	return &sources{watch: watch, readers: map[source]sets.Set[string]{}, byKey: map[string]sets.Set[source]{}, watched: sets.New[schema.GroupVersionKind]()}
}

func (s *sources) add(key string, read source) error {
	s.mu.Lock()
	if s.readers[read] == nil {
		s.readers[read] = sets.New[string]()
	}
	if s.byKey[key] == nil {
		s.byKey[key] = sets.New[source]()
	}
	s.readers[read].Insert(key)
	s.byKey[key].Insert(read)
	s.mu.Unlock()

	s.watching.Lock()
	defer s.watching.Unlock()
	if s.watched.Has(read.kind) {
		return nil
	}
	if err := s.watch(read.kind); err != nil {
		return err
	}
	s.watched.Insert(read.kind)
	return nil
}

func (s *sources) forget(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for read := range s.byKey[key] {
		if s.readers[read].Delete(key).Len() == 0 {
			delete(s.readers, read)
		}
	}
	delete(s.byKey, key)
}

// readersOf returns the keys of the bundles that have read or listed an object.
func (s *sources) readersOf(kind schema.GroupVersionKind, changed client.ObjectKey) (keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, read := range []client.ObjectKey{changed, {Namespace: changed.Namespace}, {}} {
		keys = append(keys, s.readers[source{kind, read}].UnsortedList()...)
	}
	return keys
}
