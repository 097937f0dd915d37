package version

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"
)

// firstListingRetry keeps a long CacheFor from prolonging an outage at start-up.
const firstListingRetry = 10 * time.Second

// listingCache mirrors a store: its last listing, plus the edits flushed since.
// Callers must not change the records that it returns.
type listingCache struct {
	store             Tracker
	lifetime, timeout time.Duration

	mu sync.Mutex
	// records is nil until a listing succeeds, and err says why.
	records map[Key]Record
	err     error
	renewAt time.Time
	// While a listing runs, listed is open, and flushedMeanwhile collects the
	// edits that it may miss. Otherwise both are nil.
	listed           chan struct{}
	flushedMeanwhile map[Key]edit
}

func (c *listingCache) get(ctx context.Context, key Key) (Record, error) {
	if err := c.ensureListed(ctx); err != nil {
		return Record{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.records[key], nil
}

func (c *listingCache) all(ctx context.Context) (map[Key]Record, error) {
	if err := c.ensureListed(ctx); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.records), nil
}

// noteFlushed mirrors an edit that the store has accepted.
func (c *listingCache) noteFlushed(key Key, e edit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.records != nil {
		applyEdits(c.records, map[Key]edit{key: e})
	}
	if c.listed != nil {
		c.flushedMeanwhile[key] = c.flushedMeanwhile[key].then(e)
	}
}

// ensureListed lists the store if that is due. A caller waits for another's
// listing only while there is nothing to serve.
func (c *listingCache) ensureListed(ctx context.Context) error {
	for {
		c.mu.Lock()
		usable, running, lastErr := c.records != nil, c.listed, c.err
		due := running == nil && !time.Now().Before(c.renewAt)
		if due && ctx.Err() == nil {
			c.listed, c.flushedMeanwhile = make(chan struct{}), map[Key]edit{}
			c.mu.Unlock()
			return c.renew(ctx)
		}
		c.mu.Unlock()

		switch {
		case usable:
			return nil
		case running == nil && !due:
			return lastErr
		}
		select {
		case <-running:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// renew lists the store, and fails only if that leaves nothing to serve.
func (c *listingCache) renew(ctx context.Context) error {
	listCtx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	records, err := listByKey(listCtx, c.store)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		applyEdits(records, c.flushedMeanwhile)
		c.records = records
	}
	close(c.listed)
	c.listed, c.flushedMeanwhile, c.err = nil, nil, nil
	period := c.lifetime
	if c.records == nil {
		c.err, period = err, min(period, firstListingRetry)
	}
	// A cancelled caller does not show that the store is down, so the next caller lists again.
	if err == nil || !errors.Is(ctx.Err(), context.Canceled) {
		c.renewAt = time.Now().Add(period)
	}
	return c.err
}

func listByKey(ctx context.Context, store Tracker) (map[Key]Record, error) {
	records, err := store.List(ctx, ListOptions{})
	if err != nil {
		return nil, err
	}
	byKey := make(map[Key]Record, len(records))
	for _, record := range records {
		byKey[record.Key] = record
	}
	return byKey, nil
}
