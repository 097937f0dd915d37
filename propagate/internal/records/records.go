// Package records is one call's use of the Tracker. It reads each record once at
// the start, and writes it at most once at the end. Only what a later process must
// know, should this one be killed, is written at once. A slow Tracker delays the
// members by a second, and a frozen one costs one deadline in all.
package records

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/deadline"
	"github.com/fedsync/fedsync/internal/narrow"
	"github.com/fedsync/fedsync/internal/parallel"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

const (
	// patience is how long the members wait for a Tracker that says nothing.
	patience = time.Second
	// flushGrace is how long records may still be written after the call was cancelled.
	flushGrace = 500 * time.Millisecond
)

var errFrozen = errors.New("the tracker does not answer")

// Records are the records of one call's objects. It is safe for concurrent use
// between Load and Wait.
type Records struct {
	tracker     version.Tracker
	get         func(context.Context, version.Key) (version.Record, error)
	policy      decide.Policy
	concurrency int
	timeout     time.Duration

	// input has the records of the call's input, in its order.
	input      []*Record
	inputByRef map[federate.Ref]*Record
	isNarrow   bool
	// loaded is closed once all reads have ended. Then inSet has the records that
	// pruning starts from, or listErr says why not.
	loaded  chan struct{}
	inSet   []version.Record
	listErr error
	// background has the requests that the members have stopped waiting for.
	background sync.WaitGroup
	// slow is set once a write has outlasted our patience, and frozen once the
	// Tracker has let a deadline pass.
	slow, frozen atomic.Bool

	mu    sync.Mutex
	byRef map[federate.Ref]*Record
	errs  []error
}

// New returns Records that make at most concurrency requests at a time.
func New(tracker version.Tracker, policy decide.Policy, concurrency int, timeout time.Duration) *Records {
	return &Records{
		tracker: tracker, get: tracker.Get, policy: policy, concurrency: concurrency, timeout: timeout,
		loaded: make(chan struct{}), byRef: map[federate.Ref]*Record{}, inputByRef: map[federate.Ref]*Record{},
	}
}

// Narrow has Load read the entries of only some clusters. A user's own tracker is
// read whole, even if it embeds one of ours, since it may have a Get of its own.
func (rs *Records) Narrow(clusters []string) {
	var read narrow.Read[version.Key, version.Record]
	switch ours := rs.tracker.(type) {
	case *version.Memory:
		read = narrow.Of[version.Key, version.Record](ours)
	case *version.Buffer:
		read = narrow.Of[version.Key, version.Record](ours)
	}
	if read == nil {
		return
	}
	query := narrow.Query{Clusters: clusters, Accepts: func(owner, set string) bool {
		return owner == "" || rs.policy.Owns(version.Entry{Owner: owner, Set: set})
	}}
	rs.isNarrow = true
	rs.get = func(ctx context.Context, key version.Key) (version.Record, error) { return read(ctx, key, query) }
}

// Add returns the record of an object in the input, which Load will read. With a
// nil source, the record goes with its last entry.
func (rs *Records) Add(ref federate.Ref, source *version.Source) *Record {
	r := &Record{key: version.Key(ref), source: source, isInput: true, unread: true}
	rs.input = append(rs.input, r)
	rs.inputByRef[ref] = r
	rs.byRef[ref] = r
	return r
}

// Of returns the record of any object. That of one beyond the input has only what the listing has shown.
func (rs *Records) Of(ref federate.Ref) *Record {
	if r := rs.inputByRef[ref]; r != nil {
		return r
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byRef[ref] == nil {
		rs.byRef[ref] = &Record{key: version.Key(ref)}
	}
	return rs.byRef[ref]
}

// Load starts reading the input's records and, if asked, listing the set's. It
// waits for as long as records keep coming.
func (rs *Records) Load(ctx context.Context, listSet bool) {
	progress := make(chan struct{}, 1)
	rs.background.Go(func() {
		defer close(rs.loaded)
		parallel.Each(rs.concurrency, rs.input, func(r *Record) {
			if rs.read(ctx, r) {
				select {
				case progress <- struct{}{}:
				default:
				}
			}
		})
		if listSet {
			rs.listSet(ctx)
		}
	})
	for {
		select {
		case <-progress:
		case <-rs.loaded:
			return
		case <-time.After(patience):
			return
		}
	}
}

func (rs *Records) read(ctx context.Context, r *Record) bool {
	stored, err := request(ctx, rs, func(ctx context.Context) (version.Record, error) { return rs.get(ctx, r.key) })
	if err != nil {
		rs.noteError(fmt.Errorf("reading the record of %s: %w", federate.Ref(r.key), err))
		return false
	}
	r.setStored(stored, rs.policy)
	return true
}

func (rs *Records) listSet(ctx context.Context) {
	listed, err := request(ctx, rs, func(ctx context.Context) ([]version.Record, error) {
		return rs.tracker.List(ctx, version.ListOptions{Owner: rs.policy.Owner, Set: rs.policy.Set})
	})
	if err != nil {
		if !errors.Is(err, errFrozen) {
			err = fmt.Errorf("listing the records of set %s: %w", rs.policy.Set, err)
		}
		rs.noteError(err)
		rs.listErr = fmt.Errorf("pruning is incomplete: %w", err)
		return
	}
	rs.inSet = listed
	for _, stored := range listed {
		if r := rs.Of(federate.Ref(stored.Key)); !r.isInput {
			r.setStored(stored, rs.policy)
		}
	}
}

// AwaitLoaded waits until all reads have ended. Each has a deadline.
func (rs *Records) AwaitLoaded() { <-rs.loaded }

// InSet waits for the listing, and returns the records of the policy's set.
func (rs *Records) InSet() []version.Record {
	rs.AwaitLoaded()
	return rs.inSet
}

// Announce puts copies on record before they exist. It is called at most once for
// a record, and waits only briefly. Flush takes back the entries that no write followed.
func (rs *Records) Announce(ctx context.Context, r *Record, entries map[string]version.Entry) {
	r.announced = slices.Sorted(maps.Keys(entries))
	if rs.slow.Load() {
		return
	}
	change, written := r.changeTo(entries), make(chan struct{})
	rs.background.Go(func() {
		defer close(written)
		rs.write(ctx, change)
	})
	select {
	case <-written:
	case <-time.After(patience):
		rs.slow.Store(true)
	}
}

// Save stores one cluster's entry now, and reports whether that worked.
func (rs *Records) Save(ctx context.Context, r *Record, cluster string, entry version.Entry) bool {
	before := r.History(cluster).Entry
	r.Note(cluster, outcome.Outcome{Entry: &entry})
	isSaved := rs.write(ctx, r.changeTo(map[string]version.Entry{cluster: entry}))
	r.noteSave(cluster, before, entry, isSaved)
	return isSaved
}

// Wait waits for the requests that are still running.
func (rs *Records) Wait() { rs.background.Wait() }

// Flush writes the records that have changed. It comes after Wait.
func (rs *Records) Flush(ctx context.Context) {
	// What was written should get on record even if the caller has just given up.
	flushing, cancel := deadline.Linger(ctx, func() time.Duration { return flushGrace })
	defer cancel()

	var changes []version.Change
	for _, r := range rs.byRef {
		if change, needed := r.finalChange(); needed {
			changes = append(changes, change)
		}
	}
	parallel.Each(rs.concurrency, changes, func(change version.Change) { rs.write(flushing, change) })
}

func (rs *Records) write(ctx context.Context, change version.Change) bool {
	for _, entry := range change.Set {
		// A Job is cleaned up right after its outcome is noted, and a restart would not know that it ran.
		if len(entry.State) > 0 {
			change.Urgent = true
		}
	}
	_, err := request(ctx, rs, func(ctx context.Context) (struct{}, error) { return struct{}{}, rs.tracker.Update(ctx, change) })
	if err != nil {
		rs.noteError(fmt.Errorf("writing the record of %s: %w", federate.Ref(change.Key), err))
	}
	return err == nil
}

// Errors returns the Tracker's failures, and apart from them the reason why the
// set could not be listed, if it could not. It comes after Wait.
func (rs *Records) Errors() (all []error, listing error) { return rs.errs, rs.listErr }

// Clusters returns where each object had a copy of ours on record when the call
// began. It comes after Wait.
func (rs *Records) Clusters() map[federate.Ref][]string {
	recorded := map[federate.Ref][]string{}
	for ref, r := range rs.byRef {
		for cluster, entry := range r.stored.Clusters {
			if rs.policy.Owns(entry) {
				recorded[ref] = append(recorded[ref], cluster)
			}
		}
	}
	return recorded
}

// ClustersBeyond returns the sorted clusters that have a copy of ours on record, and are not known. It comes after Wait.
func (rs *Records) ClustersBeyond(isKnown func(cluster string) bool) (beyond []string) {
	// Most records list the same clusters.
	settled := sets.New[string]()
	for _, r := range rs.byRef {
		for cluster := range r.stored.Clusters {
			switch {
			case settled.Has(cluster):
			case isKnown(cluster):
				settled.Insert(cluster)
			case rs.policy.Owns(r.stored.Clusters[cluster]):
				settled.Insert(cluster)
				beyond = append(beyond, cluster)
			}
		}
	}
	slices.Sort(beyond)
	return beyond
}

// noteError keeps the failures of the requests that were sent.
func (rs *Records) noteError(err error) {
	if errors.Is(err, errFrozen) {
		return
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.errs = append(rs.errs, err)
}

// request sends one request, unless the Tracker has already let a deadline pass.
func request[T any](ctx context.Context, rs *Records, send func(context.Context) (T, error)) (value T, err error) {
	if rs.frozen.Load() {
		return value, errFrozen
	}
	started := time.Now()
	value, err = deadline.Run(ctx, rs.timeout, send)
	// The network may give up before our deadline does, as in a TLS handshake.
	took := time.Since(started)
	if err != nil && (took >= rs.timeout || took >= patience && errors.As(err, new(net.Error))) {
		rs.frozen.Store(true)
	}
	return value, err
}
