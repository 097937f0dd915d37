package informercache

import (
	"encoding/json"
	"errors"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// packed is one copy. As JSON it takes about a fifth of what its maps would.
type packed struct {
	ref      federate.Ref
	revision member.Revision
	content  []byte
}

func pack(obj *unstructured.Unstructured) (*packed, error) {
	lean := maps.Clone(obj.Object)
	metadata := maps.Clone(tree.Map(lean, "metadata"))
	delete(metadata, "managedFields")
	if entries := managed.Of(obj.Object).Slim(); entries != nil {
		metadata["managedFields"] = entries
	}
	lean["metadata"] = metadata
	content, err := json.Marshal(lean)
	return &packed{
		ref:      federate.RefOf(obj),
		revision: member.Revision{UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()},
		content:  content,
	}, err
}

func (p *packed) unpack() (*unstructured.Unstructured, error) {
	decoded, err := tree.Decode(p.content)
	content, _ := decoded.(map[string]any)
	return &unstructured.Unstructured{Object: content}, err
}

func (p *packed) key() types.NamespacedName {
	return types.NamespacedName{Namespace: p.ref.Namespace, Name: p.ref.Name}
}

var errNotListed = errors.New("the first list has not arrived")

// store holds the copies of one resource. Only its watcher edits them.
type store struct {
	onChange func(federate.Ref)
	// settled is closed by the first list, or the first failure.
	settled chan struct{}
	settle  func()

	mu              sync.RWMutex
	copies          map[types.NamespacedName]*packed
	resourceVersion string
	// err is why copies cannot be trusted at present.
	err error
}

func newStore(onChange func(federate.Ref)) *store {
	if onChange == nil {
		onChange = func(federate.Ref) {}
	}
	s := &store{onChange: onChange, settled: make(chan struct{}), err: errNotListed}
	s.settle = sync.OnceFunc(func() { close(s.settled) })
	return s
}

func (s *store) get(namespace, name string) (*packed, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.copies[types.NamespacedName{Namespace: namespace, Name: name}], s.err
}

// sample returns one of the copies or nil, and the resourceVersion that the store has reached.
func (s *store) sample() (_ *packed, resourceVersion string, _ error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, held := range s.copies {
		return held, s.resourceVersion, s.err
	}
	return nil, s.resourceVersion, s.err
}

// fail makes reads give err until the next list.
func (s *store) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
	s.settle()
}

// apply follows one event of a watch.
func (s *store) apply(event watch.EventType, obj *unstructured.Unstructured) error {
	held, err := pack(obj)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.resourceVersion = obj.GetResourceVersion()
	switch event {
	case watch.Added, watch.Modified:
		s.copies[held.key()] = held
	case watch.Deleted:
		delete(s.copies, held.key())
	}
	s.mu.Unlock()
	if event != watch.Bookmark {
		s.onChange(held.ref)
	}
	return nil
}

// replace stores the result of a list. If unwatched is not nil, reads return it as their error.
func (s *store) replace(copies map[types.NamespacedName]*packed, resourceVersion string, unwatched error) {
	s.mu.Lock()
	previous := s.copies
	s.copies, s.resourceVersion, s.err = copies, resourceVersion, unwatched
	s.mu.Unlock()
	s.settle()
	for key, held := range copies {
		if was := previous[key]; was == nil || was.revision != held.revision || held.revision.ResourceVersion == "" {
			s.onChange(held.ref)
		}
	}
	for key, was := range previous {
		if copies[key] == nil {
			s.onChange(was.ref)
		}
	}
}
