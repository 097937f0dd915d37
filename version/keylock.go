package version

import (
	"context"
	"sync"
)

// keyLock is a cancellable mutex per key.
type keyLock struct {
	mu   sync.Mutex
	held map[Key]chan struct{}
}

func (l *keyLock) lock(ctx context.Context, key Key) (unlock func(), err error) {
	for {
		released, acquired := l.tryLock(key)
		if acquired {
			return func() { l.unlock(key) }, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *keyLock) tryLock(key Key) (released <-chan struct{}, acquired bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if released, busy := l.held[key]; busy {
		return released, false
	}
	if l.held == nil {
		l.held = map[Key]chan struct{}{}
	}
	l.held[key] = make(chan struct{})
	return nil, true
}

func (l *keyLock) unlock(key Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.held[key])
	delete(l.held, key)
}
