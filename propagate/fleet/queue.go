package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// longWork is how long work may take to fail before its key counts as stuck.
const longWork = time.Second

// queue shares some workers fairly among keys, and never has two work on one key. It has no goroutine while it is idle.
//
// Keys whose work has hung get at most half of the workers. A worker that has met one turns to the newest
// keys, since those that were queued together with it are likely to hang too.
type queue struct {
	limit int
	// handle reports whether the work has failed. isStuck is set if it has hung before.
	handle  func(ctx context.Context, key string, isStuck bool) (hasFailed bool)
	workers sync.WaitGroup

	mu sync.Mutex
	// ctx is nil until run.
	ctx context.Context
	// line and stuckLine have the waiting keys in order. A key is stuck until it is unstuck.
	line, stuckLine []string
	places          map[string]place
	stuck           sets.Set[string]
	timers          map[string]timer
	// busy counts the workers, busyStuck those with a stuck key, and fromNewest those that take the newest.
	busy, busyStuck, fromNewest int
	pausedUntil                 time.Time
}

// place is where a key is. The zero value is nowhere.
type place uint8

const (
	inLine place = iota + 1
	inWork
	// inWorkAndDue goes back in line afterwards.
	inWorkAndDue
)

type timer struct {
	*time.Timer
	at time.Time
}

func newQueue(workers int, handle func(context.Context, string, bool) bool) *queue {
	return &queue{limit: workers, handle: handle, places: map[string]place{}, stuck: sets.New[string](), timers: map[string]timer{}}
}

// run has the keys handled until ctx ends, and returns once all workers have.
func (q *queue) run(ctx context.Context) {
	q.mu.Lock()
	q.ctx = ctx
	for range q.limit {
		q.hireLocked()
	}
	q.mu.Unlock()

	<-ctx.Done()
	q.mu.Lock()
	for _, t := range q.timers {
		t.Stop()
	}
	q.mu.Unlock()
	q.workers.Wait()
}

func (q *queue) add(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.addLocked(key)
}

func (q *queue) addLocked(key string) {
	switch q.places[key] {
	case inLine, inWorkAndDue:
	case inWork:
		q.places[key] = inWorkAndDue
	default:
		q.lineUpLocked(key)
		q.hireLocked()
	}
}

func (q *queue) lineUpLocked(key string) {
	q.places[key] = inLine
	if q.stuck.Has(key) {
		q.stuckLine = append(q.stuckLine, key)
	} else {
		q.line = append(q.line, key)
	}
}

// addAt adds a key at a time, unless it is to be added earlier anyway.
func (q *queue) addAt(key string, at time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delay := time.Until(at)
	if delay <= 0 {
		q.addLocked(key)
		return
	}
	if earlier, has := q.timers[key]; has {
		if !earlier.at.After(at) {
			return
		}
		earlier.Stop()
	}
	q.timers[key] = timer{at: at, Timer: time.AfterFunc(delay, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.timers[key].at.Equal(at) {
			delete(q.timers, key)
		}
		q.addLocked(key)
	})}
}

// unstick has a key no longer count as stuck, since its work has succeeded, or is now another.
func (q *queue) unstick(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.stuck.Has(key) {
		return
	}
	q.stuck.Delete(key)
	if i := slices.Index(q.stuckLine, key); i >= 0 {
		q.stuckLine = slices.Delete(q.stuckLine, i, i+1)
		q.lineUpLocked(key)
		q.hireLocked()
	}
}

// pause has no work started for some time.
func (q *queue) pause(length time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if until := time.Now().Add(length); until.After(q.pausedUntil) {
		q.pausedUntil = until
	}
}

// waiting returns the number of keys in line.
func (q *queue) waiting() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.line) + len(q.stuckLine)
}

func (q *queue) half() int { return max(q.limit/2, 1) }

func (q *queue) hasWorkLocked() bool {
	isRunning := q.ctx != nil && q.ctx.Err() == nil
	hasKey := len(q.line) > 0 || q.mayTakeStuckLocked()
	return isRunning && hasKey
}

func (q *queue) mayTakeStuckLocked() bool { return len(q.stuckLine) > 0 && q.busyStuck < q.half() }

func (q *queue) hireLocked() {
	if q.busy < q.limit && q.hasWorkLocked() {
		q.busy++
		q.workers.Go(q.work)
	}
}

// work handles keys until there are none for it.
func (q *queue) work() {
	q.mu.Lock()
	defer q.mu.Unlock()
	takesNewest := false
	for q.awaitResumeLocked(); q.hasWorkLocked(); q.awaitResumeLocked() {
		key, isStuck := q.takeLocked(takesNewest)
		q.mu.Unlock()
		started := time.Now()
		hasFailed := q.handle(q.ctx, key, isStuck)
		hasHung := hasFailed && time.Since(started) >= longWork
		q.mu.Lock()
		q.finishLocked(key, isStuck, hasHung)
		if hasHung && !isStuck && !takesNewest && q.fromNewest < q.half() {
			takesNewest = true
			q.fromNewest++
		}
	}
	q.busy--
	if takesNewest {
		q.fromNewest--
	}
}

func (q *queue) awaitResumeLocked() {
	for q.ctx.Err() == nil && time.Now().Before(q.pausedUntil) {
		left := time.Until(q.pausedUntil)
		q.mu.Unlock()
		select {
		case <-q.ctx.Done():
		case <-time.After(left):
		}
		q.mu.Lock()
	}
}

// takeLocked gives the stuck keys their share only while a worker is left for the others.
func (q *queue) takeLocked(takesNewest bool) (key string, isStuck bool) {
	isStuckKeysShare := q.busyStuck == 0 && q.limit > 1 && !takesNewest
	isStuckKeysTurn := len(q.line) == 0 || isStuckKeysShare
	isStuck = q.mayTakeStuckLocked() && isStuckKeysTurn
	switch {
	case isStuck:
		key = q.stuckLine[0]
		q.stuckLine = q.stuckLine[1:]
		q.busyStuck++
	case takesNewest:
		key = q.line[len(q.line)-1]
		q.line = q.line[:len(q.line)-1]
	default:
		key = q.line[0]
		q.line = q.line[1:]
	}
	q.places[key] = inWork
	return key, isStuck
}

func (q *queue) finishLocked(key string, wasStuck, hasHung bool) {
	if wasStuck {
		q.busyStuck--
	}
	if hasHung {
		q.stuck.Insert(key)
	}
	isDue := q.places[key] == inWorkAndDue
	delete(q.places, key)
	if isDue {
		q.lineUpLocked(key)
	}
}
