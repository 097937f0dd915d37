// Package parallel runs work side by side, and shares work that is done once.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Each calls do for every value, at most limit at a time, and waits for all.
// The caller's goroutine is one of the workers, so one value starts none.
func Each[T any](limit int, values []T, do func(T)) {
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(values)); i = next.Add(1) - 1 {
			do(values[i])
		}
	}
	var workers sync.WaitGroup
	for range min(limit, len(values)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
}

// Once is sync.Once for work that makes requests. Later callers wait on a
// channel, since a wait for a mutex stops the clock of testing/synctest.
type Once struct {
	mu   sync.Mutex
	done chan struct{}
}

// Do calls do unless an earlier call has, and returns once do has ended.
func (o *Once) Do(do func()) {
	o.mu.Lock()
	first := o.done == nil
	if first {
		o.done = make(chan struct{})
	}
	o.mu.Unlock()
	if !first {
		<-o.done
		return
	}
	defer close(o.done)
	do()
}
