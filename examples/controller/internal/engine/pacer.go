package engine

import (
	"context"
	"sync"
	"time"
)

const (
	// lull is how long after the last urgent write a burst counts as over.
	lull = 200 * time.Millisecond
	// maxYield is the most that one burst delays anything.
	maxYield = 15 * time.Second
)

// pacer lets bookkeeping yield to the writes that users wait for.
type pacer struct {
	mu               sync.Mutex
	burstStart, last time.Time
}

// busy notes an urgent write.
func (p *pacer) busy() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Sub(p.last) >= lull {
		p.burstStart = now
	}
	p.last = now
}

// yield waits until the present burst is over, or has lasted for maxYield.
func (p *pacer) yield(ctx context.Context) error {
	for {
		p.mu.Lock()
		wait := min(time.Until(p.last.Add(lull)), time.Until(p.burstStart.Add(maxYield)))
		p.mu.Unlock()
		if wait <= 0 {
			return ctx.Err()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}
