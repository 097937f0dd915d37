package version

import (
	"context"
	"sync"
	"time"

	"github.com/fedsync/fedsync/internal/narrow"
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
	// CacheOnly, if not nil, saves memory where processes divide the records among
	// them. It is asked about each record of a listing that CacheFor makes. Those that
	// it refuses are read from the store, and while there are any, so is every List.
	// A sets.Set will do.
	CacheOnly interface{ Has(Key) bool }
}

// Buffer is a Tracker that holds writes back until [Buffer.Flush], coalesced
// per record. Its reads include them. What is not flushed ends with the process.
type Buffer struct {
	narrowReader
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
	// bySet has the records to which those edits may give an entry in a set.
	bySet keysBySet
	// flushes counts the writes that have ended.
	flushes int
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
	b.narrowReader = narrow.NewReader(b.getNarrowly)
	if opts.CacheFor > 0 {
		b.cache = &listingCache{store: store, only: opts.CacheOnly, lifetime: opts.CacheFor, timeout: opts.RequestTimeout}
	}
	return b
}

// Update implements Tracker. It makes no request and never fails, unless the change is Urgent.
func (b *Buffer) Update(ctx context.Context, change Change) error {
	b.enqueue(change.Key, editOf(change))
	if change.Urgent {
		return b.FlushKey(ctx, change.Key)
	}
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
	pending := b.pending[key]
	pending.add(e)
	b.pending[key] = pending
	for _, m := range e.markers {
		b.bySet.add(m.set, key)
	}
}
