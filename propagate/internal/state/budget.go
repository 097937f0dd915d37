package state

import (
	"slices"
	"time"
)

// Budget bounds the removals that no author asked for.
type Budget struct {
	// Limit is for the whole fleet, within any Window.
	Limit  int
	Window time.Duration
}

// Recent returns the clearances that still count.
func (b Budget) Recent(clearances []Clearance, now time.Time) []Clearance {
	return slices.DeleteFunc(slices.Clone(clearances), func(c Clearance) bool { return now.Sub(time.Unix(c.At, 0)) > b.Window })
}

// Spent adds up the clearances that still count.
func (b Budget) Spent(clearances []Clearance, now time.Time) (spent int) {
	for _, clearance := range b.Recent(clearances, now) {
		spent += clearance.Count
	}
	return spent
}

// Judge returns a verdict on each of all the fleet's uncleared removals, after spent recent ones.
//
// The new ones are cleared together or held together. A hold that is on record also catches the
// later removals in its cluster. Those of an object that goes to no cluster stay as they are, and count for nothing.
func (b Budget) Judge(removals []Removal, spent int) []Phase {
	hasHold := map[string]bool{}
	for _, r := range removals {
		hasHold[r.Cluster] = hasHold[r.Cluster] || r.Phase == Held
	}
	count := spent
	for _, r := range removals {
		if r.isNew() && !hasHold[r.Cluster] {
			count++
		}
	}
	verdicts := make([]Phase, len(removals))
	for i, r := range removals {
		switch {
		case !r.isNew():
			verdicts[i] = r.Phase
		case hasHold[r.Cluster] || count > b.Limit:
			verdicts[i] = Held
		default:
			verdicts[i] = Leaving
		}
	}
	return verdicts
}

// isNew reports whether the budget has yet to judge a removal.
func (r Removal) isNew() bool { return r.Phase == Placed && r.WhyUnplaced == "" }
