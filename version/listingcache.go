package version

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fedsync/fedsync/internal/narrow"
)

// firstListingRetry keeps a long CacheFor from prolonging an outage at start-up.
const firstListingRetry = 10 * time.Second

// listingCache mirrors a store: its last listing, plus the edits flushed since.
type listingCache struct {
	store             Tracker
	only              interface{ Has(Key) bool }
	lifetime, timeout time.Duration

	mu sync.Mutex
	// records is nil until a listing succeeds, and err says why.
	records *mirror
	err     error
	renewAt time.Time
	// While a listing runs, listed is open, and flushedMeanwhile collects the
	// edits that it may miss. Otherwise both are nil.
	listed           chan struct{}
	flushedMeanwhile map[Key]edit
}

// mirror is a table without the records that are left out.
type mirror struct {
	table
	leftOut map[Key]bool
}

func (m *mirror) edit(key Key, e edit) {
	if !m.leftOut[key] {
		m.table.edit(key, e)
	}
}

func (c *listingCache) get(ctx context.Context, key Key, query *narrow.Query) (Record, error) {
	if err := c.ensureListed(ctx); err != nil {
		return Record{}, err
	}
	c.mu.Lock()
	record, isLeftOut := c.records.get(key, query), c.records.leftOut[key]
	c.mu.Unlock()
	if isLeftOut {
		return c.store.Get(ctx, key)
	}
	return record, nil
}

func (c *listingCache) list(ctx context.Context, opts ListOptions) ([]Record, error) {
	if err := c.ensureListed(ctx); err != nil {
		return nil, err
	}
	c.mu.Lock()
	records, isPartial := c.records.list(opts), len(c.records.leftOut) > 0
	c.mu.Unlock()
	if isPartial {
		return c.store.List(ctx, opts)
	}
	return records, nil
}

// lacks reports whether the store had no such record, when last heard of.
func (c *listingCache) lacks(key Key) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.records != nil && c.records.rows[key] == nil && !c.records.leftOut[key]
}

// noteFlushed mirrors an edit that the store has accepted.
func (c *listingCache) noteFlushed(key Key, e edit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.records != nil {
		c.records.edit(key, e)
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
	records, err := c.listAll(listCtx)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		for key, e := range c.flushedMeanwhile {
			records.edit(key, e)
		}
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

func (c *listingCache) listAll(ctx context.Context) (*mirror, error) {
	all := &mirror{leftOut: map[Key]bool{}}
	records, err := c.store.List(ctx, ListOptions{})
	for i, record := range records {
		if c.only == nil || c.only.Has(record.Key) {
			all.update(Change{Key: record.Key, Source: &record.Source, Set: record.Clusters})
		} else {
			all.leftOut[record.Key] = true
		}
		// The mirror has its own copy, so this one can be collected.
		records[i] = Record{}
	}
	return all, err
}
