// Package backoff says how long to wait before doing something again. It reads no clock.
package backoff

import "time"

const (
	// freeRepeats are made at once. More suggest a fight with another program.
	freeRepeats = 3
	firstDelay  = time.Second
	lastDelay   = 5 * time.Minute
	// calmPeriod without a repeat, beyond any delay, ends a fight.
	calmPeriod = time.Minute
)

// Doubled returns first, doubled some times, and at most last.
func Doubled(first, last time.Duration, times int) time.Duration {
	const maxDoublings = 16
	return min(first<<min(times, maxDoublings), last)
}

// Repeats spaces a write that keeps being undone. The zero value has seen none.
type Repeats struct {
	count  int
	latest time.Time
}

// Next returns when the write may be made again.
func (r Repeats) Next() time.Time {
	if r.count < freeRepeats {
		return r.latest
	}
	return r.latest.Add(Doubled(firstDelay, lastDelay, r.count-freeRepeats))
}

// Count notes that the write was made again.
func (r *Repeats) Count(now time.Time) {
	if now.Sub(r.Next()) > calmPeriod {
		r.count = 0
	}
	r.count++
	r.latest = now
}
