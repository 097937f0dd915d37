package member

import (
	"sync"

	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Memo makes each request once, and shares its answer. The zero value is ready
// for concurrent use.
type Memo[K comparable, V any] struct {
	mu      sync.Mutex
	answers map[K]*answer[V]
}

type answer[V any] struct {
	once  parallel.Once
	value V
	fault *outcome.Fault
}

// Get returns the first answer that ask gave for key.
func (m *Memo[K, V]) Get(key K, ask func() (V, *outcome.Fault)) (V, *outcome.Fault) {
	m.mu.Lock()
	if m.answers == nil {
		m.answers = map[K]*answer[V]{}
	}
	if m.answers[key] == nil {
		m.answers[key] = &answer[V]{}
	}
	a := m.answers[key]
	m.mu.Unlock()
	a.once.Do(func() {
		a.value, a.fault = ask()
	})
	return a.value, a.fault
}
