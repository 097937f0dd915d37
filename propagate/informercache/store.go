package informercache

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/ssa"
)

// packed is one copy. As JSON it takes about a fifth of what its maps would.
type packed struct {
	ref      federate.Ref
	revision member.Revision
	content  []byte
}

// pack takes what a reflector hands over, which is why it cannot be typed.
func pack(value any) (*packed, error) {
	if done, ok := value.(*packed); ok {
		return done, nil
	}
	obj, ok := value.(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("cannot cache a %T", value)
	}
	lean := obj.Object
	if !ssa.Applied(obj) {
		lean = tree.Without(lean, "metadata", "managedFields")
	}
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

// GetObjectMeta lets a reflector key the copies of a list that it streams.
func (p *packed) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.ref.Namespace, Name: p.ref.Name, ResourceVersion: p.revision.ResourceVersion}
}

func (*packed) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject can share, since nothing edits a packed copy.
func (p *packed) DeepCopyObject() runtime.Object { return p }

func (p *packed) key() types.NamespacedName {
	return types.NamespacedName{Namespace: p.ref.Namespace, Name: p.ref.Name}
}

var errNotListed = errors.New("the first list has not arrived")

// store is the cache.ReflectorStore of one resource.
type store struct {
	onChange func(federate.Ref)
	// settled is closed by the first list, or the first failure.
	settled chan struct{}
	settle  func()

	mu     sync.RWMutex
	copies map[types.NamespacedName]*packed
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

// fail notes how a list or watch request ended. Nil ends an earlier failure.
func (s *store) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
	s.settle()
}

// Transformer packs a streamed list as it arrives, which bounds its memory.
func (s *store) Transformer() cache.TransformFunc {
	return func(value any) (any, error) { return pack(value) }
}

func (s *store) Add(value any) error { return s.Update(value) }

func (s *store) Update(value any) error {
	return s.edit(value, func(held *packed) { s.copies[held.key()] = held })
}

func (s *store) Delete(value any) error {
	return s.edit(value, func(held *packed) { delete(s.copies, held.key()) })
}

func (s *store) edit(value any, change func(*packed)) error {
	held, err := pack(value)
	if err != nil {
		return err
	}
	s.mu.Lock()
	change(held)
	s.mu.Unlock()
	s.onChange(held.ref)
	return nil
}

func (s *store) Replace(values []any, _ string) error {
	copies := make(map[types.NamespacedName]*packed, len(values))
	for _, value := range values {
		held, err := pack(value)
		if err != nil {
			return err
		}
		copies[held.key()] = held
	}
	s.mu.Lock()
	previous := s.copies
	s.copies, s.err = copies, nil
	s.mu.Unlock()
	s.settle()
	// Only the reflector's goroutine, which is this one, edits the maps.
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
	return nil
}

func (s *store) Resync() error { return nil }
