package fakecluster

import (
	"context"
	"fmt"
	"net"
	"syscall"
)

// TakeDown makes requests fail with "connection refused", and ends open watches,
// until [Cluster.Resume]. The objects stay. It also ends a freeze.
func (c *Cluster) TakeDown() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = true
	c.thaw()
	for w := range c.allWatchers {
		if !w.direct {
			w.cancel()
		}
	}
}

// Freeze makes requests hang until their context ends or [Cluster.Resume] is called.
// Open watches stay open, send no later change and do not time out. They catch up
// afterwards. A cluster that was down is frozen instead.
func (c *Cluster) Freeze() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = false
	if c.thawed == nil {
		c.thawed = make(chan struct{})
	}
}

// Resume undoes [Cluster.TakeDown] and [Cluster.Freeze]. Requests that still hang are served.
func (c *Cluster) Resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = false
	c.thaw()
}

func (c *Cluster) thaw() {
	if c.thawed != nil {
		close(c.thawed)
		c.thawed = nil
	}
}

// awaitRunning waits while the cluster is frozen, and fails if it is down. The
// caller holds the lock, which is released during the wait.
func (c *Cluster) awaitRunning(ctx context.Context) error {
	for c.thawed != nil {
		thawed := c.thawed
		c.unlocked(func() {
			select {
			case <-thawed:
			case <-ctx.Done():
			}
		})
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	if c.down {
		return fmt.Errorf("fakecluster: the cluster is down: %w", &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED})
	}
	return nil
}

// unlocked runs f without the lock that the caller holds. Anything that may block
// must run this way: synctest's clock stops while a goroutine waits for a mutex.
func (c *Cluster) unlocked(f func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	f()
}
