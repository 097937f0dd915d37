package version

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	defaultConcurrency    = 8
	defaultRequestTimeout = 30 * time.Second
)

// BufferOptions tunes a [Buffer]. A field that is zero or negative takes its default.
type BufferOptions struct {
	// Concurrency is how many records Flush writes at once. The default is 8.
	Concurrency int
	// RequestTimeout is the deadline for writing one record, and for the listing
	// that CacheFor makes. The default is 30 seconds.
	RequestTimeout time.Duration
	// CacheFor, if positive, serves reads from one listing of the store plus the
	// buffer's own writes. It suits a long-running sole writer: what others write
	// shows only once a read finds the listing older than this, and renews it.
	// If renewal fails, the old listing serves for another period. If the first
	// listing fails, reads return its error for this long or 10 seconds,
	// whichever is less. By default every read goes to the store.
	CacheFor time.Duration
}

// Buffer is a Tracker that holds writes back until [Buffer.Flush], coalesced
// per record. Its reads include them. What is not flushed ends with the process.
type Buffer struct {
	store Tracker
	opts  BufferOptions
	// cache is nil without CacheFor.
	cache *listingCache

	// writers keeps each record's writes in order.
	writers keyLock
	// flushTurn admits one Flush at a time.
	flushTurn chan struct{}
	// failures counts, per record, the flushes in a row in which its write
	// failed. It belongs to the holder of flushTurn.
	failures map[Key]int

	mu sync.Mutex
	// flushing holds the edits being written, and pending those made since.
	flushing, pending map[Key]edit
}

var _ Tracker = (*Buffer)(nil)

// NewBuffer returns an empty buffer in front of store, which must not be nil.
// It starts no goroutine: the caller decides when to flush.
func NewBuffer(store Tracker, opts BufferOptions) *Buffer {
	if opts.Concurrency <= 0 {
		opts.Concurrency = defaultConcurrency
	}
	if opts.RequestTimeout <= 0 {
		opts.RequestTimeout = defaultRequestTimeout
	}
	b := &Buffer{store: store, opts: opts, flushTurn: make(chan struct{}, 1), flushing: map[Key]edit{}, pending: map[Key]edit{}}
	if opts.CacheFor > 0 {
		b.cache = &listingCache{store: store, lifetime: opts.CacheFor, timeout: opts.RequestTimeout}
	}
	return b
}

// Get implements Tracker.
func (b *Buffer) Get(ctx context.Context, key Key) (Record, error) {
	// Take the edits before reading the store. Otherwise an edit flushed between the
	// two steps would be missed.
	b.mu.Lock()
	unflushed := b.flushing[key].then(b.pending[key])
	b.mu.Unlock()

	var stored Record
	var err error
	switch {
	case unflushed.deleted:
	case b.cache != nil:
		stored, err = b.cache.get(ctx, key)
	default:
		stored, err = b.store.Get(ctx, key)
	}
	if err != nil {
		return Record{}, withKey(key, err)
	}
	return unflushed.applyTo(key, stored), nil
}

// List implements Tracker.
func (b *Buffer) List(ctx context.Context, opts ListOptions) ([]Record, error) {
	unflushed := b.unflushed()
	var all map[Key]Record
	var err error
	switch {
	case b.cache != nil:
		all, err = b.cache.all(ctx)
	case len(unflushed) == 0:
		return b.store.List(ctx, opts)
	default:
		// An edit can make any record match, so the store must not filter.
		all, err = listByKey(ctx, b.store)
	}
	if err != nil {
		return nil, err
	}
	applyEdits(all, unflushed)
	var records []Record
	for _, record := range all {
		if opts.matches(record) {
			records = append(records, record.clone())
		}
	}
	sortRecords(records)
	return records, nil
}

// Update implements Tracker. It makes no request and never fails.
func (b *Buffer) Update(_ context.Context, change Change) error {
	b.enqueue(change.Key, editOf(change))
	return nil
}

// Delete implements Tracker. It makes no request and never fails.
func (b *Buffer) Delete(_ context.Context, key Key) error {
	b.enqueue(key, edit{deleted: true})
	return nil
}

func (b *Buffer) enqueue(key Key, e edit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending[key] = b.pending[key].then(e)
}

func (b *Buffer) unflushed() map[Key]edit {
	b.mu.Lock()
	defer b.mu.Unlock()
	edits := make(map[Key]edit, len(b.flushing)+len(b.pending))
	maps.Copy(edits, b.flushing)
	for key, e := range b.pending {
		edits[key] = edits[key].then(e)
	}
	return edits
}
